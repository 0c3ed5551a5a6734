import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import lexstream
from tests.support.acts import AIR, EXAMPLES, FISH, GREEK_LAW, OMNIBUS, VAT
from tests.support.bench import Bench
from tests.support.environment import ROOT


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def top(result):
    return result.labels[0].path_ids[0]


def test_importing_loads_nothing_of_the_engine():
    script = "import sys, lexstream; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"pydantic", "numpy", "lexstream.workers", "lexstream.pipelines"}.isdisjoint(loaded)
    assert all(getattr(lexstream, name).__name__ == name for name in lexstream.__all__)


def test_a_path_its_bytes_and_its_text_get_the_same_labels(tmp_path):
    path = EXAMPLES / "air-passengers.txt"
    result = lexstream.classify(path)
    assert isinstance(result, lexstream.Result) and top(result) == "07"
    assert (
        result.labels == lexstream.classify(path.read_bytes()).labels == lexstream.classify(text=AIR).labels
    )
    evidence = result.labels[0].evidence[0]
    assert lexstream.extract(str(path))[evidence.start : evidence.end] == evidence.text
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "opening", ["<html> ", '{"a": 1} ', "From: a@example.org\n\n", "%PDF-1.4 ", "\ud83d "]
)
def test_a_text_is_never_taken_for_a_file_format(opening):
    assert top(lexstream.classify(text=opening + AIR)) == "07"


def test_bad_input_is_a_rejected_result_and_a_mistake_is_an_exception():
    assert lexstream.classify(text=" ").error.code == "empty"
    assert lexstream.classify(text=AIR, language="tr").error.code == "unsupported_language"
    with pytest.raises(lexstream.RejectedError, match="empty"):
        lexstream.extract(b"")
    with pytest.raises(FileNotFoundError, match="text="):
        lexstream.classify(AIR)
    with pytest.raises(IsADirectoryError):
        lexstream.classify(EXAMPLES)
    with pytest.raises(TypeError):
        lexstream.classify()
    with pytest.raises(lexstream.LexstreamError, match="nobody"):
        lexstream.Model("nobody")


def test_a_model_takes_batches_and_threads():
    model = lexstream.Model(articles=True)
    assert model.name == "eu-directory" and model.version == model.classify(text=VAT).model.version
    air, fish, greek, vat = model.classify_files([EXAMPLES])
    assert (top(air), top(fish), greek.model.name, top(vat)) == ("07", "04", "greek-topics", "09")
    assert len(next(model.classify_texts([OMNIBUS])).segments) == 4
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda text: model.classify(text=text), [AIR, VAT] * 8)
    assert list(map(top, results)) == ["07", "09"] * 8


def test_greek_law_gets_greek_topics_unless_a_model_is_named():
    assert lexstream.classify(text=GREEK_LAW).model.name == "greek-topics"
    assert lexstream.Model("eu-directory").classify(text=GREEK_LAW).model.name == "eu-directory"


def test_a_model_without_a_name_is_the_first_routed_one_whatever_the_prefix(second_model, monkeypatch):
    routes = [{"models": [second_model, "absent"], "prefix": "new/"}, {"models": ["absent"]}]
    monkeypatch.setenv("LEXSTREAM_ROUTES", json.dumps(routes))
    assert [result.model.name for result in lexstream.Model().classify_texts([AIR])] == ["second"]


def test_a_bundle_that_was_trained_again_is_loaded_again(second_model, tmp_path):
    assert lexstream.classify(text=AIR, model=second_model).model.name == "second"
    manifest = tmp_path / "second/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": "later"}))
    assert lexstream.classify(text=AIR, model=second_model).model.version == "later"


def test_the_manuals_example_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    manual = (ROOT / "docs/api.md").read_text().partition("## Python")[2]
    exec(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    assert "07.40" in capsys.readouterr().out


@pytest.fixture(params=["stream", "kombu"])
def subscribed(request, new_system, redis, monkeypatch):
    bench = Bench(new_system(redis=redis, subscriptions=[{"name": "mine", "transport": request.param}]))
    monkeypatch.chdir(bench.system.folder)
    return bench


def publish(bench, **documents):
    for key, content in documents.items():
        bench.system.put(key, content)
    bench.list()
    bench.work()
    return [result.message for _, result in bench.services.archive.scan()]


def test_a_subscriber_drops_repeats_and_superseded_results_across_runs(subscribed, tmp_path):
    def run():
        with lexstream.Subscriber(timeout=0.1, state=tmp_path / "state") as results:
            assert (tmp_path / "state").stat().st_mode & 0o077 == 0
            return list(map(top, results))

    (old,), (new,) = publish(subscribed, a=AIR), publish(subscribed, a=FISH)
    modelless = json.dumps(json.loads(old) | {"model": None, "type": "rejected"}).encode()
    unknown = json.dumps(json.loads(new) | {"type": "of a later release"}).encode()
    queue = subscribed.services.announcer.queues["mine"]
    queue.send([new, old, modelless, unknown])
    assert run() == ["07", "04"]
    queue.send([old, new])
    assert run() == [] and queue.backlog() == 0


def test_a_result_comes_again_only_if_handling_it_failed(subscribed):
    publish(subscribed, a=AIR)
    with pytest.raises(KeyError), lexstream.Subscriber(timeout=5) as results:
        raise KeyError(next(results))
    with lexstream.Subscriber(timeout=5) as results:
        assert top(next(results)) == "07"
    assert list(lexstream.Subscriber(timeout=0.1)) == []


def test_a_subscriber_needs_only_an_address_and_outlasts_a_wipe(new_system, redis):
    bench = Bench(new_system(redis=redis))
    with lexstream.Subscriber(redis_url=redis.url, timeout=0.2) as results:
        publish(bench, a=AIR)
        assert bench.system.poll() and top(next(results)) == "07"  # the command's look takes nothing away
        redis.client.flushall()
        bench.build()
        bench.catch_up()
        publish(bench, b=VAT)
        assert list(map(top, results)) == ["09"]
        redis.kill()
        with pytest.raises(lexstream.LexstreamError, match="Redis"):
            next(results)
