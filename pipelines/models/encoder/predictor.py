"""Runs each of a bundle's encoders, and its heads, over windows of tokens."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

import torch

from pipelines.models.base import Features, Prediction, States
from pipelines.models.encoder.decoding import StateDecoder
from pipelines.models.encoder.heads import Heads, Rows
from pipelines.models.encoder.layout import Layout, network_folder
from pipelines.models.encoder.runtimes.selection import choose_runtime
from pipelines.models.encoder.runtimes.windows import Runtime, Window, from_arrays
from pipelines.models.hardware import CPU
from schemas.taxonomy import Taxonomy


@runtime_checkable
class DeviceRuntime(Protocol):
    """A runtime that can leave its states where it computed them."""

    device: torch.device

    def on_device(self, windows: Sequence[Window]) -> torch.Tensor: ...


class EncoderPredictor:
    def __init__(self, folder: Path, taxonomy: Taxonomy) -> None:
        specs = Layout.read(folder).towers
        self.runtimes = [choose_runtime(network_folder(folder, n), spec) for n, spec in enumerate(specs)]
        self.heads = [
            Heads(network_folder(folder, n), runtime.device if isinstance(runtime, DeviceRuntime) else CPU)
            for n, runtime in enumerate(self.runtimes)
        ]
        self.decoder = StateDecoder(folder, taxonomy)

    def states(self, texts: Sequence[Features]) -> States:
        by_text = [from_arrays(text.arrays) for text in texts]
        windows = [window for own in by_text for window in own]
        outputs = []
        for runtime, heads in zip(self.runtimes, self.heads, strict=True):
            rows = Rows.of(by_text, heads.device)  # first, since a copy would wait for the encoder
            outputs += heads(_encoded(runtime, windows), rows)
        return [output.cpu().numpy() for output in outputs]

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        return self.decoder.predictions(texts, self.states(texts)) if texts else []


def _encoded(runtime: Runtime, windows: Sequence[Window]) -> torch.Tensor:
    if isinstance(runtime, DeviceRuntime):
        return runtime.on_device(windows)
    return torch.from_numpy(runtime(windows))
