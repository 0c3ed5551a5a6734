"""A restore brings back what was lost, and loses nothing that was made since."""

import json
import re
import stat
import threading

import pytest
from filelock import FileLock

from lexstream.workers.archive.results import result_key
from lexstream.workers.backup import copying
from lexstream.workers.backup.backups import FOLDERS, MARKER, NOT_COPIED, Backup, BackupError
from lexstream.workers.backup.restoring import Restore, stopped
from lexstream.workers.errors import StoreOutageError
from lexstream.workers.review.purging import Purger
from lexstream.workers.storage import open_store
from tests.support import backups
from tests.support.act_versions import unpacked
from tests.support.acts import AIR, FISH, VAT
from tests.support.editing import corrected, decide
from tests.support.environment import ROOT
from tests.support.processes import wait_for

CURSOR = "cellar/bookmarks/feed.json"


@pytest.fixture
def place(tmp_path):
    return str(tmp_path / "backup")


def back_up(bench, place):
    services = bench.services
    return Backup(place, services.settings).make(services.store, services.inbox, with_inbox=True)[1]


def restore(bench, place, into_inbox=None, **options):
    services, backup = bench.services, Backup(place, bench.services.settings)
    done = Restore(backup, backup.whole(), services.store, services.sources, **options)
    done.require_same_installation()
    done.run(into_inbox=into_inbox, is_own_inbox=not services.settings.inbox)
    return done


def view(bench):
    """What the subscriber holds once all has settled: each document's chapter, by its file's name."""
    services = bench.services
    forwarder = services.decider.forwarder
    bench.build()
    bench.reconcile()
    for _ in range(2):
        forwarder.forward_pending()
        bench.sync()
    bench.catch_up()
    bench.system.poll(seconds=0.001)
    results = sorted(bench.system.received, key=lambda result: result["sequence"])
    last = {result["document"]["id"]: result for result in results}
    held = [
        (id_.rpartition("/")[2], each["labels"][0]["id"][:2]) for id_, each in last.items() if each["labels"]
    ]
    assert len(held) == len(dict(held))
    return dict(held)


def contents(store, prefix=""):
    return {entry.key: store.get(entry.key).data for entry in store.scan(prefix)}


@pytest.mark.parametrize("layout", ["default", "bucket"])
def test_the_manuals_commands_lose_nothing_that_was_made_since(new_bench, request, layout):
    bench = new_bench(**({"minio": request.getfixturevalue("minio")} if layout == "bucket" else {}))
    system, store, home = bench.system, bench.services.store, bench.services.settings.home
    for key in ("changed", "lost", "decided", "damaged"):
        bench.put(key, f"{AIR} {key}")
    store.put(CURSOR, b'{"position": "2026-01-01T00:00:00Z"}')
    private = [home / "redis/appendonly.aof", home / "cache/index", home / ".http-token"]
    for file in private:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("private, before")
    place = backups.back_up(system)

    for file in private:
        file.write_text("private, since")
    bench.put("changed", VAT)
    bench.put("uploaded", VAT)
    corrected(bench, "decided", "04")
    store.put(CURSOR, b'{"position": "2026-02-02T00:00:00Z"}')
    system.delete("lost")
    store.put(result_key(system.id_of("damaged"), "eu-directory"), b"\0")
    assert "Restored 3 objects" in backups.restore(system, place)

    assert b"2026-01-01" in store.get(CURSOR).data
    assert [file.read_text() for file in private] == ["private, since"] * 3
    assert view(bench) == {"changed": "09", "uploaded": "09", "decided": "04", "lost": "07", "damaged": "07"}
    if layout == "default":
        assert stat.S_IMODE((system.folder / "backup").stat().st_mode) == 0o700
        assert not any(b"private" in data for data in contents(open_store(place)).values())


def test_a_backup_in_a_bucket_fills_an_empty_store_in_another_place(
    bench, minio, redis, tmp_path, monkeypatch
):
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.url)
    monkeypatch.setattr(copying, "IN_MEMORY_BYTES", 1000)
    place = f"s3://{minio.new_bucket()}"
    bench.put("νόμοι/a", AIR * 3)
    bench.put("rejected", " ")
    corrected(bench, "νόμοι/a", "04")
    bench.services.store.put("training/tax/rows.jsonl", b"1" * 2000)
    back_up(bench, place)
    bench.services.store.put("training/tax/rows.jsonl", b"2" * 2000)
    assert back_up(bench, place).written == 1
    before = contents(bench.services.store)
    bench.system.configure(home=str(tmp_path / "another machine"))
    redis.client.flushall()
    restore(bench, place)
    after = contents(bench.services.store)
    assert after.keys() - before.keys() == {"controls/restored"}
    assert {key: after[key] for key in before} == before
    assert view(bench) == {"a": "04"}
    assert restore(bench, place).copier.written == 0


@pytest.mark.parametrize("lost_since", [[], ["results/", "decisions/"]])
def test_a_purged_text_does_not_come_back(bench, place, lost_since):
    services, secret = bench.services, f"Zanzibar\n{VAT}"
    bench.put("kept", AIR)
    bench.put("former name", secret)
    corrected(bench, "former name", "09")
    back_up(bench, place)
    bench.system.delete("former name")
    bench.system.put("a", secret)
    wait_for(lambda: view(bench) == {"kept": "07", "a": "09"})
    bench.system.delete("a")
    bench.sync()
    purger = Purger(services.intake, services.history, services.announcer)
    purger.purge(purger.find(bench.system.id_of("a"), ["eu-directory"]), "ana", None)
    for key in [key for prefix in lost_since for key in contents(services.store, prefix)]:
        services.store.delete(key)
    assert restore(bench, place).purged == [bench.system.id_of("former name")]
    assert view(bench) == {"kept": "07"}
    assert [key for key, data in contents(services.store).items() if b"Zanzibar" in unpacked(data)] == []
    if not lost_since:
        back_up(bench, place)
        assert not any(b"Zanzibar" in unpacked(data) for data in contents(open_store(place)).values())


@pytest.mark.parametrize("has_own_inbox", [True, False])
def test_what_was_deleted_since_comes_back_only_on_request(new_bench, tmp_path, place, has_own_inbox):
    bench = new_bench(**({} if has_own_inbox else {"inbox": str(tmp_path / "inbox")}))
    for key in ("kept", "deleted", "lost", "uploaded again"):
        bench.put(key, AIR)
    bench.put("rejected", " ")
    bench.system.delete("uploaded again")
    bench.sync()
    bench.system.put("uploaded again", VAT)  # the backup has the file, and still its withdrawal
    back_up(bench, place)
    for key in ("deleted", "rejected", "uploaded again"):
        bench.system.delete(key)
    bench.sync()
    bench.system.delete("lost")

    printed = bench.system.run("restore", place, "--inbox").stdout
    assert "Left out 2 of the backup's documents, deleted since. --with-deleted" in printed
    assert view(bench) == {"kept": "07", "lost": "07", "uploaded again": "09"}
    assert list(bench.services.dead_letters) == []
    assert "Left out" not in bench.system.run("restore", place, "--with-deleted").stdout
    assert view(bench) == {"kept": "07", "lost": "07", "uploaded again": "09", "deleted": "07"}


def test_a_move_of_the_inbox_is_not_taken_for_a_deletion(bench, place):
    for key in ("kept", "deleted", "lost"):
        bench.put(key, AIR)
    back_up(bench, place)
    bench.system.delete("deleted")
    bench.sync()
    moved = bench.services.inbox.store.root.rename(bench.system.folder / "moved")
    bench.system.configure(inbox=str(moved))
    assert view(bench) == {"kept": "07", "lost": "07"}
    bench.system.delete("lost")
    assert restore(bench, place, into_inbox=True).deleted == [bench.system.id_of("deleted")]
    assert view(bench) == {"kept": "07", "lost": "07"}


def test_what_was_undone_or_mended_since_stays_so(bench, place):
    bench.put("a", AIR)
    corrected(bench, "a", "04")
    bench.put("mended", " ")
    back_up(bench, place)
    decide(bench.system, "a", "undo")
    bench.put("mended", FISH)
    restore(bench, place)
    assert view(bench) == {"a": "07", "mended": "04"}
    assert contents(bench.services.store, "training/") == {} and list(bench.services.dead_letters) == []


def test_decisions_in_a_store_that_was_started_anew_follow_the_backups(bench, place):
    bench.put("a", AIR)
    corrected(bench, "a", "04")
    back_up(bench, place)
    for key in contents(bench.services.store, "decisions/"):
        bench.services.store.delete(key)
    bench.put("a", f"{AIR} Amended.")
    corrected(bench, "a", "09", by="bo")
    corrected(bench, "a", "15", by="bo")
    decide(bench.system, "a", "undo", by="bo")
    for _ in range(2):
        restore(bench, place)
    decisions = bench.services.decisions.of(bench.system.id_of("a"))
    assert [(each.number, each.by, each.undoes) for each in decisions] == [
        (1, "ana", None),
        (4, "bo", None),
        (5, "bo", None),
        (6, "bo", 5),
    ]
    assert view(bench) == {"a": "09"}


def test_an_inbox_outside_the_store_is_written_only_if_empty_or_asked(new_bench, tmp_path, place):
    bench = new_bench(inbox=str(tmp_path / "inbox"))
    for key in "ab":
        bench.put(key, AIR)
    back_up(bench, place)
    bench.system.delete("a")
    assert (restore(bench, place).left_out_of_inbox, bench.services.inbox.store.get("a")) == (1, None)
    assert restore(bench, place, into_inbox=True).copier.written == 1
    for key in "ab":
        bench.system.delete(key)
    assert restore(bench, place).copier.written == 2


def test_a_backup_follows_no_link_out_and_names_a_key_that_fits_no_folder(new_bench, minio, tmp_path, place):
    bench = new_bench()
    (tmp_path / "secret").write_text(VAT)
    (bench.services.inbox.store.root / "link").symlink_to(tmp_path / "secret")
    assert back_up(bench, place).failures == [] and contents(open_store(place), "inbox/") == {}
    bench = new_bench(minio=minio)
    bench.system.put(".hidden/a", AIR)
    bench.system.put("b", AIR)
    assert ".hidden/a" in bench.system.run("backup", place, status=1).stderr
    assert list(contents(open_store(place), "inbox/")) == ["inbox/b"]


def test_an_unsafe_backup_is_refused(bench, tmp_path, place):
    home = bench.services.settings.home
    for key in "ab":
        bench.put(key, AIR)
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers/mine.txt").write_text("mine")
    for wrong, cause in {
        home / "inbox/copy": "apart from",
        home.parent: "apart from",
        tmp_path / "papers": "neither empty",
        "https://example.org": "neither a folder",
    }.items():
        with pytest.raises(BackupError, match=cause):
            back_up(bench, str(wrong))
    back_up(bench, place)
    for lost, cause in (("inbox/", "every document"), ("results/", "lacks results/")):
        for key in contents(bench.services.store, lost):
            bench.services.store.delete(key)
        with pytest.raises(BackupError, match=cause):
            back_up(bench, place)
    assert restore(bench, place).copier.written == 4


def test_only_a_whole_backup_is_restored(bench, place, monkeypatch):
    def refused(cause):
        with pytest.raises(BackupError, match=cause):
            restore(bench, place)

    def fail(*_):
        raise StoreOutageError("The disk is full.")

    bench.put("a", AIR)
    refused("holds no backup")
    with monkeypatch.context() as cut_short, pytest.raises(StoreOutageError):
        cut_short.setattr(copying.Copier, "copy", fail)
        back_up(bench, place)
    refused("never finished")
    back_up(bench, place)
    copy = open_store(place)
    copy.delete("inbox/a")
    refused("has 2 of its 3 objects")
    copy.put(MARKER, json.dumps({"format_version": 2}).encode())
    refused("newer format")


def test_an_update_that_is_cut_short_leaves_the_backup_fit_to_restore(bench, place, monkeypatch):
    store, copy = bench.services.store, copying.Copier.copy

    def fail_at_the_inbox(copier, source, target):
        if target.prefix == "inbox/":
            raise StoreOutageError("The disk is gone.")
        return copy(copier, source, target)

    bench.put("a", AIR)
    store.put(CURSOR, b"earlier")
    back_up(bench, place)
    bench.put("b", VAT)
    store.put(CURSOR, b"later")
    with monkeypatch.context() as cut_short, pytest.raises(StoreOutageError):
        cut_short.setattr(copying.Copier, "copy", fail_at_the_inbox)
        back_up(bench, place)
    for key in contents(store):
        store.delete(key)
    restore(bench, place)
    assert store.get(CURSOR).data == b"earlier"
    assert view(bench) == {"a": "07"}


def test_another_installations_backup_is_restored_only_on_request(bench, redis, tmp_path, place):
    bench.put("theirs", AIR)
    back_up(bench, place)
    redis.client.flushall()
    bench.system.configure(home=str(tmp_path / "ours"))
    bench.build()
    bench.put("ours", VAT)
    with pytest.raises(BackupError, match="results of another"):
        restore(bench, place)
    bench.system.run("restore", place, "--merge")
    assert view(bench) == {"theirs": "07", "ours": "09"}


def test_a_restore_is_refused_while_lexstream_runs(bench):
    home, ledger = bench.services.settings.home, bench.services.ledger
    with FileLock(home / "up.lock"), pytest.raises(BackupError, match="is running"), stopped(home, ledger):
        pass
    over = threading.Event()

    def beat():
        while not over.wait(0.1):
            ledger.expire_leases()

    ledger.expire_leases()
    threading.Thread(target=beat).start()
    try:
        with pytest.raises(BackupError, match="is running"), stopped(home, ledger):
            pass
    finally:
        over.set()


def test_every_folder_of_the_store_is_copied_or_left_out_on_purpose():
    table = (ROOT / "docs/administration.md").read_text().partition("## The store")[2]
    named = {
        name for row in re.findall(r"^\| (`.*?) \|", table, re.M) for name in re.findall(r"`(.*?)/?`", row)
    }
    assert {"results", "models"} <= named <= {folder.partition("/")[0] for folder in FOLDERS} | NOT_COPIED
