"""Finds the acts of a range of dates, or those changed in a stretch of time, through SPARQL."""

from collections.abc import Iterator
from datetime import UTC, date, datetime

from lexstream.schemas.eurlex import CELEX, PendingFetch
from lexstream.workers.producers.eurlex.cellar import Cellar, Rows, language_uri
from lexstream.workers.producers.eurlex.feeds import work_id
from lexstream.workers.settings.sources import Eurlex

FIRST_ACTS = date(1951, 1, 1)
YEAR_DAYS = 366


def find_acts(cellar: Cellar, settings: Eurlex, first: date, last: date, pattern: str = "") -> Iterator[Rows]:
    """Rows of `work`, `celex` and what `pattern` binds, for both days and those between. Newest first.

    A query covers a year, since the endpoint may refuse to page through a sorted result. It covers less
    if that is too much, and twice as much after one that found nothing.
    """

    def query(days: range) -> str:
        return f"""SELECT DISTINCT * WHERE {{
            ?work cdm:resource_legal_id_celex ?celex ; cdm:work_date_document ?date . {pattern}
            FILTER(?date >= "{date.fromordinal(days[0])}"^^xsd:date)
            FILTER(?date <= "{date.fromordinal(days[-1])}"^^xsd:date)
            {_celex_filter(settings)}
        }}"""

    last = min(last, date(date.today().year, 12, 31))
    left, length = range(max(first, FIRST_ACTS).toordinal(), last.toordinal() + 1), YEAR_DAYS
    while left:
        left, days, length = left[:-length], left[-length:], 2 * length
        for rows in filter(None, cellar.sparql.select_in_parts(query, days)):
            length = YEAR_DAYS
            yield sorted(_valid(rows), key=lambda row: (row["date"], row["celex"]), reverse=True)


def changed_acts(cellar: Cellar, settings: Eurlex, start: datetime, end: datetime) -> Rows:
    """Rows of `work` and `celex`, for the acts that last changed then, or whose translation did."""
    languages = " ".join(f"<{language_uri(code)}>" for code in settings.languages)

    def query(seconds: range) -> str:
        since, until = (datetime.fromtimestamp(at, UTC).isoformat() for at in (seconds.start, seconds.stop))
        changed = f"""cmr:lastModificationDate ?at .
            FILTER(?at >= "{since}"^^xsd:dateTime && ?at < "{until}"^^xsd:dateTime)"""
        return f"""SELECT DISTINCT ?work ?celex WHERE {{
            {{ ?work {changed} }} UNION {{
                VALUES ?language {{ {languages} }}
                ?expression cdm:expression_belongs_to_work ?work ; cdm:expression_uses_language ?language ;
                    {changed}
            }}
            ?work cdm:resource_legal_id_celex ?celex . {_celex_filter(settings)}
        }}"""

    parts = cellar.sparql.select_in_parts(query, range(int(start.timestamp()), int(end.timestamp())), 1)
    return [row for rows in parts for row in _valid(rows)]


def _celex_filter(settings: Eurlex) -> str:
    sectors, types = "".join(settings.sectors), "|".join(settings.act_types) or "[A-Z]+"
    return f'FILTER(REGEX(STR(?celex), "^[{sectors}][0-9]{{4}}({types})[^A-Z]"))'


def _valid(rows: Rows) -> Rows:
    return [row for row in rows if CELEX.fullmatch(row["celex"])]


def backfill_fetches(
    cellar: Cellar, settings: Eurlex, first: date, last: date
) -> Iterator[list[PendingFetch]]:
    for rows in find_acts(cellar, settings, first, last):
        works = {row["celex"]: work_id(row["work"]) for row in rows}
        yield [backfill_fetch(celex, work) for celex, work in works.items()]


def backfill_fetch(celex: str, work: str | None = None) -> PendingFetch:
    return PendingFetch(celex=celex, work=work, kind="backfill", since=datetime.now(UTC))
