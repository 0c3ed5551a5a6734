"""Beat's part: request what is due, end a lease whose holder has died, and call a train worker."""

import logging
import time
from collections import Counter
from datetime import UTC, datetime
from functools import partial

from workers.errors import SettingsError
from workers.retraining.agenda import Agenda, Lease, Request, State, lease_seconds
from workers.services import Services
from workers.settings.retraining import Retraining

log = logging.getLogger(__name__)

TRAIN_QUEUE = "lexstream-train"
TRAIN_TASK = "lexstream.retrain"
ROUNDS_PER_LEASE = 12


class Watchdog:
    """Times the lease by its own clock, so that no two machines' clocks need agree."""

    def __init__(self, services: Services) -> None:
        self.agenda, self.seconds = Agenda(services.store), lease_seconds(services.settings.work)
        self.rest = self.seconds / ROUNDS_PER_LEASE
        self._seen: Lease | None = None
        self._seen_since = self._looked = 0.0

    def look(self) -> None:
        lease, now = self.agenda.read().lease, time.monotonic()
        # After a gap the store may have been down, so that nobody could renew: give the living time to.
        if lease != self._seen or now - self._looked > self.seconds / 2:
            self._seen, self._seen_since = lease, now
        self._looked = now
        if lease and now - self._seen_since > self.seconds:
            log.warning("The worker of the retraining %s died or stalled", lease.request)
            self.agenda.release(lease.holder, crash="its worker died or stalled")


class Scheduler:
    def __init__(self, services: Services) -> None:
        self.services, self.agenda, self.watchdog = services, Agenda(services.store), Watchdog(services)

    def step(self) -> float:
        self.watchdog.look()
        state = self.agenda.update(partial(request_due, self.services.settings.retraining, datetime.now(UTC)))
        courier = self.services.courier
        # The message says only "look at the agenda", so losing or repeating one does no harm.
        if state.requests and not state.lease and not courier.queue_lengths([TRAIN_QUEUE])[TRAIN_QUEUE]:
            courier.send_task(TRAIN_TASK, TRAIN_QUEUE, [])
        return self.watchdog.rest


def request_due(plans: list[Retraining], now: datetime, state: State) -> State:
    """However many times were missed, while beat was down or a run went on, they make one request."""
    for plan in plans:
        last = state.scheduled.setdefault(plan.model, now) if plan.cron else state.scheduled.get(plan.model)
        due = plan.next_after(last) if last else now if plan.every_hours else None
        if due and due <= now and not state.pending(plan.model):
            state.scheduled[plan.model] = now
            state.requests.append(Request(model=plan.model))
    return state


def check_plans(services: Services) -> None:
    """A misspelt name would otherwise show only when its schedule comes round."""
    for model, count in Counter(plan.model for plan in services.settings.retraining).items():
        if count > 1:
            raise SettingsError(f"Two [[retraining]] tables name the model {model}.")
        if not services.registry.promoted(model):
            raise SettingsError(
                f"[[retraining]] names the model {model}, which is not in the registry. "
                "`lexstream models add DIR` puts a first version there."
            )
