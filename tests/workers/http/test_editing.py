import csv
import io
import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.strategies import booleans, one_of

from lexstream.pipelines.models.bundle import Bundle
from lexstream.workers.services import Services
from tests.support.acts import AIR, FISH, VAT, chapter
from tests.support.amended_act import ACT, AMENDED
from tests.support.bench import Bench
from tests.support.serving import TOKENS, bearer, conformance_checks, serving

ELENI, OMAR, ADA = map(bearer, ("Ελένη", "omar", "ada"))
EXAMPLES = int(os.environ.get("API_EXAMPLES", 12))  # for each route


@pytest.fixture
def bench(new_bench):
    return new_bench(http={"tokens": TOKENS})


@pytest.fixture
def api(bench, serve):
    for key, content in {
        "air.txt": AIR,
        "fish.html": FISH,
        "νόμοι/vat #1.txt": VAT,
        "empty.txt": " ",
    }.items():
        bench.system.put(key, content)
    bench.sync()
    client = serve(bench.system)
    client.headers.update(ELENI)
    client.follow()
    return client


def ids(labels):
    return [label["id"] for label in labels]


def unreviewed(api):
    return api.get("v1/results", params={"review": "none", "type": "classified"}).json()


def test_a_reader_sees_who_decided_but_not_why(bench, api):
    document = bench.system.id_of("air.txt")
    api.post("v1/decisions", json={"document": document, "action": "approve", "reason": "The minister rang"})
    for text in (AIR, VAT):  # as `review`, and then as `earlier_review`
        bench.put("air.txt", text)
        api.follow()
        for path in ("results", "history", "review"):
            asked = {} if path == "results" else {"document": document}
            seen = [
                api.get(f"v1/{path}", params=asked, headers=bearer(who)).text
                for who in ("rita", "omar", "ada")
            ]
            assert ["minister" in each for each in seen] == [False, True, True]
            assert "Ελένη" in seen[0]
        assert "minister" not in api.post("v1/export", json={"format": "csv"}, headers=bearer("rita")).text


def test_a_decision_is_signed_with_the_tokens_name_published_and_kept_in_the_history(bench, api):
    document = bench.system.id_of("νόμοι/vat #1.txt")
    item = api.get("v1/review", params={"document": document}).json()
    evidence = item["labels"][0]["evidence"][0]
    assert item["text"]["text"][evidence["start"] : evidence["end"]] == evidence["text"]
    sent = {
        "document": document,
        "action": "correct",
        "labels": ["Air transport"],
        "reason": "Λάθος",
        "by": "x",
    }
    receipt = api.post("v1/decisions", json=sent | {"seen": item["revision"]}).json()
    assert unreviewed(api)["total"] == 2  # before any worker has run
    (result,) = bench.sync()
    assert ids(result["labels"]) == ["07.40"] and result["review"]["by"] == "Ελένη"

    api.post("v1/decisions", json={"document": document, "action": "undo", "seen": receipt["revision"]})
    assert chapter(bench.sync()[0]) == "09"
    api.follow()
    assert unreviewed(api)["total"] == 3
    history = api.get("v1/history", params={"document": document}).json()["history"]
    assert [e["action"] or e["cause"] for e in history] == [
        "new",
        "correct",
        "corrected",
        "undo",
        "reclassified",
    ]


def test_the_second_editor_gets_409_and_a_batch_goes_on_past_it(bench, api):
    page = unreviewed(api)
    approvals = [
        {"document": result["document"]["id"], "action": "approve", "seen": seen}
        for result, seen in zip(page["results"], page["revisions"], strict=True)
    ]
    assert api.post(
        "v1/decisions", json=approvals[0] | {"action": "correct", "add": ["03"]}, headers=OMAR
    ).is_success
    refused = api.post("v1/decisions", json=approvals[0])
    assert refused.status_code == 409 and "omar corrected" in refused.json()["detail"]
    batch = [*approvals, {"document": "/etc/hostname", "action": "approve"}]
    outcomes = [each["outcome"] for each in api.post("v1/decisions/batch", json={"decisions": batch}).json()]
    assert outcomes == ["conflict", "recorded", "recorded", "refused"]
    assert sorted(r["review"]["by"] for r in bench.sync()) == ["omar", "Ελένη", "Ελένη"]


@pytest.mark.parametrize("mistake", [{"action": "approve", "add": ["03"]}, {}, {"labels": ["no such label"]}])
def test_a_mistaken_decision_records_nothing(bench, api, mistake):
    document = bench.system.id_of("air.txt")
    assert (
        api.post("v1/decisions", json={"document": document, "action": "correct"} | mistake).status_code
        == 400
    )
    assert bench.services.decisions.of(document) == []


def test_no_file_is_read_that_has_no_result(bench, api, tmp_path):
    (tmp_path / "private.txt").write_text(AIR)
    bench.system.put("unlisted.txt", AIR)
    for document in (
        tmp_path / "private.txt",
        *map(bench.system.id_of, ["../../../private.txt", "unlisted.txt"]),
    ):
        for path in ("v1/review", "v1/history"):
            assert api.get(path, params={"document": str(document)}).status_code == 404


@pytest.mark.parametrize("in_bucket", [False, True])
def test_a_submitted_file_is_classified_and_a_deleted_one_withdrawn(
    new_system, redis, serve, request, in_bucket
):
    bench = Bench(new_system(redis=redis, minio=request.getfixturevalue("minio") if in_bucket else None))
    api, path = serve(bench.system), "v1/inbox/2024/πτήση %2B%3F.txt"
    submitted = api.put(path, content=AIR).json()
    (result,) = bench.sync()
    assert submitted == {
        "document": bench.system.id_of("2024/πτήση +?.txt"),
        "sha256": result["document"]["sha256"],
        "sequence": 0,
    }
    api.follow()
    assert api.get("v1/results", params={"q": "ΠΤΗΣΗ"}).json()["results"] == [result]
    assert api.put(path, content=VAT, headers={"if-none-match": "*"}).status_code == 412
    assert [api.delete(path).status_code for _ in range(2)] == [204, 404]
    assert [each["type"] for each in bench.sync()] == ["withdrawn"]


def test_a_key_cannot_lead_out_of_the_inbox_or_be_one_that_is_never_read(bench, api, tmp_path, serve):
    (tmp_path / "outside").mkdir()
    (bench.services.inbox.store.root / "link").symlink_to(tmp_path / "outside")
    for key in (
        "%2e%2e/a",
        "a%2F..%2F..%2Fa",
        "%2Fa",
        "a/",
        ".a",
        "a.tmp",
        "a%00",
        "a%5Cb",
        "%ff",
        "a" * 256,
    ):
        assert api.put(f"v1/inbox/{key}", content=AIR).status_code == 422, key
    for key in ("link/a", "air.txt/a", "νόμοι"):
        assert api.put(f"v1/inbox/{key}", content=AIR).status_code == 409, key
    assert bench.sync() == [] and not any((tmp_path / "outside").iterdir())
    bench.system.configure(inbox=str(tmp_path / "outside"))
    assert "only read" in serve(bench.system).put("v1/inbox/a", content=AIR, headers=ADA).json()["detail"]


def test_an_export_holds_the_selection_or_all_that_meet_the_filter(bench, api):
    def documents(**asked):
        text = api.post("v1/export", json={"format": "csv"} | asked).content.decode("utf-8-sig")
        return [row["document"] for row in csv.DictReader(io.StringIO(text))]

    air, fish = map(bench.system.id_of, ("air.txt", "fish.html"))
    assert documents(results=[{"document": air, "model": "eu-directory"}]) == [air]
    assert documents(filter={"label": ["04"]}) == [fish]


def test_a_server_that_has_not_caught_up_with_the_store_neither_exports_nor_turns_a_page(bench, api, serve):
    cursor = api.get("v1/results", params={"limit": 1}).json()["next"]
    bench.put("later.txt", AIR)
    restarted = serve(bench.system)
    restarted.headers.update(ELENI)
    assert restarted.get("v1/results").json()["is_complete"] is False
    for reply in (restarted.post("v1/export", json={}), restarted.get(f"v1/results?cursor={cursor}")):
        assert reply.status_code == 503 and "being indexed" in reply.text
    restarted.follow()
    assert "later.txt" in restarted.post("v1/export", json={"format": "csv"}).text


def test_a_label_lists_only_its_own_models_results(new_bench, second_model, serve):
    bench = new_bench(routes=[{"models": ["eu-directory", second_model]}], http={"tokens": TOKENS})
    bench.system.put("air.txt", AIR)
    bench.sync()
    api = serve(bench.system)
    api.headers.update(ELENI)
    api.follow()

    def models(**wanted):
        return [each["model"]["name"] for each in api.get("v1/results", params=wanted).json()["results"]]

    assert models(label="second:07") == models(label="07", model="second") == ["second"]
    assert models(label="eu-directory:07") == ["eu-directory"]
    assert sorted(models(label="07")) == ["eu-directory", "second"]  # both give it the same name
    assert models(label="eurovoc:07") == models(label="second:07", model="eu-directory") == []
    assert api.get("v1/models/second/labels?q=07").json()["labels"][0]["model"] == "second"


def test_status_dead_letters_and_their_retry(bench, api):
    assert api.get("v1/status").json()["documents"]["total"] == 4
    (letter,) = api.get("v1/dead-letters").json()["dead_letters"]
    retried = api.post(
        "v1/dead-letters/retry", json={"documents": [letter["document"]["id"], "x"]}, headers=ADA
    )
    assert retried.json() == {"queued": 1} and bench.queued()[0].ids == [bench.system.id_of("empty.txt")]


def test_models_their_labels_and_a_diff(bench, api, second_model, tmp_path):
    bundle = Bundle.open(tmp_path / "second")
    bench.services.registry.add(bundle)
    bench.services.registry.promote("second", bundle.manifest.version)
    models = {each["name"]: each for each in api.get("v1/models").json()["models"]}
    assert models["eu-directory"]["is_routed"] and not models["second"]["is_routed"]
    assert api.get("v1/models/second/labels").json()["total"] == sum(models["second"]["labels"])
    diff = api.post(
        "v1/models/eu-directory/diff", json={"candidate": f"second@{bundle.manifest.version}"}
    ).json()
    assert (diff["documents"], diff["changed"]) == (3, 0)


def test_schemathesis_finds_no_server_error_and_no_reply_that_breaks_the_schema(bench, api):
    described, document = api.get("openapi.json").json(), bench.system.id_of("air.txt")
    config = schemathesis.Config.from_dict({"generation": {"mode": "all"}})
    checks = [schemathesis.checks.not_a_server_error, *conformance_checks()]
    for operation in schemathesis.openapi.from_dict(described, config=config).get_all_operations():
        strategies = [
            operation.ok().as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode
        ]

        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(one_of(strategies), booleans())
        def check(case, names_what_exists):
            for part in (case.path_parameters, case.query, case.body) if names_what_exists else ():
                known = {"model": "eu-directory", "project_id": "eu-directory", "document": document}
                if isinstance(part, dict):
                    part.update({key: value for key, value in known.items() if key in part})
            case.call_and_validate(base_url=str(api.base_url), headers=ADA, checks=checks)

        check()


def test_removing_what_is_gone_since_is_a_repeat_or_a_conflict(bench, api):
    document = bench.system.id_of("air.txt")
    item = api.get("v1/review", params={"document": document}).json()
    sent = {
        "document": document,
        "action": "correct",
        "remove": ["07"],
        "add": ["04"],
        "seen": item["revision"],
    }
    first, again = (api.post("v1/decisions", json=sent).json() for _ in range(2))
    bench.sync()

    late = api.post("v1/decisions", json=sent | {"add": ["03"]}, headers=OMAR)

    assert (first["number"], again["number"], late.status_code) == (1, 1, 409)
    assert "omar" in api.get("v1/history", params={"document": document}).text
    assert "needs `seen`" in api.post("v1/decisions", json={"document": document, "action": "undo"}).text


def test_input_as_a_browser_may_send_it(api):
    assert api.get("v1/results", params={"q": "air t"}).json()["total"] == 1
    assert api.post("v1/export", json={"label": ["07"]}).status_code == 422
    cut_in_an_emoji = b'{"documents": [{"text": "Air passengers", "metadata": {"title": "a\\ud83d"}}]}'
    reply = api.post(
        "v1/projects/eu-directory/suggest-batch",
        content=cut_in_an_emoji,
        headers={"content-type": "application/json"},
    )
    assert reply.status_code == 200


@pytest.mark.parametrize(("damaged", "sound"), [("eurovoc", "eu-directory"), ("eu-directory", "eurovoc")])
def test_a_model_that_does_not_open_stops_no_search_and_no_work_on_another(new_bench, damaged, sound):
    bench = new_bench(http={"tokens": TOKENS}, routes=[{"models": ["eu-directory", "eurovoc"]}])
    bench.put("cod.txt", ACT)
    results = {each["model"]["name"]: each for each in bench.put("cod.txt", AMENDED)}
    bench.system.services.store.put(f"models/{damaged}/current.json", b"rot")
    services = Services(bench.system.services.settings)  # a server that has never opened it
    with serving(services) as api:
        api.headers.update(ELENI)
        api.follow()
        for model, result in results.items():
            own = result["labels"][0]["id"]
            for label in (own, f"{model}:{own}", *(["04"] if model == "eu-directory" else [])):
                found = api.get("v1/results", params={"label": label}).json()["results"]
                assert [each["model"]["name"] for each in found] == [model], label
        about = results[sound]["document"]
        for path in ("history", "review/all", "redline"):
            api.get(f"v1/{path}", params={"document": about["id"]}).raise_for_status()
        api.get("v1/timeline", params={"act": about["act"]}).raise_for_status()
        sent = {"document": about["id"], "action": "correct", "labels": ["04"]}
        assert api.post("v1/decisions", json=sent | {"model": sound}).json()["is_forwarded"]
        assert api.post("v1/decisions", json=sent | {"model": damaged}).status_code == 503
        api.put("v1/inbox/cod.txt", content=ACT).raise_for_status()


def test_acts_show_under_one_model_with_their_newest_copies_first(new_bench, serve):
    routes = [{"models": ["eurovoc"], "prefix": "a"}, {"models": ["eu-directory", "eurovoc"]}]
    bench = new_bench(http={"tokens": TOKENS}, routes=routes)
    for key, text in {"air.txt": AIR, "vat.txt": VAT, "amended.txt": AMENDED, "first.txt": ACT}.items():
        bench.put(key, text)
    api = serve(bench.system)
    api.headers.update(ELENI)
    api.follow()
    acts = api.get("v1/acts").json()["acts"]
    assert [each["result"]["model"]["name"] for each in acts] == ["eu-directory"] * 3
    asked = {"document": bench.system.id_of("amended.txt"), "model": "eu-directory"}
    copies = [each["result"] for each in api.get("v1/copies", params=asked).json()]
    assert [(each["document"]["id"].rpartition("/")[2], each["model"]["name"]) for each in copies] == [
        ("amended.txt", "eurovoc"),
        ("first.txt", "eu-directory"),
        ("first.txt", "eurovoc"),
    ]
