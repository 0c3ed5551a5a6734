"""`lexstream beat`: what happens on a clock. Its state is in Redis and the store."""

from functools import partial

from lexstream.workers.archive.versions import DAY_SECONDS
from lexstream.workers.queueing.ledger import Ledger
from lexstream.workers.retraining.runner import Scheduler
from lexstream.workers.runtime.process import Step, run_loops
from lexstream.workers.services import Services
from lexstream.workers.stages.runner import sweep
from lexstream.workers.subscriptions.catching_up import CatchUp
from lexstream.workers.subscriptions.poster import posting


def run_beat(services: Services) -> None:
    steps: dict[str, Step] = {"sweep": partial(sweep, services.task_sender)}
    steps["catch-up"] = partial(_catch_up, CatchUp(services.announcer, services.archive), services.ledger)
    steps["expiry of history"] = services.history.remove_expired
    steps["expiry of earlier texts"] = services.versions.remove_expired
    steps["closing of abandoned feeds"] = partial(_close_feeds, services)
    plans = services.settings.schedules
    if plans:
        steps["retraining schedule"] = Scheduler(services.store, services.task_sender, plans).step
    with posting(services.subscriptions, services.refused, services.settings) as poster:
        run_loops(steps | {"posting of webhooks": poster.step})


def _catch_up(catch_up: CatchUp, ledger: Ledger) -> float:
    """After a wipe it waits for the rebuild, which leaves all behind, so that one pass serves them."""
    return 0 if ledger.is_built() and catch_up.step() else 0.5


def _close_feeds(services: Services) -> float:
    """Subscriptions leave the settings only with a restart, so the first turn is the one that counts."""
    services.feeds.close_abandoned()
    return DAY_SECONDS
