import gzip
import json

import pytest

from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.text.glossary import FOLDER, glossary_file
from lexstream.pipelines.text.language import current_processing
from lexstream.pipelines.text.stems import Stemmer
from lexstream.pipelines.training.glossaries import align, build
from lexstream.schemas.codes import LANGUAGES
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


def test_a_recipe_may_name_only_languages_that_have_a_glossary():
    languages = load_recipe("linear", {"glossaries": "all"}).glossaries
    assert all(glossary_file(FOLDER, language).exists() for language in languages)
    with pytest.raises(RecipeError, match="glossaries: there is no glossary for en"):
        load_recipe("linear", {"glossaries": "de,en"})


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


@pytest.mark.parametrize("language", ["de", "pl"])
def test_the_shipped_glossaries_are_what_their_sources_give(language):
    thesaurus = json.loads(gzip.decompress(shared("data/taxonomies/eurovoc_thesaurus.json.gz").read_bytes()))
    assert build(thesaurus, language) == json.loads(
        gzip.decompress(glossary_file(FOLDER, language).read_bytes())
    )


FISHERIES = """bg:риболова cs:rybolovu da:fiskeriet de:Fischereien el:αλιείας es:pesca et:kalanduse
    fi:kalastuksen fr:pêche ga:iascaigh hr:ribarstva hu:halászati it:pesca lt:žuvininkystės mt:sajd
    lv:zivsaimniecības nl:visserij pl:rybołówstwa pt:pescas ro:pescuitului sk:rybolovu sl:ribištva
    sv:fisket"""


def test_every_official_language_is_read_as_english():
    words, stemmer = (
        dict(pair.split(":") for pair in FISHERIES.split()),
        Stemmer(FOLDER, current_processing()),
    )
    read = {language: " ".join(stemmer.stems(word, language)) for language, word in words.items()}
    assert {*words, "en"} == set(LANGUAGES) == set(current_processing().languages)
    assert {language: stems for language, stems in read.items() if "fish" not in stems} == {}


@pytest.mark.parametrize(("language", "word", "stem"), [("fr", "pêche", "fishing"), ("pt", "tempo", "time")])
def test_a_word_is_not_taken_for_a_longer_one_that_it_opens(language, word, stem):
    assert list(Stemmer(FOLDER, current_processing()).stems(word, language)) == [stem]
