"""Real notifications of the file system. The inbox is never listed unless a test says so."""

import errno
import os
import shutil

import pytest
from watchdog.observers.api import BaseObserver

from lexstream.workers.producers import folder_watcher, listing
from lexstream.workers.producers.folder_watcher import FolderWatcher
from lexstream.workers.producers.listing import BULK, Lister
from tests.support.acts import AIR, FISH
from tests.support.processes import wait_for


@pytest.fixture
def watcher(bench, monkeypatch):
    monkeypatch.setattr(listing, "QUIET_SECONDS", 0)
    monkeypatch.setattr(folder_watcher, "BULK_WINDOW_SECONDS", 3600)
    services = bench.services
    lister = Lister(services.intake, services.inbox, services.settings.listing, 1)
    watcher = FolderWatcher(lister, services.inbox.store)
    watcher.step()
    yield watcher
    watcher.watch.stop()


def step_until(watcher, condition):
    wait_for(lambda: watcher.step() and condition(), 30)


def recorded(bench):
    return sorted(bench.services.inbox.key_of(id_) for id_ in bench.services.ledger.present("inbox"))


def test_the_producer_finds_a_new_file_without_a_listing(bench):
    system = bench.system
    system.configure(listing={"poll_seconds": 3600})
    system.put("listed.txt", AIR)
    system.start("producer")
    wait_for(lambda: recorded(bench), what=system.logs)
    wait_for(
        lambda: system.put("live.txt", AIR) and "live.txt" in recorded(bench), 30, system.logs, interval=1
    )


def test_files_are_found_however_they_arrive_and_litter_is_not(bench, watcher, tmp_path):
    root = watcher.store.root
    for litter in (".hidden/a.txt", "lost+found/a.txt", "~$a.docx", "download.txt.part"):
        bench.system.put(litter, AIR)
    (root / "download.txt.part").rename(root / "download.txt")
    os.mkfifo(root / "pipe")
    (tmp_path / "moved/deep").mkdir(parents=True)
    (tmp_path / "moved/deep/a.txt").write_text(AIR)
    (tmp_path / "moved").rename(root / "moved")
    bench.system.put("new/folder/Νόμος.txt", AIR)
    (root / os.fsdecode(b"caf\xe9.txt")).write_text(AIR)
    step_until(watcher, lambda: len(recorded(bench)) == 4)
    bench.work()
    assert len(bench.system.poll(seconds=0.001)) == 4
    watched = recorded(bench)
    assert bench.sync() == []
    assert recorded(bench) == watched


def test_a_change_in_place_takes_the_live_lane(bench, watcher):
    bench.put("a.txt", AIR)
    (watcher.store.root / "a.txt").write_text(FISH)
    step_until(watcher, bench.queued)
    assert [chunk.lane for chunk in bench.queued()] == ["live"]


def test_a_file_waits_until_it_has_settled(bench, watcher):
    watcher.lister.source.settle_seconds = 600
    bench.system.put("a.txt", AIR)
    step_until(watcher, lambda: watcher.unsettled)
    assert recorded(bench) == []
    watcher.lister.source.settle_seconds = 0
    watcher.step()
    assert recorded(bench) == ["a.txt"]


@pytest.mark.parametrize("remove", [shutil.rmtree, lambda folder: folder.rename(folder.parents[1] / "away")])
def test_a_deletion_only_asks_for_a_listing_which_can_hold_it(bench, watcher, remove):
    for number in range(3):
        bench.system.put(f"laws/{number}.txt", AIR)
    step_until(watcher, lambda: len(recorded(bench)) == 3)
    bench.work()
    ledger = bench.services.ledger
    before = ledger.listing_request()
    remove(watcher.store.root / "laws")
    step_until(watcher, lambda: ledger.listing_request() != before)
    assert (len(recorded(bench)), bench.queued()) == (3, [])


def test_a_bulk_load_is_left_to_the_listing_and_hides_no_live_document(bench, watcher):
    before = bench.services.ledger.listing_request()
    for number in range(2 * BULK):
        bench.system.put(f"load/{number}.txt", "An act")
    bench.system.put("live.txt", AIR)
    step_until(watcher, lambda: "live.txt" in recorded(bench))
    assert len(recorded(bench)) <= BULK + 1
    assert bench.services.ledger.listing_request() != before


def test_a_folder_that_was_replaced_is_watched_again(bench, watcher, tmp_path):
    watcher.store.root.rename(tmp_path / "former")
    watcher.store.root.mkdir()
    watcher.step()
    bench.system.put("a.txt", AIR)
    step_until(watcher, lambda: recorded(bench) == ["a.txt"])


def test_at_the_limit_of_watches_it_warns_once_and_the_listing_goes_on(bench, watcher, monkeypatch, caplog):
    def refuse(_):  # the real limit is the whole machine's
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    watcher.watch.stop()
    monkeypatch.setattr(BaseObserver, "start", refuse)
    watcher.step()
    watcher.step()
    assert caplog.text.count("max_user_watches") == 1
    assert len(bench.put("a.txt", AIR)) == 1
