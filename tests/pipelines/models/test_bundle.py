import json

import pytest

from lexstream.pipelines.errors import DamagedBundleError, NewerBundleError
from lexstream.pipelines.models.bundle import MANIFEST, Bundle
from lexstream.pipelines.text.language import current_processing, format_1_processing
from lexstream.pipelines.text.lemmas import lemmas
from lexstream.pipelines.text.stems import Stemmer
from lexstream.schemas.manifest import LanguageRules
from tests.support.toy_directory import toy_rows, train_toy


@pytest.fixture
def folder(tmp_path):
    return train_toy(tmp_path / "model").folder


def rewrite(folder, **changes):
    manifest = folder / MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | changes))


LINEAR = {"name": "linear", "family": "linear"}


@pytest.mark.parametrize(
    ("change", "kind", "cause"),
    [
        ({"format_version": 4}, NewerBundleError, "version 4"),
        ({"family": "forest"}, NewerBundleError, "the family forest"),
        ({"recipe": LINEAR | {"trees": 3}}, NewerBundleError, "the recipe key `trees`"),
        ({"family": "bilstm", "recipe": LINEAR | {"pooling": "max"}}, NewerBundleError, "`pooling`"),
        ({"text": {"version": 99, "simplemma": "2", "languages": {}}}, NewerBundleError, "processing 99"),
        ({"recipe": LINEAR | {"balance": "x"}}, DamagedBundleError, "manifest is invalid"),
        ({"text": None}, DamagedBundleError, "manifest is invalid"),
        ({"calibration": [{}]}, DamagedBundleError, "differ in depth"),
        ({"taxonomy": {"nodes": []}}, DamagedBundleError, "manifest is invalid"),
        ({"checksums": {"../other": ""}}, DamagedBundleError, "outside its folder"),
    ],
)
def test_a_manifest_that_could_not_serve_is_refused_as_newer_or_as_corrupt(folder, change, kind, cause):
    rewrite(folder, **change)
    with pytest.raises(kind, match=cause) as refusal:
        Bundle.open(folder)
    is_newer = kind is NewerBundleError
    assert ("newer format" in str(refusal.value), "corrupt" in str(refusal.value)) == (is_newer, not is_newer)


def test_a_bundle_keeps_the_stop_words_that_it_was_trained_with(folder, monkeypatch):
    rows = toy_rows()[:5]
    before = Bundle.open(folder).raw_scores(rows)
    monkeypatch.setitem(current_processing().languages, "en", LanguageRules(stop_words=rows[0].text))
    assert (Bundle.open(folder).raw_scores(rows) == before).all()
    rewrite(folder, text=current_processing().model_dump())
    assert (Bundle.open(folder).raw_scores(rows) != before).any()


def test_the_text_code_gives_what_bundles_of_text_version_1_were_trained_on(tmp_path):
    """If this fails, raise TEXT_VERSION and keep the old behaviour for the bundles that name it."""
    stemmer, german = Stemmer(tmp_path, format_1_processing()), "Die Einfuhrzölle gemäß 2006/112/EG"
    assert list(stemmer.stems(german, "de")) == ["einfuhr", "2006/112", "eg"]
    assert list(stemmer.stems("τῆς Κυβερνήσεως NOMOΣ ἀρχήν", "el")) == ["κυβερνη", "νομοσ", "αρχη"]
    assert list(stemmer.stems("la pêche de l'État", "fr")) == ["la", "peche", "de", "etat"]
    assert lemmas(german, "de", format_1_processing()) == ["einfuhrzoll", "eg"]


def test_an_altered_file_is_refused_by_name(folder):
    (folder / "stems.json").write_text("[]")
    with pytest.raises(DamagedBundleError, match=r"stems\.json is missing or altered"):
        Bundle.open(folder)
