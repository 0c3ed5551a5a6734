"""What the Official Journal of the EU prints around an act, whatever the format."""

import re
from collections import ChainMap
from dataclasses import replace
from datetime import date

from lexstream.pipelines.reading.celex import celex_from_eli, celex_from_title, names_an_act
from lexstream.pipelines.reading.dates import find_date
from lexstream.pipelines.reading.running_heads import REFERENCE, on_lines_of_their_own, split_heads
from lexstream.pipelines.reading.source import Draft
from lexstream.pipelines.reading.titles import opening_lines

COVER_CHARACTERS = 200_000  # the list of amending acts can be long
IMPRINT_CHARACTERS = 400
TELLING_PAGES = 3  # OCR may lose a page's head
RUBRIC_LINES = 3

_IMPRINT = re.compile(r"\n(?:ELI ?: ?https?://data\.europa\.eu/eli/\S+|ISSN 1977-\d.{0,60})$", re.MULTILINE)
_SECTION = re.compile(r"[IΙV]{1,3}\n+\([^()]{5,200}\)\n+")
_FIRST_PASSAGE_MARK = re.compile(r"^▼ ?[A-Z]\d*$", re.MULTILINE)
_CONSOLIDATION_MARK = re.compile(r"[►▼] ?(?:[ABCM]\d{0,3}\b)? ?(?:—{3,})?(?:(?<=\n..)\n|(?<=\n...)\n)?|◄")


def split_cover(text: str) -> tuple[str, str]:
    """A consolidated text's cover (a disclaimer and the amending acts), if it has one, and the rest."""
    first_mark = _FIRST_PASSAGE_MARK.search(text, 0, COVER_CHARACTERS) if "▼" in text else None
    if first_mark and "►B" in text[: first_mark.start()]:
        return text[: first_mark.start()], text[first_mark.end() :].lstrip()
    return "", text


def date_of_cited_issue(text: str) -> date | None:
    return find_date(found[0]) if (found := REFERENCE.search(text)) else None


def without_marks(text: str) -> str:
    """▼M1, ►B and ◄ show which act a passage of a consolidated text comes from."""
    return _CONSOLIDATION_MARK.sub("", text) if any(mark in text for mark in "►▼◄") else text


def split_imprint(text: str) -> tuple[str, str]:
    """The text, and the ELI and ISSN that close an act since October 2023."""
    start = max(0, len(text) - IMPRINT_CHARACTERS)
    return text[:start] + _IMPRINT.sub("", text[start:]), "".join(_IMPRINT.findall(text, start))


def without_page_furniture(draft: Draft) -> Draft:
    """For printed pages. Leaves those of any other publisher as they are."""
    heads = [split_heads(page)[1] for page in draft.text.split("\f", TELLING_PAGES)[:TELLING_PAGES]]
    items = ChainMap(*heads)
    if not items.keys() - {"eli"}:
        return draft
    pages = on_lines_of_their_own(draft.text, items).split("\f")
    cover, text = split_cover("\f".join(split_heads(page)[0] for page in pages))
    text = _without_rubrics(text.lstrip())
    return replace(
        draft,
        text=text,
        celex=celex_from_eli(items.get("eli", "")) or celex_from_title(opening_lines(text)),
        published=find_date(items.get("date") or items.get("issue")) or date_of_cited_issue(cover),
        jurisdiction="EU",
    )


def _without_rubrics(text: str) -> str:
    """The first act of a section stands below such lines as "I", "(Legislative acts)" and "DIRECTIVES"."""
    if section := _SECTION.match(text):
        text = text[section.end() :]
    *lines, rest = text.split("\n", 2 * RUBRIC_LINES + 1)
    for position, line in enumerate(lines):
        if names_an_act(line) and " " in line:
            return "\n".join([*lines[position:], rest])
        if line and (not line.isupper() or any(map(str.isdigit, line))):
            break
    has_rubric = section and len(lines) > 1 and lines[0].isupper() and lines[1].isupper()
    return text.partition("\n")[2] if has_rubric else text
