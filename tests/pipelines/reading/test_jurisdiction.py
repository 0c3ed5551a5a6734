import pytest

from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.jurisdiction import jurisdiction_of
from tests.pipelines.reading.builders import akoma_ntoso
from tests.support.acts import AIR, VAT

ROADS = "The highway authority shall keep each road in good repair and shall light it at night. " * 6


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", ROADS),
        ("en", "Highways Act 1980\nRoads shall be lit."),
        ("en", f"Highways\nThis Act implements Directive 2008/96/EC of the European Parliament. {ROADS}"),
        ("de", "Bundesgesetz über den Wald\nDer Wald ist zu erhalten."),
        ("fr", "Forêts\nLa présente loi protège les forêts."),
        ("el", "Αλιεία\nΗ ισχύς του παρόντος αρχίζει από τη δημοσίευσή του στην Εφημερίδα της Δημοκρατίας."),
    ],
)
def test_national_law_is_not_taken_for_the_eus(language, text):
    assert jurisdiction_of(text, language) == "non-EU"


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", AIR),
        ("en", VAT),
        ("en", "Compensation for air passengers"),
        ("en", f"Member States shall see to the following. {ROADS}"),
        ("el", "Η ισχύς της παρούσας αρχίζει όταν δημοσιευθεί στην Επίσημη Εφημερίδα της Ευρωπαϊκής Ένωσης."),
    ],
)
def test_eu_law_and_mere_titles_are_not_flagged(language, text):
    assert jurisdiction_of(text, language) is None


def test_a_text_that_names_the_gazette_is_greek_unless_it_is_plainly_the_eus():
    text = "Αλιεία\nΗ απόφαση αυτή να δημοσιευθεί στην Εφημερίδα της Κυβερνήσεως."
    assert jurisdiction_of(text, "el") == "GR"
    assert jurisdiction_of(f"{text} Η Επιτροπή ενημερώνει τα κράτη μέλη.", "el") is None


def test_a_mention_of_the_union_begins_a_word():
    assert jurisdiction_of(f"{ROADS} NEU ReUnion", "en") == "non-EU"
    assert jurisdiction_of(f"Union {ROADS}", "en") is None


def test_akoma_ntoso_names_its_country():
    body = '<meta><FRBRcountry value="it-45"/></meta><p>Member States of the European Union</p>'
    assert read_document(akoma_ntoso(body)).jurisdiction == "IT"
