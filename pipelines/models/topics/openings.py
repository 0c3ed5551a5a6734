"""A text's opening as the sentence encoder takes it. With the tokenizers library alone."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from lexstream.pipelines.models.encoder.layout import TOKENIZER
from lexstream.pipelines.models.encoder.runtimes.windows import NetworkSpec, Window

ENCODER = "encoder"  # the folder
SPEC = "spec.json"
_DIGIT, _LETTER = re.compile(r"\d"), re.compile(r"\w")


def readable(text: str) -> str:
    """Numbers would fill the opening and say nothing, and the encoder knows few words in capitals."""
    words = (word for word in text.split() if _LETTER.search(word) and not _DIGIT.search(word))
    return " ".join(word.lower() if word.isupper() else word for word in words)


def read_spec(folder: Path) -> NetworkSpec:
    return NetworkSpec.model_validate_json((folder / SPEC).read_bytes())


class OpeningTokeniser:
    def __init__(self, folder: Path, max_tokens: int) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # a "</s>" in a document is text
        sample = self._tokenizer.encode("a")
        marks = sample.special_tokens_mask
        self._first, self._last = (
            sample.ids[: marks.index(0)],
            sample.ids[len(marks) - marks[::-1].index(0) :],
        )
        self._room = max_tokens - len(self._last)

    def of_text(self, text: str, spans: NDArray[np.int32]) -> tuple[Window, NDArray[np.int32]]:
        """The window, and the passage of each of its pieces."""
        tokens = list(self._first)
        owners: list[int] = []
        for passage, (start, end) in enumerate(spans.tolist()):
            tokens += self._tokenizer.encode(readable(text[start:end]), add_special_tokens=False).ids
            owners += [passage] * (len(tokens) - len(owners))
            if len(tokens) >= self._room:
                break
        tokens = tokens[: self._room] + self._last
        owners = owners[: self._room] or [0]
        passages, pieces = np.unique(owners + owners[-1:] * (len(tokens) - len(owners)), return_counts=True)
        return Window(np.array(tokens, np.int32), pieces.astype(np.int32)), passages.astype(np.int32)

    def of_phrase(self, phrase: str) -> Window:
        """As it is written."""
        ids = self._tokenizer.encode(phrase, add_special_tokens=False).ids
        tokens = np.array((self._first + ids)[: self._room] + self._last, np.int32)
        return Window(tokens, np.array([len(tokens)], np.int32))
