"""The CUDA path: BERT over windows laid end to end, so that no operation is spent on padding.

Batches are formed by a budget of tokens, and queued so that the card never waits for the host.
"""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention.varlen import varlen_attn

from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.encoder.runtimes import NetworkSpec, Window, filler, row_order
from lexstream.pipelines.models.encoder.runtimes.weights import Affine, BertWeights, Layer, joined
from lexstream.pipelines.models.hardware import is_out_of_memory, to_device

log = logging.getLogger(__name__)
BATCH_TOKENS = 65_536
TOKEN_STEP = 64  # a compiled batch has a multiple of so many tokens


class Packed(NamedTuple):
    """Windows laid end to end, in int32. Bounds start with 0 and end with the number of tokens."""

    tokens: Tensor
    positions: Tensor
    window_bounds: Tensor
    piece_bounds: Tensor

    @classmethod
    def of(cls, windows: Sequence[Window], device: torch.device) -> Self:
        """One copy from pinned memory, for which the host does not wait."""
        lengths = [len(window.tokens) for window in windows]
        bounds = np.cumsum([0, *lengths])
        parts = [
            np.concatenate([window.tokens for window in windows]),
            np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths),
            bounds,
            np.concatenate([[0], *(window.pieces for window in windows)]).cumsum(),
        ]
        sizes = [len(part) for part in parts]
        staged = torch.empty(sum(sizes), dtype=torch.int32, pin_memory=device.type == "cuda")
        np.concatenate(parts, out=staged.numpy())
        return cls(*(part.clone() for part in torch.split(staged.to(device, non_blocking=True), sizes)))


class PackedEncoder(nn.Module):
    """BERT's layers, over windows laid end to end."""

    def __init__(self, weights: BertWeights, spec: NetworkSpec) -> None:
        super().__init__()
        self.taps, self.first_only = spec.taps, spec.pooling == "cls"
        self.words, self.positions = _frozen(weights.words.floats()), _frozen(weights.positions)
        self.norm = _norm(weights.embedding_norm, weights.epsilon)
        last = NarrowLayer if self.first_only else WholeLayer
        kinds = [WholeLayer] * (len(weights.layers) - 1) + [last]
        self.layers = nn.ModuleList(
            kind(layer, weights) for kind, layer in zip(kinds, weights.layers, strict=True)
        )

    def forward(self, batch: Packed) -> tuple[Tensor, Tensor]:
        """The windows' pooled states and the pieces' mean states, both (rows, taps, width)."""
        states = self.norm(
            F.embedding(batch.tokens, self.words) + F.embedding(batch.positions, self.positions)
        )
        pooled, pieces = {}, {}
        for number, layer in enumerate(self.layers, 1):
            before, states = states, layer(states, batch.window_bounds)
            if isinstance(layer, NarrowLayer):
                pooled[number], pieces[number] = states, _means(before, batch.piece_bounds)
            elif number in self.taps:
                pooled[number] = self._pool(states, batch.window_bounds)
                pieces[number] = _means(states, batch.piece_bounds)
        return torch.stack([pooled[n] for n in self.taps], 1), torch.stack([pieces[n] for n in self.taps], 1)

    def _pool(self, states: Tensor, bounds: Tensor) -> Tensor:
        return states[bounds[:-1]] if self.first_only else _means(states, bounds)


class _Layer(nn.Module):
    def __init__(self, layer: Layer, weights: BertWeights) -> None:
        super().__init__()
        self.n_heads = weights.n_heads
        self.longest = len(weights.positions)  # a constant, so that no batch causes a new compilation
        self.attention_out, self.up, self.down = map(_linear, (layer.attention_out, layer.up, layer.down))
        self.attention_norm = _norm(layer.attention_norm, weights.epsilon)
        self.out_norm = _norm(layer.out_norm, weights.epsilon)

    def heads(self, projected: Tensor, parts: int) -> tuple[Tensor, ...]:
        return projected.view(len(projected), parts, self.n_heads, -1).unbind(1)

    def finish(self, states: Tensor, attended: Tensor | tuple[Tensor, Tensor]) -> Tensor:
        assert isinstance(attended, Tensor)
        states = self.attention_norm(states + self.attention_out(attended.flatten(1)))
        output: Tensor = self.out_norm(states + self.down(F.gelu(self.up(states))))
        return output


class WholeLayer(_Layer):
    """A layer that computes the state of every token."""

    def __init__(self, layer: Layer, weights: BertWeights) -> None:
        super().__init__(layer, weights)
        self.query_key_value = _linear(joined(layer.query, layer.key, layer.value))

    def forward(self, states: Tensor, bounds: Tensor) -> Tensor:
        query, key, value = self.heads(self.query_key_value(states), 3)
        return self.finish(states, varlen_attn(query, key, value, bounds, bounds, self.longest, self.longest))


class NarrowLayer(_Layer):
    """The last layer, for each window's [CLS] alone."""

    def __init__(self, layer: Layer, weights: BertWeights) -> None:
        super().__init__(layer, weights)
        self.query, self.key_value = _linear(layer.query), _linear(joined(layer.key, layer.value))

    def forward(self, states: Tensor, bounds: Tensor) -> Tensor:
        first = states[bounds[:-1]]
        (query,), (key, value) = self.heads(self.query(first), 1), self.heads(self.key_value(states), 2)
        one_each = torch.arange(len(bounds), dtype=bounds.dtype, device=bounds.device)
        return self.finish(first, varlen_attn(query, key, value, one_each, bounds, 1, self.longest))


def _means(states: Tensor, bounds: Tensor) -> Tensor:
    """An embedding bag is a mean over ranges that adds up in full precision."""
    every = torch.arange(len(states), dtype=bounds.dtype, device=states.device)
    return F.embedding_bag(every, states, bounds[:-1], mode="mean")


def _frozen(array: np.ndarray) -> nn.Parameter:
    return nn.Parameter(torch.from_numpy(array), requires_grad=False)


def _linear(affine: Affine) -> nn.Linear:
    linear = nn.Linear(affine.weight.shape[1], affine.weight.shape[0], device="meta")
    linear.weight, linear.bias = map(_frozen, affine)
    return linear


def _norm(affine: Affine, epsilon: float) -> nn.LayerNorm:
    norm = nn.LayerNorm(len(affine.weight), epsilon)
    norm.weight, norm.bias = map(_frozen, affine)
    return norm


class PackedRuntime:
    """Runs a `PackedEncoder` on a card."""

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
        self.encoder = PackedEncoder(weights, spec).to(device, dtype)
        self.step = min(TOKEN_STEP, len(weights.positions)) if compiled else 0
        if compiled:  # layer by layer: they share their code, so it is compiled once, not twelve times
            for layer in self.encoder.layers:
                layer.compile(dynamic=True, fullgraph=True)

    def warmed_up(self) -> Self:
        """The largest batch and the smallest: they compile, claim the memory, and show a card that fails."""
        longest = len(self.encoder.positions)
        for windows in ([filler(longest)] * max(self.budget // longest, 1), [filler(2)]):
            self._states(windows).cpu()
        return self

    def __call__(self, windows: Sequence[Window]) -> Floats:
        return self.on_device(windows).float().cpu().numpy()

    def on_device(self, windows: Sequence[Window]) -> Tensor:
        """A shape that the compiled code does not cover runs uncompiled: no task waits for a compiler."""
        with torch.compiler.set_stance("eager_on_recompile") if self.step else nullcontext():
            return self._states(windows)

    @torch.inference_mode()
    def _states(self, windows: Sequence[Window]) -> Tensor:
        ends = np.cumsum([0, *(len(window.tokens) for window in windows)])
        queued, start = [], 0
        while start < len(windows):
            stop = max(int(np.searchsorted(ends, ends[start] + self.budget, "right")) - 1, start + 1)
            try:
                queued.append(self._queue(windows[start:stop]))
                start = stop
            except RuntimeError as error:
                if stop - start == 1 or not is_out_of_memory(error):
                    raise
                self.budget = int(ends[stop] - ends[start]) // 2
                log.warning("Out of GPU memory. Batches now hold %d tokens.", self.budget)
        return torch.cat(queued) if queued[1:] else queued[0]  # a chunk mostly fits in one batch

    def _queue(self, windows: Sequence[Window]) -> Tensor:
        """Returns before the card has done the work."""
        # A filler also keeps a batch from having one window, a size that is compiled apart.
        spare = self.step and self.step - sum(len(window.tokens) for window in windows) % self.step
        filled = [*windows, filler(spare)] if spare else windows
        order = to_device(row_order(filled)[: -2 if spare else None], self.device)
        return self.encode(Packed.of(filled, self.device), order)

    def encode(self, batch: Packed, order: Tensor) -> Tensor:
        return torch.cat(self.encoder(batch))[order]
