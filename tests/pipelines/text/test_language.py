import pytest

from pipelines.corpora import read_corpus
from pipelines.text.language import detect_language, language_code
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
