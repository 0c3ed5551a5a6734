"""What a file means for its act, given the files that came before it. All here is a function of values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from more_itertools import triplewise

from lexstream.pipelines.acts.identity import identify
from lexstream.pipelines.classification.changes import PendingChange
from lexstream.schemas.documents import Document
from lexstream.schemas.results import ArrivalKind, Result
from lexstream.workers.archive.versions import ActFile, EarlierFile

LEAST_SHARED = 0.1  # of the shorter text's phrases, in two versions of an act


@dataclass
class Placement:
    """A file in its act's record, with what its results need."""

    file: ActFile
    record: Sequence[ActFile]  # all files of its act
    change: PendingChange | None = None
    followers: list[str] = field(default_factory=list)  # other documents that are compared with this one
    # For a repeal notice: the act's last text, and by model the results whose labels it keeps.
    last_text: Document | None = None
    last_results: dict[str, Result] = field(default_factory=dict)

    def is_shown_in(self, result: Result) -> bool:
        """Whether a result of this text already compares it with its earlier file, if it has one."""
        shown = result.change.previous_sha256 if result.change else None
        return self.file.earlier is None or shown == self.file.earlier.sha256


def judge(file: ActFile, known: Sequence[ActFile], replaced: ActFile | None) -> None:
    """Sets its kind, and the file to compare it with. `replaced` is the same act's, under its own name."""
    if replaced and (replaced.is_notice or replaced.language != file.language):
        known, replaced = [*known, replaced], None
    file.arrival.kind, earlier = _meaning(file, [*known, replaced] if replaced else known, replaced)
    file.earlier = EarlierFile.model_validate(earlier, from_attributes=True) if earlier else None
    if file.is_notice:
        dated = (each for each in (earlier, *known) if each and each.published and not each.is_notice)
        file.published = next((each.published for each in dated), file.published)


def judge_in_order(file: ActFile, known: Sequence[ActFile], waiting_since: datetime) -> None:
    """Later versions that overtook it while it waited are judged again, as if it had come first."""
    overtakers = [each for each in known if _has_overtaken(each, file, known, waiting_since)]
    before = [each for each in known if each not in overtakers]
    judge(file, before, None)
    file.arrival.repeated = file.arrival.kind == "first" and bool(overtakers)
    before.append(file)
    for later in sorted(overtakers, key=lambda each: each.version):
        kind, earlier = _meaning(later, before, None)
        if earlier and (later.earlier is None or later.earlier.version_date != earlier.version_date):
            if kind != later.arrival.kind:  # else subscribers have heard of it, and of more than it changed
                later.arrival.at = file.arrival.at
            judge(later, before, None)
            later.change = None
        before.append(later)


def act_of(result: Result) -> str | None:
    """A result of an earlier release names no act, but its title or its CELEX number may."""
    info = result.document
    if info.act or result.arrival or not info.language:
        return info.act
    title_alone = Document(text=info.title or "", title=info.title, language=info.language)
    title_alone.jurisdiction, title_alone.published = info.jurisdiction, info.published
    return identify(title_alone, info.celex).act


def is_unrelated(old: Document, new: Document) -> bool:
    """Whether two texts that do not both name their act are different acts."""
    if old.title and old.title == new.title:
        return False
    before, after = (set(triplewise(each.text.casefold().split())) for each in (old, new))
    return len(before & after) < LEAST_SHARED * min(len(before), len(after))


def _meaning(
    file: ActFile, known: Sequence[ActFile], replaced: ActFile | None
) -> tuple[ArrivalKind, ActFile | None]:
    in_language = [each for each in known if each.language == file.language]
    earlier = replaced or _nearest_earlier(file, in_language)
    if file.is_notice:
        if any(each.is_notice for each in in_language):
            return "copy", earlier
        is_known = any(each.is_notice for each in known)
        return "translation" if is_known and not in_language else "repeal", earlier
    if not in_language:
        return "translation" if known else "first", None
    is_known = any(each.version == file.version for each in in_language)
    is_late = any(each.version > file.version for each in in_language)
    if replaced is None and is_known:
        return "copy", None
    if is_late:
        return "older", None
    if replaced and replaced.version == file.version:
        is_converted = file.version_date and replaced.format and replaced.format != file.format
        return ("copy", None) if is_converted else ("amendment", replaced)
    return "copy" if is_known else "amendment", earlier


def _nearest_earlier(file: ActFile, in_language: Sequence[ActFile]) -> ActFile | None:
    """Two formats of one text differ in small ways, so a copy in its own format is the better one."""
    earlier = [each for each in reversed(in_language) if each.version < file.version and not each.is_notice]
    return max(
        earlier, key=lambda each: (each.version, bool(each.text), each.format == file.format), default=None
    )


def _has_overtaken(later: ActFile, file: ActFile, known: Sequence[ActFile], since: datetime) -> bool:
    """One that has replaced a file under its own name stays compared with that."""
    if later.version <= file.version or later.arrival.at < since or later.document == file.document:
        return False
    has_replaced = later.earlier is not None and later.earlier.document == later.document
    return not has_replaced and sum(each.document == later.document for each in known) == 1
