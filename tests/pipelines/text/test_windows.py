from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstream.pipelines.text.windows import passages, windows

shapes = st.integers(1, 50).flatmap(
    lambda size: st.tuples(st.integers(0, 500), st.just(size), st.integers(1, size))
)


@given(shapes)
def test_windows_cover_everything_and_only_the_last_is_short(shape):
    count, size, stride = shape
    found = windows(count, size, stride)
    assert {item for start, end in found for item in range(start, end)} == set(range(count))
    assert all(end - start == size and end < count for start, end in found[:-1])
    assert all(later[0] - earlier[0] == stride for earlier, later in pairwise(found))


@given(shapes, st.integers(1, 20))
def test_past_the_budget_windows_are_spread_evenly_from_the_first(shape, budget):
    every, chosen = windows(*shape), windows(*shape, budget)
    places = [every.index(window) for window in chosen]
    gaps = [later - earlier for earlier, later in pairwise(places)]
    assert len(chosen) == min(budget, len(every))
    assert chosen[:1] == every[:1]
    assert budget == 1 or chosen[-1:] == every[-1:]
    assert not gaps or 0 < min(gaps) >= max(gaps) - 1


@pytest.mark.parametrize("arguments", [(10, 4, 0), (10, 4, 5), (10, 4, 2, 0)])
def test_windows_that_would_skip_text_are_an_error(arguments):
    with pytest.raises(ValueError, match="stride"):
        windows(*arguments)


@given(st.text("ab .;\n", max_size=400), st.integers(1, 80))
def test_passages_are_disjoint_trimmed_and_lose_nothing(text, size):
    found = passages(text, size)
    pieces = [text[start:end] for start, end in found]
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(found))
    assert all(0 < len(piece) <= size and piece == piece.strip() for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())


def test_a_passage_ends_with_a_paragraph_or_else_a_sentence():
    text = "The first one. Its end.\nThe second is longer. It goes on and on and on."
    expected = ["The first one. Its end.", "The second is longer.", "It goes on and on and on."]
    assert [text[start:end] for start, end in passages(text, 40)] == expected
