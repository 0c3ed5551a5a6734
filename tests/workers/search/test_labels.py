import pytest

from lexstream.pipelines.corpora.hierarchy import LabelHierarchy
from lexstream.pipelines.errors import LexstreamError
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle, read_manifest
from lexstream.workers.decisions.typed_labels import LabelFinder
from lexstream.workers.search.index import ResultFilter
from lexstream.workers.search.labels import LabelSearch, labels_meant


@pytest.fixture(scope="module")
def search():
    manifest = Bundle.open(BUILT_IN / "eu-directory").manifest
    air = next(node for node in manifest.taxonomy.nodes if node.id == "07.40")
    listed = [{"id": air.id, "path": list(air.path), "synonyms": ["civil aviation"]}]
    return LabelSearch(manifest.model_copy(update={"recipe": {"taxonomy": listed}}), "el")


@pytest.mark.parametrize(
    ("typed", "best"),
    [
        ("07.40", "07.40"),
        ("07.4", "07.40"),
        ("AIR tr", "07.40"),
        ("aviation", "07.40"),
        ("fisheries", "04"),
        ("αλιεια", "04"),
        ("air market operation", "07.40.20"),
    ],
)
def test_a_label_is_found_by_code_name_synonym_translation_or_path(search, typed, best):
    assert search.find(typed)[0].id == best


def test_the_synonym_is_shown_and_signs_alone_match_nothing(search):
    assert search.find("civil avi")[0].synonym == "civil aviation"
    assert search.find("%") == []


@pytest.mark.parametrize("language", [None, "de", "el"])
@pytest.mark.parametrize(
    ("typed", "best"), [("Mehrwertsteuer", "09.30.10"), ("Umsatzsteuer", "09.30.10"), ("pêche", "04")]
)
def test_a_word_of_any_language_finds_a_label(language, typed, best):
    found = LabelSearch(read_manifest(BUILT_IN / "eu-directory"), language).find(typed)
    assert best in [label.id for label in found[:3]]


@pytest.mark.parametrize(
    ("model", "typed", "word"),
    [
        ("greek-topics", "δήμοι", "ΔΗΜΩΝ"),
        ("greek-topics", "φόρου εισοδήματα", "ΦΟΡΟΣ ΕΙΣΟΔΗΜΑΤΟΣ"),
        ("eu-directory", "fishery", "FISHERIES"),
        ("eu-directory", "banking", "Banks"),
    ],
)
def test_a_word_finds_a_label_in_another_inflection(model, typed, word):
    found = LabelSearch(read_manifest(BUILT_IN / model)).find(typed)
    assert any(word in label.path[-1] for label in found[:3])
    assert not any("ΔΗΜΟΣΙ" in label.path[-1] and "ΔΗΜΩΝ" not in label.path[-1] for label in found)


@pytest.mark.parametrize(("latin", "greek"), [("3A", "3Α"), ("2B", "2Β"), ("2b", "2β")])
def test_a_code_is_found_in_either_alphabet(latin, greek):
    manifest = read_manifest(BUILT_IN / "greek-topics")
    search, finder = LabelSearch(manifest), LabelFinder(manifest.name, manifest.taxonomy)
    found = {each for typed in (latin, greek) for each in (search.find(typed)[0].id, finder.find(typed).id)}
    assert len(found) == 1 and found <= {latin.upper(), greek.upper()}


@pytest.fixture(scope="module")
def models():
    return {name: LabelHierarchy(read_manifest(BUILT_IN / name)) for name in ("eu-directory", "eurovoc")}


@pytest.mark.parametrize(
    ("named", "taken"),
    [
        ("eurovoc:13", "eurovoc:13"),
        ("eu-directory:13", "eu-directory:13.10"),
        ("13", "eu-directory:13"),
        ("4505", "eurovoc:4438"),  # air transport, and aircraft
        ("eurovoc:mt-7206", "eurovoc:1085"),  # Europe, and France
        ("retired:13", "retired:13"),
    ],
)
def test_a_label_stands_for_those_below_it_in_one_model_only(models, named, taken):
    meant = labels_meant(ResultFilter(label=[named]), models)
    owners = {model for model, _, id_ in (each.partition(":") for each in meant) if id_ and ":" not in id_}
    assert taken in meant and owners == {taken.partition(":")[0]}


def test_a_bare_id_of_two_different_labels_is_refused_unless_the_model_is_given(models):
    rivals = {"eurovoc": models["eurovoc"], "own": models["eu-directory"]}
    with pytest.raises(LexstreamError, match="eurovoc:13 or own:13"):
        labels_meant(ResultFilter(label=["13"]), rivals)
    assert "eurovoc:13" not in labels_meant(ResultFilter(label=["13"], model="own"), rivals)
