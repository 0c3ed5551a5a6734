"""Reads EuroVoc as labels, and matches a corpus's labels with a listed vocabulary."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from lexstream.schemas.corpus import CorpusRow, LabelPath, with_ancestors
from lexstream.schemas.taxonomy import ListedLabel, Node

log = logging.getLogger(__name__)


def eurovoc_labels(thesaurus: Mapping[str, Any]) -> list[ListedLabel]:
    """Domain > microthesaurus > concept, in English. A number may be used at all three levels."""
    domains = {code: (f"{code} {names['en']}",) for code, names in thesaurus["domains"].items()}
    groups = {
        code: (*domains[code[:2]], f"{code} {names['en']}")
        for code, names in thesaurus["microthesauri"].items()
    }
    return [
        *(ListedLabel(id=f"domain-{code}", path=path) for code, path in domains.items()),
        *(ListedLabel(id=f"mt-{code}", path=path) for code, path in groups.items()),
        *(
            ListedLabel(
                id=code,
                path=(*groups[concept["microthesaurus"]], f"{code} {concept['pref']['en']}"),
                synonyms=concept["alt"].get("en", ()),
            )
            for code, concept in thesaurus["concepts"].items()
        ),
    ]


def respelt(rows: Sequence[CorpusRow], listed: Sequence[Node]) -> list[CorpusRow]:
    """The rows with each label as it is listed, where its last step tells which that is.

    So a corpus may give a concept as its id, its URI or its name, or under another parent.
    """
    paths = {node.path for node in listed}
    spellings = [(spelling, node.path) for node in listed for spelling in _spellings(node)]
    uses = Counter(spelling for spelling, _ in spellings)
    known = {spelling: path for spelling, path in spellings if uses[spelling] == 1}
    known |= {node.id.casefold(): node.path for node in listed}

    def listed_path(path: LabelPath) -> LabelPath:
        last = " ".join(path[-1].casefold().split())
        if last not in known and last.startswith(("http:", "https:", "<http")):
            last = last.rstrip("/>").rpartition("/")[2]
        return path if path in paths else known.get(last, path)

    return [
        row
        if paths.issuperset(row.labels)
        else row.model_copy(update={"labels": list(dict.fromkeys(map(listed_path, row.labels)))})
        for row in rows
    ]


def with_listed_labels(rows: Sequence[CorpusRow], listed: Sequence[Node]) -> list[CorpusRow]:
    """The rows respelt, and without the labels that the list lacks, which a warning counts."""
    paths = with_ancestors(node.path for node in listed)
    rows = respelt(rows, listed)
    unknown = sorted({path for row in rows for path in row.labels} - paths)
    if unknown:
        log.warning(
            "Left out labels that the taxonomy lacks: %d, such as %s.", len(unknown), " > ".join(unknown[0])
        )
        rows = [
            row.model_copy(update={"labels": [path for path in row.labels if path in paths]}) for row in rows
        ]
    return rows


def _spellings(node: Node) -> set[str]:
    name = node.path[-1].casefold()
    bare = node.name.casefold()
    return {name, bare, f"{node.id.casefold()} {bare}"}
