import gzip
import json

import pytest

from pipelines.text.glossary import FOLDER, glossary_file
from pipelines.text.language import current_processing
from pipelines.text.stems import Stemmer
from pipelines.training.glossaries import align, build
from tests.support.environment import shared


@pytest.mark.parametrize(
    ("language", "text", "english"),
    [
        ("de", "des Artikels 3 der Richtlinie 2006/112/EG", "Article 3 of Directive 2006/112/EC"),
        ("de", "Zuckereinfuhren", "sugar imports"),
        ("el", "ΤΗΣ ΑΛΙΕΙΑΣ και των τροφίμων", "fisheries and foodstuffs"),
    ],
)
def test_foreign_wording_becomes_the_stems_of_the_english(language, text, english):
    stemmer = Stemmer(FOLDER, current_processing())
    assert list(stemmer.stems(text, language)) == list(stemmer.stems(english, "en"))


def test_without_a_glossary_a_language_keeps_its_own_words(tmp_path):
    assert list(Stemmer(tmp_path, current_processing()).stems("Die Zuckereinfuhren", "de")) == ["zuckere"]


def test_alignment_tells_apart_words_that_only_occur_in_phrases():
    phrases = {
        "rot wein": "red wine",
        "weiss wein": "white wine",
        "rot kreuz": "red cross",
        "weiss buch": "white paper",
    }
    found = align([(foreign.split(), english.split()) for foreign, english in phrases.items()])
    assert [found[word] for word in ("rot", "weiss", "wein")] == ["red", "white", "wine"]


@pytest.mark.parametrize("language", ["de", "el"])
def test_the_shipped_glossaries_are_what_their_sources_give(language):
    names = json.loads(gzip.decompress(shared("data/taxonomies/eurovoc_names_en_de_el.json.gz").read_bytes()))
    assert build(names, language) == json.loads(glossary_file(FOLDER, language).read_bytes())
