"""Putting a document's title on its first line."""

import re

from pipelines.reading import gazette
from pipelines.reading.source import Draft

MAX_CHARACTERS = 1_500
SEARCHED_CHARACTERS = 4_000

# An EU act's title is set as several paragraphs: "COUNCIL DIRECTIVE", "of 14 October 1991", "on …".
_SEQUEL = r"(?:[a-zäöüά-ώ](?!\w?[.)] )|— vo).*|\((?:Text |\d+/|Recast|Neufassung).*\)|(?<= -\n).+"
_OPENING_LINES = re.compile(rf".+(?:(?<![.:])\n\n?(?:{_SEQUEL})(?=\n)){{0,6}}")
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


def _opening(text: str, jurisdiction: str | None) -> str:
    head = text[:SEARCHED_CHARACTERS]
    if jurisdiction == "GR":
        return gazette.title_of(head)
    if heading := _GREEK_HEADING.match(head):
        return heading[1]
    lines = _OPENING_LINES.match(head)
    return lines[0] if lines and len(lines[0]) <= MAX_CHARACTERS else ""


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
