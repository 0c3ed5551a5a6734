"""An encoder with its heads as it is trained, its loss, and heads that do well before the first step.

A random head needs thousands of steps to learn a rare label, and meanwhile sends noise into the encoder.
Linear discriminant analysis on the pretrained states takes one pass. A label's name counts as part of an
example, which is all that a label without documents has.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel

from lexstream.pipelines.models.encoder.layout import HEADS
from lexstream.pipelines.models.encoder.pretrained import save_in_half_precision
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe, Loss
from lexstream.pipelines.models.encoder.runtimes import NetworkSpec, Numbers
from lexstream.pipelines.models.encoder.runtimes.plain import padded, pool, sorted_batches
from lexstream.pipelines.models.encoder.runtimes.weights import MODEL_TYPES
from lexstream.pipelines.models.hardware import mixed_precision, to_device, without_cudnn_attention

POOLER_DROPOUT = 0.1  # as in transformers' sequence classifiers
SHRINKAGE = 0.1  # of the covariance toward a sphere, at least
NAME_WEIGHT = 0.5  # in documents
NAME_SCALE = 0.6  # a name is shorter than a document, so its state lies further out
SHARPNESS_RANGE = (0.02, 1.0)


class EncoderNetwork(nn.Module):
    """An encoder with a head for each of its levels."""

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


@dataclass
class LevelLoss:
    """The loss of one level's head."""

    kind: Loss
    nodes: slice  # where the level lies among all nodes
    weight: float
    class_weights: Tensor

    @classmethod
    def for_levels(cls, recipe: EncoderRecipe, kind: Loss, levels: list[slice], counts: Tensor) -> list[Self]:
        """`counts` has each node's number of training documents. The levels' weights add up to 1."""
        sizes = [level.stop - level.start if recipe.level_weights == "labels" else 1 for level in levels]
        return [
            cls(kind, level, size / sum(sizes), _class_weights(counts[level], recipe.class_weights))
            for level, size in zip(levels, sizes, strict=True)
        ]

    def __call__(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The mean over documents. Under softmax, one whose paths end above this level costs nothing."""
        true = targets[:, self.nodes].to(logits)
        if self.kind == "sigmoid":
            total = F.binary_cross_entropy_with_logits(
                logits, true, pos_weight=self.class_weights, reduction="sum"
            )
        else:
            true = true / true.sum(dim=1, keepdim=True).clamp(min=1)
            total = F.cross_entropy(logits, true, self.class_weights, reduction="sum")
        return total / len(logits)


def _class_weights(counts: Tensor, balanced: bool) -> Tensor:
    """As scikit-learn's "balanced". A label without documents weighs as if it had one."""
    counts = counts.clamp(min=1)
    return counts.mean() / counts if balanced else counts.new_ones(len(counts))


@torch.no_grad()
def start_at_prior(head: nn.Linear, targets: Tensor, loss: LevelLoss) -> None:
    """With a zero bias, a sigmoid over thousands of rare labels spends its first epoch learning to say no."""
    counts = targets[:, loss.nodes].sum(dim=0)
    positives = (counts + 0.5) * loss.class_weights
    negatives = len(targets) - counts + 0.5 if loss.kind == "sigmoid" else positives.sum()
    head.bias.copy_((positives / negatives).log())
    nn.init.normal_(head.weight, std=0.02)


@torch.no_grad()
def start_from_states(
    head: nn.Linear, states: Tensor, names: Tensor | None, targets: Tensor, loss: LevelLoss
) -> None:
    """`states` (documents, width) is centred. `names` has the state of each of the level's labels' names."""
    start_at_prior(head, targets, loss)
    members = targets[:, loss.nodes].to(states)
    sums, counts = members.T @ states, members.sum(dim=0)[:, None] + NAME_WEIGHT
    if names is not None:
        sums += NAME_WEIGHT * NAME_SCALE * (names - names.mean(dim=0))
    means = sums / counts
    rows, labels = members.nonzero(as_tuple=True)
    # Without the document itself. Else a label with one example would look perfectly learnt.
    other_means = (sums[labels] - states[rows]) / (counts[labels] - 1)
    precision = _precision(states[rows] - means[labels], states)
    weight = means @ precision
    offset = -(weight * means).sum(dim=1) / 2
    held_out = states @ weight.T + offset
    held_out[rows, labels] = (other_means @ precision * (states[rows] - other_means / 2)).sum(dim=1)
    sharpness, shift = _fit_scale(held_out, head.bias.detach(), targets, loss)
    head.weight.copy_(sharpness * weight)
    head.bias.add_(sharpness * offset + shift)


@torch.no_grad()
def set_unseen(head: nn.Linear, seen: Tensor, names: Tensor, states: Tensor, members: Tensor) -> None:
    """Scores each label that has no training documents by a text's likeness to its name.

    Training only ever pushes such a label down. It gets the spread of a typical trained label, and the
    highest bias at which it comes first for none of the documents (`states`) that are not its `members`.
    """
    directions = (names - names.mean(dim=0)) @ _precision(states, states)
    directions /= (states @ directions.T).std(dim=0).clamp(min=1e-12)[:, None]
    trained = head(states)[:, seen]
    weight = directions[~seen] * trained.std(dim=0).median()
    head.weight[~seen] = weight
    room = trained.amax(dim=1, keepdim=True) - states @ weight.T
    head.bias[~seen] = room.masked_fill(members[:, ~seen], torch.inf).amin(dim=0)


def _precision(residuals: Tensor, states: Tensor) -> Tensor:
    """The inverse of the covariance within labels, shrunk the more as there are few documents."""
    count, width = residuals.shape
    shrinkage = max(SHRINKAGE, width / (width + count))
    sphere = torch.eye(width, device=states.device) * states.square().mean().clamp(min=1e-12)
    precision: Tensor = torch.linalg.inv(torch.lerp(residuals.T @ residuals / count, sphere, shrinkage))
    return precision


@torch.enable_grad()
def _fit_scale(scores: Tensor, prior: Tensor, targets: Tensor, loss: LevelLoss) -> tuple[Tensor, Tensor]:
    """The factor and the shift that minimise the loss. The analysis alone is far too sure of itself."""
    sharpness, shift = (scores.new_tensor(start, requires_grad=True) for start in (0.1, 0.0))
    optimiser = torch.optim.LBFGS([sharpness, shift], max_iter=15, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        value = loss(sharpness * scores + shift + prior, targets)
        torch.autograd.backward(value)
        return value

    optimiser.step(objective)  # type: ignore[no-untyped-call]
    return sharpness.detach().clamp(*SHARPNESS_RANGE), shift.detach()
