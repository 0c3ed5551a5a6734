"""Acts drafted in the British way, which say how they may be cited and number provisions with a figure."""

import re
from dataclasses import replace
from itertools import islice, takewhile

from lexstream.pipelines.reading.structure.label_lines import MOST_LINES, LabelLine, Quotations
from lexstream.pipelines.reading.structure.numbering import Numbering

_CITATION = re.compile(r"Th(?:is|ese) (?:Act|Regulations|Order|Rules|Measure|Scheme) may\sbe\scited\s")
# "2. The …", "2.—(1) The …", "2 Heading", and "SECTION 1." before the "SEC. 2." of the United States
_PROVISION = re.compile(
    r"^[ \t]{0,80}+((?i:sec(?:tion|\.) )?((\d{1,4})[A-Z]{0,2}))(?:\.[—–-]?[ \t]*|[ \t]+)(?=\(1\)|[A-Z])",
    re.MULTILINE,
)
_END = re.compile(r"^[ \t]{0,80}+(?:SCHEDULES?|EXPLANATORY NOTE)\b", re.MULTILINE)
_HEADING_ABOVE = re.compile(r"\n([A-Z][^\n]{2,200}[\w)])\n+\Z")


def is_cited_act(text: str) -> bool:
    return "cited" in text and _CITATION.search(text) is not None


def schedule_starts(text: str) -> list[int]:
    return [found.start() for found in islice(_END.finditer(text), MOST_LINES)]


def provisions(text: str, quotations: Quotations) -> list[LabelLine]:
    """Only the first series, since schedules and notes are numbered alike."""
    lines = [
        LabelLine(*found.span(1), found[2], (int(found[3]),), alone=False, quoted=found.start() in quotations)
        for found in islice(_PROVISION.finditer(text), MOST_LINES)
    ]
    numbered = Numbering(text, lines, [], schedule_starts(text)).articles()
    series = [*numbered[:1], *takewhile(lambda line: line.number != "1", numbered[1:])]
    return [_with_heading(text, line) for line in series]


def _with_heading(text: str, line: LabelLine) -> LabelLine:
    """Where the figure has a full stop, the heading stands above it."""
    above = _HEADING_ABOVE.search(text, max(0, line.start - 220), line.start)
    if above and not above[1].isupper() and text[line.start].isdigit() and text[line.end] == ".":
        return replace(line, start=above.start(1), end=above.start(1))
    return line
