"""An act's preamble, articles and annexes, with their headings and ends."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Literal

from lexstream.pipelines.reading.structure.label_lines import (
    OPENING_MARKS,
    LabelLine,
    Quotations,
    annex_lines,
    article_lines,
    closing_lines,
    likely_starts,
    line_at,
    run_in_lines,
)
from lexstream.pipelines.reading.structure.numbering import (
    CONTENTS_ENTRY_CHARACTERS,
    Numbering,
    is_cited_act,
    provisions,
    recounted,
    schedule_starts,
)
from lexstream.pipelines.reading.structure.wording import is_boilerplate
from lexstream.schemas.documents import Piece

HEADING_CHARACTERS = 300
DIVISION_CHARACTERS = 700
FULL_LINE_CHARACTERS = 100  # a heading that ends with a full stop is shorter
SHORTEST_PREAMBLE = 20

_NUMERAL = r"(?:[IVXLΙΧ]{1,6}|\d{1,2}|[A-ZΑ-Ω]{1,2})[΄'’.]?(?: ?[a-zA-Z])?"
# "CHAPTER II", "Section 1" or "II. FEJEZET", in any language, and the titles after it
_DIVISION = re.compile(
    rf"\n[ \t]*(?:[^\W\d_a-zα-ω][^\W\d_]{{2,11}} {_NUMERAL}|{_NUMERAL} [^\W\d_]{{3,11}}|[Α-Ω]+ ΚΕΦΑΛΑΙΟ)"
    r"(?: [-–—:] .*)?(?:\n.*(?<![.;:]))*\Z"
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
    closings = closing_lines(text, starts, quotations)
    annexes = [line for line in annex_lines(text, starts, quotations) if not (line.marked or line.quoted)]
    if marked_starts:
        articles = [line_at(text, start) for start in marked_starts]
    else:
        articles = _articles(text, starts, quotations, closings, [line.start for line in annexes])
        if not articles or articles[-1].value[0] > len(articles):  # some are missing
            run_in = run_in_lines(text[: closings[0] if closings else None], language)
            articles = max(articles, run_in, key=len)
            articles = recounted(text, articles, closings) if by_ocr else articles
            if is_cited_act(text) and _goes_beyond(numbered := provisions(text, quotations), articles):
                articles, closings = numbered, schedule_starts(text)
    annexes = _own_annexes(text, annexes, articles[-1].start if articles else -1)
    lines = [*articles, *annexes]
    pieces = list(_preamble(text, title_end, articles[0].start)) if articles else []
    for place, (line, stop) in enumerate(zip(lines, _stops(text, lines), strict=True)):
        if place >= len(articles):
            pieces.append(_piece(text, "annex", line, stop, language))
            continue
        closing = bisect_right(closings, line.start)
        is_last = place + 1 == len(articles) or articles[place + 1].value <= (1,)
        if is_last and closing < len(closings):
            stop = min(stop, closings[closing])
        pieces.append(_piece(text, "article", line, _before_division(text, line.end, stop), language))
    return pieces


def _articles(
    text: str, starts: list[int], quotations: Quotations, closings: list[int], annexes: list[int]
) -> list[LabelLine]:
    """Articles numbered in words are a series of their own: they enact a code that is numbered in figures."""
    lines = article_lines(text, starts, "article", quotations)
    series = [[line for line in lines if line.in_words == in_words] for in_words in (False, True)]
    articles = [line for some in series for line in Numbering(text, some, closings, annexes).articles()]
    sections = [] if articles else article_lines(text, starts, "section", quotations)
    return (
        sorted(articles, key=lambda line: line.start)
        or Numbering(text, sections, closings, annexes).articles()
    )


def _goes_beyond(numbered: list[LabelLine], labelled: list[LabelLine]) -> bool:
    """Labelled articles stand, unless the others are the same series with its first."""
    return {line.start for line in labelled} < {line.start for line in numbered}


def _own_annexes(text: str, lines: list[LabelLine], after: int) -> list[LabelLine]:
    """Not those in a list of annexes, in a table of old and new numbers, or atop an annex's later pages."""
    lines = [line for line in lines if line.start > after]
    lines = [line for line in lines if _in_capitals(text, line)] or lines
    last_with = {line.number: line for line in lines}
    own: dict[str | None, LabelLine] = {}
    for line, stop in zip(lines, _stops(text, lines), strict=True):
        is_listed = stop - line.end < CONTENTS_ENTRY_CHARACTERS
        if not (is_listed and line.number and last_with[line.number] is not line and not own):
            own.setdefault(line.number, line)
    return list(own.values())


def _stops(text: str, lines: list[LabelLine]) -> list[int]:
    return [*(line.start for line in lines), len(text)][1:]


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
