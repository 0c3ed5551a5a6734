"""Looking tokens up in arrays gives what the stemmer gives one by one."""

import zlib

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lexstream.pipelines.text import stems
from lexstream.pipelines.text.glossary import FOLDER
from lexstream.pipelines.text.language import current_processing
from lexstream.pipelines.text.stems import Stemmer, StemNumbering
from lexstream.pipelines.text.windows import passages

STEMMER = Stemmer(FOLDER, current_processing())
WORDS = ["fish", "fishing", "the", "Zuckereinfuhren", "2006/112/EC", "air/sea", "κυβερνήσεως", "a" * 90]
PIECES = st.lists(
    st.lists(st.sampled_from([*WORDS, *" \n\t.,’\0\ud800", " ", " "]) | st.text(max_size=5)).map("".join),
    max_size=4,
)


def number_of(stem):
    """Some stems are unknown, and many are 0."""
    number = zlib.crc32(stem.encode())
    return None if number % 5 == 0 else number * (number % 5 > 1)


@pytest.mark.parametrize(
    ("shortest", "slot_bits"), [(10**9, 1), (1, 1), (1, 10)], ids=["dict", "crowded", "roomy"]
)
def test_the_numbers_are_those_of_the_stems_whatever_was_read_before(monkeypatch, shortest, slot_bits):
    monkeypatch.setattr(stems, "SHORTEST_IN_ARRAYS", shortest)
    monkeypatch.setattr(stems, "SLOT_BITS", slot_bits)
    monkeypatch.setattr(stems, "POOLED_NUMBERS", 10 * slot_bits)
    numbering = StemNumbering(STEMMER, number_of)

    @given(PIECES, st.sampled_from(["en", "de", "el"]))
    @example(["", " ", "fish", "", "fish", "."], "en")
    def check(pieces, language):
        expected = [
            (number, place)
            for place, piece in enumerate(pieces)
            for number in map(number_of, STEMMER.stems(piece, language))
            if number is not None
        ]
        for _ in ("new", "known"):
            assert list(zip(*numbering.of(pieces, language), strict=True)) == expected

    check()


@given(PIECES.map("\n".join), st.integers(4, 120))
@example("fishing\xa0\n\xa0air/sea fish", 12)
def test_passages_read_as_one_text_have_the_numbers_that_each_has_alone(text, size):
    text, numbering = text + " fish" * 400, StemNumbering(STEMMER, number_of)
    spans = passages(text, size)

    together = numbering.of_passages(text, spans, "en")

    alone = numbering.of([text[start:end] for start, end in spans], "en")
    assert [own.tolist() for own in together] == [own.tolist() for own in alone]


def test_a_known_token_is_found_in_the_table_wherever_it_stands():
    numbering = StemNumbering(STEMMER, len)
    numbering.of(["fishing " * 1000], "en")
    numbering._caches("en").clear()

    numbers, _ = numbering.of(["fishing,\n" * 1000], "en")

    assert numbers.tolist() == [7] * 1000
    assert not numbering._caches("en")


def test_long_tokens_with_one_hash_are_told_apart():
    """The Thue-Morse sequence and its opposite have the same polynomial hash modulo 2^64."""
    numbering = StemNumbering(STEMMER, lambda stem: len(stem) if stem in ("ab", "ba") else None)
    bits = [number.bit_count() % 2 for number in range(2048)]
    first, second = ("ab" + "".join(pair[bit] for bit in bits) for pair in ("1c", "c1"))
    assert [numbering.of([f"{token} " * 2], "en")[0].tolist() for token in (first, second)] == [[2, 2], []]
