"""Putting a document's title on its first line."""

import re

from pipelines.reading import gazette
from pipelines.reading.source import Draft

MAX_CHARACTERS = 1_500
SEARCHED_CHARACTERS = 4_000

# An EU act's title is set as several paragraphs: "COUNCIL DIRECTIVE", "of 14 October 1991", "on …".
_OPENING_LINES = re.compile(
    r".+(?:(?<![.:])\n\n?(?:(?:[a-zäöüα-ώ](?!\w?[.)] )|— vo).*|\((?:Text |\d+/|Recast|Neufassung).*\))(?=\n)){0,6}"
)
_NUMBER_ONLY = re.compile(r"(?:ΝΟΜΟΣ|ΠΡΟΕΔΡΙΚΟ ΔΙΑΤΑΓΜΑ) .{0,20}\d.*(?:\n+\(ΦΕΚ.*)?\n+(?!Άρθρο)[^\n]+")


def with_title_first(draft: Draft) -> tuple[str | None, str]:
    """The title, and the text opening with it. Where the format names none, the opening lines are it."""
    text = draft.text
    words = (draft.title or _opening(text, draft.jurisdiction))[: MAX_CHARACTERS + 1].split()
    title = " ".join(words)
    if not words or (len(title) >= MAX_CHARACTERS and not draft.title):
        return None, text
    if draft.title:
        title = " ".join(draft.title.split())
    if not text.startswith(title):
        text = f"{title}\n{_without(title, text)}".rstrip()
    return title[:MAX_CHARACTERS], text


def _opening(text: str, jurisdiction: str | None) -> str:
    head = text[:SEARCHED_CHARACTERS]
    if jurisdiction == "GR" and head:
        return gazette.title_of(head)
    opening = _NUMBER_ONLY.match(head) or _OPENING_LINES.match(head)
    return opening[0] if opening else ""


def _without(title: str, text: str) -> str:
    """The text less the lines near its head that spell the title."""
    lines = text[:SEARCHED_CHARACTERS].split("\n")
    for first in range(min(len(lines), 8)):
        spelled = ""
        for last in range(first, len(lines)):
            spelled = " ".join([*spelled.split(), *lines[last].split()])
            if spelled == title:
                return "\n".join(lines[:first] + lines[last + 1 :]) + text[SEARCHED_CHARACTERS:]
            if not title.startswith(spelled):
                break
    return text
