import subprocess
from collections import Counter

from lexstream.pipelines.corpora import read_corpus
from tests.support.environment import LEXSTREAM
from tests.support.toy_laws import corpus, write_corpus


def test_split_writes_a_corpus_that_reads_back_and_overwrites_nothing(tmp_path):
    source, out = write_corpus(tmp_path / "laws.jsonl", corpus()), tmp_path / "split.jsonl.gz"
    command = [LEXSTREAM, "corpus", "split", source, "--test", "0.2", "--validation", "0.25", "--out"]
    subprocess.run([*command, out], check=True)
    assert Counter(row.split for row in read_corpus([out])) == {"train": 36, "validation": 12, "test": 12}

    refused = subprocess.run([*command, source], capture_output=True, text=True)
    assert "File exists" in refused.stderr
    assert read_corpus([source]) == corpus()
