import fasttext
import numpy as np
import pytest

from lexstream.pipelines.embeddings.sources import read_vectors
from lexstream.pipelines.embeddings.vectors import WordVectors, save_vectors
from lexstream.pipelines.errors import RecipeError

SPACE = WordVectors(["fishery", "taxation", "vessel"], np.eye(3, dtype=np.float32))
VEC = "the 1 1 1\nvessels 1 0 0\nvessel 0 0 9\nTaxes 0 1 0 \n, 3 3 3\nwheat 0 0 1\n"


def test_an_unseen_word_lies_by_the_words_that_share_its_subwords():
    assert SPACE.vector("shellfishery") == pytest.approx([1, 0, 0])
    assert (SPACE.vector("vesseltaxation") > 0).tolist() == [False, True, True]
    assert not SPACE.vector("qqqq").any()


@pytest.mark.parametrize(
    "content", [VEC, f"6 3\n{VEC}", "\ufeff6 3\r\n" + VEC.replace("\n", "\r\n") + "\r\n"]
)
def test_a_vec_file_gives_each_lemma_its_most_frequent_form(tmp_path, content):
    (tmp_path / "a.vec").write_bytes(content.encode())
    space = read_vectors(tmp_path / "a.vec", "en")
    assert space.words == ["vessel", "tax", "wheat"]
    assert space.matrix.argmax(axis=1).tolist() == [0, 1, 2]


def test_a_fasttext_bin_file_gives_the_same_as_its_vec_file(tmp_path):
    (tmp_path / "text").write_text("vessels catch herring and banks lend money\n" * 20)
    model = fasttext.train_unsupervised(str(tmp_path / "text"), dim=5, bucket=50, thread=1, t=1, verbose=0)
    model.save_model(str(tmp_path / "a.bin"))
    (tmp_path / "a.vec").write_text("".join(f"{w} {' '.join(map(str, model[w]))}\n" for w in model.words))
    binary, text = (read_vectors(tmp_path / name, "en") for name in ("a.bin", "a.vec"))
    assert "vessel" in binary.words
    assert binary.words == text.words
    assert binary.matrix == pytest.approx(text.matrix, abs=1e-4)


def test_a_bundles_vectors_are_read_as_they_are(tmp_path):
    save_vectors({"en": SPACE}, path := tmp_path / "vectors.safetensors")
    assert read_vectors(path, "en").vector("taxation").tolist() == [0, 1, 0]
    with pytest.raises(RecipeError, match="they cover en, not de"):
        read_vectors(path, "de")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.vec", "tax 1 2\nfish 1\n", "line 2"),
        ("a.vec", "tax 1 2\nfish 1 nan\n", "line 2"),
        ("a.vec", "tax 1 2\nfish 1,5 2\n", "line 2"),
        ("a.vec", "", "too few words"),
        ("a.bin", "not a model", "wrong file format"),
        ("a.safetensors", "not tensors", "a.safetensors"),
    ],
)
def test_a_bad_file_is_an_error_naming_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(RecipeError, match=cause):
        read_vectors(tmp_path / name, "en")
