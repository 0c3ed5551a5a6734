"""What Annif's clients rely on: a vocabulary's URIs and languages, other origins, and redirects."""

import pytest

from lexstream.pipelines.models.bundle import BUILT_IN, read_manifest
from lexstream.pipelines.models.inputs import read_codes
from lexstream.schemas.taxonomy import Taxonomy
from lexstream.workers.http.vocabularies import AnnifVocabulary
from tests.support.acts import AIR
from tests.support.serving import TOKENS

SUGGEST = "v1/projects/eu-directory/suggest"
SITE = {"origin": "https://desk.example.org", "sec-fetch-site": "cross-site"}
READER = {"authorization": "Bearer of-a-reader"}
HARBOURS = "http://example.org/v/a"


@pytest.mark.parametrize("notation", ["", "07"])
@pytest.mark.parametrize("is_labelled_by_uri", [False, True])
def test_a_label_has_its_vocabularys_uri_names_and_languages(tmp_path, notation, is_labelled_by_uri):
    file = tmp_path / "vocabulary.csv"
    file.write_text(f"uri,notation,label_fi,label_sv\n{HARBOURS},{notation},satamat,hamnar\n")
    labels = read_codes(file)
    taxonomy = Taxonomy.from_paths([(HARBOURS,)]) if is_labelled_by_uri else Taxonomy.of_nodes(labels)
    own = {"taxonomy": taxonomy, "recipe": {"taxonomy": [label.model_dump(mode="json") for label in labels]}}
    vocabulary = AnnifVocabulary(read_manifest(BUILT_IN / "eu-directory").model_copy(update=own))
    (node,) = taxonomy.nodes
    assert vocabulary.uri(node) == HARBOURS
    assert (vocabulary.name(node), vocabulary.name(node, "sv")) == ("satamat", "hamnar")
    assert (vocabulary.main_language, vocabulary.languages) == ("fi", ["fi", "sv"])


@pytest.mark.parametrize(
    ("model", "main", "count"), [("eu-directory", "en", 24), ("eurovoc", "en", 24), ("greek-topics", "el", 1)]
)
def test_a_built_in_vocabulary_reports_the_languages_that_it_has(model, main, count):
    vocabulary = AnnifVocabulary(read_manifest(BUILT_IN / model))
    assert (vocabulary.main_language, len(vocabulary.languages)) == (main, count)


def test_a_named_site_may_ask_for_suggestions_and_for_nothing_else(new_system, serve):
    client = serve(new_system(http={"tokens": TOKENS, "suggest_origins": ["https://Desk.example.org/"]}))
    asking = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    for reply in (
        client.options(f"{SUGGEST}-batch", headers=SITE | asking),
        client.post(SUGGEST, data={"text": AIR}, headers=SITE | READER),
    ):
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (200, SITE["origin"])
        assert "access-control-allow-credentials" not in reply.headers
    other = SITE | READER | {"origin": "https://other.example.org"}
    assert client.post(SUGGEST, data={"text": AIR}, headers=other).status_code == 403
    assert client.post("v1/classify", json={"text": AIR}, headers=SITE | READER).status_code == 403
    assert "access-control-allow-origin" not in client.get("v1/projects", headers=SITE | READER).headers
    access = client.backend.access
    cookie = {"cookie": f"{access.cookie}={access.new_session('of-an-admin')}", "authorization": ""}
    assert client.get("v1/projects", headers=cookie).status_code == 200
    assert client.post(SUGGEST, data={"text": AIR}, headers=SITE | cookie).status_code == 401


def test_by_default_no_other_site_may_ask(alone):
    assert alone.post(SUGGEST, data={"text": AIR}, headers=SITE).status_code == 403


def test_a_redirect_keeps_the_scheme_of_a_proxy(alone):
    reply = alone.get("v1/projects/?a=1", follow_redirects=False)
    assert (reply.status_code, reply.headers["location"]) == (307, "/v1/projects?a=1")
