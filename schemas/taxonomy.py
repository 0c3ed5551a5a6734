"""The tree of labels that a model chooses from, and a user's own topics."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from lexstream.schemas.corpus import LabelPath, with_ancestors


class Node(BaseModel):
    """One label of a taxonomy."""

    id: str
    path: LabelPath

    @property
    def name(self) -> str:
        """The last step without its code. That of the label `domain-24` is "24 FINANCE"."""
        code, _, name = self.path[-1].partition(" ")
        return name if name and f"-{self.id}".endswith(f"-{code}") else self.path[-1]


class ListedLabel(Node):
    """A label as a taxonomy file gives it."""

    uri: str = Field("", exclude_if=lambda uri: not uri)
    names: dict[str, str] = Field({}, exclude_if=lambda names: not names)  # by language
    synonyms: tuple[str, ...] = Field((), exclude_if=lambda synonyms: not synonyms)
    broader: tuple[str, ...] = Field((), exclude_if=lambda ids: not ids)  # its parents outside its path


class Taxonomy(BaseModel):
    """Every label with its ancestors, by depth and then by path. Score vectors have this order."""

    nodes: list[Node] = Field(min_length=1)

    @classmethod
    def from_paths(cls, paths: Iterable[LabelPath], codes: Mapping[LabelPath, str] | None = None) -> Self:
        ordered = sorted(with_ancestors(paths), key=lambda path: (len(path), path))
        return cls(
            nodes=[Node(id=(codes or {}).get(path) or derived_id(path), path=path) for path in ordered]
        )

    @classmethod
    def of_nodes(cls, nodes: Iterable[Node]) -> Self:
        codes = {node.path: node.id for node in nodes}
        return cls.from_paths(codes, codes)

    @cached_property
    def index(self) -> dict[LabelPath, int]:
        return {node.path: number for number, node in enumerate(self.nodes)}

    @cached_property
    def parents(self) -> list[int]:
        """Each node's parent, or -1 at the top level."""
        return [self.index.get(node.path[:-1], -1) for node in self.nodes]

    @cached_property
    def levels(self) -> list[slice]:
        """Where each level lies in a score vector."""
        depths = [len(node.path) for node in self.nodes]
        starts = [depths.index(depth) for depth in range(1, depths[-1] + 1)]
        return [slice(start, end) for start, end in zip(starts, [*starts[1:], len(depths)], strict=True)]

    def implied(self, paths: Iterable[LabelPath]) -> list[int]:
        """The known nodes among these paths and their ancestors."""
        return sorted(self.index[prefix] for prefix in with_ancestors(paths) if prefix in self.index)

    def truth(self, labels: Sequence[Iterable[LabelPath]]) -> NDArray[np.bool_]:
        """(documents, nodes): what each document's paths imply."""
        truth = np.zeros((len(labels), len(self.nodes)), bool)
        for number, paths in enumerate(labels):
            truth[number, self.implied(paths)] = True
        return truth


def derived_id(path: LabelPath) -> str:
    """The id of a label without a code. It depends on the path alone, so it survives retraining."""
    return hashlib.sha256("\0".join(path).encode()).hexdigest()[:12]


class Topic(Node):
    """A user's own topic, with all that their taxonomy file says of it."""

    description: str = ""
    keywords: list[str] = []
    names: dict[str, str] = {}  # by language
    maps_from: list[str] = []  # as typed; once checked, `MODEL:ID`, and `-MODEL:ID` for an exclusion
    uri: str = ""
    broader: tuple[str, ...] = Field((), exclude_if=lambda ids: not ids)  # its parents outside its path
    former_paths: list[LabelPath] = []  # before it was renamed or moved; examples may still use them
    place: str = Field("", exclude=True)  # such as "line 12", for an error
    has_stated_id: bool = Field(True, exclude=True)
