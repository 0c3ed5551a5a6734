"""`lexstream producer`: keeps the ledger built and watches the sources."""

from workers.producers.eurlex.cellar import Cellar
from workers.producers.eurlex.fetcher import Fetcher
from workers.producers.eurlex.followers import configured_followers
from workers.producers.eurlex.texts import TextLister
from workers.producers.listing import Lister
from workers.producers.rebuild import ensure_ledger
from workers.runtime.loops import Step, run_loops
from workers.runtime.startup import make_first_folders
from workers.services import Services
from workers.state.folder import FolderStore

FOLDER_POLL_SECONDS, BUCKET_POLL_SECONDS = 0.5, 5
SAFETY_NET_SECONDS = 60  # for a listing whose documents are submitted by events, or by the fetcher


def run_producer(services: Services) -> None:
    run_loops(_inbox_steps(services) | _event_steps(services) | _eurlex_steps(services))


def _inbox_steps(services: Services) -> dict[str, Step]:
    lister = Lister(
        services, services.inbox, services.settings.listing.poll_seconds or _default_poll(services)
    )

    def list_inbox() -> float:
        make_first_folders(services)
        ensure_ledger(services)
        return lister.step()

    return {"listing of the inbox": list_inbox}


def _event_steps(services: Services) -> dict[str, Step]:
    if not services.settings.events.is_on:
        return {}
    from workers.producers.events.consumer import EventConsumer  # a folder needs no boto3
    from workers.producers.events.queues import open_queue

    return {"reading of events": EventConsumer(services, open_queue(services)).step}


def _eurlex_steps(services: Services) -> dict[str, Step]:
    cellar, lister = Cellar(services.settings), TextLister(services, services.eurlex, SAFETY_NET_SECONDS)
    return {
        "listing of EUR-Lex texts": lambda: lister.step() if services.ledger.is_built() else 1,
        "fetching of EUR-Lex texts": Fetcher(services, cellar).step,
        **{
            f"reading of the EUR-Lex {each.name}": each.step
            for each in configured_followers(services, cellar)
        },
    }


def _default_poll(services: Services) -> float:
    if isinstance(services.inbox.store, FolderStore):
        return FOLDER_POLL_SECONDS
    return SAFETY_NET_SECONDS if services.settings.events.is_on else BUCKET_POLL_SECONDS
