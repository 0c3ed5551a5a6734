"""`lexstream beat`: what happens on a clock. Its state is in Redis and the store."""

from functools import partial

from lexstream.workers.archive.results import Archive
from lexstream.workers.retraining.runner import Scheduler
from lexstream.workers.runtime.process import Step, run_loops
from lexstream.workers.services import Services
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.stages.runner import sweep
from lexstream.workers.subscriptions.announcer import Announcer
from lexstream.workers.subscriptions.poster import posting


def run_beat(services: Services) -> None:
    steps: dict[str, Step] = {"sweep": partial(sweep, services.task_sender)}
    for subscription in services.subscriptions:
        steps[f"catch-up of {subscription.name}"] = partial(
            _catch_up, services.announcer, services.archive, subscription
        )
    steps["expiry of history"] = services.history.remove_expired
    plans = services.settings.retraining
    if plans:
        steps["retraining schedule"] = Scheduler(services.store, services.task_sender, plans).step
    with posting(services.subscriptions, services.refused, services.settings) as poster:
        run_loops(steps | {"posting of webhooks": poster.step})


def _catch_up(announcer: Announcer, archive: Archive, subscription: Subscription) -> float:
    return 0 if announcer.catch_up(subscription, archive) else 0.5
