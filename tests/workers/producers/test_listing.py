import os
import shutil

import pytest

from lexstream.schemas.work import ALL_MODELS
from lexstream.workers.errors import OutageError
from lexstream.workers.producers.listing import BULK, Lister
from lexstream.workers.producers.withdrawals import Withdrawals
from lexstream.workers.queueing.ledger import read_backlog
from tests.support.acts import AIR


def fill(bench, count):
    for number in range(count):
        bench.system.put(f"{number:04}.txt", AIR)


def test_a_missing_folder_withdraws_nothing(bench):
    bench.put("a.txt", AIR)
    shutil.rmtree(bench.services.inbox.store.root)
    with pytest.raises(OutageError, match="missing"):
        bench.list()
    bench.touch("a.txt")
    bench.work()
    assert bench.system.poll() == []


def test_a_listing_that_breaks_off_withdraws_nothing(bench, monkeypatch):
    fill(bench, 3)
    bench.sync()
    store = bench.services.inbox.store
    first = next(store.scan())

    def break_off(_):
        yield first
        raise OutageError("the second page failed")

    monkeypatch.setattr(store, "scan_readable", break_off)
    with pytest.raises(OutageError):
        bench.list()
    assert bench.queued() == []


def test_a_mass_disappearance_is_held_until_confirmed(new_bench):
    bench = new_bench(listing={"large_inbox": 10, "max_withdrawn_share": 0.3})
    fill(bench, 10)
    bench.sync()
    for number in range(4):
        bench.system.delete(f"{number:04}.txt")
    assert bench.sync() == []
    assert "Withdrawals on hold" in bench.system.run("status").stdout
    assert "4 documents" in bench.system.run("confirm-withdrawals").stdout
    assert [result["type"] for result in bench.sync()] == ["withdrawn"] * 4


def test_documents_that_vanish_while_queued_are_held_too(new_bench):
    bench = new_bench(listing={"large_inbox": 10})
    fill(bench, 10)
    bench.sync()
    for number in range(10):
        bench.touch(f"{number:04}.txt", redo=[ALL_MODELS])
        bench.system.delete(f"{number:04}.txt")
    bench.work()
    assert bench.sync() == []
    assert (
        Withdrawals(bench.services.intake, bench.services.inbox, bench.services.settings.listing).confirm()
        == 10
    )
    assert [result["type"] for result in bench.sync()] == ["withdrawn"] * 10


def test_a_former_inbox_holds_up_no_withdrawal_in_the_new_one(new_bench, tmp_path):
    bench = new_bench(listing={"large_inbox": 10})
    fill(bench, 10)
    bench.sync()
    bench.system.configure(inbox=str(tmp_path / "elsewhere"))
    assert len(bench.put("a.txt", AIR)) == 1
    bench.system.delete("a.txt")
    assert [(r["type"], r["document"]["id"]) for r in bench.sync()] == [
        ("withdrawn", bench.system.id_of("a.txt"))
    ]


def test_a_link_that_leads_to_itself_is_no_document(bench):
    (bench.services.inbox.store.root / "a-loop").symlink_to("a-loop")
    assert len(bench.put("b.txt", AIR)) == 1


def test_a_closed_folder_holds_up_withdrawals_but_not_its_neighbours(bench, monkeypatch):
    bench.put("closed/a.txt", AIR)
    later = bench.system.put("later.txt", AIR)
    scandir = os.scandir

    def refuse(folder):  # file modes would not stop root
        if folder.endswith("closed"):
            raise PermissionError(13, "Permission denied", folder)
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refuse)
    with pytest.raises(OutageError, match="closed"):
        bench.list()
    assert [chunk.ids for chunk in bench.queued()] == [[later]]


def test_a_file_waits_until_it_has_settled_and_litter_is_ignored(bench):
    for litter in (".DS_Store", "~$draft.docx", "law.pdf.crdownload"):
        bench.system.put(litter, "x")
    bench.system.configure(listing={"settle_seconds": 600})
    assert bench.put("a.txt", AIR) == []
    bench.system.configure(listing={"settle_seconds": 0})
    assert [result["document"]["id"] for result in bench.sync()] == [bench.system.id_of("a.txt")]


def test_a_bulk_load_is_taken_in_portions_and_overtaken_by_live_documents(new_bench):
    bench = new_bench(work={"max_backlog": 40, "max_chunks": 1, "chunk_documents": 10})
    fill(bench, BULK + 20)
    lister = Lister(bench.services.intake, bench.services.inbox, bench.services.settings.listing, 1)
    lister.step()
    assert read_backlog(bench.services.ledger).unfinished == 40

    live = bench.system.put("live.txt", AIR)
    lister.fresh_since = bench.services.inbox.store.get("live.txt").entry.modified
    lister.step()
    assert [chunk.queue for chunk in bench.queued() if chunk.ids == [live]] == ["lexstream-prepare"]
    while not bench.system.is_settled():
        bench.sync()
    assert len(bench.system.received) == BULK + 21


def test_an_old_object_is_a_backfill_not_news(new_bench):
    bench = new_bench(listing={"backfill_after_hours": 1e-12})
    assert bench.put("a.txt", AIR)[0]["cause"] == "backfill"
