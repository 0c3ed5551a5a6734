"""A folder and a bucket keep the same promises."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from lexstream.workers.errors import OutageError
from lexstream.workers.storage import open_store
from lexstream.workers.storage.store import Put


@pytest.fixture(params=["folder", "bucket"])
def store(request, tmp_path, monkeypatch):
    if request.param == "folder":
        return open_store(str(tmp_path))
    minio = request.getfixturevalue("minio")
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.url)
    return open_store(f"s3://{minio.new_bucket()}/some/prefix")


def test_keys_come_back_as_they_were_written(store):
    keys = ["a b+c%20.txt", "ΦΕΚ/Α 10.pdf", "deep/er/still"]
    for key in keys:
        store.put(key, key.encode())
    listed = {entry.key: entry for entry in store.scan()}
    assert listed.keys() == set(keys)
    for key in keys:
        assert store.get(key).data == key.encode()
        assert store.get(key).entry.fingerprint == listed[key].fingerprint


def test_a_scan_resumes_after_any_key(store):
    for key in ("r/a/1", "r/a/2", "r/a.b/1", "r/b/1", "s/1"):
        store.put(key, b"x")
    keys = [entry.key for entry in store.scan("r/")]
    assert len(keys) == 4
    for number, key in enumerate(keys):
        assert [entry.key for entry in store.scan("r/", after=key)] == keys[number + 1 :]


def test_a_conditional_put_needs_the_object_as_it_was_read(store):
    assert store.put_if([Put("k", b"1", None)]) == [True]
    first = store.get("k").entry.fingerprint
    assert store.put_if([Put("k", b"2", None), Put("other", b"2", None)]) == [False, True]
    assert store.put_if([Put("k", b"3", first)]) == [True]
    assert store.put_if([Put("k", b"4", first)]) == [False]
    assert store.get("k").data == b"3"


def test_one_of_many_racing_writers_wins(store):
    store.put("k", b"start")
    seen = store.get("k").entry.fingerprint
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda n: store.put_if([Put("k", b"%d" % n, seen)])[0], range(8)))
    assert won.count(True) == 1
    assert store.get("k").data == b"%d" % won.index(True)


def test_an_oversized_object_is_not_read(store):
    store.put("big", b"x" * 100)
    stored = store.get("big", max_bytes=99)
    assert (stored.entry.size, stored.data) == (100, b"")


def test_a_missing_object_is_none_but_a_missing_store_is_an_outage(store):
    assert store.get("absent") is None
    gone = open_store("s3://no-such-bucket" if "://" in store.location else f"{store.location}unmounted")
    for request in (lambda: gone.get("k"), lambda: list(gone.scan()), lambda: gone.put("a/k", b"")):
        with pytest.raises(OutageError):
            request()


def test_a_refusal_is_an_outage_not_an_absence(minio, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.url)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(OutageError, match="Signature"):
        open_store(f"s3://{minio.new_bucket()}").get("k")


def test_a_file_name_that_is_not_utf8_is_still_a_document(tmp_path):
    (tmp_path / os.fsdecode("ΦΕΚ.txt".encode("cp1253"))).write_bytes(b"law")
    store = open_store(str(tmp_path))
    (entry,) = store.scan()
    assert entry.key == r"\xd6\xc5\xca.txt"
    assert store.get(entry.key).data == b"law"
