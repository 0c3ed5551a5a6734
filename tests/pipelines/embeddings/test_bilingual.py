import numpy as np
import pytest
from scipy.stats import ortho_group

from lexstream.pipelines.embeddings.sources import (
    SkipGram,
    align,
    induce_dictionary,
    learn_by_substitution,
    read_dictionary,
)
from lexstream.pipelines.embeddings.vectors import WordVectors
from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.text.lemmas import lemmas
from tests.support import toy_laws


def translated_texts():
    texts = {"en": {}, "de": {}}
    for row in toy_laws.corpus(("en", "de")):
        texts[row.language][row.id] = lemmas(row.text, row.language)
    return texts


def subject_words(subject):
    """Pairs of an English lemma and its German one."""
    return list(zip(*map(lemmas, toy_laws.SUBJECTS[subject], toy_laws.LANGUAGES), strict=True))


def test_alignment_finds_the_translations_that_the_dictionary_lacks():
    english = WordVectors([f"e{n}" for n in range(50)], np.random.default_rng(0).normal(size=(50, 6)))
    german = WordVectors([f"d{n}" for n in range(50)], english.matrix @ ortho_group.rvs(6, random_state=0))
    dictionary = [{"en": (f"e{n}",), "de": (f"d{n}",)} for n in range(10)]
    aligned = align({"en": english, "de": german}, dictionary, "en")
    assert aligned["de"].matrix == pytest.approx(english.matrix, abs=1e-4)


def test_substitution_brings_together_words_that_the_dictionary_lacks():
    pairs = {subject: subject_words(subject) for subject in toy_laws.SUBJECTS}
    dictionary = [{"en": (en,), "de": (de,)} for own in pairs.values() for en, de in own[1:]]
    texts = {language: list(own.values()) for language, own in translated_texts().items()}
    spaces = learn_by_substitution(texts, dictionary, SkipGram(dimension=12, epochs=200))
    english, german = zip(*(own[0] for own in pairs.values()), strict=True)
    similarity = spaces["de"].select(german).matrix @ spaces["en"].select(english).matrix.T
    assert similarity.argmax(axis=1).tolist() == [0, 1, 2, 3]


def test_a_dictionary_is_induced_from_translated_documents():
    induced = {
        (entry["en"][0], entry["de"][0]) for entry in induce_dictionary(translated_texts(), "de", "en")
    }
    assert induced >= {pair for subject in toy_laws.SUBJECTS for pair in subject_words(subject)}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("en-de.txt", "taxes Steuern\n"),
        ("en-de.0-5000.txt", "taxes\tSteuern\n"),
        ("terms.tsv", "de\ten\nSteuern\ttaxes\n"),
        ("terms.csv", '\ufeffEN; DE\r\n"taxes";Steuern\r\n'),
    ],
)
def test_a_dictionary_is_read_as_muse_or_a_spreadsheet_saves_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_dictionary(tmp_path / name) == [{"en": ("tax",), "de": ("steuer",)}]


def test_a_dictionary_that_names_no_languages_is_an_error(tmp_path):
    (tmp_path / "terms.txt").write_text("taxes Steuern\n")
    with pytest.raises(RecipeError, match="names no languages"):
        read_dictionary(tmp_path / "terms.txt")
