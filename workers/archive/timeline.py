"""An act's timeline, from its record and from the results that name it.

lexstream:related  Sorted set: "<act> <result's key>" for each act that a result relates to or has as a part.
                   It is rebuilt with the ledger. A member is only a hint, which the result must bear out.
lexstream:of-act   The same for the act that a result is of. It spares requests for acts that are not stored.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime

from more_itertools import unique_everseen
from pydantic import BaseModel, Field

from lexstream.pipelines.acts.citations import citation_of, spellings_of
from lexstream.schemas.results import ArrivalKind, Change, RelationType, Result
from lexstream.workers.archive.results import StoredResult
from lexstream.workers.archive.versions import ActFile, Versions
from lexstream.workers.errors import NewerFormatError, ObjectRefusedError, RedisOutageError
from lexstream.workers.queueing.ledger import Ledger

RELATED, OF_ACT = "lexstream:related", "lexstream:of-act"


class VersionCopy(BaseModel):
    """A file that holds or held a version."""

    document: str
    sha256: str
    language: str
    format: str | None
    kind: ArrivalKind
    at: datetime
    is_current: bool = Field(description="False once the document was replaced or withdrawn")


class ActVersion(BaseModel):
    """One text of an act, or the notice of its repeal."""

    version_date: date | None
    repealed: bool
    change: Change | None = Field(description="From the version before it, without labels and headings")
    copies: list[VersionCopy] = []


class ChangingAct(BaseModel):
    """An act that amends, repeals, corrects, supplements or transposes another."""

    act: str | None
    citation: str | None
    type: RelationType
    location: str | None = None
    documents: list[str] = Field([], description="Empty if it is only known from a consolidated text")


class Timeline(BaseModel):
    """All that the store knows of an act."""

    act: str
    citation: str
    versions: list[ActVersion] = Field(description="Oldest first")
    languages: list[str]
    changed_by: list[ChangingAct]
    part_of: list[str] = Field(description="The files that hold it among other acts")

    @property
    def is_empty(self) -> bool:
        return not (self.versions or self.changed_by or self.part_of)


def note_related(ledger: Ledger, results: Iterable[StoredResult]) -> None:
    results = list(results)
    related = [f"{act} {result.key}" for result in results for act in _acts_named_in(result)]
    own = [f"{result.document.act} {result.key}" for result in results if result.document.act]
    for key, members in ((RELATED, related), (OF_ACT, own)):
        if members:
            ledger.redis.zadd(key, dict.fromkeys(members, 0))


def stored_results(
    versions: Versions, ledger: Ledger, wanted: Sequence[tuple[str, str]]
) -> list[Result | None]:
    """For each act and model, as `results_of` chooses it. Only a choice needs the act's record."""
    starts = [f"{act} results/{model}" for act, model in wanted]
    asked = [("ZRANGEBYLEX", OF_ACT, f"[{start}/", f"({start}0", "LIMIT", 0, 2) for start in starts]
    members = dict(zip(wanted, ledger.redis.execute_all(asked), strict=True))

    def read(act_and_model: tuple[str, str]) -> Result | None:
        (act, model), (first, *others) = act_and_model, members[act_and_model]
        with suppress(ObjectRefusedError, NewerFormatError):  # it holds up no other document
            if others:
                return versions.results_of(act, [model]).get(model)
            only = versions.archive.records.get(first.decode().removeprefix(f"{act} "))
            return only if only and only.type == "classified" and only.document.act == act else None
        return None

    known = [each for each in wanted if members[each]]
    found = dict(zip(known, versions.store.map(read, known), strict=True))
    return [found.get(each) for each in wanted]


class Timelines:
    """Puts together the timelines of acts."""

    def __init__(self, versions: Versions, ledger: Ledger) -> None:
        self.versions, self.archive, self.ledger = versions, versions.archive, ledger

    def of(self, act: str, models: Collection[str]) -> Timeline:
        """`models` are the routed ones."""
        ids = spellings_of(act)
        by_id = {id_: self.versions.files_of(id_) for id_ in ids}
        files = [file for found in by_id.values() for file in found]
        act = next(filter(by_id.get, ids), act)
        documents = list({file.document for file in files})
        by_document = self.archive.store.map(lambda id_: self.archive.current(id_, models), documents)
        current = [each for found in by_document for each in found.values() if each.type != "withdrawn"]
        versions = _versions(files, {(each.document.id, each.document.sha256) for each in current})
        related = sorted(self._related(ids), key=lambda each: (each.document.act or "", each.document.id))
        cited = (each.document.citation for each in current if each.document.act in ids)
        holders = {each.document.id for each in related if any(part.act in ids for part in each.parts)}
        return Timeline(
            act=act,
            citation=next(filter(None, cited), citation_of(act)),
            versions=versions,
            languages=sorted({file.language for file in files}),
            changed_by=_changing_acts(ids, related, versions),
            part_of=sorted(holders),
        )

    def _related(self, ids: list[str]) -> list[StoredResult]:
        """Without Redis, every result is read."""
        found = self.archive.scan()
        with suppress(RedisOutageError):
            if self.ledger.is_built():
                ranges = (self.ledger.redis.zrangebylex(RELATED, f"[{id_} ", f"({id_}!") for id_ in ids)
                keys = {member.decode().rpartition(" ")[2] for members in ranges for member in members}
                found = self.archive.records.each(keys)
        return [result for _, result in found if not _acts_named_in(result).isdisjoint(ids)]


def _acts_named_in(result: Result) -> set[str]:
    return {relation.act for relation in result.relations} | {part.act for part in result.parts if part.act}


def _versions(files: list[ActFile], current: Collection[tuple[str, str | None]]) -> list[ActVersion]:
    """A text that is edited under its name keeps its date, and is another version all the same."""
    versions: dict[tuple[bool, date], list[ActVersion]] = {}
    last_saves = {(file.document, file.arrival.sha256, file.arrival.at): file for file in files}
    for file in last_saves.values():
        same_date = versions.setdefault(file.version, [])
        is_amendment = file.arrival.kind == "amendment" and file.earlier is not None
        is_edit = is_amendment and file.earlier and file.earlier.version_date == file.version_date
        if is_edit or not same_date:
            same_date.append(ActVersion(version_date=file.version_date, repealed=file.is_notice, change=None))
        version = same_date[-1]
        version.change = version.change or file.change
        facts = file.model_dump(include={"document", "sha256", "language", "format"})
        is_current = (file.document, file.sha256) in current
        version.copies.append(
            VersionCopy(**facts, kind=file.arrival.kind, at=file.arrival.at, is_current=is_current)
        )
    return [version for key in sorted(versions) for version in versions[key]]


def _changing_acts(
    ids: list[str], related: list[StoredResult], versions: list[ActVersion]
) -> list[ChangingAct]:
    """Those in the store, and then those that only the act's own versions name."""
    found: dict[tuple[str, RelationType], ChangingAct] = {}
    for result in related:
        for each in _relations_to(ids, result):
            known = found.setdefault((each.act or result.document.id, each.type), each)
            known.documents = list(unique_everseen([*known.documents, result.document.id]))
    in_store = {act for act, _ in found}
    for version in versions:
        relation: RelationType = "repeals" if version.repealed else "amends"
        for act in version.change.by if version.change else []:
            if act not in in_store:
                found[act, relation] = ChangingAct(act=act, citation=citation_of(act), type=relation)
    return list(found.values())


def _relations_to(ids: list[str], result: Result) -> Iterator[ChangingAct]:
    """In a file of several acts, each speaks for itself."""
    whole = [(result.document.act, result.document.citation, result.relations)]
    parts = [(part.act, part.citation, part.relations) for part in result.parts]
    for act, citation, relations in parts or whole:
        for relation in relations:
            if relation.act in ids:
                yield ChangingAct(act=act, citation=citation, type=relation.type, location=relation.location)
