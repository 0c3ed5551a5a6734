"""Which works Cellar has labelled, and with what: the directory's codes, or the summaries' topics."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date
from functools import partial
from typing import NamedTuple

from more_itertools import chunked

from lexstream.schemas.corpus import LabelPath
from lexstream.workers.producers.eurlex.backfill import find_acts
from lexstream.workers.producers.eurlex.cellar import AUTHORITY, WORKS, Cellar
from lexstream.workers.producers.eurlex.feeds import work_id
from lexstream.workers.settings.sources import Eurlex

DIRECTORIES = (f"{AUTHORITY}/fd_555/", f"{AUTHORITY}/dir-eu-legal-act/")  # the later one's names win
CONCEPTS_AT_ONCE = 200


class Labelled(NamedTuple):
    id: str
    labels: list[LabelPath]
    fetch: Callable[[str], bytes | None]  # its text in a language


class Concept(NamedTuple):
    name: str
    broader: str | None


def labelled_acts(
    cellar: Cellar, settings: Eurlex, first: date, last: date, limit: int | None = None
) -> list[Labelled]:
    """The newest first. No query is sent once `limit` are found."""
    found, works = defaultdict(set), {}
    pattern = "?work cdm:resource_legal_is_about_concept_directory-code ?concept ."
    for rows in find_acts(cellar, settings, first, last, pattern):
        for row in rows:
            if lineage := _lineage(row["concept"]):
                found[row["celex"]].add(lineage)
                works[row["celex"]] = work_id(row["work"])
        if limit and len(found) >= limit:
            break
    codes = dict(list(found.items())[:limit])
    names = _directory_names(
        cellar, {code for lineages in codes.values() for each in lineages for code in each}
    )
    return [
        Labelled(celex, _deepest(lineages, names), partial(cellar.act, celex, works[celex]))
        for celex, lineages in codes.items()
    ]


def labelled_summaries(cellar: Cellar) -> list[Labelled]:
    def query(first_bytes: range) -> str:
        """The works whose ids begin so, which is the only way to ask for fewer."""
        return f"""SELECT DISTINCT * WHERE {{
            ?work cdm:summary_legislation_eu_id_legissum ?id ;
                  cdm:summary_legislation_eu_is_about_classification_summary ?concept .
            FILTER(STR(?work) >= "{WORKS}{first_bytes[0]:02x}")
            FILTER(STR(?work) < "{WORKS}{first_bytes[-1]:02x}~")
        }}"""

    rows = [row for part in cellar.sparql.select_in_parts(query, range(256)) for row in part]
    concepts = _with_ancestors(cellar, {row["concept"] for row in rows})
    topics, works = defaultdict(set), {}
    for row in rows:
        if row["concept"] in concepts and (work := work_id(row["work"])):
            topics[row["id"]].add((_topic(row["concept"], concepts),))
            works[row["id"]] = work
    return [Labelled(id_, sorted(topics[id_]), partial(cellar.summary, works[id_])) for id_ in sorted(works)]


def _lineage(concept: str) -> tuple[str, ...]:
    """`…/fd_555/07401000` stands for 07, 0740 and 074010."""
    found = re.search(r"/((?:\d\d)+?)(?:00)*$", concept)
    return tuple(found[1][:end] for end in range(2, len(found[1]) + 1, 2)) if found else ()


def _directory_names(cellar: Cellar, codes: set[str]) -> dict[str, str]:
    """Spelt as the Directory prints them: `07 TRANSPORT POLICY`, `07.40 Air transport`."""
    concepts = _concepts(cellar, {table + code for table in DIRECTORIES for code in codes})
    names = {}
    for code in codes:
        *_, name = "", *(concepts[table + code].name for table in DIRECTORIES if table + code in concepts)
        names[code] = f"{'.'.join(re.findall('..', code))} {name.upper() if len(code) == 2 else name}".strip()
    return names


def _deepest(lineages: set[tuple[str, ...]], names: dict[str, str]) -> list[LabelPath]:
    ancestors = {lineage[:depth] for lineage in lineages for depth in range(1, len(lineage))}
    return [tuple(names[code] for code in lineage) for lineage in sorted(lineages - ancestors)]


def _with_ancestors(cellar: Cellar, uris: set[str]) -> dict[str, Concept]:
    concepts: dict[str, Concept] = {}
    while found := _concepts(cellar, uris - concepts.keys()):
        concepts |= found
        uris = {concept.broader for concept in found.values() if concept.broader}
    return concepts


def _topic(uri: str, concepts: dict[str, Concept]) -> str:
    for _ in concepts:  # ends even if the concepts form a ring
        if (broader := concepts[uri].broader) is None or broader not in concepts:
            break
        uri = broader
    return concepts[uri].name


def _concepts(cellar: Cellar, uris: Iterable[str]) -> dict[str, Concept]:
    concepts: dict[str, Concept] = {}
    for some in chunked(sorted(uri for uri in uris if re.fullmatch(r"[\w:/.#%-]+", uri)), CONCEPTS_AT_ONCE):
        rows = cellar.sparql.select(f"""SELECT * WHERE {{
            VALUES ?concept {{ {" ".join(f"<{uri}>" for uri in some)} }}
            ?concept skos:prefLabel ?name . FILTER(LANG(?name) = "en")
            OPTIONAL {{ ?concept skos:broader ?broader }}
        }}""")
        concepts |= {row["concept"]: Concept(row["name"].strip(), row.get("broader")) for row in rows}
    return concepts
