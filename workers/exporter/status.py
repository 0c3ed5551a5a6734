"""The state of the whole system, as `lexstream status` and the API give it."""

from collections import Counter
from typing import Any, get_args

from more_itertools import chunked

from lexstream.pipelines.errors import BundleError
from lexstream.schemas.work import SourceName
from lexstream.workers.archive.dead_letters import DeadLetters
from lexstream.workers.errors import OutageError
from lexstream.workers.producers.eurlex.progress import read_progress
from lexstream.workers.queueing.controls import controls_in_force
from lexstream.workers.queueing.ledger import Ledger, read_backlog, read_stuck, read_totals
from lexstream.workers.services import Services
from lexstream.workers.serving.routing import Router
from lexstream.workers.storage.records import DAMAGED, UNREADABLE, count_in
from lexstream.workers.subscriptions.announcer import Announcer
from lexstream.workers.subscriptions.webhook import WebhookQueue

CAUSES_SHOWN = 10


def status_report(services: Services) -> dict[str, Any]:
    results = Counter[str]()
    for total in read_totals(services.ledger):
        results[total.type] += total.results
    return read_backlog(services.ledger).model_dump() | {
        "documents": _census(services.ledger, services.dead_letters),
        **_controls(services.redis),
        "results": results,
        "dead_letters": services.dead_letters.count(),
        "eurlex": read_progress(services.store, services.settings.eurlex)._asdict(),
        "stuck_causes": read_stuck(services.ledger, CAUSES_SHOWN),
        "damaged_records": count_in(services.store, DAMAGED),
        "unreadable_records": count_in(services.store, UNREADABLE),
        **_models(services.router),
        "subscriptions": {name: _delivery(services.announcer, name) for name in services.announcer.queues},
    }


def _controls(redis: Any) -> dict[str, Any]:
    controls = controls_in_force(redis)
    times = controls.model_dump(mode="json")
    paused = {"intake": times["intake_paused"], "subscriptions": times["subscriptions_paused"]}
    return {"paused": paused, "backfills": controls.open_backfills}


def _models(router: Router) -> dict[str, dict[str, str]]:
    versions, problems = {}, {}
    for reference in router.references():
        try:
            info = router.loaded.current(reference).info
        except BundleError as error:
            problems[reference] = str(error)
            continue
        versions[info.name] = info.version
        if router.loaded.is_standing_in(reference):
            problems[reference] = "The promoted version does not open, so an older one serves."
    return {"models": versions, "model_problems": problems}


def _delivery(announcer: Announcer, name: str) -> dict[str, Any]:
    queue = announcer.queues[name]
    try:
        unread = queue.backlog()
    except OutageError:
        unread = None
    state = {"unread": unread, "behind": announcer.undelivered.is_behind(name)}
    return state | ({"failure": queue.failure()} if isinstance(queue, WebhookQueue) else {})


def _census(ledger: Ledger, dead_letters: DeadLetters) -> dict[str, int]:
    """Counts each document once. One that is being redone is unfinished, and nothing else."""
    total, in_work, unfinished = 0, ledger.documents_in_work(), 0
    for source in get_args(SourceName):
        total += ledger.count_present(source)
        for some in chunked(in_work, 1000):
            unfinished += sum(found is not None for found in ledger.fingerprints(source, some))
    rejected = min(dead_letters.count(apart_from=in_work), max(0, total - unfinished))
    classified = max(0, total - unfinished - rejected)
    return {"total": total, "classified": classified, "rejected": rejected, "unfinished": unfinished}
