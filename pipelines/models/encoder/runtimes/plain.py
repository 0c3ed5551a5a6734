"""The transformers model as it is, on padded batches: the reference, and the path for any other encoder."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.encoder.runtimes import NetworkSpec, Numbers, Pooling, Window, row_order
from lexstream.pipelines.models.encoder.runtimes.weights import WEIGHTS, read_arrays
from lexstream.pipelines.models.hardware import to_device, without_cudnn_attention

BATCH_TOKENS = {"cpu": 1_024, "cuda": 32_768}  # on a CPU, what stays in the cache


class PlainRuntime:
    """Runs any encoder as transformers does."""

    def __init__(
        self, folder: Path, spec: NetworkSpec, device: torch.device, dtype: torch.dtype = torch.float32
    ) -> None:
        self.spec, self.device = spec, device
        self.encoder = _stored_encoder(folder, dtype).to(device)

    def __call__(self, windows: Sequence[Window]) -> Floats:
        return self.on_device(windows).cpu().numpy()

    @torch.inference_mode()
    def on_device(self, windows: Sequence[Window]) -> Tensor:
        states: dict[int, Tensor] = {}
        for batch in sorted_batches([len(window.tokens) for window in windows], self.device):
            states |= zip(batch, self._batch([windows[n] for n in batch]), strict=True)
        return torch.cat([states[n] for n in range(len(windows))])

    def _batch(self, windows: list[Window]) -> Sequence[Tensor]:
        tokens, mask = padded([w.tokens for w in windows], self.encoder.config.pad_token_id, self.device)
        with without_cudnn_attention():
            layers = self.encoder(tokens, attention_mask=mask, output_hidden_states=True).hidden_states
        last_whole = len(layers) - (2 if self.spec.pooling == "cls" else 1)
        pooled = [pool(layers[tap].float(), mask, self.spec.pooling) for tap in self.spec.taps]
        tapped = torch.stack([layers[min(tap, last_whole)] for tap in self.spec.taps], 2)[mask.bool()]
        lengths = torch.from_numpy(np.concatenate([window.pieces for window in windows])).to(self.device)
        pieces = torch.segment_reduce(tapped.float(), "mean", lengths=lengths.long())
        states = torch.cat([torch.stack(pooled, 1), pieces])[torch.from_numpy(row_order(windows))]
        return torch.split(states, [1 + len(window.pieces) for window in windows])


def _stored_encoder(folder: Path, dtype: torch.dtype) -> Any:
    """transformers cannot read int8 weights, so it is handed them."""
    from transformers import MODEL_MAPPING, AutoConfig  # takes seconds

    silence_transformers()
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    weights = {name: torch.from_numpy(own.floats()) for name, own in read_arrays(folder / WEIGHTS).items()}
    model_type: Any = MODEL_MAPPING[type(config)]
    return model_type.from_pretrained(None, config=config, state_dict=weights, dtype=dtype)


def silence_transformers() -> None:
    """It would list each weight that is left out on purpose."""
    from transformers.utils import logging

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]


def sorted_batches(lengths: Sequence[int], device: torch.device) -> Iterator[list[int]]:
    """The windows' numbers, longest first, so that little of a batch is padding."""
    order = sorted(range(len(lengths)), key=lambda n: -lengths[n])
    start = 0
    while start < len(order):
        size = max(BATCH_TOKENS[device.type] // lengths[order[start]], 1)
        yield order[start : start + size]
        start += size


def padded(windows: Sequence[Numbers], padding: int | None, device: torch.device) -> tuple[Tensor, Tensor]:
    """The tokens and their mask, both (windows, longest)."""
    lengths = np.array([len(window) for window in windows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    tokens = np.full(mask.shape, padding or 0)
    tokens[mask] = np.concatenate(windows)
    return to_device(tokens, device), to_device(mask, device).long()


def pool(states: Tensor, mask: Tensor, pooling: Pooling) -> Tensor:
    if pooling == "cls":
        return states[:, 0]
    return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
