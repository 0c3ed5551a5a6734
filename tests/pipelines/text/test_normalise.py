import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstream.pipelines.text.normalise import fold, normalise


@pytest.mark.parametrize(
    ("written", "modern"),
    [
        ("τῆς Ἑλληνικῆς Δημοκρατίας", "της Ελληνικής Δημοκρατίας"),
        ("ἐν τῇ ὑπηρεσίᾳ", "εν τη υπηρεσία"),
        ("Κυβερνήσεως, ἀπόφασις, πρᾶξιν", "Κυβέρνησης, απόφαση, πράξη"),
        ("τὸν νόμον, τὴν ὑπηρεσίαν, ἁρμοδιότητος", "τον νόμο, την υπηρεσία, αρμοδιότητας"),
        ("ΝΟΜΟΣ ΠΕΡΙ ΠΡΟΫΠΟΛΟΓΙΣΜΟΥ", "νόμος περί προϋπολογισμού"),
        ("NOMOΣ KAI ΔIATAΓMA ΓΙΑ ΤΗΝ ΠΑΙΔΕΙΑ", "νόμος και διάταγμα για την παιδεία"),
        ("∆ηµόσιο τo εξάμηνo \u2126ρα", "Δημόσιο το εξάμηνο ώρα"),
        ("Cοuncil ofﬁce’s régu\xadlation", "council office's regulation"),
        ("MAßNAHME", "Massnahme"),
    ],
)
def test_spellings_of_one_word_fold_alike(written, modern):
    assert fold(written) == fold(modern)


def test_folding_keeps_different_words_and_foreign_words_apart():
    assert fold("Ο νόμος, του νόμου, το είδος Paracentrotus") == "ο νομοσ, του νομου, το ειδοσ paracentrotus"
    assert fold("THE TAX ON A KITE is 5 μg") == "the tax on a kite is 5 μg"


def test_normalising_keeps_case_and_modern_accents():
    assert normalise("Καὶ τῆς ∆ηµοσίας Ὑπηρεσίας ἢ Gebühr") == "Και της Δημοσίας Υπηρεσίας ή Gebühr"


@given(st.text(st.characters(max_codepoint=0x2300)))
def test_composed_and_decomposed_text_is_the_same(text):
    decomposed = unicodedata.normalize("NFD", text)
    assert (normalise(decomposed), fold(decomposed)) == (normalise(text), fold(text))
