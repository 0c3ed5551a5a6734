"""Where two texts differ, word by word, in time that grows with their length."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from lexstream.pipelines.acts.wording import wording_of
from lexstream.schemas.documents import Span

EXACT_WORDS = 4_000  # the exact comparison takes time by the square of this
ANCHOR_WORDS = 5
JOINED_WORDS = 2  # changes with no more than so many words in between read better as one

_WORD = re.compile(r"(\d+(?:[.,]\d+)*|[^\W\d]+|\S)")


class Passage(NamedTuple):
    """What stands in the new text for something of the old. Either may be empty."""

    old: Span
    new: Span


class _Words:
    """The words of a stretch of a text, with where each stands."""

    def __init__(self, text: str, span: Span) -> None:
        parts = _WORD.split(text[slice(*span)])  # gaps and words in turn
        self.words = parts[1::2]
        self._edges = list(accumulate(map(len, parts), initial=span[0]))

    def span(self, first: int, stop: int) -> Span:
        if first == stop:
            return self._edges[2 * first], self._edges[2 * first]
        return self._edges[2 * first + 1], self._edges[2 * stop]

    def wording(self, first: int, stop: int) -> str:
        return wording_of("".join(self.words[first:stop]))


def changed_passages(old: str, old_span: Span, new: str, new_span: Span) -> list[Passage]:
    """Both texts are `without_layout`."""
    before, after = _Words(old, old_span), _Words(new, new_span)
    return [
        Passage(before.span(*gone), after.span(*come))
        for gone, come in _unequal_runs(before.words, after.words)
        if before.wording(*gone) != after.wording(*come)
    ]


def _unequal_runs(old: list[str], new: list[str]) -> list[tuple[Span, Span]]:
    """As places in the two lists."""
    from rapidfuzz.distance import Indel  # here, since most processes compare nothing

    runs: list[tuple[Span, Span]] = []
    for (old_start, new_start), (old_stop, new_stop) in pairwise(_cuts(old, new)):
        for edit in Indel.opcodes(old[old_start:old_stop], new[new_start:new_stop]):
            if edit.tag == "equal":
                continue
            gone = old_start + edit.src_start, old_start + edit.src_end
            come = new_start + edit.dest_start, new_start + edit.dest_end
            if runs and gone[0] - runs[-1][0][1] <= JOINED_WORDS:
                last_gone, last_come = runs.pop()
                gone, come = (last_gone[0], gone[1]), (last_come[0], come[1])
            runs.append((gone, come))
    return [_past_stop(old, gone, new, come) for gone, come in runs]


def _past_stop(old: list[str], gone: Span, new: list[str], come: Span) -> tuple[Span, Span]:
    """A sentence that was added or taken out has its own full stop, not that of the one before it."""
    edges = {*old[gone[0] : gone[0] + 1], *old[gone[1] : gone[1] + 1], *new[come[0] : come[0] + 1]}
    if edges in ({"."}, {";"}) and gone[1] < len(old) and come[1] < len(new) and new[come[1]] in edges:
        return (gone[0] + 1, gone[1] + 1), (come[0] + 1, come[1] + 1)
    return gone, come


def _cuts(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """Places at which to cut both lists into pieces that are short enough to compare exactly."""
    is_long = max(len(old), len(new)) > EXACT_WORDS
    anchors = _anchors(old, new) if is_long else []
    yield 0, 0
    for (old_start, new_start), (old_stop, new_stop) in pairwise([(0, 0), *anchors, (len(old), len(new))]):
        old_length, new_length = old_stop - old_start, new_stop - new_start
        pieces = min(old_length, new_length) // EXACT_WORDS + 1
        for piece in range(1, pieces + 1):
            yield old_start + old_length * piece // pieces, new_start + new_length * piece // pieces


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Where phrases stand that each list has once, and in the same order, as in a patience diff."""
    in_old, in_new = _single_phrases(old), _single_phrases(new)
    shared = [(place, in_new[phrase]) for phrase, place in in_old.items() if phrase in in_new]
    return _longest_rising(shared[::ANCHOR_WORDS])[:: ANCHOR_WORDS**2]


def _single_phrases(words: list[str]) -> dict[int, int]:
    """The place of each, by its hash."""
    phrases = list(map(hash, zip(*(words[start:] for start in range(ANCHOR_WORDS)), strict=False)))
    counts = Counter(phrases)
    return {phrase: place for place, phrase in enumerate(phrases) if counts[phrase] == 1}


def _longest_rising(pairs: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most pairs whose second places rise, as their first ones do."""
    lowest_ends: list[int] = []  # of a run of each length
    lengths = []
    for _, place in pairs:
        length = bisect_left(lowest_ends, place)
        lowest_ends[length : length + 1] = [place]
        lengths.append(length)
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(lowest_ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]
