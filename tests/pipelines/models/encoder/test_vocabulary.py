"""Cutting an encoder's vocabulary to a corpus."""

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import BertTokenizer, PreTrainedTokenizerFast

from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.models.bundle import checksums
from lexstream.pipelines.models.encoder.layout import TOKENIZER
from lexstream.pipelines.models.encoder.preparer import EncoderPreparer
from lexstream.pipelines.models.encoder.pretrained import cut, save_tokenizer
from lexstream.pipelines.models.encoder.runtimes import NetworkSpec, from_arrays
from lexstream.pipelines.models.encoder.runtimes.plain import PlainRuntime
from lexstream.pipelines.models.hardware import CPU
from tests.support.toy_encoder import SPECIAL, toy_encoder, toy_recipe, toy_rows, train_toy

WORDS = ["закон", "law", "tax", "ж", "x", "7", "§", "νόμος", "φόρ", "πλοί", "ω", "2004", "1999"]
ENDINGS = ["es", "ов", "s", "ος", "ων"]
TEXTS = ["ΝΌΜΟΣ φόρος 2004 law", "νόμος φόρων"]
SPEC = NetworkSpec(levels=[0], taps=[4], pooling="mean", pooler=False)


def word_piece(folder):
    """Its special tokens lie behind unused ones, as in BERT."""
    pieces = [SPECIAL[0], "[unused0]", *SPECIAL[1:], *WORDS, *(f"##{ending}" for ending in ENDINGS)]
    toy_encoder(folder)
    BertTokenizer({piece: n for n, piece in enumerate(pieces)}, strip_accents=False).save_pretrained(folder)
    return folder


def unigram(folder, model=None):
    pieces = [
        "<s>",
        "<pad>",
        "▁да",
        "<unk>",
        "</s>",
        "▁",
        *(f"▁{word}" for word in WORDS),
        *ENDINGS,
        "<mask>",
    ]
    tokenizer = Tokenizer(model or models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 4), ("<s>", 0))
    tokenizer.add_special_tokens(["<s>", "<pad>", "</s>", "<mask>"])
    toy_encoder(folder, "xlm-roberta", pad_token_id=1, eos_token_id=4)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module", params=[word_piece, unigram])
def source(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp("source"))


def cut_copy(source, texts, folder):
    cut(toy_recipe(source), texts, folder)
    return folder


def words_of(folder):
    return {piece.lstrip("▁#") for piece in Tokenizer.from_file(str(folder / TOKENIZER)).get_vocab()}


def test_the_corpus_its_script_and_single_signs_stay(source, tmp_path):
    gone = words_of(source) - words_of(cut_copy(source, TEXTS, tmp_path))
    assert gone - {"[unused0]", "да"} == {"закон", "ж", "ов", "tax", "es", "1999"}


def test_a_latin_corpus_keeps_only_the_words_that_it_uses(source, tmp_path):
    kept = words_of(cut_copy(source, ["law"], tmp_path))
    assert kept & {*WORDS, *ENDINGS} == {"law", "x", "s", "7", "§"}


def test_seen_and_unseen_words_of_the_script_get_the_states_that_they_had(source, tmp_path):
    states = []
    for folder in (source, cut_copy(source, TEXTS, tmp_path / "cut")):
        save_tokenizer(toy_recipe(folder), tmp_path)
        features = EncoderPreparer(tmp_path, toy_recipe(folder)).prepare("law 2004 πλοίων 7 § 漢", "el")
        states.append(PlainRuntime(folder, SPEC, CPU)(from_arrays(features.arrays)))
    np.testing.assert_allclose(*states, atol=0.01)


def test_cutting_a_cut_encoder_gives_what_cutting_the_original_does(source, tmp_path):
    direct = cut_copy(source, TEXTS, tmp_path / "direct")
    wider = cut_copy(source, [*TEXTS, "tax"], tmp_path / "wider")

    assert "tax" in words_of(wider)
    for number, folder in enumerate((direct, wider)):
        assert checksums(cut_copy(folder, TEXTS, tmp_path / str(number))) == checksums(direct)


def test_another_kind_of_tokenizer_is_named(tmp_path):
    source = unigram(tmp_path / "source", models.BPE({"a": 0, "b": 1}, []))
    with pytest.raises(RecipeError, match=r"needs a Unigram or WordPiece tokenizer, but .* is BPE"):
        cut_copy(source, TEXTS, tmp_path / "cut")


def test_no_folder_is_overwritten(source):
    with pytest.raises(RecipeError, match="is not empty"):
        cut_copy(source, TEXTS, source)


def test_a_bundle_keeps_the_words_of_validation_rows_and_names_but_not_of_test_rows(encoder, tmp_path):
    rows = toy_rows()
    for row in rows:
        row.text = row.text.replace("income", "") + {"validation": " rail", "test": " περι"}.get(
            row.split, ""
        )
    bundle = train_toy(encoder, tmp_path / "out", rows, vocabulary="corpus", weights="int8")
    (prediction,) = bundle.predictor.predict([bundle.preparer.prepare("transport sea ferry περι", "en")])
    taxonomy = bundle.manifest.taxonomy

    assert words_of(encoder) - words_of(bundle.folder) == {"νομος", "περι", "φορων"}
    assert (
        prediction.scores[taxonomy.index["transport", "sea"]] == prediction.scores[taxonomy.levels[1]].max()
    )
    assert bundle.manifest.recipe["encoder"] == str(encoder)
