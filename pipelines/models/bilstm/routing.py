"""The network as it is served: in half precision, and asking only the specialists that matter."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipelines.models.base import Scores
from pipelines.models.bilstm.batch import Batch
from pipelines.models.bilstm.network import Network

# A specialist is spared a window that the root gives its cluster less than this. The cluster keeps its share.
LEAST_ROUTED = 0.05


@dataclass(frozen=True)
class Hardware:
    device: str
    dtype: torch.dtype
    windows_per_pass: int  # through one tower: what fills a GPU, or stays in a CPU's cache
    windows_per_batch: int  # gathered across documents and routed together

    @classmethod
    def detect(cls) -> Self:
        if torch.cuda.is_available():
            return cls("cuda", torch.float16, 16_384, 32_768)
        # Without the instructions, bfloat16 is emulated and slower.
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
        return cls("cpu", torch.bfloat16 if native else torch.float32, 128, 4_096)


class Router:
    def __init__(self, network: Network, hardware: Hardware) -> None:
        self.network = network.eval().to(hardware.device, hardware.dtype)
        self.hardware = hardware

    @torch.inference_mode()
    def probabilities(self, batch: Batch, least_routed: float) -> Scores:
        """P(cluster) × P(class | cluster), as (windows, classes)."""
        vectors = torch.from_numpy(batch.vectors).to(self.hardware.device, self.hardware.dtype)
        windows = torch.from_numpy(batch.windows).to(self.hardware.device)
        if self.network.root is None:
            return self._run(self.network.specialists[0], vectors, windows).cpu().numpy()
        shares = self._run(self.network.root, vectors, windows)
        parts = []
        for share, specialist, size in zip(
            shares.T, self.network.specialists, self.network.sizes, strict=True
        ):
            within = share.new_full((len(windows), size), 1 / size)
            if size > 1 and len(routed := (share >= least_routed).nonzero()[:, 0]):
                within[routed] = self._run(specialist, vectors, windows[routed])
            parts.append(share[:, None] * within)
        return torch.cat(parts, dim=1).cpu().numpy()

    def _run(self, tower: nn.Module, vectors: Tensor, windows: Tensor) -> Tensor:
        passes = torch.split(windows, self.hardware.windows_per_pass)
        return torch.cat([tower(F.embedding(part.T, vectors)) for part in passes]).float().softmax(dim=1)
