"""Events and EUR-Lex. What is not configured is not contacted."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from workers.diagnosis.finding import Finding, Severity
from workers.errors import OutageError
from workers.producers.eurlex.cellar import Cellar
from workers.producers.eurlex.followers import FeedFollower, RssFollower, configured_followers
from workers.producers.events.notifications import BucketNotifications
from workers.producers.events.queues import open_queue
from workers.settings import Settings
from workers.settings.sources import Events
from workers.storage.store import Store

EVENT_RIGHTS = (
    "Check the settings under [events]. SQS needs ReceiveMessage, DeleteMessage and GetQueueAttributes."
)
EURLEX_FIX = "Check the addresses under [eurlex], and that this machine may reach them."
MAX_FEED_LAG = timedelta(days=1)


def check_events(events: Events, ledger_url: str, inbox: Store) -> Iterator[Finding]:
    if not events.is_on:
        yield Finding(Severity.OK, "Off; listing finds the documents.")
        return
    notifications = BucketNotifications(open_queue(events, ledger_url), inbox)
    yield Finding(Severity.OK, f"The queue answers, and holds {notifications.queue.backlog()} events.")
    try:
        if not notifications.bucket_notifies():
            message = (
                f"The bucket {notifications.inbox.bucket} sends no events, so documents wait for a listing."
            )
            yield Finding(Severity.FAILED, message, "Run `lexstream bucket wire`.")
    except OutageError as outage:
        yield Finding(Severity.WARNING, str(outage), "Allow s3:GetBucketNotification to have this checked.")


def check_eurlex(settings: Settings, store: Store) -> Iterator[Finding]:
    if not settings.eurlex.is_on:
        yield Finding(Severity.OK, "Off.")
        return
    cellar, now = Cellar(settings.eurlex, settings.limits), datetime.now(UTC)
    next(cellar.notifications(now - timedelta(minutes=1), now))
    yield Finding(Severity.OK, f"{cellar.url} answers.")
    for follower in configured_followers(store, cellar, settings.eurlex):
        cursor, _ = follower.load()
        if isinstance(follower, RssFollower):
            yield Finding(Severity.OK, f"The RSS address names {len(follower.read())} acts.")
        elif isinstance(follower, FeedFollower) and cursor and now - cursor.position > MAX_FEED_LAG:
            message = f"The feed has been read only up to {cursor.position:%Y-%m-%d %H:%M} UTC."
            yield Finding(Severity.WARNING, message, "Start a producer, or see its log.")
