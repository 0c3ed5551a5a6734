"""`lexstream beat`: what happens on a clock. Its state is in Redis and the store."""

from functools import partial

from workers.retraining.schedule import Scheduler
from workers.runtime.loops import Step, run_loops
from workers.services import Services
from workers.settings.subscriptions import Subscription
from workers.stages.sweep import sweep


def run_beat(services: Services) -> None:
    steps: dict[str, Step] = {"sweep": partial(sweep, services)}
    for subscription in services.announcer.subscriptions:
        steps[f"catch-up of {subscription.name}"] = partial(_catch_up, services, subscription)
    if services.settings.retraining:
        steps["retraining schedule"] = Scheduler(services).step
    run_loops(steps)


def _catch_up(services: Services, subscription: Subscription) -> float:
    return 0 if services.announcer.catch_up(subscription, services.archive) else 0.5
