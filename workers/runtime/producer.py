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
from workers.storage.folder import FolderStore

FOLDER_POLL_SECONDS, BUCKET_POLL_SECONDS = 0.5, 5
SAFETY_NET_SECONDS = 60  # for a listing whose documents are submitted by events, or by the fetcher


def run_producer(services: Services) -> None:
    run_loops(_inbox_steps(services) | _event_steps(services) | _eurlex_steps(services))


def _inbox_steps(services: Services) -> dict[str, Step]:
    rules = services.settings.listing
    lister = Lister(services.intake, services.inbox, rules, rules.poll_seconds or _default_poll(services))

    def list_inbox() -> float:
        make_first_folders(services)
        ensure_ledger(services.ledger, services.archive, services.sources, services.announcer)
        return lister.step()

    return {"listing of the inbox": list_inbox}


def _event_steps(services: Services) -> dict[str, Step]:
    if not services.settings.events.is_on:
        return {}
    from workers.producers.events.consumer import EventConsumer  # a folder needs no boto3
    from workers.producers.events.queues import open_queue

    queue = open_queue(services.settings.events, services.redis_url)
    return {"reading of events": EventConsumer(services.intake, queue, services.settings.listing).step}


def _eurlex_steps(services: Services) -> dict[str, Step]:
    settings, intake = services.settings, services.intake
    cellar = Cellar(settings.eurlex, settings.limits)
    lister = TextLister(intake, services.sources.eurlex, settings.listing, SAFETY_NET_SECONDS)
    followers = configured_followers(services.store, cellar, settings.eurlex)
    return {
        "listing of EUR-Lex texts": lambda: lister.step() if services.ledger.is_built() else 1,
        "fetching of EUR-Lex texts": Fetcher(intake, cellar, settings.eurlex).step,
        **{f"reading of the EUR-Lex {each.name}": each.step for each in followers},
    }


def _default_poll(services: Services) -> float:
    if isinstance(services.inbox.store, FolderStore):
        return FOLDER_POLL_SECONDS
    return SAFETY_NET_SECONDS if services.settings.events.is_on else BUCKET_POLL_SECONDS
