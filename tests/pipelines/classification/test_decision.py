import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from lexstream.pipelines.classification.verdict import chosen_nodes, evidence, rankings
from lexstream.pipelines.models.calibration import Calibrator
from lexstream.schemas.taxonomy import Taxonomy

TAXONOMY = Taxonomy.from_paths(map(tuple, ["axp", "axq", "ay", "bx", "c"]))
NAMES = ["".join(node.path) for node in TAXONOMY.nodes]


def decide(**scores):
    (choices,) = chosen_nodes(TAXONOMY, np.array([[scores.get(name, 0) for name in NAMES]], np.float32), 0.5)
    return [(NAMES[node], score) for node, score in choices]


def test_a_path_stops_at_the_deepest_confident_level():
    assert decide(a=0.9, ax=0.8, axp=0.4, axq=0.3) == [("ax", 0.8)]
    assert decide(a=0.9, ax=0.8, axp=0.7) == [("axp", 0.7)]


def test_several_paths_come_best_first():
    assert decide(a=0.9, ax=0.6, ay=0.8, c=0.7) == [("ay", 0.8), ("c", 0.7), ("ax", 0.6)]


def test_without_confidence_the_best_top_label_stands_alone():
    assert decide(a=0.2, b=0.3, bx=0.3) == [("b", 0.3)]


@settings(max_examples=50)
@given(arrays(np.float32, (3, len(NAMES)), elements=st.floats(allow_nan=False, width=32)))
def test_no_label_outscores_its_parent_and_a_batch_decides_as_its_documents_alone(raw):
    scores = Calibrator(TAXONOMY).probabilities(raw)
    assert ((scores >= 0) & (scores <= 1)).all()
    for node, parent in enumerate(TAXONOMY.parents):
        assert parent < 0 or (scores[:, node] <= scores[:, parent]).all()
    alone = [Calibrator(TAXONOMY).probabilities(row[None]) for row in raw]
    assert chosen_nodes(TAXONOMY, scores, 0.5) == [chosen_nodes(TAXONOMY, one, 0.5)[0] for one in alone]
    assert rankings(TAXONOMY, scores) == [rankings(TAXONOMY, one)[0] for one in alone]


def test_a_ranking_holds_the_ten_best():
    wide = Taxonomy.from_paths((letter,) for letter in "abcdefghijkl")
    ((level,),) = rankings(wide, np.linspace(0, 1, 12, dtype=np.float32)[None])
    assert [node for node, _ in level] == list(range(11, 1, -1))


def test_evidence_is_up_to_three_passages_that_clearly_speak_for_the_label():
    passages = np.arange(10, dtype=np.int32).reshape(5, 2)
    assert evidence(np.array([1, 5, 2, 4, 3.0]), passages) == [(2, 3), (6, 7), (8, 9)]
    assert evidence(np.array([-9, 5, 0.1, 0, 0]), passages) == [(2, 3)]
    assert evidence(-np.ones(5), passages) == evidence(np.zeros(0), passages[:0]) == []
