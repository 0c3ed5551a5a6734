"""Compares the inbox with a subscriber's view of it. It uses nothing of lexstream but the result's JSON."""

import hashlib
import json
import re
from collections import defaultdict, namedtuple

Received = namedtuple(
    "Received",
    "document sequence event_id type sha256 version chapter error reason is_carried label_ids chapters "
    "matched whole",
)


def digest(result):
    """What the checker needs of a result, so that millions fit in memory."""
    return Received(
        result["document"]["id"],
        result["sequence"],
        result["event_id"],
        result["type"],
        result["document"].get("sha256"),
        result["model"] and result["model"]["version"],
        result["ranking"][0][0]["id"] if result["ranking"] else None,
        result["error"] and result["error"]["code"],
        result["review"] and result["review"]["reason"],
        bool(result["review"] and result["review"].get("carried_over")),
        _label_ids(result),
        frozenset(id_ for label in result["labels"] for id_ in label.get("path_ids", [])[:1]),
        tuple(each.get("label") or each["kind"] for each in result.get("matched", [])),
        hash(json.dumps(result)),
    )


def _label_ids(result):
    """Wherever it gives a label, with those above it. Only a signed result needs them kept."""
    pieces = [result, *result["parts"], *result.get("segments", [])] if result["review"] else []
    return frozenset(id_ for piece in pieces for label in piece["labels"] for id_ in label["path_ids"])


def check(objects, received, deleted, redone, poisoned=(), decided=None, removed=None):
    """Every broken promise, as a sentence.

    objects: document id -> its present content. Each says which chapter it belongs to, or that it is poison.
    received: the `digest` of each result.
    deleted, redone, poisoned: the ids that were ever deleted, had cause for a second result, and held poison.
    decided: (document id, content's hash) -> the reason given for the decision that stands on it.
    removed: a decision's reason -> the id of a label that it took away.
    """
    histories = defaultdict(dict)
    problems = []
    for result in received:
        if (removed or {}).get(result.reason) in result.label_ids:
            problems.append(f"{result.document}: a removed label still goes out")
        if histories[result.document].setdefault(result.sequence, result) != result:
            problems.append(f"{result.document}: two different results have one sequence")
    if len({result.event_id for result in received}) != sum(map(len, histories.values())):
        problems.append("event ids and results do not pair up one to one")
    for document in sorted(objects.keys() | histories.keys()):
        history = [result for _, result in sorted(histories[document].items())]
        found = [
            *_check_last(objects.get(document), history),
            *_check_history(history, document in deleted, document in redone, document in poisoned),
        ]
        last = history[-1] if document in objects and history else None
        if last and not _follows_its_decisions(last, decided or {}):
            found.append("its last result is not that of its last decision")
        problems += [f"{document}: {problem}" for problem in found]
    return problems


def _follows_its_decisions(result, decided):
    """A text that nobody has decided on may carry a decision that stands on another text of its document."""
    own = decided.get((result.document, result.sha256))
    if not result.is_carried:
        return result.reason == own
    standing = [reason for (document, _), reason in decided.items() if document == result.document]
    return own is None and result.reason in standing


def check_filter(label, removed, received, filtered, unmatched):
    """A document whose last result is without `label` by a decision must have left the filter for it.

    The last three are what came to a subscriber without a filter, to that filter, and to `unmatched`.
    """
    held, unmatched_events = _last_results(filtered), {result.event_id for result in unmatched}
    # An approval of what is left is nothing to a filter that has heard of the removal itself.
    removals = {result.event_id for result in received if removed.get(result.reason) == label}
    problems = []
    for document, last in sorted(_last_results(received).items()):
        if removed.get(last.reason) != label:
            continue
        if last.event_id not in unmatched_events:
            problems.append(f"{document}: a removed label still matches a filter")
        own = held.get(document)
        if own and own.sequence < last.sequence and own.event_id not in removals:
            problems.append(f"{document}: a filter's subscriber never heard that its label was removed")
    return problems


def check_client(labels, since, received, due, published):
    """A filter that has had these chapters in turn got nothing else, and all with the last from `since` on.

    published: what came to a subscriber without a filter. due: those of it whose sequences are times.
    """
    problems = [
        f"{result.document}: delivered for no reason of its own"
        for result in received
        if not result.matched or any(why != "replaces" and why[:2] not in labels for why in result.matched)
    ]
    held, due = _last_results(received), {result.event_id for result in due if result.sequence >= since}
    for document, last in sorted(_last_results(published).items()):
        own = held.get(document)
        is_wanted = labels[-1] in last.chapters or (own and labels[-1] in own.chapters)
        if is_wanted and last.event_id in due and (own is None or own.sequence < last.sequence):
            problems.append(f"{document}: its last result never came")
    return problems


def _last_results(received):
    return {result.document: result for result in sorted(received, key=lambda result: result.sequence)}


def _check_last(content, history):
    if not history:
        yield "lost"
    elif content is None:
        if history[-1].type != "withdrawn":
            yield "deleted or moved, but not withdrawn"
    elif history[-1].type == "withdrawn":
        yield "present, but withdrawn"
    elif history[-1].sha256 != hashlib.sha256(content).hexdigest():
        yield "its last result is for other content"
    elif b"POISON" in content:
        if not _is_quarantined(history[-1]):
            yield "poison, but not quarantined"
    elif history[-1].type != "classified":
        yield f"rejected: {history[-1].error}"
    elif history[-1].chapter != re.search(r"Filed under (\d\d)", content.decode())[1]:
        yield "has another document's labels"


def _check_history(history, was_deleted, was_redone, was_poisoned):
    if not was_deleted and any(result.type == "withdrawn" for result in history):
        yield "withdrawn though never deleted"
    if not was_poisoned and any(map(_is_quarantined, history)):
        yield "quarantined though harmless"
    versions = [result.version for result in history]
    if not was_deleted and not was_redone and len(versions) > len(set(versions)):
        yield "a repeat has a new event id"


def _is_quarantined(result):
    return result.error == "quarantined"
