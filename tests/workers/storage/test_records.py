import pytest
from pydantic import BaseModel

from lexstream.workers.errors import NewerFormatError
from lexstream.workers.storage.folder import FolderStore
from lexstream.workers.storage.records import Records


class Tally(BaseModel):
    format_version: int = 1
    count: int = 0


@pytest.fixture
def records(tmp_path):
    return Records(FolderStore(tmp_path), Tally)


def add_one(tally):
    tally.count += 1


@pytest.mark.parametrize("damage", [b"", b"{", b"[]", b"\xff\x00", b'{"format_version": 1, "count": "many"}'])
def test_a_damaged_record_is_kept_aside_reads_as_absent_and_can_be_replaced(records, damage, caplog):
    records.store.put("a.json", damage)
    assert records.read("a.json").is_damaged
    assert records.get("a.json") is None
    assert len(caplog.records) == 1
    records.update("a.json", add_one)
    assert records.get("a.json") == Tally(count=1)
    assert records.store.get("damaged/a.json").data == damage


@pytest.mark.parametrize("newer", [b'{"format_version": 2}', b'{"format_version": 2, "count": {"en": 1}}'])
def test_a_newer_record_is_never_replaced_and_holds_up_no_listing(records, newer):
    records.store.put("a.json", newer)
    records.put("b.json", Tally())
    with pytest.raises(NewerFormatError, match=r"a\.json has a newer format"):
        records.update("a.json", add_one)
    assert list(records.each(["a.json", "b.json", "absent.json"])) == [("b.json", Tally())]
    assert [entry.key for entry in records.store.scan()] == ["a.json", "b.json", "unreadable/a.json"]
    assert records.store.get("a.json").data == newer


def test_an_update_that_loses_a_race_is_made_again(records):
    rivals = [lambda: records.put("a.json", Tally(count=10))]

    def add_one_slowly(tally):
        while rivals:
            rivals.pop()()
        add_one(tally)

    records.update("a.json", add_one_slowly)
    assert records.get("a.json").count == 11
