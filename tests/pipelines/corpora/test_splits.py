from collections import Counter

import pytest

from lexstream.pipelines.corpora.splits import rarest_labels, stratify
from lexstream.schemas.corpus import CorpusRow


def rows_of(name, labels, languages=("en",)):
    paths = [(label,) for label in labels]
    return [CorpusRow(id=name, language=one, split="test", text="x", labels=paths) for one in languages]


def corpus(sizes, languages=("en",)):
    return [
        row
        for label, size in sizes.items()
        for n in range(size)
        for row in rows_of(f"{label}/{n}", [label], languages)
    ]


def test_every_class_gets_its_share_of_every_split():
    sizes = {"a": 100, "b": 37, "c": 10}
    counts = Counter(
        (row.labels[0][0], row.split) for row in stratify(corpus(sizes), test=0.3, validation=0.3)
    )
    for label, size in sizes.items():
        for split, share in {"train": 0.49, "validation": 0.21, "test": 0.3}.items():
            assert counts[label, split] == pytest.approx(size * share, abs=1.2)


def test_translations_stay_together():
    rows = stratify(corpus({"a": 20, "b": 9}, ("en", "de", "el")), test=0.3, validation=0.3)
    assert len({(row.id, row.split) for row in rows}) == 29
    assert {row.split for row in rows} == {"train", "validation", "test"}


def test_small_classes_are_all_trained_on_and_still_fill_the_test_split():
    rows = stratify(corpus({str(n): 2 for n in range(50)} | {"lone": 1}), test=0.3, validation=0)
    assert len({row.labels[0] for row in rows if row.split == "train"}) == 51
    assert Counter(row.split for row in rows) == pytest.approx({"train": 71, "test": 30}, abs=1)


def test_the_seed_decides_and_the_order_of_rows_does_not():
    def splits(rows, seed):
        return {row.id: row.split for row in stratify(rows, test=0.3, validation=0.3, seed=seed)}

    rows = corpus({"a": 30, "b": 30})
    assert splits(rows, 1) == splits(rows[::-1], 1) != splits(rows, 2)


def test_a_document_keeps_its_rarest_label_and_translations_count_once():
    rows = (
        corpus({"common": 2}) + corpus({"rare": 1}, ("en", "de", "el")) + rows_of("both", ["common", "rare"])
    )
    assert rarest_labels(rows)["both"] == ("rare",)
