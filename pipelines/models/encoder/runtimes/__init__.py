"""Ways to run a trained encoder, and what each of them takes: windows of tokens, and the states wanted."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from lexstream.pipelines.models.base import Floats

Numbers = NDArray[np.int32]
Pooling = Literal["cls", "mean"]


class NetworkSpec(BaseModel):
    """One folder: an encoder, and the levels that it predicts."""

    levels: list[int]  # from 0
    taps: list[int]  # for each of them, the layer that its head reads; layer 1 is the first
    pooling: Pooling
    pooler: bool


class Window(NamedTuple):
    """A stretch of text that the encoder reads at once."""

    tokens: Numbers  # with the special ones
    pieces: Numbers  # the lengths of the runs of tokens that come from one passage each


# (rows, taps, width). Each window in turn has its pooled state, then the mean state of each of its pieces.
# With [CLS] pooling the last layer is computed for [CLS] alone, so its pieces are those of the layer before.
Runtime = Callable[[Sequence[Window]], Floats]


class DeviceRuntime(Protocol):
    """A runtime that can also leave its states where it computed them, as a torch tensor."""

    def __call__(self, windows: Sequence[Window], /) -> Floats: ...

    def on_device(self, windows: Sequence[Window]) -> Any: ...


class EarlyExits(Protocol):
    """Says after some layers which windows need no more of them."""

    layers: Sequence[int]

    def settled(self, so_far: Sequence[Floats], lengths: Sequence[int]) -> dict[int, Floats]:
        """From each window's rows, (rows, layers so far, width), to the states of those that may stop."""


def filler(length: int) -> Window:
    return Window(np.zeros(length, np.int32), np.array([length], np.int32))


def to_arrays(windows: Sequence[Window]) -> dict[str, NDArray[Any]]:
    return {
        "tokens": np.concatenate([window.tokens for window in windows]),
        "pieces": np.concatenate([window.pieces for window in windows]),
        "sizes": np.array([(len(window.tokens), len(window.pieces)) for window in windows], np.int32),
    }


def from_arrays(arrays: dict[str, NDArray[Any]]) -> list[Window]:
    if len(arrays["sizes"]) == 1:
        return [Window(arrays["tokens"], arrays["pieces"])]
    n_tokens, n_pieces = arrays["sizes"].T.tolist()
    return list(map(Window, cut(arrays["tokens"], n_tokens), cut(arrays["pieces"], n_pieces)))


def cut(array: NDArray[Any], lengths: Sequence[int]) -> list[NDArray[Any]]:
    return [array[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def by_window(states: Floats, windows: Sequence[Window]) -> list[Floats]:
    return cut(states, [1 + len(window.pieces) for window in windows])


def row_order(windows: Sequence[Window]) -> NDArray[np.intp]:
    """From all pooled states and then all pieces, to each window's pooled state followed by its pieces."""
    numbers = np.arange(len(windows))
    owners = np.concatenate([numbers, np.repeat(numbers, [len(window.pieces) for window in windows])])
    return np.argsort(owners, kind="stable")


def shares(windows: Sequence[Window]) -> Floats:
    """How much each of a document's windows counts. A law says what it is about early on."""
    if len(windows) == 1:
        return np.ones(1, np.float32)
    weights = np.array([len(window.tokens) / rank**1.5 for rank, window in enumerate(windows, 1)], np.float32)
    weights /= weights.sum()
    return weights


def piece_means(window: Window) -> Floats:
    """(pieces, tokens): multiplied by the tokens' states, it gives each piece's mean."""
    means = np.diag(1 / window.pieces).astype(np.float32)
    return np.repeat(means, window.pieces, axis=1)
