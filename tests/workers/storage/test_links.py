"""Nothing outside the inbox, or outside a folder of the store, is read or written through a link."""

import json

import pytest

from lexstream.pipelines.errors import CorpusError, LexstreamError
from lexstream.pipelines.recipes import load_recipe
from lexstream.workers.errors import LinkLeadsOutError
from lexstream.workers.retraining.data import Snapshot
from lexstream.workers.review.reclassifying import selected
from lexstream.workers.storage.fence import Fence
from lexstream.workers.storage.folder import FolderStore, InboxFolder
from lexstream.workers.storage.store import Put
from tests.support.acts import AIR, VAT, chapter


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret.txt").write_text(VAT)
    return tmp_path / "outside/secret.txt"


@pytest.fixture
def inbox(bench):
    return bench.services.inbox.store.root


def outcomes(results):
    return {
        each["document"]["id"].rpartition("/inbox/")[2]: (each["error"] or {}).get("code", each["type"])
        for each in results
    }


def test_a_link_out_is_rejected_once_and_a_link_within_is_followed(bench, inbox, secret):
    bench.put("acts/air.txt", AIR)
    (inbox / "out.txt").symlink_to(secret)
    (inbox / "by way of.txt").symlink_to("out.txt")
    (inbox / "folder").symlink_to(secret.parent)
    (inbox / "through.txt").symlink_to("folder/secret.txt")
    (inbox / "relative.txt").symlink_to("../inbox/acts/air.txt")
    (inbox / "absolute.txt").symlink_to(inbox / "acts/air.txt")
    results = bench.sync()
    assert outcomes(results) == {
        **dict.fromkeys(["out.txt", "by way of.txt", "through.txt"], "link_not_followed"),
        **dict.fromkeys(["relative.txt", "absolute.txt"], "classified"),
    }
    assert "value added" not in json.dumps(results).lower()
    assert all("leads out" in letter.error.message for letter in bench.services.dead_letters)
    assert bench.sync() == [] and bench.system.is_settled()
    assert chapter(bench.put("out.txt", AIR)[0]) == "07" and secret.read_text() == VAT


def test_a_link_that_is_swapped_in_after_the_listing_is_not_followed(bench, inbox, secret):
    bench.system.put("a.txt", AIR)
    bench.system.put("folder/secret.txt", AIR)
    bench.list()
    (inbox / "a.txt").unlink()
    (inbox / "a.txt").symlink_to(secret)
    (inbox / "folder").rename(inbox / ".aside")
    (inbox / "folder").symlink_to(secret.parent)
    bench.work()
    assert outcomes(bench.sync()) == {"a.txt": "link_not_followed"}


def test_a_link_that_is_swapped_in_after_the_check_is_not_followed(tmp_path, secret, monkeypatch):
    root, check = tmp_path / "inbox", Fence.check
    store = InboxFolder(root, [])
    root.mkdir()
    store.put("folder/secret.txt", b"harmless")
    (root / "link").symlink_to("folder/secret.txt")

    def check_and_swap(fence, path):
        plain = check(fence, path)
        (root / "folder").rename(root / "aside")
        (root / "folder").symlink_to(secret.parent)
        return plain

    monkeypatch.setattr(Fence, "check", check_and_swap)
    assert store.get("link") is None


def test_no_id_and_no_write_leads_through_a_linked_folder(bench, inbox, secret):
    (inbox / "folder").symlink_to(secret.parent)
    sources, store = bench.services.sources, bench.services.inbox.store
    for attempt in (
        lambda: selected(sources, [bench.system.id_of("folder/secret.txt")], ""),
        lambda: list(selected(sources, [], "folder/")),
        lambda: store.put("folder/new/a.txt", b"x"),
        lambda: store.put_if([Put("folder/a.txt", b"x", None)]),
        lambda: store.upload("folder/a.txt", secret),
        lambda: store.delete("folder/secret.txt"),
    ):
        with pytest.raises(LinkLeadsOutError, match="leads out"):
            attempt()
    assert list(secret.parent.iterdir()) == [secret]


def test_the_home_folder_is_no_part_of_an_inbox_in_which_it_lies(new_bench, tmp_path):
    inbox = tmp_path / "inbox"
    bench = new_bench(inbox=str(inbox), home=str(inbox / ".lexstream"))
    (inbox / ".lexstream/notes").write_text(VAT)
    (inbox / "a.txt").symlink_to(".lexstream/notes")
    assert outcomes(bench.sync()) == {"a.txt": "link_not_followed"}
    for key in (".lexstream/notes", "../inbox/.lexstream/notes"):
        with pytest.raises(LexstreamError, match="no document"):
            selected(bench.services.sources, [bench.system.id_of(key)], "")


def test_what_was_published_through_a_link_is_replaced(bench, inbox, secret, monkeypatch):
    (inbox / "a.txt").symlink_to(secret)
    (inbox / "folder").symlink_to(secret.parent)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(bench.services.inbox.store, "fence", Fence("/"))
        bench.touch("folder/secret.txt")
        assert list(map(chapter, bench.sync())) == ["09", "09"]
    results = bench.sync()
    assert outcomes(results) == {"a.txt": "link_not_followed", "folder/secret.txt": "withdrawn"}
    assert [(each["document"]["title"], each["labels"]) for each in results] == [(None, [])] * 2


def test_training_data_may_lie_on_another_volume_but_no_link_leads_out_of_it(tmp_path):
    (tmp_path / "volume/tax").mkdir(parents=True)
    (tmp_path / "store").mkdir()
    (tmp_path / "store/training").symlink_to(tmp_path / "volume")
    store = FolderStore(tmp_path / "store")
    store.put("token", b"secret")
    store.put("training/tax/vat/a.txt", VAT.encode())
    (tmp_path / "volume/tax/vat/b.txt").symlink_to("a.txt")
    assert store.get("training/tax/vat/b.txt").data == VAT.encode()
    (tmp_path / "volume/tax/vat/c.txt").symlink_to(tmp_path / "store/token")
    with pytest.raises(CorpusError, match=r"c\.txt is a link"):
        Snapshot(store, "tax", tmp_path / "snapshot").rows(load_recipe("linear"))
