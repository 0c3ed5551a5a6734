"""A model's labels as a vocabulary: their URIs, their names, and the languages that they have names in."""

import re
from urllib.parse import quote

from lexstream.pipelines.models import get_family
from lexstream.pipelines.text.language import plausible_languages
from lexstream.pipelines.text.names import translated_name
from lexstream.schemas.codes import LANGUAGES
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.taxonomy import ListedLabel, Node

SAMPLED_NAMES = 100
TRANSLATED_SHARE = 0.8
_URI = re.compile(r"(?:[a-z][a-z\d+.-]*://|urn:|info:|tag:)\S+", re.IGNORECASE)


class AnnifVocabulary:
    """What a model's manifest tells of its labels, with the taxonomy file that its recipe holds."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        listed = manifest.listed_labels()
        self._listed = {key: label for label in listed for key in (label.uri, label.id) if key}
        nodes = manifest.taxonomy.nodes
        sample = nodes[:: 1 + len(nodes) // SAMPLED_NAMES]
        stated = {code for node in nodes for code in self._label(node).names}
        # A model that learns from the user's names has those names only, whatever EuroVoc calls the same.
        has_own_names = bool(stated) or not get_family(manifest.family).needs_examples
        self._is_translated = not has_own_names and _is_named_in_eurovoc(sample)
        self.main_language = "en" if self._is_translated else self._language_of(sample)
        self.languages = sorted(LANGUAGES if self._is_translated else {self.main_language, *stated})

    def uri(self, node: Node) -> str:
        own = next(filter(_URI.fullmatch, [self._label(node).uri, node.id, node.path[-1]]), None)
        if own:
            return own
        if self._manifest.name == "eurovoc":
            return f"http://eurovoc.europa.eu/{quote(node.id)}"
        return f"urn:lexstream:{self._manifest.name}:{quote(node.id)}"

    def name(self, node: Node, language: str = "") -> str:
        if language and self._is_translated:
            return translated_name(node.path[-1], language)
        label = self._label(node)
        return label.names.get(language) or (label if _URI.fullmatch(node.path[-1]) else node).name

    def _label(self, node: Node) -> ListedLabel:
        """In Annif's corpora a label is only its URI, so that is the node's path."""
        listed = self._listed.get(node.id) or self._listed.get(node.path[-1])
        return listed or ListedLabel(id=node.id, path=node.path)

    def _language_of(self, sample: list[Node]) -> str:
        """That of the labels' own names, as the taxonomy file states it or else as they read."""
        named = [(self.name(node), self._label(node).names) for node in sample]
        stated = [code for own, names in named for code, name in names.items() if name == own]
        if 2 * len(stated) > len(sample):
            return max(["en", *stated], key=stated.count)
        words = ", ".join(own for own, _ in named if not _URI.fullmatch(own))
        plausible = plausible_languages(words) if words else self._manifest.languages
        trained = [code for code in plausible if code in self._manifest.languages]
        return (trained or plausible)[0]


def _is_named_in_eurovoc(sample: list[Node]) -> bool:
    """Greek shares no name with English, so a name that changes was translated."""
    translated = [
        translated_name(node.path[-1], "el") != translated_name(node.path[-1], "en") for node in sample
    ]
    return sum(translated) >= TRANSLATED_SHARE * len(sample)
