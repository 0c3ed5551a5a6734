"""Runs each of a bundle's encoders, and its trained heads, over windows of tokens."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from lexstream.pipelines.models.base import Features, Prediction, States
from lexstream.pipelines.models.devices import load_on_best
from lexstream.pipelines.models.encoder.decoding import StateDecoder
from lexstream.pipelines.models.encoder.exits import Exits
from lexstream.pipelines.models.encoder.heads import NUMPY, Array, HeadBackend, Heads, Rows
from lexstream.pipelines.models.encoder.layout import Layout, network_folder
from lexstream.pipelines.models.encoder.runtimes import (
    DeviceRuntime,
    NetworkSpec,
    Runtime,
    Window,
    filler,
    from_arrays,
)
from lexstream.pipelines.models.encoder.runtimes.selection import card_runtime, cpu_runtime
from lexstream.schemas.taxonomy import Taxonomy

if TYPE_CHECKING:
    import torch


class EncoderPredictor:
    """Scores windows of tokens: on a card through torch, and on a CPU through ONNX Runtime and numpy."""

    def __init__(self, folder: Path, taxonomy: Taxonomy) -> None:
        self.decoder = StateDecoder(folder, taxonomy)
        self.layout = Layout.read(folder)
        self.towers = {network_folder(folder, n): spec for n, spec in enumerate(self.layout.towers)}
        load_on_best(self._load_on_card, lambda: self._load(self._cpu_runtime, NUMPY))

    def states(self, texts: Sequence[Features]) -> States:
        return self._outputs([from_arrays(text.arrays) for text in texts])

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        return self.decoder.predictions(texts, self.states(texts)) if texts else []

    def _cpu_runtime(self, folder: Path, spec: NetworkSpec) -> Runtime:
        plan = self.layout.exits
        exits = Exits(folder, plan, self.decoder.decode) if plan else None
        return cpu_runtime(folder, spec, exits)

    def _load_on_card(self, device: "torch.device") -> None:
        import torch

        backend = HeadBackend(torch, device, torch.float16)  # a card's states are no finer than that
        self._load(lambda folder, spec: card_runtime(folder, spec, device), backend)

    def _load(self, load_runtime: Callable[[Path, NetworkSpec], Runtime], backend: HeadBackend) -> None:
        """All of it runs once, so that a card which fails at any part shows before the first task."""
        self.backend = backend
        self.runtimes = [load_runtime(folder, spec) for folder, spec in self.towers.items()]
        self.heads = [Heads(folder, backend) for folder in self.towers]
        self._outputs([[filler(2)]])

    def _outputs(self, texts: Sequence[Sequence[Window]]) -> States:
        rows = Rows.of(texts, self.backend)  # first, since a copy would wait for the encoder
        windows = [window for own in texts for window in own]
        outputs = []
        for runtime, heads in zip(self.runtimes, self.heads, strict=True):
            outputs += heads(self._encoded(runtime, windows), rows)
        return list(map(self.backend.to_host, outputs))

    def _encoded(self, runtime: Runtime, windows: Sequence[Window]) -> Array:
        if self.backend is NUMPY:
            return runtime(windows)
        return cast(DeviceRuntime, runtime).on_device(windows)
