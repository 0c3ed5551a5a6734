"""The vectors of several languages in one safetensors file.

`LANGUAGE.words` holds the words in UTF-8, one a line, and `LANGUAGE.matrix` their vectors in half precision.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from pipelines.embeddings.vectors import WordVectors


def save_vectors(spaces: Mapping[str, WordVectors], path: Path) -> None:
    tensors = {}
    for language, space in spaces.items():
        tensors[f"{language}.matrix"] = space.matrix.astype(np.float16)
        tensors[f"{language}.words"] = np.frombuffer("\n".join(space.words).encode(), np.uint8)
    partial = path.with_suffix(".partial")
    partial.write_bytes(save(tensors))
    partial.replace(path)


def load_vectors(path: Path) -> dict[str, WordVectors]:
    """By language, in alphabetical order."""
    tensors = load_file(path)
    return {
        language: WordVectors(
            tensors[f"{language}.words"].tobytes().decode().split(),
            tensors[f"{language}.matrix"].astype(np.float32),
        )
        for language in sorted({name.rpartition(".")[0] for name in tensors})
    }
