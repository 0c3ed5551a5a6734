"""The words of a difference, with a little of what stands around them."""

from collections.abc import Iterator

from lexstream.pipelines.acts.comparison import Difference
from lexstream.schemas.redlines import RedlineRun

CONTEXT_WORDS = 8
GAP = " … "


def redline_of(difference: Difference, old: str, new: str) -> list[RedlineRun]:
    """Unchanged words are as the new text has them."""
    return [run for run in _runs(difference, old, new) if run.text]


def _runs(difference: Difference, old: str, new: str) -> Iterator[RedlineRun]:
    done, end = difference.new or (0, 0)
    for number, (gone, come) in enumerate(difference.passages):
        between = new[done : come[0]]
        if difference.new and difference.old and come[0] == come[1] and old[gone[0] - 1 : gone[0]].isspace():
            between += old[gone[0] - 1]  # or what was deleted would cling to the word before it
        yield from _shortened(between, keeps_start=number > 0, keeps_end=True)
        yield RedlineRun(kind="deleted", text=old[slice(*gone)])
        yield RedlineRun(kind="inserted", text=new[slice(*come)])
        done = come[1]
    yield from _shortened(new[done:end], keeps_start=True, keeps_end=False)


def _shortened(text: str, keeps_start: bool, keeps_end: bool) -> Iterator[RedlineRun]:
    words = text.split(" ")
    first, last = CONTEXT_WORDS * keeps_start, CONTEXT_WORDS * keeps_end
    if len(words) <= first + last + CONTEXT_WORDS // 2:
        yield RedlineRun(kind="same", text=text)
        return
    yield RedlineRun(kind="same", text=" ".join(words[:first]))
    yield RedlineRun(kind="gap", text=GAP)
    yield RedlineRun(kind="same", text=" ".join(words[len(words) - last :]))
