"""What commands need, imported only when one runs."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workers.services import Services


def load_services() -> "Services":
    from workers.services import Services
    from workers.settings import load_settings

    return Services(load_settings())


def document_id(services: "Services", text: str) -> str:
    """An id as it stands in results, from that id, a local path or a key within the inbox."""
    from pathlib import Path

    for candidate in (text, str(Path(text).resolve())):
        if services.source_of(candidate):
            return candidate
    return services.inbox.id_of(text)
