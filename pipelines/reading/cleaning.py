"""The cleaning that every format's text goes through."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from lexstream.pipelines.reading import gazette, official_journal, proposals
from lexstream.pipelines.reading.characters import plain_characters
from lexstream.pipelines.reading.source import Draft
from lexstream.pipelines.reading.structure.label_lines import is_label
from lexstream.pipelines.text.normalise import has_greek

_SPACE_AROUND_LINE_END = re.compile(r"(?<! ) ++\n *|\n +")
_BLANK_LINES = re.compile(r"\n\n\n+")
_DOT_LEADER = re.compile(r"\.(?: ?\.){4,}+")


def clean(draft: Draft) -> Draft:
    text = plain_characters(draft.text)
    name = draft.name and " ".join(plain_characters(draft.name).replace("\x02", "-").split())
    draft = replace(draft, text=text, title=draft.title and plain_characters(draft.title), name=name)
    draft = official_journal.without_consolidation(proposals.without_cover(draft))
    text = draft.text
    is_gazette = gazette.is_gazette(text)
    if is_gazette or "\f" in text:
        draft = _unprinted(draft, is_gazette)
    elif _may_have_broken_words(text):
        draft.text = join_broken_words(text)
    draft.text = draft.text.replace("\x02", "-").replace("\xad", "").strip()
    return draft


def _unprinted(draft: Draft, is_gazette: bool) -> Draft:
    """From printed pages to running text."""
    draft.text = _SPACE_AROUND_LINE_END.sub("\n", draft.text.replace("\f", "\n\f\n"))
    strip = gazette.without_page_furniture if is_gazette else official_journal.without_page_furniture
    draft = strip(draft)
    text = join_broken_words(without_running_headers(draft.text, is_numbered=is_gazette))
    return replace(draft, text=_BLANK_LINES.sub("\n\n", unwrap(_DOT_LEADER.sub(".", text))))


def _may_have_broken_words(text: str) -> bool:
    return "\x02" in text or any(re.search(f"{hyphen} ?\n", text) for hyphen in HYPHENS if hyphen in text)


EDGE_LINES = 10  # more than these, repeated, are a form or a copy
TITLE_LINES = 2  # of a head that is the title
LINE_CHARACTERS = 160  # no printed line is longer
PAGE_LINES = 500  # and no page
FEW_PAGES = 4  # fewer do not show whether a figure at the edge numbers the page or ends a table
NUMBER_LINES = 3  # from the edge, among which a page has its number
HEADER_SHARE = 0.4  # odd and even pages may differ
VOCABULARY_CHARACTERS = 2_000_000
HYPHENS = "-−‐\x02\xad\ufffe"  # pdfium gives U+0002 or U+FFFE, with no line end after it

_PAGE = r"(?i:p[aá][gġ]\w*|seite|σελ\w*|s[ií]d[ae]|str(?:[ao]n\w*)?|стр\w*|blz|sivu)"
# By repetition alone, "Page 2" cannot be told from a page's "Article 2", nor from a sentence's "Annex 2."
_PAGE_NUMBER = re.compile(rf"[-–— ]*(?:{_PAGE}\.? )?\d{{1,5}}(?: ?(?:/|of|von|από) ?\d{{1,5}})?[-–— ]*")
_PAGE_IN_SENTENCE = re.compile(rf"(?:^|\b{_PAGE}\.? |\b[pPsS]\. ?)(\d{{1,5}})(?: |\.$)")
_NUMBER = re.compile(r"\d{1,9}")
_ITEM_NUMBER = re.compile(r"\(?\w{1,4}[.)]")  # "(b)" is near the edge of many a page
_WORD = re.compile(r"[^\W\d_]+")
_COMPOUND = re.compile(r"[^\W\d_]++(?:-[^\W\d_]++)?")
_LINE_END_HYPHEN = re.compile(
    rf"[{HYPHENS}](?<=[^\W\d_].)(?:[ ]?\n[\n ]{{0,8}}|(?<=[\x02\ufffe]))(?=([^\W\d_]{{1,40}}))"
)
_CONJUNCTIONS = frozenset(["and", "or", "und", "oder", "bzw", "sowie"])
_SMALL_LETTERS = "".join(filter(str.islower, map(chr, [*range(0x80), *range(0xDF, 0x460)])))  # up to Cyrillic
_WRAPPED_LINE = re.compile(rf"\n(?<=[^.:;·\n]\n)(?=[{_SMALL_LETTERS}])(?!\w{{1,4}}[.)] )")


def without_running_headers(text: str, *, is_numbered: bool) -> str:
    """Drops the page numbers, and the lines that repeat from page to page at the top or the bottom.

    `is_numbered` is for pages that have lost most of their numbers already.
    """
    pages = [page.strip().split("\n", PAGE_LINES) for page in text.split("\f")]
    edges = [(_edge(page, number, 1), _edge(page, number, -1)) for number, page in enumerate(pages)]
    seen: Counter[object] = Counter()
    for top, bottom in edges:
        seen.update({sign for line in top + bottom for sign in (line.words, *line.signs)})
    filled = sum(map(any, pages))
    least = max(2, HEADER_SHARE * filled)
    is_numbered |= filled < FEW_PAGES or sum(map(_shows_number, edges)) >= least
    kept: list[str] = []
    for page, (top, bottom) in zip(pages, edges, strict=True):
        head = _running(top, seen, least, is_numbered)
        if not any(kept) and len(head) <= TITLE_LINES:  # unchanged from page to page, it may be the title
            head = [line for line in head if seen[line.text] < 2]
        dropped = {line.position for line in head + _running(bottom, seen, least, is_numbered)}
        kept.append("\n".join(line for n, line in enumerate(page) if n not in dropped).strip())
    if filled - sum(map(bool, kept)) >= least:  # the pages are copies of each other
        kept = ["\n".join(page) for page in pages]
    return "\n".join(filter(None, kept))


class _EdgeLine(NamedTuple):
    """A line near a page's top or bottom, with the signs by which it is known on another page."""

    position: int
    text: str
    words: tuple[str, ...]  # sorted, since odd and even pages mirror each other
    signs: list[object]  # its text, and how far each of its numbers is from the page's


def _edge(page: list[str], number: int, inwards: int) -> list[_EdgeLine]:
    """The outermost lines that are not blank: from the top if `inwards` is 1, from the bottom if -1."""
    lines = []
    for position in [n for n, line in enumerate(page) if line][::inwards][:EDGE_LINES]:
        text = page[position][: LINE_CHARACTERS + 1]
        words = tuple(sorted(_WORD.findall(text)))
        may_count_pages = len(words) > 1 or inwards < 0  # "Table 2" may open page 2, but does not end it
        figures = _PAGE_IN_SENTENCE if text.endswith((".", ";", ":")) else _NUMBER
        offsets = [(words, int(found) - number) for found in figures.findall(text) if may_count_pages]
        signs: list[object] = [text] if is_label(text) else [text, *offsets]
        signs = signs[1:] if _ITEM_NUMBER.fullmatch(text) else signs
        is_provision = text.endswith(".") and position > 0 and is_label(page[position - 1])  # "Repealed."
        lines.append(_EdgeLine(position, text, words, [] if is_provision else signs))
    return lines


def _shows_number(edges: tuple[list[_EdgeLine], list[_EdgeLine]]) -> bool:
    return any(_PAGE_NUMBER.fullmatch(line.text) for edge in edges for line in edge[:NUMBER_LINES])


def _running(
    edge: list[_EdgeLine], seen: Counter[object], least: float, is_numbered: bool
) -> list[_EdgeLine]:
    """From the outside in, up to the page's own text. The outermost line may differ, as a chapter's name."""
    running: list[_EdgeLine] = []
    for depth, line in enumerate(edge):
        needed = 2 if len(line.words) > 1 else max(3, least)  # a single word repeats by chance
        repeats = seen[line.words] >= least and any(seen[sign] >= needed for sign in line.signs)
        numbers = [each for each in edge[: depth + 1] if _PAGE_NUMBER.fullmatch(each.text)]
        is_first_number = is_numbered and numbers == [line] and depth == len(running)
        if is_first_number or (repeats and 1 < len(line.text) <= LINE_CHARACTERS):
            running.append(line)
        elif depth:
            break
    return running if len(running) < EDGE_LINES - 1 else running[:1]


def join_broken_words(text: str) -> str:
    """Joins "regu-|lation". The text's other words show where the hyphen belongs, as in "third-|country"."""

    @cache
    def vocabulary() -> set[str]:
        whole_words = _LINE_END_HYPHEN.sub("x", text[:VOCABULARY_CHARACTERS])
        return set(_COMPOUND.findall(whole_words.lower()))

    def joint(hyphen: re.Match[str]) -> str:
        before = text[max(0, hyphen.start() - LINE_CHARACTERS) : hyphen.start()]
        if (
            hyphen[0][0] == "-"
            and len(before) == LINE_CHARACTERS
            and "\n" not in before
            and "\x02" not in before
        ):
            return hyphen[0]  # a paragraph that ends with a dash
        return _joint("".join(_WORD.findall(before[-40:])[-1:]), hyphen[1], vocabulary)

    return _LINE_END_HYPHEN.sub(joint, text)


def _joint(left: str, right: str, vocabulary: Callable[[], set[str]]) -> str:
    if left.endswith("ς") or (right[0].isupper() and not (left + right).isupper()):
        return "-"
    if has_greek(right):
        return ""
    if right in _CONJUNCTIONS and (left + right).lower() not in vocabulary():
        return "- "
    return "-" if _is_compound(left.lower(), right.lower(), vocabulary()) else ""


def _is_compound(left: str, right: str, words: set[str]) -> bool:
    if left + right in words:
        return False
    return f"{left}-{right}" in words or (min(len(left), len(right)) > 3 and {left, right} <= words)


def unwrap(text: str) -> str:
    """Joins a line to the one before where it plainly goes on with its sentence."""
    return _WRAPPED_LINE.sub(" ", text)
