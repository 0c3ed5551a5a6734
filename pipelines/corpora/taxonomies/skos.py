"""Topics as SKOS concepts, in Turtle, N-Triples or RDF/XML."""

import logging
from collections import Counter, defaultdict
from typing import Any

from rdflib import OWL, RDF, SKOS, Graph, Literal, Namespace

from lexstream.pipelines.corpora.sheets import UnreadableError
from lexstream.pipelines.corpora.taxonomies.tables import main_language
from lexstream.pipelines.corpora.taxonomies.tree import TopicEntry, tidy

XL = Namespace("http://www.w3.org/2008/05/skos-xl#")
PREFERRED = SKOS.prefLabel | XL.prefLabel / XL.literalForm
ABOVE = SKOS.broader | ~SKOS.narrower
ANYWHERE_ABOVE = SKOS.broaderTransitive | ~SKOS.narrowerTransitive
OTHERS = SKOS.altLabel | SKOS.hiddenLabel | XL.altLabel / XL.literalForm
TRUE = ("true", "1")  # with or without the type xsd:boolean

log = logging.getLogger(__name__)


def read(text: str, syntax: str, language: str) -> list[TopicEntry]:
    try:
        graph = Graph().parse(data=text, format=syntax, publicID="urn:topic:")
    except Exception as error:  # each of rdflib's parsers raises its own
        raise UnreadableError(f"it is not valid SKOS: {tidy(str(error))[:200]}") from error
    retired = {
        each for each, value in graph.subject_objects(OWL.deprecated) if tidy(str(value)).lower() in TRUE
    }
    ends = {end for pair in graph.subject_objects(ABOVE | ANYWHERE_ABOVE) for end in pair}
    linked = {end for end in ends if _by_language(graph, end)}
    schemes = set(graph.subjects(RDF.type, SKOS.ConceptScheme))
    known = (set(graph.subjects(RDF.type, SKOS.Concept)) | linked) - retired - schemes
    concepts = sorted(known, key=str)
    names = {concept: _by_language(graph, concept) for concept in concepts}
    nameless = [concept for concept in concepts if not names[concept]]
    if nameless:
        raise UnreadableError(f"<{nameless[0]}>: the concept has no skos:prefLabel")
    if not concepts:
        raise UnreadableError("it holds no skos:Concept")
    counts = Counter(code for own in names.values() for code in own)
    main = main_language(
        [code for code in counts if counts[code] == max(counts.values()) or code == language], language
    )
    parents = _parents(graph, known)
    outside = set(graph.objects(None, ABOVE)) - known - retired - schemes
    if outside:
        log.warning(
            "The file lacks the parent <%s>, so what lies below it is at the top.", min(map(str, outside))
        )
    notations = _notations(graph, concepts)
    return [
        TopicEntry(
            f"<{concept}>",
            (names[concept].get(main) or next(iter(names[concept].values())),),
            id=notations[str(concept)],
            uri=str(concept),
            parent=min(parents[concept], default=""),
            broader=tuple(notations[uri] or uri for uri in parents[concept][1:]),
            description=" ".join(_texts(graph, concept, SKOS.definition | SKOS.scopeNote)),
            keywords=sorted({*_texts(graph, concept, OTHERS), *_variants(graph, concept, names[concept])}),
            names={code: name for code, name in names[concept].items() if code},
        )
        for concept in concepts
    ]


def _parents(graph: Graph, concepts: set[Any]) -> dict[Any, list[str]]:
    """The nearest ones only: a file may also name a parent's own ancestors."""
    above = {
        concept: concepts.intersection(graph.objects(concept, ABOVE))
        or concepts.intersection(graph.objects(concept, ANYWHERE_ABOVE)) - {concept}
        for concept in concepts
    }

    def nearest(named: set[Any]) -> set[Any]:
        further: set[Any] = set()
        level = named if len(named) > 1 else set()
        while level:
            level = {parent for each in level for parent in above[each]} - further
            further |= level
        return named - further or named  # a cycle is reported later

    return {concept: sorted(map(str, nearest(named))) for concept, named in above.items()}


def _notations(graph: Graph, concepts: list[Any]) -> dict[str, str]:
    """By URI, the one that serves as an id. Of several systems, the one that tells most apart."""
    systems: dict[str, dict[str, str]] = defaultdict(dict)  # by datatype; "" is each concept's first of any
    for concept in concepts:
        notations = (each for each in graph.objects(concept, SKOS.notation) if isinstance(each, Literal))
        for notation in sorted(filter(tidy, notations), key=tidy):
            for system in ("", str(notation.datatype)):
                systems[system].setdefault(str(concept), tidy(notation))
    best = max(
        (systems[name] for name in sorted(systems)), key=lambda ids: len(set(ids.values())), default={}
    )
    uses = Counter(best.values())
    return defaultdict(str, {uri: notation for uri, notation in best.items() if uses[notation] == 1})


def _by_language(graph: Graph, concept: Any) -> dict[str, str]:
    """The name in `en` goes before one in `en-US`."""
    labels = (each for each in graph.objects(concept, PREFERRED) if isinstance(each, Literal) and tidy(each))
    names: dict[str, str] = {}
    for tag, name in sorted(((label.language or "").lower(), tidy(label)) for label in labels):
        names.setdefault(tag.partition("-")[0], name)
    return names


def _variants(graph: Graph, concept: Any, names: dict[str, str]) -> set[str]:
    return set(_texts(graph, concept, PREFERRED)) - set(names.values())


def _texts(graph: Graph, concept: Any, relation: Any) -> list[str]:
    return sorted(
        {tidy(value) for value in graph.objects(concept, relation) if isinstance(value, Literal)} - {""}
    )
