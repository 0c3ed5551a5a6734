"""What every long-running process does first."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from workers.delivery.filters import check_filters
from workers.errors import OutageError
from workers.monitoring.logs import configure_logging
from workers.monitoring.server import monitored
from workers.retraining.schedule import check_plans
from workers.services import Services
from workers.settings import load_settings
from workers.state.folder import FolderStore

log = logging.getLogger(__name__)


@contextmanager
def started(role: str) -> Iterator[Services]:
    services = Services(load_settings())
    configure_logging(role, services.settings)
    with monitored(role, services):
        try:
            check_models(services)
        except OutageError as outage:
            log.warning("Starting without having checked the routes and filters: %s", outage)
        yield services


def check_models(services: Services) -> None:
    """Every routed model must open, and every filter must name what those models have."""
    check_filters(services.settings.subscriptions, services.router.models())
    check_plans(services)


def make_first_inbox(services: Services) -> None:
    """Once there are results, a missing inbox is an outage: an empty one in its place would withdraw them."""
    inbox = services.inbox.store
    if not isinstance(inbox, FolderStore) or inbox.root.exists():
        return
    if not services.ledger.count_present(services.inbox.name) and not any(services.store.scan("results/")):
        inbox.root.mkdir(parents=True, exist_ok=True)
