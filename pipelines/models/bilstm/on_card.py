"""Runs the root and the specialists on a GPU, in half precision."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch.nn import functional as F

from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.bilstm import files
from lexstream.pipelines.models.bilstm.network import Network
from lexstream.pipelines.models.bilstm.recipe import BilstmRecipe
from lexstream.pipelines.models.hardware import to_device, without_tf32

WINDOWS_PER_PASS = 16_384  # what fills a card


class CardClassifiers:
    windows_per_batch = 32_768

    def __init__(
        self,
        folder: Path,
        recipe: BilstmRecipe,
        dimension: int,
        sizes: list[int],
        device: torch.device,
        dtype: torch.dtype = torch.float16,
    ) -> None:
        network = Network(dimension, sizes, recipe)
        network.load_state_dict(load_file(folder / files.NETWORK))
        self.network, self.device, self.dtype = network.eval().to(device, dtype), device, dtype
        # One window, so that a card on which cuDNN fails does so now.
        blank = np.zeros((1, dimension), np.float32)
        self.probabilities(files.specialist(0), blank, np.zeros((1, recipe.window), np.intp))

    @torch.inference_mode()
    def probabilities(self, name: str, vectors: Floats, windows: NDArray[np.intp]) -> Floats:
        classifier = self.network.get_submodule(name)
        table = to_device(vectors, self.device).to(self.dtype)
        passes = torch.split(to_device(windows, self.device), WINDOWS_PER_PASS)
        with without_tf32():
            logits = torch.cat([classifier(F.embedding(part.T, table)) for part in passes])
        return logits.float().softmax(dim=1).cpu().numpy()
