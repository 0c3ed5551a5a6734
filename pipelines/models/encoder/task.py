"""What all runs of one network share: the data, the objective, and how a network starts and is judged."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from pipelines.metrics.ranking import r_precision
from pipelines.models.encoder.examples import Example
from pipelines.models.encoder.network import EncoderNetwork
from pipelines.models.encoder.objective import LevelLoss, set_unseen, start_at_prior, start_from_states
from pipelines.models.encoder.pretrained import load_encoder
from pipelines.models.encoder.recipe import EncoderRecipe, Loss
from pipelines.models.encoder.runtimes.windows import NetworkSpec
from schemas.corpus import CorpusRow
from schemas.taxonomy import Taxonomy


@dataclass
class NetworkTask:
    recipe: EncoderRecipe
    taxonomy: Taxonomy
    spec: NetworkSpec
    loss: Loss
    device: torch.device
    documents: list[Example]
    names: list[Example]  # one for each node, or none
    validation: list[Example]
    validation_rows: list[CorpusRow]

    @cached_property
    def examples(self) -> list[Example]:
        return self.documents + self.names

    @cached_property
    def targets(self) -> Tensor:
        return self.truth(self.documents)

    @cached_property
    def losses(self) -> list[LevelLoss]:
        levels = [self.taxonomy.levels[level] for level in self.spec.levels]
        return LevelLoss.for_levels(self.recipe, self.loss, levels, self.targets.sum(dim=0).float())

    def truth(self, examples: list[Example]) -> Tensor:
        return torch.from_numpy(self.taxonomy.truth([example.labels for example in examples])).to(self.device)

    def new_network(self) -> EncoderNetwork:
        encoder = load_encoder(self.recipe)
        if self.device.type == "cpu":  # the fused kernel's backward pass makes a step half as long again
            encoder.set_attn_implementation("eager")
        for module in encoder.modules():
            if isinstance(module, nn.Dropout):
                module.p = self.recipe.dropout
        windows = (window for example in self.examples + self.validation for window in example.windows)
        tokens = np.concatenate([window.tokens for window in windows])
        sizes = [len(loss.class_weights) for loss in self.losses]
        return EncoderNetwork(encoder, self.spec, sizes, tokens).to(self.device)

    def start_heads(self, network: EncoderNetwork) -> None:
        if not self.recipe.fit_heads:
            for _, head, loss in self._levels(network):
                start_at_prior(head, self.targets, loss)
            return
        states, names = _openings(network, self.documents), _openings(network, self.names)
        network.centre.copy_(states.mean(dim=0))
        for n, head, loss in self._levels(network):
            of_level = names[loss.nodes, n] if self.names else None
            start_from_states(head, states[:, n] - network.centre[n], of_level, self.targets, loss)

    def set_unseen_heads(self, network: EncoderNetwork) -> None:
        """Validation documents count too: on its training documents, a model is surer than it will be."""
        documents = self.documents + self.validation
        states, names = _openings(network, documents), _openings(network, self.names)
        seen, members = self.targets.any(dim=0), self.truth(documents)
        for n, head, loss in self._levels(network):
            set_unseen(head, seen[loss.nodes], names[loss.nodes, n], states[:, n], members[:, loss.nodes])

    @torch.no_grad()
    def validate(self, network: EncoderNetwork) -> list[float]:
        """Each head's own R-precision, on the documents' first windows."""
        features = _openings(network, self.validation)
        scores = np.zeros((len(self.validation), len(self.taxonomy.nodes)), np.float32)
        for n, head, loss in self._levels(network):
            scores[:, loss.nodes] = head(features[:, n]).cpu().numpy()
        by_level = r_precision(self.taxonomy, scores, self.validation_rows)
        return [by_level[level] for level in self.spec.levels if level < len(by_level)]

    def _levels(self, network: EncoderNetwork) -> list[tuple[int, nn.Linear, LevelLoss]]:
        return [(n, cast(nn.Linear, network.heads[n]), loss) for n, loss in enumerate(self.losses)]


def _openings(network: EncoderNetwork, examples: list[Example]) -> Tensor:
    return network.read([example.opening for example in examples])
