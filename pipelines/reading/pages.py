"""Undoing what printing did to a text: running headers, page numbers, wrapped lines, broken words."""

import re
from collections import Counter
from functools import cache

from pipelines.text.greek import has_greek

EDGE_LINES = 2
HEADER_SHARE = 0.4  # odd and even pages may differ
VOCABULARY_CHARACTERS = 2_000_000
HYPHENS = "-−‐\x02\xad\ufffe"  # pdfium gives U+0002 or U+FFFE, with no line end after it

_PAGE_NUMBER = re.compile(r"[-–— ]*(?:Page |Seite |Σελίδα )?\d{1,5}(?: ?(?:/|of|von|από) ?\d{1,5})?[-–— ]*")
_WORD = re.compile(r"[^\W\d_]+")
_COMPOUND = re.compile(r"[^\W\d_]++(?:-[^\W\d_]++)?")
_LINE_END_HYPHEN = re.compile(
    rf"[{HYPHENS}](?<=[^\W\d_].)(?:[ ]?\n[\n ]{{0,8}}|(?<=[\x02\ufffe]))(?=([^\W\d_]{{1,40}}))"
)
_LAST_WORD = re.compile(r"[^\W\d_]+$")
_CONJUNCTIONS = frozenset(["and", "or", "und", "oder", "bzw", "sowie"])
_WRAPPED_LINE = re.compile(r"\n(?<=[^.:;·\n]\n)(?=[a-zäöüα-ώ])(?!\w{1,4}[.)] )")


def without_running_headers(text: str) -> str:
    """Drops the page numbers, and the lines that recur at the top or bottom of many pages."""
    pages = [page.strip().split("\n") for page in text.split("\f") if page and not page.isspace()]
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
    return tuple(sorted(_WORD.findall(line))) if len(line) < 200 else ()


def _without_edges(page: list[str], running: set[tuple[str, ...]]) -> str:
    headers = {position for position, line in _edges(page).items() if _words(line) in running}
    lines = (
        "\n".join(line for position, line in enumerate(page) if position not in headers).strip().split("\n")
    )
    for end in (0, -1):
        if lines and _PAGE_NUMBER.fullmatch(lines[end]):
            del lines[end]
    return "\n".join(lines).strip()


def join_broken_words(text: str) -> str:
    """Joins "regu-|lation". The text's other words show where the hyphen belongs, as in "third-|country"."""

    @cache
    def vocabulary() -> set[str]:
        whole_words = _LINE_END_HYPHEN.sub("x", text[:VOCABULARY_CHARACTERS])
        return set(_COMPOUND.findall(whole_words.lower()))

    def joint(hyphen: re.Match[str]) -> str:
        last_word = _LAST_WORD.search(text, max(0, hyphen.start() - 40), hyphen.start())
        left, right = last_word[0] if last_word else "", hyphen[1]
        if right in _CONJUNCTIONS and (left + right).lower() not in vocabulary():
            return "- "
        if left[-1:].islower() and right[0].isupper():
            return "-"
        is_compound = not has_greek(right) and _is_compound(left.lower(), right.lower(), vocabulary())
        return "-" if is_compound else ""

    return _LINE_END_HYPHEN.sub(joint, text)


def _is_compound(left: str, right: str, words: set[str]) -> bool:
    if left + right in words:
        return False
    return f"{left}-{right}" in words or (min(len(left), len(right)) > 3 and {left, right} <= words)


def unwrap(text: str) -> str:
    """Joins a line to the one before where it plainly goes on with its sentence."""
    return _WRAPPED_LINE.sub(" ", text)
