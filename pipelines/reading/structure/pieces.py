"""An act's preamble, articles and annexes, with their headings and ends."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

from lexstream.pipelines.reading.structure.label_lines import (
    LATIN,
    OPENING_MARKS,
    LabelLine,
    Quotations,
    annex_lines,
    article_lines,
    closing_lines,
    likely_starts,
    line_at,
    protocol_lines,
    run_in_lines,
)
from lexstream.pipelines.reading.structure.numbering import (
    CONTENTS_ENTRY_CHARACTERS,
    Numbering,
    is_cited_act,
    provisions,
    recounted,
    schedule_starts,
    stops_of,
    with_those_out_of_turn,
)
from lexstream.pipelines.reading.structure.wording import is_boilerplate, label_stems
from lexstream.schemas.documents import Piece

HEADING_CHARACTERS = 300
DIVISION_CHARACTERS = 700
FULL_LINE_CHARACTERS = 100  # a heading that ends with a full stop is shorter
SHORTEST_PREAMBLE = 20

_NUMERAL = rf"(?:[IVXLΙΧ]{{1,6}}|\d{{1,2}}|[A-ZΑ-Ω]{{1,2}})[΄'’.]?(?:[ -]?(?i:{LATIN}|[a-z]))?"
# "CHAPTER II", "Section 1" or "II. FEJEZET", in any language
DIVISION_LABEL = rf"[^\W\d_a-zα-ω][^\W\d_]{{2,11}} {_NUMERAL}|{_NUMERAL} [^\W\d_]{{3,11}}|[Α-Ω]+ ΚΕΦΑΛΑΙΟ"
_DIVISION = re.compile(  # with the titles after it
    rf"\n[ \t]*(?:{DIVISION_LABEL})"
    r"(?: [-–—:] .*| [^a-zà-ÿα-ωа-я\n]{5,}(?<![.;:]))?(?:\n.*(?<![.;:])(?<![.;:][»”’]))*\Z"
)
_PARAGRAPH_NUMBER = re.compile(r"\(?\d{1,3}[a-z]?[.)]|\(?\w\) |[—–-] |\d [A-ZÄÖÜ]")


def pieces_of(
    text: str, language: str, title_end: int, marked_starts: Sequence[int] = (), by_ocr: bool = False
) -> list[Piece]:
    """`marked_starts` are those of the articles, where the file's markup tells them."""
    starts = likely_starts(text)
    if not (starts or marked_starts or by_ocr or run_in_lines(text, language) or is_cited_act(text)):
        return []
    quotations = Quotations(text)
    numbering, annexes = _ends(text, starts, quotations)
    if marked_starts:
        articles = [line_at(text, start) for start in marked_starts]
        later = [start for start in starts if start > marked_starts[-1]]
        attached = _articles(numbering, later, quotations, language)
        counts_anew = bool(attached) and attached[0].number == "1" and not attached[0].introduced
        if counts_anew and numbering.is_attached(articles[-1], attached):
            articles += attached
    else:
        articles = _articles(numbering, starts, quotations, language)
        if any(line.quoted for line in articles):
            quotations.end_at(line.start for line in articles)
            numbering, annexes = _ends(text, starts, quotations)
        articles = _with_unlabelled(articles, numbering, quotations, language, by_ocr)
    annexes = _own_annexes(text, annexes, articles)
    kinds: dict[int, Literal["article", "annex"]] = {line.start: "annex" for line in annexes}
    lines = sorted([*articles, *annexes], key=lambda line: line.start)
    ends = sorted([*numbering.closings, *numbering.protocols, len(text)])
    pieces = list(_preamble(text, title_end, articles[0].start)) if articles else []
    for line, following in pairwise([*lines, LabelLine(len(text), len(text), None, ())]):
        kind, stop = kinds.get(line.start, "article"), following.start
        if kind == "article":
            if following.value <= (1,):  # the last of its series
                stop = min(stop, ends[bisect_right(ends, line.start)])
            stop = _before_division(text, line.end, stop)
        pieces.append(_piece(text, kind, line, stop, language))
    return pieces


def _ends(text: str, starts: list[int], quotations: Quotations) -> tuple[Numbering, list[LabelLine]]:
    annexes = [line for line in annex_lines(text, starts, quotations) if not (line.marked or line.quoted)]
    closings, protocols = closing_lines(text, starts, quotations), protocol_lines(text, starts, annexes)
    return Numbering(text, closings, [line.start for line in annexes], protocols), annexes


def _articles(
    numbering: Numbering, starts: list[int], quotations: Quotations, language: str
) -> list[LabelLine]:
    """Labels in the act's own language come first: it may quote a treaty in another.

    Articles numbered in words are counted apart, since they enact a code that is numbered in figures.
    """
    text = numbering.text
    lines = article_lines(text, starts, "article", quotations)
    own = [line for line in lines if label_stems(language).search(text, line.start, line.end)]
    for some in (own, lines) if len(own) < len(lines) else (own,):
        in_figures = numbering.articles([line for line in some if not line.in_words])
        in_words = numbering.articles([line for line in some if line.in_words])
        if in_figures or in_words:
            articles = sorted(in_figures + in_words, key=lambda line: line.start)
            return with_those_out_of_turn(text, articles, some)
    sections = article_lines(text, starts, "section", quotations)
    return with_those_out_of_turn(text, numbering.articles(sections), sections)


def _with_unlabelled(
    articles: list[LabelLine], numbering: Numbering, quotations: Quotations, language: str, by_ocr: bool
) -> list[LabelLine]:
    """Where articles are missing, their labels may be run in, misread, or bare figures."""
    if articles and articles[-1].value[0] <= len(articles):
        return articles
    text, closings = numbering.text, list(numbering.closings)
    articles = max(articles, run_in_lines(text[: closings[0] if closings else None], language), key=len)
    articles = recounted(text, articles, closings) if by_ocr else articles
    numbered = provisions(text, quotations) if is_cited_act(text) else []
    if {line.start for line in articles} < {line.start for line in numbered}:  # the same, with their first
        articles, numbering.closings = numbered, schedule_starts(text)
    return articles


def _own_annexes(text: str, lines: list[LabelLine], articles: list[LabelLine]) -> list[LabelLine]:
    """Not those in a list of annexes, in a table of old and new numbers, or atop an annex's later pages."""
    starts = [article.start for article in articles]
    series_ends = {len(starts), *(place for place in range(1, len(starts)) if articles[place].number == "1")}
    lines = [line for line in lines if bisect_right(starts, line.start) in series_ends]
    lines = [line for line in lines if _in_capitals(text, line)] or lines
    last_with = {line.number: line for line in lines}
    own: dict[str | None, LabelLine] = {}
    for line, stop in zip(lines, stops_of(text, lines), strict=True):
        is_listed = stop - line.end < CONTENTS_ENTRY_CHARACTERS
        if not (is_listed and line.number and last_with[line.number] is not line and not own):
            own.setdefault(line.number, line)
    return list(own.values())


def _in_capitals(text: str, line: LabelLine) -> bool:
    return max(
        text[line.start : line.end].split(), key=lambda word: word != line.number and len(word)
    ).isupper()


def _preamble(text: str, start: int, stop: int) -> Iterator[Piece]:
    words = text[start : _before_division(text, start, stop)]
    if len(words.strip()) >= SHORTEST_PREAMBLE:
        yield Piece(kind="preamble", start=start + len(words) - len(words.lstrip()), end=start + len(words))


def _before_division(text: str, start: int, stop: int) -> int:
    """The end of the text in between, less the heading of the chapter that follows."""
    tail_start = max(start, stop - DIVISION_CHARACTERS)
    tail = text[tail_start:stop].rstrip()
    division = _DIVISION.search(tail)
    return tail_start + len(tail[: division.start()].rstrip() if division else tail)


def _piece(text: str, kind: Literal["article", "annex"], line: LabelLine, stop: int, language: str) -> Piece:
    words = text[line.end : stop].rstrip()
    heading, body = _heading_and_body(words.lstrip(" \t\n.:-–—"), is_annex=kind == "annex")
    return Piece(
        kind=kind,
        number=line.number,
        heading=heading,
        start=line.start,
        end=line.end + len(words),
        boilerplate=kind == "article" and is_boilerplate(heading, body or heading or "", language),
    )


def _heading_and_body(words: str, is_annex: bool) -> tuple[str | None, str]:
    first, _, rest = words.partition("\n")
    first, rest = first.strip(), rest.lstrip()
    if not first or len(first) > HEADING_CHARACTERS or first[-1] in ":;," or _PARAGRAPH_NUMBER.match(first):
        return None, words
    if first[-1] == "." or (first[-2:-1] == "." and first[-1] in OPENING_MARKS + "’"):
        is_heading = len(first) < FULL_LINE_CHARACTERS and (first.isupper() or rest.startswith(("1.", "(1)")))
    else:  # a long line without a stop may be the first of a sentence on a printed page
        is_heading = is_annex or len(first) < 0.6 * FULL_LINE_CHARACTERS or _opens_a_paragraph(rest)
    return (first, rest) if is_heading and not rest[:1].islower() else (None, words)


def _opens_a_paragraph(words: str) -> bool:
    line = words[: 2 * FULL_LINE_CHARACTERS].partition("\n")[0]
    is_sentence = line[:1].isupper() and (len(line) > 0.7 * FULL_LINE_CHARACTERS or line.endswith(":"))
    return is_sentence or _PARAGRAPH_NUMBER.match(line) is not None
