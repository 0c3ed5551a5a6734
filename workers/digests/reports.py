"""Finds in the store what has happened to acts lately, whoever may want to hear of it.

An act's record lists every file that has come, also one whose result a later file has replaced. Only a new
file rewrites a record, so a listing shows which to read, however much has been reclassified. To those come
the acts that editors have decided on, since a decision can make an older act news to a subscription.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from more_itertools import chunked

from lexstream.schemas.decisions import HistoryEntry
from lexstream.schemas.results import Cause, Change, Part
from lexstream.workers.archive.results import CLOCK_SKEW_SECONDS, LATER_CAUSES, StoredResult
from lexstream.workers.archive.versions import ACTS, ActFile, Versions, record_digest
from lexstream.workers.decisions.history import History
from lexstream.workers.decisions.rulings import step_ids
from lexstream.workers.storage.records import READ_AT_ONCE

NEWS = ("first", "amendment", "repeal")


class Report(NamedTuple):
    """One file's news of one act."""

    subject: str  # the act's id, or else the document's
    file: ActFile
    told_in: set[str]  # the languages in which this news had come before
    results: list[StoredResult]  # of each copy and model, as they would report it now, earliest copy first
    unedited: list[StoredResult]  # the same, as the models gave them


class Holder(NamedTuple):
    """A current result, and the place in its act's record of the file that it is of."""

    place: int
    result: StoredResult


class Reporter:
    """Reads the reports of a period. `models` names the routed ones."""

    def __init__(self, versions: Versions, history: History, models: Callable[[], list[str]]) -> None:
        self.versions, self.history, self.models = versions, history, models
        self.archive, self.store = versions.archive, versions.store

    def since(self, start: datetime) -> Iterator[Report]:
        """Of what has come, or has been decided on, since then."""
        not_before, models = start.timestamp() - CLOCK_SKEW_SECONDS, self.models()
        keys = {entry.key for entry in self.store.scan(ACTS) if entry.modified >= not_before}
        decided = set()
        for result in self._decided_on(start, models):
            if result.arrival:
                keys.add(f"{ACTS}{record_digest(result.document.act, result.document.id)}.json")
                decided.add((result.document.id, result.arrival.at))
        for some in chunked(self.versions.records.each(sorted(keys)), READ_AT_ONCE):
            acts = [(key, record.files, _recent_news(record.files, start, decided)) for key, record in some]
            for reports in self.store.map(lambda act: self._of_act(*act, models), acts):
                yield from reports

    def _decided_on(self, start: datetime, models: list[str]) -> Iterator[StoredResult]:
        """The current results of the documents that have a decision since then."""
        decisions = self.history.decisions
        lately = (
            each for each in decisions.since(start.timestamp() - CLOCK_SKEW_SECONDS) if each.at >= start
        )
        documents = {decisions.places.ids_of(each.document_id)[0] for each in lately}
        for results in self.store.map(partial(self.archive.current, models=models), sorted(documents)):
            yield from results.values()

    def _of_act(self, key: str, files: list[ActFile], news: list[int], models: list[str]) -> list[Report]:
        holders = self._holders(key, files, files[news[0] :], models) if news else []
        reports = []
        for place in news:
            file, told_in = files[place], _told_in(files[place], files[:place])
            results = self._as_reported(file, _standing_for(files, place, holders))
            unedited = _by_act(map(_unedited, results))
            for subject, own in _by_act(results).items():
                reports.append(Report(subject, file, told_in, own, unedited.get(subject, [])))
        return reports

    def _holders(
        self, key: str, files: list[ActFile], some: list[ActFile], models: list[str]
    ) -> list[Holder]:
        """Of the documents of `some` files. One that was withdrawn, or is another act by now, has none."""
        places = {(file.document, file.sha256): place for place, file in enumerate(files)}
        holders = []
        for document in sorted({file.document for file in some}):
            for result in self.archive.current(document, models).values():
                place = places.get((document, result.document.sha256 or ""))
                is_of_act = record_digest(result.document.act, document) in key
                if result.type == "classified" and is_of_act and place is not None:
                    holders.append(Holder(place, result))
        return sorted(holders, key=attrgetter("place"))

    def _as_reported(self, file: ActFile, standing: list[StoredResult]) -> list[StoredResult]:
        """Their labels are today's, with the file's own arrival and change. A backfill has none."""
        own = [each for each in standing if each.document.id == file.document and _is_of(each, file)]
        past = []
        if standing and not (own and all(each.arrival and not each.arrival.repeated for each in own)):
            entries = self.history.replaced(file.document)
            past = [each for each in entries if each.sha256 == file.arrival.sha256]
        cause = _first_cause(past, own)
        if cause == "backfill":
            return []
        changes: dict[str | None, Change | None] = {}
        for entry in past:
            if entry.model and entry.changed and file.change:
                changes[entry.model.name] = file.change.model_copy(update={"segments": entry.changed})
        changes |= {each.model_name: each.change for each in own}
        as_news = {"arrival": file.arrival.model_copy(update={"repeated": False}), "cause": cause}
        return [
            each.model_copy(update=as_news | {"change": changes.get(each.model_name, file.change)})
            for each in standing
        ]


def _is_of(result: StoredResult, file: ActFile) -> bool:
    return result.arrival is not None and result.arrival.sha256 == file.arrival.sha256


def _recent_news(files: list[ActFile], start: datetime, decided: set[tuple[str, datetime]]) -> list[int]:
    """The places of the files to report. `decided` has the document and the arrival of those decided on."""
    places = {place for place, file in enumerate(files) if file.arrival.at >= start}
    for place, file in enumerate(files):
        if (file.document, file.arrival.at) in decided:
            places |= {place, _original_of(files, place)}
    return [place for place in sorted(places) if _may_be_news(files, place)]


def _original_of(files: list[ActFile], place: int) -> int:
    """The place of the file that first brought the news which a copy or a translation repeats."""
    version = files[place].version
    same = [at for at, file in enumerate(files[: place + 1]) if file.version == version]
    return max((at for at in same if files[at].arrival.kind in NEWS), default=place)


def _may_be_news(files: list[ActFile], place: int) -> bool:
    """A translation is news to a client who takes only its language."""
    file = files[place]
    if file.arrival.kind not in (*NEWS, "translation"):
        return False
    is_saved_again = any(
        (each.document, each.arrival.at) == (file.document, file.arrival.at) for each in files[:place]
    )
    is_disowned = any(  # its name has gone to an unrelated text
        each.document == file.document and each.arrival.replaces_another and each.arrival.kind == "first"
        for each in files[place + 1 :]
        if each.arrival.at > file.arrival.at
    )
    return not (is_saved_again or is_disowned)


def _standing_for(files: list[ActFile], place: int, holders: list[Holder]) -> list[StoredResult]:
    """The results of a file's version, or else of the next that is still there. Without any it was a mistake.

    Where an editor has decided on one copy, the others have no say.
    """
    file, known = files[place], {each.version for each in files[:place]}
    since = [(files[each.place], each.result) for each in holders if each.place >= place]
    nearest = min((held.version for held, _ in since if held.version >= file.version), default=None)
    results = [result for held, result in since if held.version == nearest]
    if not results:  # a late version may have overwritten it. One that was put back takes it back.
        results = [
            result for held, result in since if held.document == file.document and held.version not in known
        ]
    decided = {(each.model_name, each.document.language) for each in results if each.review}
    return [
        each for each in results if each.review or (each.model_name, each.document.language) not in decided
    ]


def _first_cause(past: Sequence[HistoryEntry], own: Sequence[StoredResult]) -> Cause:
    """That of a text's first result. Where no history is kept, its current results must tell."""
    in_order = [each.cause for each in past] + [each.cause for each in own]
    first = next((cause for cause in in_order if cause and cause not in LATER_CAUSES), None)
    return first or ("backfill" if own and not any(each.came_as_news for each in own) else "new")


def _told_in(file: ActFile, before: list[ActFile]) -> set[str]:
    if file.arrival.kind == "translation":
        return {each.language for each in before}
    is_edit = file.earlier is not None and file.earlier.version_date == file.version_date
    if file.arrival.kind == "first" or (is_edit and not file.is_notice):
        return set()
    same = (each for each in before if each.version == file.version and each.arrival.kind in NEWS)
    return {each.language for each in same if each.language != file.language}


def _unedited(result: StoredResult) -> StoredResult:
    if result.model_output is None:
        return result
    return result.model_copy(update=dict(result.model_output) | {"removed_labels": []})


def _by_act(results: Iterable[StoredResult]) -> dict[str, list[StoredResult]]:
    """Each act of a new gazette speaks for itself. A change is known only of the file as a whole.

    So is a label that an editor has given to the whole gazette, which then has an entry too.
    """
    by_act = defaultdict(list)
    for result in results:
        document = result.document
        if document.act or not result.parts or result.change:
            by_act[document.act or document.id].append(result)
            continue
        for number, part in enumerate(result.parts, 1):
            by_act[part.act or f"{document.id}#{number}"].append(_of_part(result, part))
        of_parts = step_ids(result.piece_labels)
        own = [label for label in result.labels if label.id not in of_parts]
        if own and result.review:
            only_own = {"labels": own, "parts": [], "segments": None, "relations": [], "ranking": []}
            by_act[document.id].append(result.model_copy(update=only_own))
    return by_act


def _of_part(result: StoredResult, part: Part) -> StoredResult:
    named = {"act": part.act, "citation": part.citation, "title": part.title}
    own = {
        "document": result.document.model_copy(update=named),
        "labels": part.labels,
        "relations": part.relations,
        "segments": [each for each in result.segments or [] if part.start <= each.start < part.end],
        "review": part.review or result.review,
    }
    return result.model_copy(update=own | {"parts": [], "ranking": []})
