"""Runs each of a bundle's encoders, and its heads, over windows of tokens."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Protocol, runtime_checkable

import torch

from pipelines.models.base import Features, Prediction, States
from pipelines.models.encoder.decoding import StateDecoder
from pipelines.models.encoder.heads import Heads, Rows
from pipelines.models.encoder.layout import Layout, network_folder
from pipelines.models.encoder.runtimes.selection import fastest_runtime
from pipelines.models.encoder.runtimes.windows import Runtime, Window, filler, from_arrays
from pipelines.models.hardware import on_best_device
from schemas.taxonomy import Taxonomy


@runtime_checkable
class DeviceRuntime(Protocol):
    """A runtime that can leave its states where it computed them."""

    def on_device(self, windows: Sequence[Window]) -> torch.Tensor: ...


class EncoderPredictor:
    def __init__(self, folder: Path, taxonomy: Taxonomy) -> None:
        self.decoder = StateDecoder(folder, taxonomy)
        on_best_device(partial(self._load, folder))

    def states(self, texts: Sequence[Features]) -> States:
        return self._outputs([from_arrays(text.arrays) for text in texts])

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        return self.decoder.predictions(texts, self.states(texts)) if texts else []

    def _load(self, folder: Path, device: torch.device) -> None:
        """All of it runs once, so that a card which fails at any part shows before the first task."""
        towers = {network_folder(folder, n): spec for n, spec in enumerate(Layout.read(folder).towers)}
        self.device = device
        self.runtimes = [fastest_runtime(own, spec, device) for own, spec in towers.items()]
        self.heads = [Heads(own, device) for own in towers]
        self._outputs([[filler(2)]])

    def _outputs(self, texts: Sequence[Sequence[Window]]) -> States:
        rows = Rows.of(texts, self.device)  # first, since a copy would wait for the encoder
        windows = [window for own in texts for window in own]
        towers = zip(self.runtimes, self.heads, strict=True)
        outputs = [output for runtime, heads in towers for output in heads(_encoded(runtime, windows), rows)]
        return [output.cpu().numpy() for output in outputs]


def _encoded(runtime: Runtime, windows: Sequence[Window]) -> torch.Tensor:
    if isinstance(runtime, DeviceRuntime):
        return runtime.on_device(windows)
    return torch.from_numpy(runtime(windows))
