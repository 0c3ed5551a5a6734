import numpy as np
import pytest
from scipy.special import expit

from lexstream.pipelines.models.encoder.decoding import PathDecoder
from lexstream.schemas.taxonomy import Taxonomy
from tests.support.toy_encoder import PATHS

TAXONOMY = Taxonomy.from_paths(PATHS)


def decode(loss, logits):
    row = np.array([[logits.get(node.path[-1], -6) for node in TAXONOMY.nodes]], np.float32)
    scores = expit(PathDecoder(TAXONOMY, loss)(row)[0])
    return {node.path[-1]: score for node, score in zip(TAXONOMY.nodes, scores, strict=True)}


@pytest.mark.parametrize("loss", ["softmax", "sigmoid"])
def test_two_sure_levels_overrule_a_subject_from_another_branch(loss):
    scores = decode(loss, {"transport": 6, "air": 6, "tobacco": 1, "pilot": 0})
    assert scores["pilot"] > 3 * scores["tobacco"]


@pytest.mark.parametrize("loss", ["softmax", "sigmoid"])
def test_scores_are_finite_and_never_above_the_parents(loss):
    logits = np.random.default_rng(0).normal(0, [[1]] * 50 + [[200]] * 50, (100, len(TAXONOMY.nodes)))
    scores = PathDecoder(TAXONOMY, loss)(logits.astype(np.float32))
    below = slice(TAXONOMY.levels[0].stop, None)

    assert np.isfinite(scores).all()
    assert (scores[:, below] <= scores[:, TAXONOMY.parents[below]]).all()


def test_a_short_path_can_win():
    scores = decode("softmax", {"tax": 6, "income": 6, "pilot": 6})
    assert scores["income"] > 0.9
    assert scores["tax"] + scores["transport"] == pytest.approx(1, abs=1e-5)


def test_under_sigmoid_two_paths_can_both_be_sure():
    scores = decode("sigmoid", dict.fromkeys(["tax", "income", "transport", "sea", "ferry"], 6))
    assert min(scores["income"], scores["ferry"]) > 0.99
