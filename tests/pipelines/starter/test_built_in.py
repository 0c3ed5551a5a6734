"""What holds for all the models that ship in the package."""

import os
import subprocess
import sys

import pytest

from lexstream.pipelines.models import recipe_from
from lexstream.pipelines.models.blend.training import member_recipe
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.recipes import load_recipe
from tests.support.environment import ROOT

WITHOUT_CARD = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
CLASSIFY_ALL_EXAMPLES = """
import sys
import lexstream
results = [lexstream.classify(path) for path in sys.argv[1:]]
print(*sorted({result.model.name for result in results}), "onnxruntime" in sys.modules)
print(*{"torch", "transformers", "sklearn", "huggingface_hub"} & set(sys.modules))
"""


def test_together_they_are_small_enough_to_ship():
    sizes = [path.stat().st_size for path in BUILT_IN.rglob("*") if path.is_file()]
    assert sum(sizes) <= 90_000_000 and max(sizes) <= 45_000_000


@pytest.mark.parametrize(("name", "network"), [("eu-directory", "bilstm"), ("greek-topics", "encoder")])
def test_a_blend_was_trained_with_the_packages_recipe(name, network):
    def keys(recipe):
        return recipe.model_dump(exclude={"taxonomy", "members"})

    shipped, written = Bundle.open(BUILT_IN / name).recipe, load_recipe(name)
    assert shipped.families == ["blend", "linear", network]
    assert keys(shipped) == keys(written)
    members = [keys(member_recipe(written, own)) for own in written.members]
    assert [keys(recipe_from(own)) for own in shipped.members] == members


def test_an_eu_act_does_not_wait_for_slow_imports():
    script = "import sys, lexstream; lexstream.classify(text='Fischerei', language='de'); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, env=WITHOUT_CARD)
    slow = {"onnxruntime", "onnx", "scipy", "simplemma", "chardet", "rapidfuzz", "filelock"}
    assert slow & set(printed.split()) == {"onnxruntime"}


def test_on_a_cpu_both_networks_serve_without_torch():
    command = [sys.executable, "-c", CLASSIFY_ALL_EXAMPLES, *(ROOT / "examples/acts").iterdir()]
    printed = subprocess.check_output(command, text=True, env=WITHOUT_CARD)
    assert printed.splitlines() == ["eu-directory greek-topics True", ""]
