"""Finds the acts of a range of dates through SPARQL."""

from collections.abc import Iterator
from datetime import UTC, date, datetime

from schemas.eurlex import CELEX, PendingFetch
from workers.producers.eurlex.cellar import Cellar
from workers.producers.eurlex.feeds import work_id
from workers.settings.sources import Eurlex

FIRST_ACTS = date(1951, 1, 1)


def find_acts(
    cellar: Cellar, settings: Eurlex, first: date, last: date, pattern: str = ""
) -> Iterator[list[dict[str, str]]]:
    """Rows of `work`, `celex` and what `pattern` binds, for both days and those between. Newest year first.

    A query covers one year, since the endpoint may refuse to page through a sorted result.
    """
    types = "|".join(settings.act_types) or "[A-Z]+"
    for year in range(min(last.year, date.today().year), max(first, FIRST_ACTS).year - 1, -1):
        rows = cellar.select(f"""SELECT DISTINCT * WHERE {{
            ?work cdm:resource_legal_id_celex ?celex ; cdm:work_date_document ?date . {pattern}
            FILTER(?date >= "{max(first, date(year, 1, 1))}"^^xsd:date)
            FILTER(?date <= "{min(last, date(year, 12, 31))}"^^xsd:date)
            FILTER(REGEX(STR(?celex), "^[{"".join(settings.sectors)}][0-9]{{4}}({types})[^A-Z]"))
        }}""")
        valid = (row for row in rows if CELEX.fullmatch(row["celex"]))
        yield sorted(valid, key=lambda row: (row["date"], row["celex"]), reverse=True)


def backfill_fetches(
    cellar: Cellar, settings: Eurlex, first: date, last: date
) -> Iterator[list[PendingFetch]]:
    for rows in find_acts(cellar, settings, first, last):
        works = {row["celex"]: work_id(row["work"]) for row in rows}
        yield [backfill_fetch(celex, work) for celex, work in works.items()]


def backfill_fetch(celex: str, work: str | None = None) -> PendingFetch:
    return PendingFetch(celex=celex, work=work, kind="backfill", since=datetime.now(UTC))
