from tests.support.amended_act import ACT, AMENDED


def test_two_files_in_either_order_or_two_texts_give_the_change_and_its_redline(alone):
    files = alone.post("v1/diff", files={"new": ("a.txt", AMENDED), "old": ("b.txt", ACT)}).json()
    texts = alone.post("v1/diff", json={"old": ACT, "new": AMENDED}).json()
    assert [segment["change"] for segment in files["segments"]] == ["amended", "added", "deleted"]
    assert {"kind": "inserted", "text": "750"} in files["redline"][0]
    assert (files["segments"], files["redline"]) == (texts["segments"], texts["redline"])


def test_a_missing_or_unreadable_version_is_refused_with_the_cause(alone):
    for sent, cause in [
        ({"files": {"old": ("a.txt", ACT)}}, "`old` and `new`"),
        ({"json": {"old": ACT}}, "new"),
        ({"files": {"old": ("a.txt", ""), "new": ("b.txt", ACT)}}, "the old file, a.txt"),
    ]:
        reply = alone.post("v1/diff", **sent)
        assert reply.status_code == 422 and cause in reply.json()["detail"]
