"""How the documents stand, each counted once however many results it has had."""

from typing import NamedTuple, get_args

from more_itertools import chunked

from schemas.work import SourceName
from workers.queueing.ledger import Ledger
from workers.results.dead_letters import DeadLetters


class Census(NamedTuple):
    total: int  # that exist, as far as the ledger knows
    classified: int  # by at least one model
    rejected: int
    unfinished: int


def take_census(ledger: Ledger, dead_letters: DeadLetters) -> Census:
    """One that is being redone is unfinished, and nothing else."""
    total, in_work, unfinished = 0, ledger.documents_in_work(), 0
    for source in get_args(SourceName):
        total += ledger.count_present(source)
        for some in chunked(in_work, 1000):
            unfinished += sum(found is not None for found in ledger.fingerprints(source, some))
    rejected = min(dead_letters.count(apart_from=in_work), max(0, total - unfinished))
    return Census(total, max(0, total - unfinished - rejected), rejected, unfinished)
