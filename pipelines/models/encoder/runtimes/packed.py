"""The CUDA path: batches by a budget of tokens, queued so that the card never waits for the host."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pipelines.models.base import Floats
from pipelines.models.encoder.runtimes.bert import BertWeights
from pipelines.models.encoder.runtimes.packed_encoder import Packed, PackedEncoder
from pipelines.models.encoder.runtimes.windows import NetworkSpec, Window, cut

log = logging.getLogger(__name__)

BATCH_TOKENS = 65_536


class PendingStates(NamedTuple):
    on_device: Tensor  # held, so that its memory is not reused before the copy ends
    on_host: Tensor


class PackedRuntime:
    def __init__(
        self,
        weights: BertWeights,
        spec: NetworkSpec,
        device: torch.device,
        dtype: torch.dtype,
        *,
        compiled: bool = False,
    ) -> None:
        self.device, self.budget = device, BATCH_TOKENS
        self.backend = torch.get_device_module(device)
        self.copies = self.backend.Stream()
        self.encoder = PackedEncoder(weights, spec).to(device, dtype)
        if compiled:  # layer by layer: they share their code, so it is compiled once, not twelve times
            for layer in self.encoder.layers:
                layer.compile(dynamic=True, fullgraph=True)

    @torch.inference_mode()
    def __call__(self, windows: Sequence[Window]) -> list[Floats]:
        ends = np.cumsum([0, *(len(window.tokens) for window in windows)])
        queued, start = [], 0
        while start < len(windows):
            stop = max(int(np.searchsorted(ends, ends[start] + self.budget, "right")) - 1, start + 1)
            try:
                queued.append(self._queue(windows[start:stop]))
                start = stop
            except torch.OutOfMemoryError:
                if stop - start == 1:
                    raise
                self.budget = int(ends[stop] - ends[start]) // 2
                log.warning("Out of GPU memory. Batches now hold %d tokens.", self.budget)
        self.backend.synchronize()
        states = torch.cat([batch.on_host for batch in queued]).float().numpy()
        return cut(states, [1 + len(window.pieces) for window in windows])

    def _queue(self, windows: Sequence[Window]) -> PendingStates:
        """Returns before the card has done the work. The result is copied out during the next batch."""
        order = _row_order(windows, self.device)
        states = torch.cat(self.encoder(Packed.of(windows, self.device)))[order]
        self.copies.wait_stream(self.backend.current_stream())
        with self.backend.stream(self.copies):
            return PendingStates(states, states.to("cpu", non_blocking=True))


def _row_order(windows: Sequence[Window], device: torch.device) -> Tensor:
    """From all pooled states and then all pieces, to each window's pooled state followed by its pieces."""
    numbers = np.arange(len(windows))
    owners = np.concatenate([numbers, np.repeat(numbers, [len(window.pieces) for window in windows])])
    order = torch.tensor(np.argsort(owners, kind="stable"))
    return (order.pin_memory() if device.type == "cuda" else order).to(device, non_blocking=True)
