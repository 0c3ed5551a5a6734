"""The CPU path: ONNX Runtime with 8-bit matrix products, one unpadded window at a time on each core."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import torch

from pipelines.models.encoder.layout import Wiring
from pipelines.models.encoder.runtimes.bert import BertWeights
from pipelines.models.encoder.runtimes.graph import build_graph
from pipelines.models.encoder.windows import Floats, Window, piece_means


class QuantisedRuntime:
    def __init__(self, weights: BertWeights, wiring: Wiring) -> None:
        self.words, self.positions = weights.words, weights.positions
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # The optimiser would fuse each sum and norm into an operator that is slower than the two.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.session = onnxruntime.InferenceSession(
            build_graph(weights, wiring).SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def __call__(self, windows: Sequence[Window]) -> list[Floats]:
        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            return list(threads.map(self._run, windows))

    def _run(self, window: Window) -> Floats:
        embedded = self.words[window.tokens].astype(np.float32) + self.positions[: len(window.tokens)]
        states: Floats = self.session.run(None, {"embedded": embedded[None], "means": piece_means(window)})[0]
        return states
