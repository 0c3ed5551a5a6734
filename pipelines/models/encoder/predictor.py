"""Runs each of a bundle's encoders over windows of tokens."""

from collections.abc import Sequence
from pathlib import Path

from pipelines.models.base import Features, Prediction, States
from pipelines.models.encoder.decoding import StateDecoder
from pipelines.models.encoder.layout import Layout, network_folder
from pipelines.models.encoder.runtimes.selection import choose_runtime
from pipelines.models.encoder.runtimes.windows import from_arrays
from schemas.taxonomy import Taxonomy


class EncoderPredictor:
    def __init__(self, folder: Path, taxonomy: Taxonomy) -> None:
        specs = Layout.read(folder).towers
        self.runtimes = [choose_runtime(network_folder(folder, n), spec) for n, spec in enumerate(specs)]
        self.decoder = StateDecoder(folder, taxonomy)

    def states(self, texts: Sequence[Features]) -> States:
        windows = [window for text in texts for window in from_arrays(text.arrays)]
        return [runtime(windows) for runtime in self.runtimes]

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        return self.decoder.predictions(texts, self.states(texts)) if texts else []
