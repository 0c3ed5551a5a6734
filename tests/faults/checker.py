"""Compares a bucket with what a subscriber received. It uses nothing of lexstream but the result's JSON."""

import hashlib
import re
from collections import defaultdict


def check(objects, received, deleted, rewritten):
    """Every broken promise, as a sentence.

    objects: document id -> its present content. Each says which chapter it belongs to, or that it is poison.
    deleted, rewritten: the ids that were ever deleted, and ever written more than once.
    """
    histories = defaultdict(dict)
    problems = []
    for result in received:
        if histories[result["document"]["id"]].setdefault(result["sequence"], result) != result:
            problems.append(f"{result['document']['id']}: two different results have one sequence")
    if len({result["event_id"] for result in received}) != sum(map(len, histories.values())):
        problems.append("event ids and results do not pair up one to one")
    for document in sorted(objects.keys() | histories.keys()):
        history = [result for _, result in sorted(histories[document].items())]
        found = [
            *_check_last(objects.get(document), history),
            *_check_history(objects.get(document), history, document in deleted, document in rewritten),
        ]
        problems += [f"{document}: {problem}" for problem in found]
    return problems


def _check_last(content, history):
    if not history:
        yield "lost"
    elif content is None:
        if history[-1]["type"] != "withdrawn":
            yield "deleted, but not withdrawn"
    elif history[-1]["type"] == "withdrawn":
        yield "present, but withdrawn"
    elif history[-1]["document"]["sha256"] != hashlib.sha256(content).hexdigest():
        yield "its last result is for other content"
    elif b"POISON" in content:
        if not _is_quarantined(history[-1]):
            yield "poison, but not quarantined"
    elif history[-1]["type"] != "classified":
        yield f"rejected: {history[-1]['error']}"
    elif history[-1]["ranking"][0][0]["id"] != re.search(r"Filed under (\d\d)", content.decode())[1]:
        yield "has another document's labels"


def _check_history(content, history, was_deleted, was_rewritten):
    if not was_deleted and any(result["type"] == "withdrawn" for result in history):
        yield "withdrawn though never deleted"
    if b"POISON" not in (content or b"") and any(map(_is_quarantined, history)):
        yield "quarantined though harmless"
    versions = [result["model"]["version"] for result in history]
    if not was_deleted and not was_rewritten and len(versions) > len(set(versions)):
        yield "a repeat has a new event id"


def _is_quarantined(result):
    return (result["error"] or {}).get("code") == "quarantined"
