"""Decisions on a Bench's documents."""

from lexstream.workers.decisions.deciding import DecisionRequest


def decide(system, key, action, *labels, by="ana", model=None, **request):
    edits = {"labels": labels} if action == "correct" and not {"add", "remove"} & request.keys() else {}
    asked = DecisionRequest(action, by, **edits, **request)
    return system.services.decider.decide(system.id_of(key), model, asked)


def corrected(bench, key, *labels, **request):
    decide(bench.system, key, "correct", *labels, **request)
    return bench.sync()
