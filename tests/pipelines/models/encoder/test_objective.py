import numpy as np
import pytest
import torch
from sklearn.utils.class_weight import compute_class_weight

from lexstream.pipelines.models.encoder.network import LevelLoss, start_at_prior
from tests.support.toy_encoder import toy_recipe


def losses(kind, levels, counts, **keys):
    return LevelLoss.for_levels(toy_recipe("any", **keys), kind, levels, torch.tensor(counts).float())


def test_a_level_weighs_its_share_of_all_labels():
    levels = [slice(0, 47), slice(47, 436), slice(436, 2721)]
    weights = [loss.weight for loss in losses("sigmoid", levels, [1] * 2721, level_weights="labels")]
    assert weights == pytest.approx([47 / 2721, 389 / 2721, 2285 / 2721])


def test_class_weights_are_scikit_learns_balanced_ones():
    (loss,) = losses("softmax", [slice(0, 3)], [6, 3, 1], class_weights=True)
    expected = compute_class_weight("balanced", classes=np.arange(3), y=[0] * 6 + [1] * 3 + [2])
    assert loss.class_weights.tolist() == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["softmax", "sigmoid"])
def test_with_class_weights_missing_a_rare_label_costs_more(kind):
    (loss,) = losses(kind, [slice(0, 2)], [9, 1], class_weights=True)
    common, rare = (loss(torch.zeros(1, 2), true[None]) for true in torch.eye(2).bool())
    assert rare > 2 * common


def test_under_softmax_a_path_that_ends_early_costs_nothing_below():
    (loss,) = losses("softmax", [slice(1, 3)], [2, 1, 1])
    assert loss(torch.tensor([[3.0, -1.0]]), torch.tensor([[True, False, False]])) == 0


def test_a_sigmoid_head_starts_at_each_labels_frequency():
    (loss,), head = losses("sigmoid", [slice(0, 2)], [990, 10]), torch.nn.Linear(4, 2)
    start_at_prior(head, torch.eye(2).bool().repeat_interleave(torch.tensor([990, 10]), dim=0), loss)
    assert head.bias.sigmoid().tolist() == pytest.approx([0.99, 0.01], abs=0.001)
