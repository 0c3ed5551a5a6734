"""`lexstream producer`: keeps the ledger built and watches the sources."""

from lexstream.workers.producers.eurlex.cellar import Cellar
from lexstream.workers.producers.eurlex.fetcher import Fetcher, TextLister
from lexstream.workers.producers.eurlex.followers import FeedFollower, GapFiller, configured_followers
from lexstream.workers.producers.folder_watcher import FolderWatcher
from lexstream.workers.producers.listing import Lister, ListingSchedule
from lexstream.workers.producers.reconciling import Reconciler
from lexstream.workers.producers.withdrawals import Moves
from lexstream.workers.runtime.process import Step, make_first_folders, run_loops
from lexstream.workers.services import Services
from lexstream.workers.storage.folder import FolderStore

FOLDER_POLL_SECONDS, BUCKET_POLL_SECONDS = 0.5, 5
TEXTS_POLL_SECONDS = 60  # the fetcher submits them itself
POLL_SECONDS_WITH_EVENTS = 900  # listing is billed, and only finds what events missed


def run_producer(services: Services) -> None:
    run_loops(_inbox_steps(services) | _event_steps(services) | _eurlex_steps(services))


def inbox_lister(services: Services) -> Lister:
    rules = services.settings.listing
    moves = Moves(services.intake, services.archive, services.decisions.places, services.announcer)
    return Lister(
        services.intake, services.inbox, rules, rules.poll_seconds or _default_poll(services), moves
    )


def _inbox_steps(services: Services) -> dict[str, Step]:
    lister = inbox_lister(services)
    reconciler = Reconciler(services.intake, services.archive, services.decisions, services.announcer)

    def build_ledger() -> bool:
        make_first_folders(services)
        reconciler.build_ledger()
        return True

    steps: dict[str, Step] = {"listing of the inbox": ListingSchedule(lister, build_ledger).step}
    steps["comparing of the ledger with the store"] = reconciler.step
    steps["retrying of unreadable records"] = reconciler.retry_unreadable
    steps["forwarding of decisions"] = services.decider.forwarder.forward_pending
    if isinstance(services.inbox.store, FolderStore):
        steps["watching of the inbox"] = FolderWatcher(lister, services.inbox.store).step
    return steps


def _event_steps(services: Services) -> dict[str, Step]:
    if not services.settings.events.is_on:
        return {}
    from lexstream.workers.producers.events.consumer import EventConsumer  # a folder needs no boto3
    from lexstream.workers.producers.events.queues import open_queue

    queue = open_queue(services.settings.events, services.redis_url)
    return {"reading of events": EventConsumer(services.intake, queue, services.settings.listing).step}


def _eurlex_steps(services: Services) -> dict[str, Step]:
    settings, intake = services.settings, services.intake
    cellar = Cellar(settings.eurlex, settings.limits)
    poll_seconds = POLL_SECONDS_WITH_EVENTS if settings.events.is_on else TEXTS_POLL_SECONDS
    lister = TextLister(intake, services.sources.eurlex, settings.listing, poll_seconds)
    followers = configured_followers(services.store, cellar, settings.eurlex)
    feed = FeedFollower(services.store, cellar, settings.eurlex)
    catching_up = {"catching up with EUR-Lex": GapFiller(feed).step} if settings.eurlex.feed else {}
    return {
        "listing of EUR-Lex texts": ListingSchedule(lister, services.ledger.is_built).step,
        "fetching of EUR-Lex texts": Fetcher(intake, cellar, settings.eurlex).step,
        **{f"reading of the EUR-Lex {each.name}": each.step for each in followers},
        **catching_up,
    }


def _default_poll(services: Services) -> float:
    if isinstance(services.inbox.store, FolderStore):
        return FOLDER_POLL_SECONDS
    return POLL_SECONDS_WITH_EVENTS if services.settings.events.is_on else BUCKET_POLL_SECONDS
