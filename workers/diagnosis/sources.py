"""Events and EUR-Lex. What is not configured is not contacted."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from lexstream.schemas.eurlex import FeedCursor
from lexstream.workers.diagnosis.finding import Finding, Severity
from lexstream.workers.errors import OutageError
from lexstream.workers.producers.eurlex.cellar import Cellar
from lexstream.workers.producers.eurlex.followers import FeedFollower, RssFollower, configured_followers
from lexstream.workers.producers.eurlex.progress import FeedGaps, read_progress
from lexstream.workers.producers.events.notifications import BucketNotifications
from lexstream.workers.producers.events.queues import open_queue
from lexstream.workers.settings import Settings
from lexstream.workers.settings.sources import Events
from lexstream.workers.storage.store import Store

EVENT_RIGHTS = (
    "Check the settings under [events]. SQS needs ReceiveMessage, DeleteMessage and GetQueueAttributes."
)
EURLEX_FIX = "Check the addresses under [eurlex], and that this machine may reach them."
MINUTE = "%Y-%m-%d %H:%M"
MAX_FEED_LAG = timedelta(days=1)


def check_events(events: Events, ledger_url: str, inbox: Store) -> Iterator[Finding]:
    if not events.is_on:
        yield Finding(Severity.OK, "Off; listing finds the documents.")
        return
    notifications = BucketNotifications(open_queue(events, ledger_url), inbox)
    yield Finding(Severity.OK, f"The queue answers, and holds {notifications.queue.backlog()} events.")
    try:
        if not notifications.bucket_notifies():
            message = f"The bucket {notifications.inbox.bucket} sends the queue no events of the inbox."
            yield Finding(Severity.FAILED, message, "Run `lexstream bucket wire`.")
    except OutageError as outage:
        yield Finding(Severity.WARNING, str(outage), "Allow s3:GetBucketNotification to have this checked.")


def check_eurlex(settings: Settings, store: Store) -> Iterator[Finding]:
    if not settings.eurlex.is_on:
        yield Finding(Severity.OK, "Off.")
        with suppress(OutageError):  # the store has a check of its own
            yield from _check_progress(settings, store)  # a backfill needs no setting
        return
    yield from _check_progress(settings, store)
    cellar = Cellar(settings.eurlex, settings.limits)
    cellar.check_feed()
    yield Finding(Severity.OK, f"{cellar.url} answers.")
    try:
        cellar.check_texts()
    except OutageError as outage:
        yield Finding(Severity.FAILED, f"Cellar gives no text: {outage}", EURLEX_FIX)
    for follower in configured_followers(store, cellar, settings.eurlex):
        cursor, _ = follower.load()
        if isinstance(follower, RssFollower):
            yield Finding(Severity.OK, f"The RSS address names {len(follower.read())} acts.")
        elif isinstance(follower, FeedFollower) and cursor:
            yield from _check_feed(cursor, follower.gaps)


def _check_progress(settings: Settings, store: Store) -> Iterator[Finding]:
    progress = read_progress(store, settings.eurlex)
    if progress.fetches["failing"] or progress.fetches["set_aside"]:
        fix = "See `lexstream eurlex pending`. `lexstream eurlex retry` queues what was set aside."
        yield Finding(Severity.WARNING, f"Fetches: {progress.describe()}", fix)


def _check_feed(cursor: FeedCursor, gaps: FeedGaps) -> Iterator[Finding]:
    if cursor.problem or datetime.now(UTC) - cursor.position > MAX_FEED_LAG:
        message = f"The feed has been read only up to {cursor.position:{MINUTE}} UTC. {cursor.problem or ''}"
        yield Finding(Severity.WARNING, message.strip(), "Start a producer, or see its log.")
    for gap in gaps.merged():
        message = (
            f"The feed is unread from {gap.start:{MINUTE}} to {gap.end:{MINUTE}} UTC. {gaps.reason(gap)}"
        )
        yield Finding(Severity.WARNING, message, "A producer catches up by itself. If not, see its log.")
