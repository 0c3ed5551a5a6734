import json
import subprocess

from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from tests.support.environment import LEXSTREAM
from tests.support.toy_laws import corpus, write_corpus


def test_evaluate_prints_figures_and_writes_a_report(tmp_path):
    train_bundle(load_recipe("linear"), corpus(), tmp_path / "model")
    command = [LEXSTREAM, "evaluate", "./model", "--corpus", write_corpus(tmp_path / "laws.jsonl", corpus())]

    table = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert table[2].split()[:2] == ["1", "100.0"]
    assert table[-1] == "Report: linear-test.html"
    assert "Confusion matrix" in (tmp_path / "linear-test.html").read_text()

    options = ["--json", "--split", "validation", "--report", "reports/a.html"]
    figures = json.loads(subprocess.check_output([*command, *options], cwd=tmp_path))
    assert (figures["documents"], figures["r_precision"]) == (8, [100, 100])
    assert (tmp_path / "reports/a.html").is_file()
