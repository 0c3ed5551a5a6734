"""When a run is requested, and that only one holds the lease."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from lexstream.workers.errors import SettingsError
from lexstream.workers.retraining import runner
from lexstream.workers.retraining.runner import LeaseMonitor, check_plans, request_due
from lexstream.workers.retraining.runs import QueueState, RetrainingQueue
from lexstream.workers.settings.work import Retraining
from tests.support.retraining import MODEL


def requested_at(times, **plan):
    """Those of the times at which beat makes a request, if each run is over at once."""
    state, requested = QueueState(), []
    for time in times:
        state = request_due([Retraining(model=MODEL, **plan)], datetime.fromisoformat(f"2027-{time}Z"), state)
        requested += [time] * len(state.requests)
        state = QueueState.model_validate_json(state.model_dump_json(exclude={"requests"}))
    return requested


def test_an_interval_starts_at_once_and_missed_times_make_one_request():
    times = ["01-01T00:00", "01-01T05:59", "01-01T06:00", "01-09T00:00", "01-09T00:01"]
    assert requested_at(times, every_hours=6) == ["01-01T00:00", "01-01T06:00", "01-09T00:00"]
    assert requested_at(times) == []


def test_cron_waits_for_its_time_in_its_zone_also_when_the_clocks_change():
    days = ["03-26T12:00", "03-27T02:59", "03-27T03:00", "03-28T01:59", "03-28T02:00", "03-28T03:00"]
    assert requested_at(days, cron="0 4 * * *", timezone="Europe/Brussels") == ["03-27T03:00", "03-28T02:00"]


def test_no_request_piles_up_behind_a_long_run():
    plans, state = [Retraining(model=MODEL, every_hours=1)], QueueState()
    for day in range(1, 4):
        request_due(plans, datetime(2027, 1, day).astimezone(), state)
    assert len(state.requests) == 1


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"cron": "nightly"}, "each Sunday"),
        ({"cron": "0 25 * * *"}, "Bad hour"),
        ({"cron": "0 3 * * *", "every_hours": 1}, "not both"),
        ({"timezone": "Brussels"}, "invalid timezone"),
    ],
)
def test_a_bad_schedule_is_explained(plan, message):
    with pytest.raises(ValidationError, match=message):
        Retraining(model=MODEL, **plan)


@pytest.mark.parametrize(("models", "message"), [(["lwas"], "not in the registry"), ([MODEL] * 2, "Two")])
def test_an_unknown_or_repeated_model_stops_the_start(system, models, message):
    system.configure(retraining=[{"model": model} for model in models])
    with pytest.raises(SettingsError, match=message):
        check_plans(system.services.settings.retraining, system.services.registry)


@pytest.mark.parametrize("on_bucket", [False, True])
def test_of_many_workers_one_gets_the_lease_even_with_several_models_waiting(new_system, request, on_bucket):
    queue = RetrainingQueue(
        new_system(minio=request.getfixturevalue("minio") if on_bucket else None).services.store
    )
    first, second = queue.request("a"), queue.request("b")
    assert queue.request("a", force=True).id == first.id
    with ThreadPoolExecutor(8) as pool:
        ((claimed, holder),) = filter(None, pool.map(lambda _: queue.claim(), range(8)))
    assert (claimed.id, claimed.force) == (first.id, True)
    assert queue.request("a").id != first.id  # it may be for data that the run has not seen
    queue.release(holder, finished=True)
    assert not queue.renew(holder)
    assert queue.claim()[0].id == second.id


def test_a_lease_ends_only_when_it_was_seen_unrenewed_for_its_whole_length(system, monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(runner, "time", SimpleNamespace(monotonic=lambda: clock.now))
    queue, lease_monitor = (
        RetrainingQueue(system.services.store),
        LeaseMonitor(system.services.store, system.services.settings.work),
    )
    queue.request(MODEL)
    _, holder = queue.claim()

    def is_held_after(*pauses):
        for share in pauses:
            clock.now += share * lease_monitor.seconds
            lease_monitor.look()
        return queue.read().held_by(holder)

    for _ in range(3):
        assert queue.renew(holder)
        assert is_held_after(0, 0.4, 0.4)
    assert is_held_after(50, 0.4, 0.4)  # the store was away
    assert not is_held_after(0.4)
    assert queue.read().requests[0].crashes == ["its worker died or stalled"]
