import http.client
import json
import socket
import time

import pytest
import schemathesis
from annif_client import AnnifClient

import lexstream
from lexstream.workers.runtime.server import new_server
from tests.pipelines.reading.builders import docx, word_paragraphs
from tests.support.acts import AIR, EXAMPLES, FISH, GREEK_LAW, OMNIBUS, VAT, chapter
from tests.support.environment import SERVICES, missing
from tests.support.serving import TOKENS, conformance_checks

SUGGEST = "v1/projects/eu-directory/suggest"


def chapters(reply):
    assert reply.status_code == 200, reply.text
    return [chapter(each) if each["labels"] else each["error"]["code"] for each in reply.json()["results"]]


def test_command_queue_http_and_library_give_the_same_labels(bench, alone, tmp_path):
    files = {path.name: path.read_bytes() for path in EXAMPLES.iterdir()} | {
        "w.docx": docx(word_paragraphs(VAT))
    }
    (folder := tmp_path / "files").mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)
        bench.system.put(name, data)
    ways = [
        map(json.loads, bench.system.run("classify", "--json", folder).stdout.splitlines()),
        bench.sync(),
        alone.post("v1/classify", files=[("file", each) for each in files.items()]).json()["results"],
        [lexstream.classify(path).model_dump(mode="json") for path in folder.iterdir()],
    ]
    said = [{r["document"]["sha256"]: (r["labels"], r["ranking"]) for r in results} for results in ways]
    assert len(said[0]) == 5 and said == [said[0]] * 4


@pytest.mark.parametrize(
    "sent",
    [
        {"json": {"text": AIR}},
        {"json": {"documents": [{"text": AIR, "id": "a"}], "model": "eu-directory"}},
        {"content": AIR.encode("utf-16")},
        {"files": {"upload": ("πτήση.txt", AIR.encode())}},
        {"files": {"text": (None, AIR)}},
        {"data": {"text": AIR}},
        {"content": AIR, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        {
            "content": json.dumps({"text": AIR}),
            "headers": {"content-type": "application/x-www-form-urlencoded"},
        },
    ],
)
def test_a_text_may_be_sent_in_any_usual_way_and_nothing_is_stored(alone, sent):
    assert chapters(alone.post("v1/classify", **sent)) == ["07"]
    assert [path.name for path in alone.backend.settings.home.iterdir()] == [".http-token"]


def test_a_batch_keeps_its_order_and_one_bad_document_fails_no_other(alone):
    documents = [{"text": VAT}, {"text": " "}, {"text": AIR, "language": "tr"}, {"text": f"<html>{AIR}"}]
    reply = alone.post("v1/classify", json={"documents": documents})
    assert chapters(reply) == ["09", "empty", "unsupported_language", "07"]


def test_options_give_articles_names_and_the_text_that_offsets_count_in(alone):
    options = {"articles": True, "include_text": True, "label_language": "el"}
    reply = alone.post("v1/classify", params=options, json={"text": OMNIBUS, "metadata": {"a": 1}}).json()
    (result,), (extracted,) = reply["results"], reply["texts"]
    evidence = result["labels"][0]["evidence"][0]
    assert extracted["text"][evidence["start"] : evidence["end"]] == evidence["text"]
    assert len(result["segments"]) == len(extracted["pieces"]) == 4
    assert not result["labels"][0]["names"][0].isascii() and result["document"]["metadata"] == {"a": 1}


@pytest.mark.parametrize(
    ("sent", "status", "cause"),
    [
        ({"json": {"txt": AIR}}, 422, "`text`"),
        ({"json": {"text": 7}}, 422, "text: "),
        ({"content": "{", "headers": {"content-type": "application/json"}}, 422, "JSON"),
        ({}, 422, "Nothing was sent"),
        ({"json": {"text": AIR, "model": "nobody"}}, 404, "nobody"),
        ({"json": {"documents": [{"text": AIR}] * 41}}, 413, "http.max_batch"),
    ],
)
def test_a_bad_request_is_told_why(alone, sent, status, cause):
    reply = alone.post("v1/classify", **sent)
    assert reply.status_code == status and cause in reply.json()["detail"]


def test_each_routed_model_answers_and_only_the_settings_may_name_a_folder(
    new_system, serve, second_model, alone, monkeypatch, tmp_path
):
    client = serve(new_system(routes=[{"models": ["eu-directory", second_model]}]))
    names = [r["model"]["name"] for r in client.post("v1/classify", json={"text": AIR}).json()["results"]]
    assert names == ["eu-directory", "second"]
    assert client.post("v1/projects/second/suggest", data={"text": AIR}).is_success
    monkeypatch.chdir(tmp_path)
    for folder in (second_model, "second"):
        assert alone.post("v1/classify", json={"text": AIR, "model": folder}).status_code == 404


def test_without_redis_the_status_says_what_is_missing(alone):
    reply = alone.get("v1/status")
    assert reply.status_code == 503 and "lexstream up" in reply.json()["detail"]


def test_annifs_client_needs_only_the_address_even_with_tokens(new_system, serve):
    address = str(serve(new_system(http={"tokens": TOKENS})).base_url)
    annif = AnnifClient(address.replace("//", "//any:of-a-reader@") + "v1/")
    assert annif.api_info["version"] and annif.projects[0] == annif.get_project("eu-directory")
    suggested = annif.suggest("eu-directory", AIR, limit=40)
    scores = {each["notation"]: each["score"] for each in suggested}
    assert len(scores) > 30 and list(scores.values()) == sorted(scores.values(), reverse=True)
    assert {"notation": "07.40", "label": "Air transport"}.items() < suggested[1].items()
    for level in lexstream.classify(text=AIR).ranking:
        assert scores[level[0].id] == pytest.approx(level[0].score, abs=1e-4)
    assert annif.suggest("eu-directory", AIR, threshold=0.5) == [s for s in suggested if s["score"] >= 0.5]
    batch = annif.suggest_batch("eu-directory", [{"text": FISH, "document_id": "a"}, {"text": ""}], limit=1)
    found = [(each["document_id"], [s["notation"] for s in each["results"]]) for each in batch]
    assert found == [("a", ["04"]), (None, [])]
    with pytest.raises(ValueError, match="nobody"):
        annif.suggest("nobody", AIR)


def test_labels_are_named_in_the_language_asked_for(alone):
    (best,) = alone.post(SUGGEST, data={"text": FISH, "language": "de", "limit": 1}).json()["results"]
    assert "fisch" in best["label"].lower()


def test_replies_conform_to_annifs_openapi_file(alone):
    file = SERVICES / "annif/annif/openapi/annif.yaml"
    schema = schemathesis.openapi.from_path(file if file.exists() else missing("Annif's OpenAPI file"))
    project, batch = (
        "/projects/{project_id}",
        {"documents": [{"text": AIR}, {"text": "", "document_id": "a"}]},
    )
    calls = [
        (200, "GET", "/", None),
        (200, "GET", "/vocabs", None),
        (200, "GET", "/projects", None),
        (200, "GET", project, None),
        (200, "POST", f"{project}/suggest", {"text": AIR, "limit": 3, "metadata_title": "Flights"}),
        (400, "POST", f"{project}/suggest", {"text": AIR, "limit": -1}),
        (400, "POST", f"{project}/suggest", {"text": AIR, "language": "xx"}),
        (200, "POST", f"{project}/suggest-batch", batch),
        (400, "POST", f"{project}/suggest-batch", {"documents": [{"text": AIR}] * 33}),
        (403, "POST", f"{project}/learn", []),
        (404, "POST", f"{project}/suggest", {"text": AIR}),
    ]
    for status, method, path, body in calls:
        named = {"project_id": "nobody" if status == 404 else "eu-directory"} if project in path else {}
        case = schema[path][method].Case(path_parameters=named, **({} if body is None else {"body": body}))
        reply = case.call(base_url=f"{alone.base_url}v1")
        assert reply.status_code == status, (path, reply.text)
        case.validate_response(reply, checks=conformance_checks())


def test_greek_law_gets_greek_topics_which_is_an_annif_project_too(alone):
    (result,) = alone.post("v1/classify", json={"text": GREEK_LAW}).json()["results"]
    suggested = alone.post("v1/projects/greek-topics/suggest", data={"text": GREEK_LAW}).json()["results"]
    assert result["model"]["name"] == "greek-topics"
    assert suggested[0]["notation"] == result["ranking"][0][0]["id"]


def test_an_idle_connection_outlasts_a_load_balancers(alone):
    assert new_server(alone.backend).config.timeout_keep_alive > 60
    with socket.create_connection((alone.base_url.host, alone.base_url.port), timeout=30) as connection:
        for idle_seconds in (0, 6):  # uvicorn's own limit is 5
            time.sleep(idle_seconds)
            connection.sendall(b"GET /v1/ HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
            reply = http.client.HTTPResponse(connection)
            reply.begin()
            assert reply.status == 200 and b"lexstream" in reply.read()
