import unicodedata

import pytest

from lexstream.pipelines.text.lemmas import lemmas


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "§ 12 • The Member States shall notify 3 authorities.", "member state notify authority"),
        ("de", "Die Verträge über die Zölle gemäß § 5 und die Behörden", "vertrag zoll behoerde"),
        ("el", "Οι νόμοι είναι για τους φόρους (άρθρο 5)", "νομοσ φοροσ αρθρο"),
    ],
)
def test_cleaning_leaves_only_the_lemmas_of_content_words(language, text, expected):
    assert lemmas(text, language) == expected.split()


def test_capitals_and_decomposed_accents_change_nothing():
    assert lemmas("THE AUTHORITIES", "en") == lemmas("Authorities", "en") == ["authority"]
    assert lemmas(unicodedata.normalize("NFD", "FÜR BEHÖRDEN"), "de") == ["behoerde"]
    assert lemmas("ΚΑΙ ΤΩΝ ΕΙΝΑΙ", "el") == []


def test_a_language_without_a_lemmatiser_keeps_its_words():
    assert lemmas("Liġijiet 2024", "mt") == ["ligijiet"]
