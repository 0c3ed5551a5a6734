"""A decision acts on what its editor saw, and the history says who did what."""

import pytest

from lexstream.workers.decisions.deciding import ConflictError
from tests.support.acts import AIR, FRENCH
from tests.support.editing import decide
from tests.support.serving import TOKENS, bearer

ELENI, OMAR = map(bearer, ("Ελένη", "omar"))


@pytest.fixture
def bench(new_bench):
    routes = [{"models": ["eu-directory"], "label_language": "document"}]
    return new_bench(http={"tokens": TOKENS}, routes=routes)


@pytest.fixture
def api(bench, serve):
    client = serve(bench.system)
    client.headers.update(ELENI)
    client.put("v1/inbox/a", content=AIR)
    bench.sync()
    document = {"document": bench.system.id_of("a")}
    client.send_decision = lambda who, **sent: client.post("v1/decisions", json=document | sent, headers=who)
    client.review = lambda: client.get("v1/review", params=document).json()
    client.past = lambda: client.get("v1/history", params=document).json()["history"]
    return client


def ids(holder):
    return [label["id"] for label in holder["labels"]]


@pytest.mark.parametrize("is_published", [False, True])
def test_nobody_approves_labels_that_she_never_saw(bench, api, is_published):
    seen = api.review()
    theirs = api.send_decision(OMAR, action="correct", labels=["04"], seen=seen["revision"]).json()
    if is_published:
        bench.sync()
    approval = {"action": "approve", "seen": seen["revision"]}
    assert api.send_decision(ELENI, **approval).status_code == 409
    assert [ids(each) for each in api.past() if each["refused"]] == [ids(seen)]
    assert api.send_decision(ELENI, **approval, overrules=seen["revision"]).status_code == 409
    assert api.send_decision(ELENI, **approval, overrules=theirs["revision"]).is_success
    (result,) = bench.sync()
    assert (ids(result), result["review"]["by"]) == (ids(seen), "Ελένη")


def test_a_repeated_command_overrules_with_her_own_labels(bench):
    (first,) = bench.put("a", AIR)
    decide(bench.system, "a", "correct", "04", by="bo")
    with pytest.raises(ConflictError):
        decide(bench.system, "a", "approve")
    bench.sync()
    decide(bench.system, "a", "approve")
    assert ids(bench.sync()[0]) == ids(first)


def test_an_undo_takes_back_the_decision_that_it_names_and_a_colleagues_only_if_it_says_so(api):
    hers = api.send_decision(ELENI, action="correct", labels=["04"]).json()
    his = api.send_decision(OMAR, action="correct", labels=["09"], seen=hers["revision"]).json()
    assert api.send_decision(ELENI, action="undo", undoes=hers["number"]).status_code == 409
    assert api.send_decision(ELENI, action="undo", undoes=his["number"]).status_code == 403
    assert api.send_decision(ELENI, action="undo", seen=his["revision"]).status_code == 403
    assert api.send_decision(ELENI, action="undo", undoes=99).status_code == 404
    for _ in range(2):
        reply = api.send_decision(ELENI, action="undo", undoes=his["number"], undo_others=True)
        assert ids(reply.json()) == ["04"]


def test_a_broader_label_is_not_dropped_in_silence(api):
    (note,) = api.send_decision(ELENI, action="correct", add=["07"]).json()["notes"]
    assert "07 TRANSPORT POLICY is not listed" in note


def test_the_history_says_who_put_a_file_back_and_whose_labels_it_has(bench, api):
    api.send_decision(ELENI, action="correct", labels=["04"])
    bench.sync()
    api.delete("v1/inbox/a", headers=OMAR)
    bench.sync()
    for _ in range(2):
        api.put("v1/inbox/a?by=someone", content=AIR, headers=OMAR)
    bench.sync()
    files = [(each["file"], each["by"]) for each in api.past() if each["file"]]
    assert files == [("uploaded", "Ελένη"), ("deleted", "omar"), ("uploaded", "omar"), ("replaced", "omar")]
    assert [api.past()[-1][name] for name in ("cause", "review", "by")] == ["new", "corrected", "Ελένη"]


def test_an_added_label_has_names_in_the_documents_language(bench, api):
    bench.put("a", FRENCH)
    receipt = api.send_decision(ELENI, action="correct", labels=["09"]).json()
    for holder in (receipt, api.review(), bench.sync()[0]):
        assert holder["labels"][0]["names"] == ["Fiscalité"]


def test_a_reader_sees_every_models_decision_and_no_reason(bench, api):
    api.send_decision(ELENI, action="correct", labels=["04"], reason="The minister rang")
    bench.sync()
    reply = api.get("v1/review/all", params={"document": bench.system.id_of("a")}, headers=bearer("rita"))
    assert [ids(each) for each in reply.json()["models"]] == [["04"]] and "minister" not in reply.text
