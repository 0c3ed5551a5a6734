"""Putting a document's title on its first line."""

import re
from itertools import pairwise

from lexstream.pipelines.reading import gazette
from lexstream.pipelines.reading.celex import names_an_act
from lexstream.pipelines.reading.source import Draft

MAX_CHARACTERS = 1_500
SEARCHED_CHARACTERS = 4_000
SEQUEL_LINES = 8
AUTHORITY_LETTERS = 12

_LIST_ITEM = re.compile(r"\w{1,2}[.)] ")
_REMARK = re.compile(r"[(\[](?:[^()]|\([^()]*\)){6,}+[)\]],?|\[.{6,}\]")  # (recast), (91/533/EEC)
_PROVISION = re.compile(r"\(?\d{1,2}[.)] [^\d]+$|[^\W\d]+ [1I]$|1\.? [^\W\d]+$")  # (1) …, Article 1, 1. cikk
_YEAR = re.compile(r"(?<![/\d])(?:19|20)\d\d(?![/\d])")
_DATE_LINE = re.compile(rf"(?=.{{8,45}}$).*{_YEAR.pattern}.*")
# A Greek law's number, which a line or two of a collection's own may precede, and then its subject.
_GREEK_HEADING = re.compile(
    r"(?:.{0,60}(?<!-)\n){0,2}?((?:ΝΟΜΟΣ|ΠΡΟΕΔΡΙΚΟ ΔΙΑΤΑΓΜΑ) .{0,20}\d.{0,40}(?:\n+\(ΦΕΚ.*)?"
    r"\n+(?!Άρθρο)(?:.*[^.\n]\n(?=.*\.(?: \(\d\))?\n))?.+)"
)


def with_title_first(draft: Draft) -> tuple[str | None, str]:
    """The title, and the text opening with it. Where the format names none, the opening lines are it."""
    text = draft.text
    title = " ".join((draft.title or "").split()) or " ".join(_opening(text, draft.jurisdiction).split())
    if title and not text.startswith(title):
        text = f"{title}\n{_without(title, text)}".rstrip()
    return title[:MAX_CHARACTERS] or None, text


def body_start(body: str, text: str) -> int:
    """Where `body` starts, if a title was only put before it. A title longer than the body counts as text."""
    added = len(text) - len(body)
    return added if added <= len(body) and text.endswith(body) else 0


def _opening(text: str, jurisdiction: str | None) -> str:
    head = text[:SEARCHED_CHARACTERS]
    if jurisdiction == "GR":
        return gazette.title_of(head)
    if "Μ" in head and (heading := _GREEK_HEADING.match(head)):
        return heading[1]
    return opening_lines(head, is_official=jurisdiction == "EU")


def opening_lines(text: str, is_official: bool = True) -> str:
    """The lines that make up the title; none if the first is too long for one.

    An EU act's title is set as several paragraphs: its kind and number, its date, its subject and remarks.
    """
    head = text[:SEARCHED_CHARACTERS].replace("\f", "\n\f\n")  # a page's end becomes an empty line
    lines = [line.strip() for line in head.split("\n") if line]
    is_act = len(lines) > 1 and (is_official or names_an_act(lines[0]))
    is_dated = is_act and _YEAR.search(" ".join(lines[:3]))
    count = (is_dated and _count_up_to_authority(lines)) or _count_sequels(lines, is_act)
    title = " ".join(lines[:count])
    return title if len(title) <= MAX_CHARACTERS else ""


def _count_up_to_authority(lines: list[str]) -> int:
    """In every language, the preamble opens in capitals: THE EUROPEAN COMMISSION. 0 if no line does."""
    length = 0
    for count, (line, following) in enumerate(pairwise(lines), 1):
        length += len(line)
        is_sentence = line.endswith((".", ":")) and not _DATE_LINE.fullmatch(line[-45:])
        if length > MAX_CHARACTERS or not line:
            break
        if _is_in_capitals(following) and not "".join(lines[:count]).isupper():
            return count
        if is_sentence or _PROVISION.match(following):
            break
    return 0


def _is_in_capitals(line: str) -> bool:
    name = line.partition(",")[0]  # EUROOPAN KOMISSIO, joka
    if not (line[:1].isalpha() and name.isupper()):
        return False
    return sum(map(str.isalpha, name)) >= AUTHORITY_LETTERS and not any(map(str.isdigit, line))


def _count_sequels(lines: list[str], is_act: bool) -> int:
    """The first line, and those that plainly go on with it."""
    count = 1
    for line, following in pairwise(lines[: SEQUEL_LINES + 1]):
        follows_date = is_act and count == 2 and _DATE_LINE.fullmatch(line)
        is_date = is_act and count == 1 and _DATE_LINE.fullmatch(following)
        is_proposed = is_act and count == 1 and following.isupper() and names_an_act(following)
        goes_on = following.lstrip("—– ")[:1].islower() and not _LIST_ITEM.match(following)
        is_open = bool(follows_date) or not line.endswith((".", ":"))
        is_sequel = goes_on or is_date or is_proposed or line.endswith(" -") or _REMARK.fullmatch(following)
        if not (is_open and is_sequel):
            break
        count += 1
    return count


def _without(title: str, text: str) -> str:
    """The text less the lines near its head that spell the title."""
    lines = text[:SEARCHED_CHARACTERS].split("\n")
    for first in range(min(len(lines), 8)):
        spelled = ""
        for last in range(first, len(lines)):
            spelled = " ".join([spelled, *lines[last].split()]).lstrip()
            if spelled == title:
                return "\n".join(lines[:first] + lines[last + 1 :]) + text[SEARCHED_CHARACTERS:]
            if not title.startswith(spelled):
                break
    return text
