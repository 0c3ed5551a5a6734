"""Finds a model's labels from what an editor typed: an id, a name or a path."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from lexstream.pipelines.errors import LexstreamError
from lexstream.pipelines.text.normalise import folded_code
from lexstream.schemas.results import Label
from lexstream.schemas.taxonomy import Node, Taxonomy
from lexstream.workers.decisions.overlay import narrowest
from lexstream.workers.decisions.rulings import step_ids

NUMBER = re.compile(r"[0-9]{1,18}([.,][0-9]{1,18})?")


class LabelError(LexstreamError):
    """What was typed names no label, or several."""


class LabelFinder:
    """Finds and edits one model's labels by what an editor typed."""

    def __init__(self, model: str, taxonomy: Taxonomy) -> None:
        self.model, self.taxonomy = model, taxonomy
        self.by_id = {node.id: node for node in taxonomy.nodes}
        self.by_path, self.by_name, self.by_number = (defaultdict[object, list[Node]](list) for _ in range(3))
        self.by_code = defaultdict[str, list[Node]](list)
        for node in taxonomy.nodes:
            self.by_code[folded_code(node.id)].append(node)
            self.by_path[_plain(" > ".join(node.path))].append(node)
            for name in {_plain(node.path[-1]), _plain(node.name), _plain(node.id)}:
                self.by_name[name].append(node)
            number = _number(node.id)
            if number is not None:
                self.by_number[number].append(node)

    def matches(self, text: str) -> list[Node]:
        """The last resort is an id as a spreadsheet leaves it: 7.4 for 07.40."""
        text = self._unprefixed(text)
        if text.strip() in self.by_id:
            return [self.by_id[text.strip()]]
        wanted = _plain(text)
        named = self.by_path.get(wanted) or self.by_name.get(wanted) or self.by_code.get(folded_code(text))
        return named or self.by_number.get(_number(wanted), [])

    def find(self, text: str) -> Node:
        found = self.matches(text)
        if len(found) == 1:
            return found[0]
        close = () if found else difflib.get_close_matches(_plain(text), list(map(str, self.by_name)))
        offered = {node.id: node for node in found or (n for name in close for n in self.by_name[name])}
        raise LabelError(
            f"{self.model} has {'several labels' if found else 'no label'} {text!r}. "
            f"`lexstream models show {self.model} --labels` lists the ids."
            + "".join(f"\n  {node.id}  {' > '.join(node.path)}" for node in list(offered.values())[:10])
        )

    def edited(
        self,
        present: Sequence[Label],
        replacing: Iterable[str] | None,
        add: Iterable[str],
        unwanted: set[str],
    ) -> list[Label]:
        """A label that stays keeps its evidence. Removing one removes those below it too."""
        labels = list(present) if replacing is None else list(self._labels(replacing, present))
        labels = [label for label in labels if unwanted.isdisjoint(step_ids([label]))]
        labels += self._labels(add, present)
        return [label.model_copy(update={"score": 1.0}) for label in narrowest(labels)]

    def notes_on_implied(self, typed: Iterable[str], labels: Sequence[Label]) -> list[str]:
        """Says which of the typed labels are not listed, since one of `labels` lies below them."""
        notes = []
        for broad in self._labels(typed, labels):
            below = [label.path[-1] for label in labels if broad.id in label.path_ids[:-1]]
            if below:
                notes.append(
                    f"{broad.path[-1]} is not listed, since it is implied by {' and '.join(below)}. "
                    "To have only the broader label, remove the narrower."
                )
        return list(dict.fromkeys(notes))

    def is_among(self, text: str, labels: Sequence[Label]) -> bool:
        """Itself, or as an ancestor."""
        return self._id_of(text, labels) in step_ids(labels)

    def id_to_remove(self, text: str, labels: Sequence[Label]) -> str:
        if not self.is_among(text, labels):
            have = ", ".join(list(dict.fromkeys(label.id for label in labels))[:20]) or "none"
            raise LabelError(f"{text!r} cannot be removed, since it is not among the labels ({have}).")
        return self._id_of(text, labels)

    def _id_of(self, text: str, labels: Sequence[Label]) -> str:
        return (_spelt_as(self._unprefixed(text), labels) or self.find(text)).id

    def _unprefixed(self, text: str) -> str:
        """`MODEL:ID` without the model, if it is this one. Another's names no label here."""
        return text.strip().removeprefix(f"{self.model}:")

    def _labels(self, typed: Iterable[str], present: Sequence[Label]) -> Iterator[Label]:
        for text in typed:
            own = _spelt_as(self._unprefixed(text), present)
            if own:  # even if the model's present version lacks it
                yield own
                continue
            node = self.find(text)
            steps = [self.taxonomy.nodes[step].id for step in self.taxonomy.implied([node.path])]
            below = [label for label in present if node.id in label.path_ids]
            evidence = min(below, key=lambda label: len(label.path)).evidence if below else []
            yield Label(id=node.id, path=list(node.path), path_ids=steps, score=1.0, evidence=evidence)


def _spelt_as(text: str, labels: Sequence[Label]) -> Label | None:
    for label in labels:
        if text.strip() == label.id or _plain(text) == _plain(" > ".join(label.path)):
            return label
    return None


def _number(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if NUMBER.fullmatch(text) else None


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace(">", " > ").casefold().split())
