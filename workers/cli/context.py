"""What commands need, imported only when one runs."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from lexstream.workers.services import Services


DocumentName = Annotated[str, typer.Argument(help="Its id, or its key within the inbox.")]


def load_services(*, is_impatient: bool = False) -> "Services":
    from lexstream.workers.services import Services
    from lexstream.workers.settings import load_settings

    return Services(load_settings(), is_impatient=is_impatient)


def with_mounted_store(*, is_impatient: bool = False) -> "Services":
    """For a command that would take a store that is not mounted for an empty one."""
    from lexstream.workers.archive.results import require_mounted

    services = load_services(is_impatient=is_impatient)
    require_mounted(services.store, services.ledger)
    return services


def document_id(services: "Services", text: str) -> str:
    """An id as it stands in results, from that id or a former one, a local path or a key within the inbox."""
    from lexstream.workers.storage.folder import printable

    places = services.decisions.places
    candidates = [printable(text), printable(str(Path(text).resolve()))]
    known = chain(filter(places.sources.of, candidates), filter(places.is_former, candidates))
    return places.ids_of(next(known, places.sources.inbox.id_of(candidates[0])))[0]
