"""Which roles run and which are missing, for `status`, `doctor`, the page and the metrics alike."""

from datetime import timedelta
from typing import NamedTuple

from more_itertools import map_reduce

from lexstream.workers.queueing.heartbeats import read_heartbeats
from lexstream.workers.queueing.ledger import read_backlog
from lexstream.workers.services import Services

# What follows if a role is missing.
WITHOUT = {
    "beat": "no webhook is posted, no subscriber catches up and no lost work is recovered",
    "producer": "new documents are not noticed, and the backlog does not count them",
    "prepare": "nothing is read or published",
    "infer": "nothing is scored",
    "ocr": "scans and large files wait",
    "train": "no model learns from decisions or is retrained",
    "shadow": "nothing is scored in shadow",
}


class RoleState(NamedTuple):
    """How the processes of one role stand."""

    running: int
    is_missing: bool  # none runs, and one is needed
    silent_seconds: int | None  # since the last one was heard, if none runs
    troubles: list[str]


def read_roles(services: Services) -> dict[str, RoleState]:
    """Those that the settings call for, and any other that runs."""
    heartbeats, now = read_heartbeats(services.impatient_redis)
    by_role = map_reduce(heartbeats.values(), lambda each: each.role)
    needed = dict.fromkeys(("beat", "producer", "prepare", "infer"), True)
    needed["ocr"] = read_backlog(services.ledger).by_stage["ocr"] > 0  # it may be scaled to zero
    if services.settings.schedules:
        needed["train"] = True
    if services.settings.shadows:
        needed["shadow"] = True
    states = {}
    for role in (*WITHOUT, "serve"):
        heard = by_role.get(role, [])
        running = [each for each in heard if each.is_running(now)]
        silences = [] if running else [max(0, now - each.at) for each in heard]
        troubles = {f"{what}: {state}" for each in running for what, state in each.troubles.items()}
        if running or role in needed:
            is_missing = not running and needed[role]
            states[role] = RoleState(len(running), is_missing, min(silences, default=None), sorted(troubles))
    return states


def role_problem(role: str, state: RoleState) -> str | None:
    name = role if role in ("beat", "producer", "serve") else f"{role} worker"
    if state.is_missing:
        silence = state.silent_seconds
        heard = "" if silence is None else f" It was last heard {timedelta(seconds=silence)} ago."
        return f"No {name} is running, so {WITHOUT[role]}.{heard}"
    return f"The {name} runs, but is not ready ({'; '.join(state.troubles)})." if state.troubles else None
