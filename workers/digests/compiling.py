"""Picks from the reports what one subscription takes. A digest, a preview and a feed all come from here."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial

from lexstream.workers.digests.entries import Digest, Taken, entry_of, is_signed
from lexstream.workers.digests.reports import Report, Reporter
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.subscriptions.filters import Filters
from lexstream.workers.subscriptions.roster import Subscriptions
from lexstream.workers.subscriptions.stored import RosterEntry


class Digests:
    """Compiles digests from the store, so that none depends on what a queue still holds."""

    def __init__(self, subscriptions: Subscriptions, reporter: Reporter, public_url: str | None) -> None:
        self.subscriptions, self.reporter, self.public_url = subscriptions, reporter, public_url

    def of(
        self, entry: RosterEntry, since: datetime, *, signed: bool, reports: Iterable[Report] | None = None
    ) -> Digest:
        """It reaches back no further than the subscription does. `reports` may have been read before."""
        start = max(since, datetime.fromtimestamp(entry.starts / 1000, UTC))
        return self._compile(entry, start, signed, reports)

    def preview(self, subscription: Subscription, since: datetime, *, signed: bool = False) -> Digest:
        """What one that is not saved would have taken."""
        self.subscriptions.check_new(subscription)
        return self._compile(subscription, since, signed, None)

    def _compile(
        self, subscription: Subscription, start: datetime, signed: bool, reports: Iterable[Report] | None
    ) -> Digest:
        others = list(self.subscriptions) if subscription.unmatched else []
        filters = self.subscriptions.filters_of([*others, subscription])
        by_subject = defaultdict(list)
        for report in self.reporter.since(start) if reports is None else reports:
            taken = _taken(report, subscription, filters, signed)
            if taken and taken.at >= start:
                by_subject[report.subject].append(taken)
        entries = [entry_of(subject, each, self.public_url) for subject, each in by_subject.items()]
        entries.sort(key=lambda each: (each.at, each.id), reverse=True)
        return Digest(name=subscription.name, since=start.astimezone(UTC), entries=entries)


def _taken(report: Report, subscription: Subscription, filters: Filters, signed: bool) -> Taken | None:
    """One that it takes only once it is signed or corrected dates from then, or no digest might have it."""
    if not _is_news_in(report, subscription.filter.languages if subscription.filter else []):
        return None
    why = partial(filters.why, subscription.name)
    results = [each for each in report.results if (is_signed(each) or not signed) and why(each)]
    if not results:
        return None
    # A further copy adds no reason.
    reasons = [
        reason for each in results if each.document.id == results[0].document.id for reason in why(each)
    ]
    at = report.file.arrival.at
    if signed:
        at = max(at, min(each.review.at for each in results if each.review))
    elif not any(map(why, report.unedited)):
        at = max(
            [at, *(piece.review.at for each in results for piece in (each, *each.pieces) if piece.review)]
        )
    return Taken(report.file, at, results, reasons)


def _is_news_in(report: Report, languages: list[str]) -> bool:
    """Each thing is told once, when it first comes in a language that the subscription takes."""
    if not languages:
        return not report.told_in
    return report.file.language in languages and report.told_in.isdisjoint(languages)
