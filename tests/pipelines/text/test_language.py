import gzip
import json

import pytest

from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.text import language as languages
from lexstream.pipelines.text.language import detect_language, language_code, plausible_languages
from lexstream.schemas.codes import LANGUAGES
from tests.support.environment import shared

SENTENCES = {
    "en": "Fishing vessels must carry a valid licence at all times.",
    "de": "Fischereifahrzeuge müssen stets eine gültige Lizenz mitführen.",
    "el": "ΤΑ ΑΛΙΕΥΤΙΚΑ ΣΚΑΦΗ ΦΕΡΟΥΝ ΑΔΕΙΑ",
    "fr": "Les navires ou les bateaux doivent détenir une licence, que l'on renouvelle chaque année.",
    "nl": "De lidstaten of de Commissie stellen regels vast voor schepen of boten die in de Noordzee vissen.",
    "da": "Medlemsstaterne fører et register over de fartøjer, der fisker efter torsk i Østersøen.",
    "bg": "Държавите членки водят регистър на корабите, които извършват риболов.",
}


@pytest.mark.parametrize("language", SENTENCES)
def test_a_sentence_shows_its_language(language):
    assert detect_language(SENTENCES[language]) == language


def test_every_translation_of_real_acts_is_told_apart():
    rows = read_corpus([shared("data/corpora/eu_parallel_domains.jsonl.gz")])
    assert [detect_language(row.text) for row in rows] == [row.language for row in rows]


def test_a_foreign_cover_sheet_does_not_decide():
    assert detect_language(SENTENCES["fr"] * 4 + f" {SENTENCES['de']}" * 100) == "de"


def test_language_codes_are_taken_as_people_write_them():
    assert [language_code(name) for name in (" EN", "de_AT", "ell", "Greek")] == ["en", "de", "el", "el"]


@pytest.mark.parametrize("title", ["Civil Aviation Act 2012", "Taxi Licences Act", "Finance Act 2020"])
def test_a_short_english_title_is_english(title):
    assert detect_language(title) == "en"


def test_only_a_few_words_leave_the_language_in_doubt():
    assert "no" in plausible_languages("Lov om endringer i skatteloven")
    assert plausible_languages(SENTENCES["fr"] * 3) == ["fr"]


def test_bulgarian_with_a_greek_symbol_is_not_greek():
    assert detect_language(SENTENCES["bg"] + " 5 μ") == "bg"


def test_all_official_languages_are_told_apart():
    thesaurus = json.loads(gzip.decompress(shared("data/taxonomies/eurovoc_thesaurus.json.gz").read_bytes()))
    concepts = list(thesaurus["concepts"].values())[::100]
    texts = [", ".join(concept["pref"].get(code, "") for concept in concepts) for code in LANGUAGES]
    assert list(map(detect_language, texts)) == list(LANGUAGES)


@pytest.mark.parametrize("text", ["Transport", "12"])
def test_a_text_that_tells_nothing_counts_as_english(text):
    assert detect_language(text) == "en"


def test_no_marker_word_is_that_of_two_languages():
    words = [word for markers in languages.MARKER_WORDS.values() for word in markers]
    assert len(words) == len(set(words))


def test_plain_prose_is_told_without_the_general_model(monkeypatch):
    monkeypatch.delattr(languages, "_by_general_model")
    assert detect_language("Właściwy organ sporządza wykaz statków, które mogą łowić w morzu.") == "pl"


@pytest.mark.parametrize(  # model-written
    ("code", "text"),
    [
        (
            "ca",
            "El Govern ha d'aprovar el reglament de les llicències de pesca per a les embarcacions del port.",
        ),
        (
            "gl",
            "Os buques de pesca deben levar unha licenza, que é concedida pola consellería aos armadores.",
        ),
        (
            "af",
            "Die minister moet 'n register hou van die vaartuie wat met 'n lisensie op die see mag visvang.",
        ),
    ],
)
def test_a_near_relative_is_not_taken_for_an_official_language(code, text):
    assert detect_language(text) == code
