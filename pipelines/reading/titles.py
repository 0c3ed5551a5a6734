"""Choosing a document's title by score, and putting it on the first line.

A line's score is the odds that it opens a title, times the chance that all above it is a letterhead.
"""

import math
from collections.abc import Mapping

from lexstream.pipelines.reading.source import Draft
from lexstream.pipelines.text import title_wording as wording

MAX_CHARACTERS = 1_500
SEARCHED_CHARACTERS = 8_000
SEARCHED_LINES = 200
LEAST_SCORE = 0.5  # below it nothing reads like a title, and the first line stands in
SURE = 1_000.0  # odds past which wording tells no more, so the earlier line wins
FIRST_LINE = 3.0  # its advantage
PROSE_ABOVE = 0.1  # the chance that a sentence which reads like the body is a notice above the title
OUT_OF_TURN = 0.1  # what a heading, or the file's name for itself, keeps of its odds wherever it stands
MAIN_HEADING, MINOR_HEADING = 4.0, 1.5  # what they add to the log-odds of a title
SAME_BLOCK = 3.5  # log-odds that a title goes on within a heading, and ends with it


def with_title_first(draft: Draft) -> tuple[str | None, str]:
    """The title, and the text opening with it. A title that the format marks outright is kept."""
    text = draft.text
    title = " ".join((draft.title or "").split()) or title_in(text, draft.headings, draft.name)
    if title and not text.startswith(title):
        text = f"{title}\n{_without(title, text)}".rstrip()
    return title[:MAX_CHARACTERS] or None, text


def body_start(body: str, text: str) -> int:
    """Where `body` starts, if a title was only put before it. A title longer than the body counts as text."""
    added = len(text) - len(body)
    return added if added <= len(body) and text.endswith(body) else 0


def title_in(text: str, headings: Mapping[str, float] | None = None, name: str = "") -> str:
    """Empty if the best line is too long for a title. `headings` and `name` are those of a `Draft`."""
    lines = list(map(str.strip, text[:SEARCHED_CHARACTERS].split("\n")[:SEARCHED_LINES]))
    marked = [(name, MINOR_HEADING), *(headings or {}).items()]
    blocks = {wording.spelling(block): odds for block, odds in marked if block}
    score, start = _best_start(lines, blocks) if len(lines) > 1 or name else (1, 0)
    is_long = len(name.split()) > 3  # a site's name is shorter
    if is_long and OUT_OF_TURN * min(_judged([name], 0, 0)[0], 30) > score:
        return name[:MAX_CHARACTERS]
    title = " ".join(_extended(lines[start:], blocks).split())
    return title if len(title) <= MAX_CHARACTERS else ""


def _best_start(lines: list[str], blocks: dict[str, float]) -> tuple[float, int]:
    """The best score and its line. The search mostly ends at once, since no later line can do better."""
    places = [place for place, line in enumerate(lines) if line]
    filled = list(filter(None, lines))
    best, all_above = (LEAST_SCORE, min(places, default=0)), 1.0
    for rank, place in enumerate(places):
        emphasis = _emphasis(lines[place], blocks) if blocks else 0
        reach = max(all_above, OUT_OF_TURN) if emphasis else all_above
        if reach * SURE * math.exp(emphasis) > best[0]:
            odds, is_above = _judged(filled, rank, emphasis)
            best = max(best, (odds * (reach if rank else FIRST_LINE), place))
            all_above *= is_above
        elif not blocks:
            break
    return best


def _judged(lines: list[str], rank: int, emphasis: float) -> tuple[float, float]:
    """The odds that the line opens the title, and the chance that it stands above it."""
    weights, features = wording.built_in_weights(), wording.opening_features(lines, rank)
    body = math.exp(wording.log_odds(weights.body, features))
    odds = min(SURE, math.exp(wording.log_odds(weights.title, features)) / (1 + body)) * math.exp(emphasis)
    is_sentence = lines[rank].endswith(".") and 3 < lines[rank].count(" ") < 60
    return odds, (1 + PROSE_ABOVE * is_sentence * body) / (1 + body) / (1 + odds)


def _emphasis(line: str, blocks: dict[str, float]) -> float:
    letters = wording.spelling(line)
    opened = (block for block in blocks if block.startswith(letters) or letters.startswith(block))
    return sum(blocks[block] for block in opened if min(len(block), len(letters)) > 3)


def _extended(lines: list[str], blocks: dict[str, float]) -> str:
    """The first line, and those that go on with it. Unlike a preamble's lines, a title ends in no comma."""
    title = whole = lines[0]
    for place in range(1, len(lines)):
        if lines[place]:
            odds = wording.sequel_odds(title, lines, place)
            longer = f"{title} {lines[place]}"
            if blocks:
                is_within = any(wording.spelling(longer) in block for block in blocks)
                odds += SAME_BLOCK * (is_within - (wording.spelling(title) in blocks))
            if odds < 0 or len(longer) > MAX_CHARACTERS:
                break
            title = longer
            whole = whole if title.endswith((",", ":", ";")) else title
    return whole


def _without(title: str, text: str) -> str:
    """The text less the lines near its head that spell the title."""
    lines = text[:SEARCHED_CHARACTERS].split("\n")
    for first in range(min(len(lines), SEARCHED_LINES)):
        spelled = ""
        for last in range(first, min(len(lines), first + SEARCHED_LINES)):
            spelled = " ".join([spelled, *lines[last].split()]).lstrip()
            if spelled == title:
                return "\n".join(lines[:first] + lines[last + 1 :]) + text[SEARCHED_CHARACTERS:]
            if not (spelled and title.startswith(spelled)):
                break
    return text
