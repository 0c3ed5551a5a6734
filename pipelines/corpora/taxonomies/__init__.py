"""Lists of topics, from the files that people keep them in."""

import json
import re
import zlib
from pathlib import Path

from lexstream.pipelines.corpora.annif import URI
from lexstream.pipelines.corpora.sheets import UnreadableError, is_workbook, open_corpus_text, refuse_garbled
from lexstream.pipelines.corpora.taxonomies import tables
from lexstream.pipelines.corpora.taxonomies.tree import build_topics
from lexstream.pipelines.errors import RecipeError
from lexstream.schemas.taxonomy import Topic

_ANNIF_TSV = re.compile(rf"\s*(?:{URI})\t[^<\n]*(?:\n|$)")
_XML = re.compile(r"\s*<(?:\?xml|!--|!DOCTYPE|[\w-]+:RDF)")
_TURTLE = re.compile(r"(?:\s*#.*\n)*\s*(?:@prefix|@base|PREFIX |BASE |<\S+>\s)")


def read_topics(path: Path, language: str = "") -> list[Topic]:
    """In the file's order. `language` is that of the names in paths, where the file has several."""
    try:
        topics = _read(path, language)
        refuse_garbled([(topic.place or topic.id, _wording(topic)) for topic in topics])
    except OSError as error:
        raise RecipeError(f"Cannot read the taxonomy {path}: {error.strerror or error}.") from error
    except (UnreadableError, EOFError, zlib.error) as error:
        raise RecipeError(f"{path}: {str(error).rstrip('.')}.") from error
    return topics


def _wording(topic: Topic) -> str:
    return "\n".join([*topic.path, topic.description, *topic.keywords, *topic.names.values()])


def _read(path: Path, language: str) -> list[Topic]:
    if is_workbook(path):
        return build_topics(tables.read(path, language))
    with open_corpus_text(path) as file:
        text = file.read()
    if text.lstrip().startswith("{"):
        return _of_manifest(text)
    if _ANNIF_TSV.match(text):
        return build_topics(tables.read_annif(text))
    is_xml = _XML.match(text)
    if is_xml or _TURTLE.match(text):
        from lexstream.pipelines.corpora.taxonomies import skos  # imports rdflib

        return build_topics(skos.read(text, "xml" if is_xml else "turtle", language))
    return build_topics(tables.read(path, language))


def _of_manifest(text: str) -> list[Topic]:
    try:
        return [Topic(**topic) for topic in json.loads(text)["recipe"]["topics"]]
    except (ValueError, LookupError, TypeError) as error:
        raise UnreadableError(
            "it is JSON, but not the manifest of a `topics` model. A list of topics is CSV, xlsx, "
            "SKOS as Turtle or RDF/XML, or Annif's TSV"
        ) from error
