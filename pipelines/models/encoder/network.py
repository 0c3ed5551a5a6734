"""An encoder with its heads, as it is trained."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from transformers import PreTrainedModel

from lexstream.pipelines.models.encoder.layout import HEADS
from lexstream.pipelines.models.encoder.pretrained import save_in_half_precision
from lexstream.pipelines.models.encoder.runtimes.bert import MODEL_TYPES
from lexstream.pipelines.models.encoder.runtimes.plain import padded, pool, sorted_batches
from lexstream.pipelines.models.encoder.runtimes.windows import NetworkSpec, Numbers
from lexstream.pipelines.models.hardware import mixed_precision, to_device, without_cudnn_attention

POOLER_DROPOUT = 0.1  # as in transformers' sequence classifiers


class EncoderNetwork(nn.Module):
    centre: Tensor
    rows: Tensor

    def __init__(
        self, encoder: PreTrainedModel, spec: NetworkSpec, sizes: list[int], tokens: Numbers
    ) -> None:
        """`sizes` counts each level's labels. `tokens` holds every token that training will see."""
        super().__init__()
        width = encoder.config.hidden_size
        self.encoder, self.spec = encoder, spec
        self.pooler = _pooler_of(encoder) if spec.pooler else None
        self.heads = nn.ModuleList(nn.Linear(width, size) for size in sizes)
        self.register_buffer("centre", torch.zeros(len(sizes), width))
        self._shrink_vocabulary(tokens)

    @property
    def device(self) -> torch.device:
        return self.centre.device

    def forward(self, windows: Sequence[Numbers]) -> list[Tensor]:
        """Each level's logits."""
        features = self.features(windows)
        return [head(features[:, n]) for n, head in enumerate(self.heads)]

    def features(self, windows: Sequence[Numbers]) -> Tensor:
        """(windows, taps, width): what the heads read."""
        tokens, mask = padded(windows, self.encoder.config.pad_token_id, self.device)
        attention_mask = self._attention_mask(mask)
        with mixed_precision(self.device), without_cudnn_attention():
            layers = self.encoder(self.rows[tokens], attention_mask=attention_mask, output_hidden_states=True)
        taps = [pool(layers.hidden_states[tap].float(), mask, self.spec.pooling) for tap in self.spec.taps]
        states = torch.stack(taps, dim=1)
        if self.pooler:
            states = nn.functional.dropout(self.pooler(states).tanh(), POOLER_DROPOUT, self.training)
        return states - self.centre

    @torch.no_grad()
    def read(self, windows: Sequence[Numbers]) -> Tensor:
        """`features` of any number of windows, without dropout."""
        self.eval()
        features = self.centre.new_empty(len(windows), *self.centre.shape)
        for batch in sorted_batches([len(window) for window in windows], self.device):
            features[to_device(np.array(batch), self.device)] = self.features([windows[n] for n in batch])
        return features

    def save(self, folder: Path) -> None:
        """The network cannot be trained further after this."""
        self.cpu()
        with torch.no_grad():
            self.vocabulary[self.in_use] = self.embeddings.weight
        self.embeddings.weight = nn.Parameter(self.vocabulary)
        heads = {name: value for name, value in self.state_dict().items() if not name.startswith("encoder.")}
        save_in_half_precision(self.encoder, folder)
        save_file(heads, folder / HEADS)

    @property
    def embeddings(self) -> nn.Embedding:
        embeddings = self.encoder.get_input_embeddings()
        assert isinstance(embeddings, nn.Embedding)
        return embeddings

    def _attention_mask(self, mask: Tensor) -> Tensor:
        """transformers waits for the card to see whether a plain mask hides anything. It takes a finished
        one as it is: 0 for a token and minus infinity for padding. Other encoders may mask more than that.
        """
        if self.encoder.config.model_type not in MODEL_TYPES:
            return mask
        return mask.float().log()[:, None, None]

    def _shrink_vocabulary(self, tokens: Numbers) -> None:
        """Most of a multilingual encoder's weights are embeddings that a corpus never uses. Without them,
        an optimiser step and a checkpoint cost a fifth. The padding token keeps its number, which some
        encoders look for.
        """
        self.vocabulary = self.embeddings.weight.detach()
        leading = np.arange((self.encoder.config.pad_token_id or 0) + 1)
        self.in_use = torch.from_numpy(np.union1d(tokens, leading))
        self.embeddings.weight = nn.Parameter(self.vocabulary[self.in_use])
        rows = torch.full((len(self.vocabulary),), -1)
        rows[self.in_use] = torch.arange(len(self.in_use))
        self.register_buffer("rows", rows, persistent=False)


def _pooler_of(encoder: PreTrainedModel) -> nn.Linear:
    """A copy of the pretrained pooler, or a new one where the encoder has none."""
    pooler = nn.Linear(encoder.config.hidden_size, encoder.config.hidden_size)
    if pretrained := getattr(getattr(encoder, "pooler", None), "dense", None):
        pooler.load_state_dict(pretrained.state_dict())
    return pooler
