"""Which labels a named label stands for.

A model's taxonomy is a tree. A thesaurus is not: France lies under Western Europe, the EU's member states and
three microthesauri. The further links come from the taxonomy file that a bundle holds, or for EuroVoc from
`eurovoc-broader.json.gz`, which this writes:

    python -m lexstream.pipelines.corpora.hierarchy eurovoc_thesaurus.json.gz
"""

import gzip
import json
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from lexstream.schemas.manifest import Manifest
from lexstream.schemas.taxonomy import Node

EUROVOC_FILE = Path(__file__).with_name("eurovoc-broader.json.gz")

# EuroVoc puts a continent's concept beside its regions. Whoever follows "Europe" means France too.
REGIONS_OF_CONTINENTS = {
    "909": ["911", "912", "913", "914", "5781"],  # Europe
    "1587": ["1615", "1632", "5259"],  # America
    "281": ["311", "5424"],  # Africa
    "2838": ["956", "2705", "2848", "2858", "5448"],  # Asia
}

Link = tuple[str, str]  # the ids of a label and of one right above it


class LabelHierarchy:
    """A model's labels by their ids, and all that lies below each."""

    def __init__(self, manifest: Manifest) -> None:
        self.nodes = {node.id: node for node in manifest.taxonomy.nodes}
        links = {*_tree_links(manifest.taxonomy.nodes), *_listed_links(manifest)}
        if _is_eurovoc(links):
            links |= _eurovoc_links()
        self._narrower: dict[str, list[str]] = defaultdict(list)
        for label, broader in links:
            self._narrower[broader].append(label)

    def stands_for(self, label_id: str) -> set[str]:
        """The id itself, and those of the labels below it by any route."""
        found, unvisited = {label_id}, [label_id]
        while unvisited:
            narrower = set(self._narrower.get(unvisited.pop(), ())) - found
            found |= narrower
            unvisited += narrower
        return found


def split_label(named: str) -> tuple[str | None, str]:
    """`MODEL:ID` as its two parts. An id may hold a colon itself, as a URI does, so check the model."""
    model, colon, label_id = named.partition(":")
    return (model, label_id) if colon else (None, named)


def _tree_links(nodes: Sequence[Node]) -> Iterator[Link]:
    ids = {node.path: node.id for node in nodes}
    return ((node.id, ids[node.path[:-1]]) for node in nodes if node.path[:-1] in ids)


def _listed_links(manifest: Manifest) -> Iterator[Link]:
    """Those of the taxonomy file, which may lead through labels that the model lacks."""
    listed = manifest.listed_labels()
    ids = {label.path: label.id for label in listed}
    for label in listed:
        parent = ids.get(label.path[:-1])
        yield from ((label.id, broader) for broader in (parent, *label.broader) if broader)


def _is_eurovoc(links: set[Link]) -> bool:
    """Whether it has a concept under the microthesaurus where EuroVoc has it, whatever the model's name."""
    under_groups = {link for link in links if link[1].startswith("mt-")}
    return bool(under_groups) and not under_groups.isdisjoint(_eurovoc_links())


@cache
def _eurovoc_links() -> set[Link]:
    above = json.loads(gzip.decompress(EUROVOC_FILE.read_bytes()))
    links = {(concept, broader) for concept in above for broader in above[concept]}
    for continent, regions in REGIONS_OF_CONTINENTS.items():
        links |= {(region, continent) for region in regions}
    return links


def _write_eurovoc_file(thesaurus: Path) -> None:
    concepts = json.loads(gzip.decompress(thesaurus.read_bytes()))["concepts"]
    above = {
        code: sorted([*concept["broader"], *(f"mt-{group}" for group in concept["microthesauri"])])
        for code, concept in concepts.items()
    }
    text = json.dumps(above, sort_keys=True, separators=(",", ":"))
    EUROVOC_FILE.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    _write_eurovoc_file(Path(sys.argv[1]))
