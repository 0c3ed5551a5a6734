"""What commands need, imported only when one runs."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workers.review.deciding import Decider
    from workers.services import Services
    from workers.storage.sources import Sources


def load_services() -> "Services":
    from workers.services import Services
    from workers.settings import load_settings

    return Services(load_settings())


def decider(services: "Services") -> "Decider":
    from workers.review.deciding import Decider

    return Decider(
        services.decisions, services.archive, services.intake, services.router, services.settings.limits
    )


def document_id(sources: "Sources", text: str) -> str:
    """An id as it stands in results, from that id, a local path or a key within the inbox."""
    from pathlib import Path

    from workers.storage.folder import printable

    for candidate in map(printable, (text, str(Path(text).resolve()))):
        if sources.of(candidate):
            return candidate
    return sources.inbox.id_of(printable(text))
