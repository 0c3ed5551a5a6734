"""The trained heads, on the encoder's device. What leaves them is a fraction of the size of the states."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from pipelines.models.encoder.layout import HEADS
from pipelines.models.encoder.runtimes.windows import Window, shares

CANDIDATES = 64  # of a level, for each text: the labels for which there can be evidence
ROWS_AT_ONCE = 2_048  # each has a logit for every label until its candidates are picked


class Rows(NamedTuple):
    """Which rows of a runtime's states belong to which text."""

    pooled: Tensor  # of each window, the row of its pooled state
    shares: Tensor  # of each window, in its text
    window_counts: Tensor  # of each text
    texts: Tensor  # of each row

    @classmethod
    def of(cls, texts: Sequence[Sequence[Window]], device: torch.device) -> Self:
        counts = np.array([len(windows) for windows in texts])
        sizes = np.array([1 + len(window.pieces) for windows in texts for window in windows])
        owners = np.repeat(np.repeat(np.arange(len(texts)), counts), sizes)
        arrays = sizes.cumsum() - sizes, np.concatenate(list(map(shares, texts))), counts, owners
        return cls(*(torch.from_numpy(array).to(device) for array in arrays))


class Heads:
    """Head n gives `weights[n] @ (features[n] - centre[n]) + biases[n]`."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        arrays = {name: array.to(device, torch.float32) for name, array in load_file(folder / HEADS).items()}
        self.device = device
        self.centre = arrays["centre"]  # (taps, width): the average training text's features
        self.weights = [arrays[f"heads.{n}.weight"] for n in range(len(self.centre))]
        self.biases = [arrays[f"heads.{n}.bias"] for n in range(len(self.centre))]
        self.pooler = (arrays["pooler.weight"], arrays["pooler.bias"]) if "pooler.weight" in arrays else None

    @torch.inference_mode()
    def __call__(self, states: Tensor, rows: Rows) -> list[Tensor]:
        """The fields of a `HeadOutput` for each head in turn."""
        states = states.to(self.device, torch.float32)
        features = (F.linear(states, *self.pooler).tanh() if self.pooler else states) - self.centre
        means, outputs = _text_means(features, rows), []
        dtype = torch.float16 if self.device.type == "cuda" else torch.float32  # a card's states are coarser
        for n, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            logits = F.linear(means[:, n], weight, bias)
            candidates = logits.topk(min(CANDIDATES, len(weight))).indices
            batches = zip(
                *(torch.split(each, ROWS_AT_ONCE) for each in (features[:, n], rows.texts)), strict=True
            )
            by_row = torch.cat([F.linear(own, weight).gather(1, candidates[texts]) for own, texts in batches])
            outputs += [logits.to(dtype), candidates.int(), by_row.to(dtype)]
        return outputs


def _text_means(features: Tensor, rows: Rows) -> Tensor:
    """Averaging windows shortens their features. The heads were trained on single windows, and would then
    favour common labels, so each text's features get their windows' length back.
    """
    weighted = features[rows.pooled] * rows.shares[:, None, None]
    means, lengths = (  # checking the counts would wait for the encoder
        torch.segment_reduce(each, "sum", lengths=rows.window_counts, unsafe=True)
        for each in (weighted, weighted.norm(dim=2))
    )
    return F.normalize(means, dim=2) * lengths[..., None]
