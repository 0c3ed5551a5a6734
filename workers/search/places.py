"""Orders, folds and pages the results that a search matched.

SQLite takes 150 ms to group 200,000 rows by act, and as long again to count the groups. So each row holds
its place as a few packed bytes, one query joins those of all matches, and numpy does the rest.
"""

import hashlib
from collections.abc import Callable
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.acts.citations import base_act, year_of
from lexstream.schemas.results import Result

Places = NDArray[np.void]
# `id` differs from server to server, so results that sort alike go by `tie`, a hash of their key.
# The days are those of the act's year where the result has no date, and 0 where it has neither.
PLACE = np.dtype(
    [(name, "<i8") for name in ("tie", "act", "newest")]
    + [(name, "<i4") for name in ("id", "doubt", "published", "last_day", "version")]
)
CERTAIN = 10**6  # doubt is a whole number, so that a cursor holds it exactly
CITED = 10**17  # puts a result before all others, and still fits a cursor


class PageOfGroups(NamedTuple):
    """The id of the result that stands for each act, or for itself, on one page."""

    ids: list[int]
    total: int
    next: str | None


def place_of(result: Result, number: int, key: str) -> bytes:
    doubt = result.needs_review + bool(result.earlier_review) + max(result.doubt, 0)
    doubt = round(CERTAIN * doubt) if result.review_state == "none" else 0
    text_of = result.document.version_date or result.document.published or date.min
    version = text_of.toordinal() if result.type == "classified" else -(result.type == "withdrawn")
    place = _hashed(key), act_number(result), result.sequence, number, doubt, *_days(result), version
    return np.array(place, PLACE).tobytes()


def act_number(result: Result) -> int:
    """What its versions, languages and copies share. Where no act is known, equal files share one."""
    return _hashed(_act(result) or result.document.sha256 or result.document.id)


def year_in_number(result: Result) -> int | None:
    return year_of(_act(result))


def published_within(places: Places, first: date | None, last: date | None) -> Places:
    """A result that has only a year counts if all of that year does."""
    is_late_enough = places["published"] >= (first or date.min).toordinal()
    return places[is_late_enough & (places["last_day"] <= (last or date.max).toordinal())]


def count_undated(places: Places, group: str) -> int:
    """The groups in which no result has a date or a year."""
    is_dated = places["published"] > 0
    undated = np.sort(places[group][~is_dated])
    dated = np.sort(places[group][is_dated])
    distinct = undated[np.diff(undated, prepend=-1) != 0]
    return int(np.sum(dated.searchsorted(distinct) == dated.searchsorted(distinct, "right")))


def page_of(
    places: Places,
    group: str,
    sort: str,
    cited: list[int],
    limit: int,
    cursor: str | None,
    models_of: Callable[[list[int]], list[str]],
) -> PageOfGroups:
    """`group` is `act`, or `tie` to fold nothing. A group stands where its first result would."""
    ranks = places[sort] + CITED * np.isin(places["id"], cited).astype(np.int64)
    groups, group_of = np.unique(places[group], return_inverse=True)
    best = np.zeros(len(groups), np.int64)
    np.maximum.at(best, group_of, ranks)
    left = np.arange(len(groups))
    if cursor:
        last_rank, last_group = map(int, cursor.split("-"))
        left = left[(best < last_rank) | ((best == last_rank) & (groups < last_group))]
    has_more = len(left) > limit
    if has_more:  # so that only a page is sorted
        left = left[best[left] >= np.partition(best[left], -limit)[-limit]]
    shown = left[np.argsort(best[left], kind="stable")[::-1][:limit]]
    # The newest readable text stands for its act, unless the most doubtful result is wanted.
    members = np.flatnonzero(np.isin(group_of, shown))
    version = np.sign(places["version"][members]) if sort == "doubt" else places["version"][members]
    order = [places["tie"][members], ranks[members], version]
    if sort != "doubt" and len(members) > len(shown):  # under one model, so that rows can be compared
        _, model_numbers = np.unique(models_of(places["id"][members].tolist()), return_inverse=True)
        order.insert(-1, -model_numbers)
    members = members[np.lexsort(order)]
    leads = dict(zip(group_of[members].tolist(), places["id"][members].tolist(), strict=True))
    following = f"{best[shown[-1]]}-{groups[shown[-1]]}" if has_more else None
    return PageOfGroups([leads[each] for each in shown.tolist()], len(groups), following)


def _act(result: Result) -> str:
    return result.document.act or base_act(result.document.celex or "")


def _days(result: Result) -> tuple[int, int]:
    day, year = result.document.published, year_in_number(result)
    if day:
        return day.toordinal(), day.toordinal()
    return (date(year, 1, 1).toordinal(), date(year, 12, 31).toordinal()) if year else (0, 0)


def _hashed(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])
