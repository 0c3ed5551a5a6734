"""Topics as SKOS concepts, in Turtle, N-Triples or RDF/XML."""

import logging
from collections import Counter
from typing import Any

from rdflib import OWL, RDF, SKOS, Graph, Literal, Namespace

from lexstream.pipelines.corpora.sheets import UnreadableError
from lexstream.pipelines.corpora.taxonomies.tables import main_language
from lexstream.pipelines.corpora.taxonomies.tree import TopicEntry, tidy

XL = Namespace("http://www.w3.org/2008/05/skos-xl#")
PREFERRED = SKOS.prefLabel | XL.prefLabel / XL.literalForm
ABOVE = SKOS.broader | ~SKOS.narrower
OTHERS = SKOS.altLabel | SKOS.hiddenLabel | XL.altLabel / XL.literalForm

log = logging.getLogger(__name__)


def read(text: str, syntax: str, language: str) -> list[TopicEntry]:
    try:
        graph = Graph().parse(data=text, format=syntax, publicID="urn:topic:")
    except Exception as error:  # each of rdflib's parsers raises its own
        raise UnreadableError(f"it is not valid SKOS: {tidy(str(error))[:200]}") from error
    retired = set(graph.subjects(OWL.deprecated, Literal(True)))
    linked = {end for pair in graph.subject_objects(ABOVE) for end in pair if _by_language(graph, end)}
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
    parents = {
        concept: sorted(map(str, known.intersection(graph.objects(concept, ABOVE)))) for concept in concepts
    }
    outside = set(graph.objects(None, ABOVE)) - known - retired - schemes
    if outside:
        log.warning(
            "The file lacks the parent <%s>, so what lies below it is at the top.", min(map(str, outside))
        )
    notations = {str(each): min(_texts(graph, each, SKOS.notation), default="") for each in concepts}
    return [
        TopicEntry(
            f"<{concept}>",
            (names[concept].get(main) or next(iter(names[concept].values())),),
            id=notations[str(concept)],
            uri=str(concept),
            parent=min(parents[concept], default=""),
            broader=tuple(notations[uri] or uri for uri in parents[concept][1:]),
            description=" ".join(_texts(graph, concept, SKOS.definition | SKOS.scopeNote)),
            keywords=_texts(graph, concept, OTHERS),
            names={code: name for code, name in names[concept].items() if code},
        )
        for concept in concepts
    ]


def _by_language(graph: Graph, concept: Any) -> dict[str, str]:
    labels = (
        label for label in graph.objects(concept, PREFERRED) if isinstance(label, Literal) and tidy(label)
    )
    return dict(sorted(((label.language or "").partition("-")[0].lower(), tidy(label)) for label in labels))


def _texts(graph: Graph, concept: Any, relation: Any) -> list[str]:
    return sorted(
        {tidy(value) for value in graph.objects(concept, relation) if isinstance(value, Literal)} - {""}
    )
