"""The cleaning that every format's text goes through."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache

from lexstream.pipelines.reading import gazette, official_journal, proposals
from lexstream.pipelines.reading.garbage import repair_legacy_font
from lexstream.pipelines.reading.source import Draft
from lexstream.pipelines.text.normalise import (
    beyond_ascii,
    has_greek,
    is_mostly_greek,
    mend_lookalikes,
    mend_signs,
    respell,
)

_CONTROLS = "".join(map(chr, [*range(9), 11, 13, *range(14, 32), 127]))
_LINE_ENDS = "\v\r\x85\u2028\u2029"
_SPACE_AROUND_LINE_END = re.compile(r"(?<! ) ++\n *|\n +")
_BLANK_LINES = re.compile(r"\n\n\n+")
_GLUED_GREEK_WORDS = re.compile("[Α-Ω](?<=[ά-ώ]{3}.)[ά-ώ]{3}")  # τονΠροϊστάμενο, where a line end was lost
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_DOT_LEADER = re.compile(r"\.(?: ?\.){4,}+")


def clean(draft: Draft) -> Draft:
    text = plain_characters(draft.text)
    draft = replace(draft, text=text, title=draft.title and plain_characters(draft.title))
    draft = proposals.without_cover(draft)
    text = draft.text
    is_gazette = gazette.is_gazette(text)
    if is_gazette or "\f" in text:
        draft = _unprinted(draft, is_gazette)
    elif _may_have_broken_words(text):
        draft.text = join_broken_words(text)
    draft.text = official_journal.without_marks(_without_hyphen_marks(draft.text)).strip()
    return draft


def _unprinted(draft: Draft, is_gazette: bool) -> Draft:
    """From printed pages to running text."""
    draft.text = _SPACE_AROUND_LINE_END.sub("\n", draft.text.replace("\f", "\n\f\n"))
    strip = gazette.without_page_furniture if is_gazette else official_journal.without_page_furniture
    draft = strip(draft)
    text = join_broken_words(without_running_headers(draft.text))
    return replace(draft, text=_BLANK_LINES.sub("\n\n", unwrap(_DOT_LEADER.sub(".", text))))


def _may_have_broken_words(text: str) -> bool:
    return "\x02" in text or any(_ends_a_line(hyphen, text) for hyphen in HYPHENS if hyphen in text)


def _ends_a_line(mark: str, text: str) -> bool:
    return re.search(f"{mark} ?\n", text) is not None


def _without_hyphen_marks(text: str) -> str:
    return text.replace("\x02", "-").replace("\xad", "")


def plain_characters(text: str) -> str:
    """Composed letters in their own script, ordinary spaces and line ends, nothing invisible."""
    text = repair_legacy_font(text.replace("\r\n", "\n") if "\r" in text else text)
    text = _COLOUR_CODE.sub("", text) if "\x1b" in text else text
    unusual = beyond_ascii(text) + "".join(control for control in _CONTROLS if control in text)
    text = _composed(respell(text, unusual, _plain_character), unusual)
    if has_greek(unusual) and is_mostly_greek(text):
        return _GLUED_GREEK_WORDS.sub(r" \g<0>", mend_lookalikes(mend_signs(text)))
    return text


def _composed(text: str, characters: str) -> str:
    """Composing a long pile of accents takes quadratic time, and no word has one."""
    marks = "".join(filter(_is_mark, characters))
    if marks:
        text = re.sub(f"[{marks}]{{10,}}", "", text)
    return unicodedata.normalize("NFC", text)


def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M"


@lru_cache(maxsize=4096)
def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if character in _LINE_ENDS:
        return "\n"
    if character in "\x02\ufffe\xad":  # these mark a broken word, and go once it is joined
        return "\xad" if character == "\xad" else "\x02"
    if "\ufb00" <= character <= "\ufb06":  # ligatures
        return unicodedata.normalize("NFKC", character)
    return {"Zs": " ", "Cc": "", "Cf": ""}.get(category, character)


EDGE_LINES = 2
LINE_CHARACTERS = 160  # no printed line is longer
PAGE_LINES = 500  # and no page
HEADER_SHARE = 0.4  # odd and even pages may differ
VOCABULARY_CHARACTERS = 2_000_000
HYPHENS = "-−‐\x02\xad\ufffe"  # pdfium gives U+0002 or U+FFFE, with no line end after it

_PAGE_NUMBER = re.compile(r"[-–— ]*(?:Page |Seite |Σελίδα )?\d{1,5}(?: ?(?:/|of|von|από) ?\d{1,5})?[-–— ]*")
_WORD = re.compile(r"[^\W\d_]+")
_COMPOUND = re.compile(r"[^\W\d_]++(?:-[^\W\d_]++)?")
_LINE_END_HYPHEN = re.compile(
    rf"[{HYPHENS}](?<=[^\W\d_].)(?:[ ]?\n[\n ]{{0,8}}|(?<=[\x02\ufffe]))(?=([^\W\d_]{{1,40}}))"
)
_CONJUNCTIONS = frozenset(["and", "or", "und", "oder", "bzw", "sowie"])
_SMALL_LETTERS = "".join(filter(str.islower, map(chr, [*range(0x80), *range(0xDF, 0x460)])))  # up to Cyrillic
_WRAPPED_LINE = re.compile(rf"\n(?<=[^.:;·\n]\n)(?=[{_SMALL_LETTERS}])(?!\w{{1,4}}[.)] )")


def without_running_headers(text: str) -> str:
    """Drops the page numbers, and the lines that recur at the top or bottom of many pages."""
    pages = [page.strip().split("\n", PAGE_LINES) for page in text.split("\f") if page and not page.isspace()]
    seen = Counter(words for page in pages for words in set(map(_words, _edges(page).values())))
    least = max(2, HEADER_SHARE * len(pages))
    running = {words for words, count in seen.items() if count >= least and len(words) > 1}
    title = pages[0][0] if pages else ""
    kept = [_without_edges(page, running) for page in pages]
    if _words(title) in running and sum(title in page for page in pages) > 1:
        kept.insert(0, title)  # the header is the title, unchanged from page to page
    return "\n".join(filter(None, kept))


def _edges(page: list[str]) -> dict[int, str]:
    """The outermost lines that are not blank, by position."""
    filled = [position for position, line in enumerate(page) if line.strip()]
    depth = EDGE_LINES if len(filled) > 4 * EDGE_LINES else int(len(filled) > 2)
    return {position: page[position] for position in filled[:depth] + filled[len(filled) - depth :]}


def _words(line: str) -> tuple[str, ...]:
    return tuple(sorted(_WORD.findall(line))) if len(line) <= LINE_CHARACTERS else ()


def _without_edges(page: list[str], running: set[tuple[str, ...]]) -> str:
    headers = {position for position, line in _edges(page).items() if _words(line) in running}
    text = "\n".join(line for position, line in enumerate(page) if position not in headers).strip()
    first, _, rest = text.partition("\n")
    text = rest if _PAGE_NUMBER.fullmatch(first) else text
    rest, _, last = text.rpartition("\n")
    return (rest if _PAGE_NUMBER.fullmatch(last) else text).strip()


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
