"""Events and EUR-Lex. What is not configured is not contacted."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from workers.diagnosis.finding import Finding, Verdict
from workers.errors import OutageError
from workers.producers.eurlex.cellar import Cellar
from workers.producers.eurlex.followers import FeedFollower, RssFollower, configured_followers
from workers.producers.events.wiring import Wiring
from workers.services import Services

EVENT_RIGHTS = (
    "Check the settings under [events]. SQS needs ReceiveMessage, DeleteMessage and GetQueueAttributes."
)
MAX_FEED_LAG = timedelta(days=1)


def check_events(services: Services) -> Iterator[Finding]:
    if not services.settings.events.is_on:
        yield Finding(Verdict.OK, "Off; listing finds the documents.")
        return
    wiring = Wiring(services)
    yield Finding(Verdict.OK, f"The queue answers, and holds {wiring.queue.backlog()} events.")
    try:
        if not wiring.bucket_notifies():
            message = f"The bucket {wiring.inbox.bucket} sends no events, so documents wait for a listing."
            yield Finding(Verdict.FAILED, message, "Run `lexstream bucket wire`.")
    except OutageError as outage:
        yield Finding(Verdict.WARNING, str(outage), "Allow s3:GetBucketNotification to have this checked.")


def check_eurlex(services: Services) -> Iterator[Finding]:
    if not services.settings.eurlex.is_on:
        yield Finding(Verdict.OK, "Off.")
        return
    cellar, now = Cellar(services.settings), datetime.now(UTC)
    next(cellar.notifications(now - timedelta(minutes=1), now))
    yield Finding(Verdict.OK, f"{cellar.url} answers.")
    for follower in configured_followers(services, cellar):
        bookmark, _ = follower.load()
        if isinstance(follower, RssFollower):
            yield Finding(Verdict.OK, f"The RSS address names {len(follower.read())} acts.")
        elif isinstance(follower, FeedFollower) and bookmark and now - bookmark.position > MAX_FEED_LAG:
            message = f"The feed has been read only up to {bookmark.position:%Y-%m-%d %H:%M} UTC."
            yield Finding(Verdict.WARNING, message, "Start a producer, or see its log.")
