"""Which articles and annexes differ between two versions of an act."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import NamedTuple

from lexstream.pipelines.acts.footnotes import idle_notes
from lexstream.pipelines.acts.headings import Heading, headings_in, title_of
from lexstream.pipelines.acts.passages import Passage, changed_passages
from lexstream.pipelines.acts.repeals import repeal_in, says_deleted
from lexstream.pipelines.acts.wording import blanked, plain_letters, without_layout, without_marks, wording_of
from lexstream.schemas.documents import Document, Piece, Span
from lexstream.schemas.results import ChangedKind, ChangedSegment, SegmentChange

LABEL_CHARACTERS = 20  # before its number
OPENING_CHARACTERS = 3_000  # in which a page may repeat the title

_PARAGRAPH_NUMBER = re.compile(r"\n *(\d{1,3}[a-z]?\.)\s")


class Difference(NamedTuple):
    """An article or an annex that differs, and where."""

    segment: ChangedSegment  # without labels
    old: Span | None  # all of it, where that version has it
    new: Span | None
    passages: list[Passage]


class TextComparison(NamedTuple):
    """How a version differs from an earlier one."""

    differences: list[Difference]  # in the order of the act
    by: list[str]
    repealed: bool = False


@dataclass(eq=False)
class _Unit:
    """A stretch of one version that is compared as a whole."""

    kind: ChangedKind
    span: Span
    body: str  # its wording, past its number
    number: str | None = None
    heading: str | None = None
    act: str = ""  # its title, in a file of several
    ends_in_dash: bool = False
    following: Span = (0, 0)  # what lies between it and the next, such as a chapter's heading
    above: Span = (0, 0)  # and between the last and it
    divisions: Sequence[Heading] = ()  # the chapters and sections that it opens

    @property
    def name(self) -> tuple[str, str]:
        return self.kind, "".join((self.number or "").lower().split())

    @property
    def title(self) -> str:
        return wording_of(without_marks(plain_letters(self.heading or "")))


def compare(old: Document, new: Document) -> TextComparison:
    """Goes by the wording alone, so it needs none of a consolidated text's marks."""
    repeal = repeal_in(new)
    if repeal:
        return TextComparison([], repeal.by, repealed=True)
    old_notes, new_notes = idle_notes(
        (plain_letters(old.text), plain_letters(new.text)), (old.outline.pieces, new.outline.pieces)
    )
    before = blanked(without_layout(old), [*old_notes, *_repeated_numbers(old)])
    after = blanked(without_layout(new), [*new_notes, *_repeated_numbers(new)])
    by_article = _has_articles(new) and (_has_articles(old) or repeal_in(old) is not None)
    olds, news = _units(old, before, by_article), _units(new, after, by_article)
    by = [act for act in new.amended_by if act not in old.amended_by]
    pairs = (pair for pair in _paired(olds, news) if _is_compared(*pair, is_amended=bool(by)))
    differs_in_layout = bool(old.outline.pages) != bool(new.outline.pages)
    found = [_retitled(old, before, new, after)] if by_article else []
    for was, now in pairs:
        if was and now:
            found += _reworded_headings(before, was, after, now)
        difference = _difference(before, was, after, now)
        if difference is None or (old.title != new.title and _only_moves_title(difference, before, after)):
            continue
        if not (differs_in_layout and _only_moves_cells(difference, before, after)):
            found.append(difference)
    return TextComparison([difference for difference in found if difference], by)


def _retitled(old: Document, before: str, new: Document, after: str) -> Difference | None:
    """Titles that do not even begin alike are not versions of each other: one is misread."""
    was, now = title_of(old), title_of(new)
    if not (was and now) or before[:LABEL_CHARACTERS].split()[:1] != after[:LABEL_CHARACTERS].split()[:1]:
        return None
    shared = min(was.span[1], now.span[1])
    if old.format != new.format and before[:shared] == after[:shared]:  # one runs on into the page's head
        return None
    return _reworded("title", before, was, after, now, (0, OPENING_CHARACTERS), (0, OPENING_CHARACTERS))


def _reworded_headings(before: str, was: _Unit, after: str, now: _Unit) -> Iterator[Difference | None]:
    """Of the chapters that an article opens in both. One that comes or goes does so with its articles."""
    earlier = {heading.name: heading for heading in was.divisions}
    for heading in now.divisions:
        if heading.name in earlier:
            yield _reworded("heading", before, earlier[heading.name], after, heading, was.above, now.above)


def _reworded(
    kind: ChangedKind, before: str, was: Heading, after: str, now: Heading, around_old: Span, around_new: Span
) -> Difference | None:
    """None if each version has the other's words there, since formats differ on where a heading ends."""
    gone, come = wording_of(before[slice(*was.span)]), wording_of(after[slice(*now.span)])
    if gone in wording_of(after[slice(*around_new)]) and come in wording_of(before[slice(*around_old)]):
        return None
    segment = ChangedSegment(kind=kind, number=now.label, heading=now.words, change="amended")
    passages = changed_passages(before, was.span, after, now.span)
    return Difference(segment, was.span, now.span, passages) if passages else None


def _only_moves_title(difference: Difference, before: str, after: str) -> bool:
    """Reading puts first the lines that it takes for the title, and two formats may disagree on them."""
    if difference.segment.kind not in ("preamble", "text") or not (difference.old and difference.new):
        return False
    return Counter(before[: difference.old[1]].split()) == Counter(after[: difference.new[1]].split())


def _only_moves_cells(difference: Difference, before: str, after: str) -> bool:
    """A printed table gives its cells in another order where they run over lines or pages."""
    if difference.segment.kind != "annex":
        return False
    gone = [wording_of(before[slice(*passage.old)]) for passage in difference.passages]
    come = [wording_of(after[slice(*passage.new)]) for passage in difference.passages]
    replaces = any(map(all, zip(gone, come, strict=True)))
    return not replaces and Counter(gone) == Counter(come)


def _repeated_numbers(document: Document) -> Iterator[Span]:
    """Some pages put a paragraph's number before each of its subparagraphs."""
    for piece in document.outline.pieces:
        numbers = _PARAGRAPH_NUMBER.finditer(document.text, piece.start, piece.end)
        yield from (number.span(1) for last, number in pairwise(numbers) if number[1] == last[1])


def _has_articles(document: Document) -> bool:
    return any(piece.kind == "article" for piece in document.outline.pieces)


def _units(document: Document, plain: str, by_article: bool) -> list[_Unit]:
    """All that stands before the annexes is one "text", unless it is compared `by_article`."""
    pieces = [piece for piece in document.outline.pieces if by_article or piece.kind == "annex"]
    starts = [*(piece.start for piece in pieces), len(plain)]
    act_starts = [act.start for act in document.acts]
    units = [] if by_article else [_text(plain, (0, starts[0]))]
    for piece, next_start in zip(pieces, starts[1:], strict=True):
        if piece.kind == "preamble":
            piece = _past_title(document, piece)
        span, body = (piece.start, piece.end), _body(document.text, plain, piece)
        unit = _Unit(piece.kind, span, body, piece.number, piece.heading, following=(piece.end, next_start))
        unit.ends_in_dash = document.text[piece.end - 1] in "—–-"
        if piece.kind == "article":
            unit.above = units[-1].following if units else (0, piece.start)
            unit.divisions = headings_in(document.text, unit.above)
        if document.acts:
            unit.act = document.acts[bisect_right(act_starts, piece.start) - 1].title
        units.append(unit)
    if pieces and document.outline.left_out:
        units.append(_text(plain, (pieces[-1].end, len(plain))))
    return units


def _past_title(document: Document, preamble: Piece) -> Piece:
    """A printed web page has the site's head, and then the title again."""
    line = f"\n{document.title}\n"
    again = document.text.rfind(line, preamble.start, min(preamble.end, OPENING_CHARACTERS))
    return preamble if again < 0 else preamble.model_copy(update={"start": again + len(line)})


def _text(plain: str, span: Span) -> _Unit:
    return _Unit("text", span, wording_of(plain[slice(*span)]))


def _body(text: str, plain: str, piece: Piece) -> str:
    """Past its label, which one file spells "Article 1" and another "Art. 1." or "Article premier"."""
    line = text[piece.start : piece.end].partition("\n")[0]
    number = line.find(piece.number, 1, len(piece.number) + LABEL_CHARACTERS) if piece.number else -1
    is_all_label = piece.kind != "preamble" and len(line.split()) <= 2
    if is_all_label:
        start = piece.start + len(line)
    elif number > 0 and line[number - 1] in " .§":
        start = piece.start + number + len(piece.number or "")
    else:
        start = piece.start
    return wording_of(plain[start : piece.end]).lstrip(".:-")


# Ways to know a unit in the other version, surest first. An annex may be renumbered; an article is not.
_KEYS: list[Callable[[_Unit], Hashable]] = [
    lambda unit: (unit.name, unit.body),
    lambda unit: unit.kind == "annex" and unit.body,
    lambda unit: unit.heading and (unit.act, unit.name, unit.title),
    lambda unit: unit.kind == "annex" and unit.title,
    lambda unit: (unit.act, unit.name),
    lambda unit: unit.name,
    lambda unit: unit.name[1] in ("", "1", "i", "ι") and unit.kind,  # a sole one became the first
]


def _paired(olds: list[_Unit], news: list[_Unit]) -> Iterator[tuple[_Unit | None, _Unit | None]]:
    """In the new order, with those that are gone where they stood."""
    earlier: dict[_Unit, _Unit] = {}
    for key_of in _KEYS:
        taken = set(earlier.values())
        waiting: dict[Hashable, deque[_Unit]] = defaultdict(deque)
        for unit in olds:
            if unit not in taken:
                waiting[key_of(unit)].append(unit)
        for unit in news:
            key = unit not in earlier and key_of(unit)
            if key and waiting[key]:
                earlier[unit] = waiting[key].popleft()
    gone, is_old = dict(_after_each(olds, set(earlier.values()))), set(olds)
    for kept, added in _after_each(news, earlier):
        was = earlier[kept] if kept else None
        if kept:
            yield was, kept
        for unit in sorted([*gone[was], *added], key=_rank):
            yield (unit, None) if unit in is_old else (None, unit)


def _after_each(units: list[_Unit], paired: Container[_Unit]) -> list[tuple[_Unit | None, list[_Unit]]]:
    """Each paired unit, and None for the start, with the unpaired ones that follow it."""
    groups: list[tuple[_Unit | None, list[_Unit]]] = [(None, [])]
    for unit in units:
        if unit in paired:
            groups.append((unit, []))
        else:
            groups[-1][1].append(unit)
    return groups


def _rank(unit: _Unit) -> tuple[bool, int]:
    figures = "".join(takewhile(str.isdecimal, unit.number or ""))
    return unit.kind == "annex", int(figures or 0)


def _difference(before: str, was: _Unit | None, after: str, now: _Unit | None) -> Difference | None:
    if was and now and (was.name, was.body) == (now.name, now.body):
        return None
    was, now = _in_force(was, now), _in_force(now, was)
    if was and now:
        passages = changed_passages(before, was.span, after, now.span)
        if passages and _only_overruns(passages[-1], before, was, after, now):
            passages.pop()
        if now.kind == "preamble" and passages and passages[0].new[0] < now.span[0] + LABEL_CHARACTERS:
            del passages[0]  # a page's head, or the rest of the title
        return Difference(_segment(now, "amended"), was.span, now.span, passages) if passages else None
    if now:
        return Difference(_segment(now, "added"), None, now.span, [Passage((0, 0), now.span)])
    if was:
        return Difference(_segment(was, "deleted"), was.span, None, [Passage(was.span, (0, 0))])
    return None


def _is_compared(was: _Unit | None, now: _Unit | None, is_amended: bool) -> bool:
    """No amendment touches a preamble, and a consolidated text may leave all or most of it out."""
    if not any(unit and unit.kind == "preamble" for unit in (was, now)):
        return True
    lengths = [len(unit.body) if unit else 0 for unit in (was, now)]
    return not is_amended and 2 * min(lengths) > max(lengths)


def _in_force(unit: _Unit | None, other: _Unit | None) -> _Unit | None:
    """None for one that only holds the place of a deleted one, with a dash, "(deleted)" or its heading."""
    if unit is None or unit.kind not in ("article", "annex"):
        return unit
    rest = unit.body.removeprefix(unit.title)
    if says_deleted(unit.body) or says_deleted(rest):
        return None
    if rest or unit.kind == "annex":  # which may be a picture
        return unit
    lost_its_text = other is not None and other.title == unit.title
    return None if not unit.body or unit.ends_in_dash or lost_its_text else unit


def _only_overruns(passage: Passage, before: str, was: _Unit, after: str, now: _Unit) -> bool:
    """Whether one version merely counts to the unit what the other has after it, as a chapter's heading."""
    gone, come = wording_of(before[slice(*passage.old)]), wording_of(after[slice(*passage.new)])
    if gone and come:
        return False
    following = after[slice(*now.following)] if gone else before[slice(*was.following)]
    rest = before[passage.old[1] : was.span[1]] if gone else after[passage.new[1] : now.span[1]]
    return not rest.strip() and wording_of(following).startswith(gone or come)


def _segment(unit: _Unit, change: SegmentChange) -> ChangedSegment:
    return ChangedSegment(kind=unit.kind, number=unit.number, heading=unit.heading, change=change)
