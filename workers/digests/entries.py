"""A digest's entries. Each tells all that has happened to one act, and names no file and no editor."""

import re
import uuid
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import Literal, NamedTuple
from urllib.parse import quote, urlencode

from more_itertools import unique_everseen
from pydantic import BaseModel, Field

from lexstream.pipelines.acts.citations import citation_of
from lexstream.schemas.codes import LANGUAGES
from lexstream.schemas.results import ChangedSegment, DocumentInfo, Match, Relation
from lexstream.workers.archive.results import StoredResult
from lexstream.workers.archive.versions import ActFile
from lexstream.workers.storage.sources import EURLEX_PAGES

EventKind = Literal["new", "amended", "repealed"]

ACTS_NAMED = 5  # in one sentence
WEB_ADDRESS = re.compile(r"https?://[^/?#@\\\s]+([/?#].*)?", re.IGNORECASE)  # without a password


class Taken(NamedTuple):
    """A file's news that a subscription takes, by these results and for these reasons."""

    file: ActFile
    at: datetime
    results: list[StoredResult]
    reasons: list[Match]


class ActEvent(BaseModel):
    """One thing that has happened to an act."""

    kind: EventKind
    at: datetime
    version_date: date | None
    by: list[str] = Field(description="The acts that made the change")


class DigestEntry(BaseModel):
    """All that has happened to one act in a period, in whichever copies, languages and versions."""

    act: str | None
    citation: str | None
    title: str | None
    url: str | None = Field(description="EUR-Lex, or else the document's own, or else the page's")
    id: str = Field(description="Changes only when something more happens to the act")
    at: datetime = Field(description="Of the latest event, or of the review that let it in")
    happened: list[str] = Field(description="The events and relations, as sentences")
    events: list[ActEvent]
    relations: list[Relation] = Field(description="What it does to other acts")
    segments: list[ChangedSegment] = Field(description="The changed articles and annexes, without labels")
    matched: list[Match]
    languages: list[str]
    signed: bool = Field(description="An editor has signed the labels of its latest version")


class Digest(BaseModel):
    """What a subscription has matched since a moment, newest first."""

    name: str
    since: datetime
    entries: list[DigestEntry]


def is_signed(result: StoredResult) -> bool:
    return result.review is not None and not result.review.carried_over


def entry_of(subject: str, taken: Sequence[Taken], public_url: str | None) -> DigestEntry:
    in_order = sorted(taken, key=lambda each: (each.file.version, each.file.arrival.at))
    latest = in_order[-1]
    results = [result for each in reversed(in_order) for result in each.results]
    documents = [each.document for each in results]
    act = documents[0].act
    events = list(unique_everseen(map(_event, in_order), key=lambda each: (each.kind, each.version_date)))
    matched = _reasons(in_order)
    relations = _relations(results, matched, is_new=events[0].kind == "new")
    occasion = f"{subject} {latest.file.arrival.at.isoformat()}"
    return DigestEntry(
        act=act,
        citation=next((each.citation for each in documents if each.citation), act and citation_of(act)),
        title=next((each.title for each in documents if each.title), None),
        url=_link(documents, public_url),
        id=uuid.uuid5(uuid.NAMESPACE_URL, occasion).urn,
        at=max(each.at for each in taken),
        happened=[*_sentences(events, in_order[0].file), *_relation_sentences(relations), *_delay(latest)],
        events=events,
        relations=relations,
        segments=_segments(in_order),
        matched=matched,
        languages=sorted({each.language for each in documents if each.language}),
        signed=any(map(is_signed, latest.results)),
    )


def _event(taken: Taken) -> ActEvent:
    file = taken.file
    kind: EventKind = "amended" if file.arrival.kind == "amendment" else "new"
    return ActEvent(
        kind="repealed" if file.is_notice else kind,
        at=file.arrival.at,
        version_date=file.version_date,
        by=file.change.by if file.change else [],
    )


def _reasons(taken: Sequence[Taken]) -> list[Match]:
    reasons = (reason for each in taken for reason in each.reasons)
    return list(unique_everseen(reasons, key=lambda each: (each.kind, each.label, each.act, each.relation)))


def _relations(results: list[StoredResult], matched: list[Match], *, is_new: bool) -> list[Relation]:
    """Those that matched come first. The others are news only in a new act."""
    wanted = {(each.relation, each.act) for each in matched}
    found = {(each.type, each.act): each for result in reversed(results) for each in result.relations}
    others = [each for key, each in found.items() if is_new and key not in wanted]
    return [each for key, each in found.items() if key in wanted] + others


def _segments(taken: Sequence[Taken]) -> list[ChangedSegment]:
    """Each once. One that was added and then amended is still new to the reader."""
    found: dict[tuple[str, str | None], ChangedSegment] = {}
    for each in taken:
        change = each.results[0].change
        for segment in change.segments if change else []:
            earlier = found.get((segment.kind, segment.number), segment)
            is_still_new = earlier.change == "added" and segment.change == "amended"
            merged: dict[str, object] = {"change": "added" if is_still_new else segment.change, "labels": []}
            found[segment.kind, segment.number] = ChangedSegment.model_validate(dict(segment) | merged)
    return list(found.values())


def _sentences(events: list[ActEvent], first: ActFile) -> Iterator[str]:
    for event in events:
        by = f" by {_listed(event.by)}" if event.by else ""
        if event.kind == "new":
            yield f"New, as consolidated on {first.consolidated}." if first.consolidated else "New."
        elif event.kind == "amended" and event.version_date:
            yield f"Amended{by}, in the version of {event.version_date}."
        else:
            yield f"{event.kind.capitalize()}{by}."


def _relation_sentences(relations: list[Relation]) -> Iterator[str]:
    for kind in unique_everseen(each.type for each in relations):
        yield f"{kind.capitalize()} {_listed([each.act for each in relations if each.type == kind])}."


def _delay(taken: Taken) -> Iterator[str]:
    """So that an old act which an editor has only now decided on does not pass for today's."""
    came, reviewed = taken.file.arrival.at.date(), taken.at.date()
    if came < reviewed:
        yield f"It came on {came}, and was reviewed on {reviewed}."


def _listed(acts: list[str]) -> str:
    more = f" and {len(acts) - ACTS_NAMED} more" if len(acts) > ACTS_NAMED else ""
    return ", ".join(map(citation_of, acts[:ACTS_NAMED])) + more


def _link(documents: list[DocumentInfo], public_url: str | None) -> str | None:
    """The page is asked for a citation or a title, since a document's id tells where its file lies."""
    first = documents[0]
    celex = first.act or first.celex
    if celex and ":" not in celex:  # other ids begin with their country
        language = first.language if first.language and first.language in LANGUAGES else "en"
        return f"{EURLEX_PAGES}/{language.upper()}/TXT/?uri=CELEX:{quote(celex, safe='')}"
    for url in (each.url or each.metadata.get("url") for each in documents):
        if isinstance(url, str) and WEB_ADDRESS.fullmatch(url):
            return quote(url, safe="%/:?#[]@!$&*+,;=", errors="replace")
    sought = first.citation or first.title
    return f"{public_url}/#browse?{urlencode({'q': sought[:200]})}" if public_url and sought else None
