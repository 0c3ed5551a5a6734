"""`lexstream producer`: keeps the ledger built and watches the sources."""

from workers.producers.listing import Lister
from workers.producers.rebuild import ensure_ledger
from workers.runtime.loops import Step, run_loops
from workers.runtime.startup import make_first_inbox
from workers.services import Services
from workers.state.folder import FolderStore

FOLDER_POLL_SECONDS, BUCKET_POLL_SECONDS = 0.5, 5
EURLEX_POLL_SECONDS = 60  # only a safety net, since the producer that fetches a text also submits it


def run_producer(services: Services) -> None:
    inbox = Lister(
        services, services.inbox, services.settings.listing.poll_seconds or _default_poll(services)
    )
    fetched = Lister(services, services.eurlex, EURLEX_POLL_SECONDS)

    def list_inbox() -> float:
        ensure_ledger(services)
        make_first_inbox(services)
        return inbox.step()

    def list_fetched() -> float:
        return fetched.step() if services.ledger.is_built() else 1

    steps: dict[str, Step] = {"listing of the inbox": list_inbox, "listing of EUR-Lex texts": list_fetched}
    run_loops(steps)


def _default_poll(services: Services) -> float:
    return FOLDER_POLL_SECONDS if isinstance(services.inbox.store, FolderStore) else BUCKET_POLL_SECONDS
