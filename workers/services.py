"""Builds the parts that a process talks to from its settings, each on first use.

Only the edge sees this: commands, processes and their wiring. All else is handed the parts that it uses.
"""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lexstream.pipelines.models import gpu
from lexstream.workers.settings import Settings
from lexstream.workers.storage import open_inbox, open_store
from lexstream.workers.storage.private import protect
from lexstream.workers.storage.sources import DocumentSource, EurlexSource, Places, Sources
from lexstream.workers.storage.store import Store
from lexstream.workers.telemetry.logs import Redactor, configure_logging

if TYPE_CHECKING:  # slow to import, and most commands need only some
    from lexstream.workers.archive.dead_letters import DeadLetters
    from lexstream.workers.archive.results import Archive
    from lexstream.workers.archive.timeline import Timelines
    from lexstream.workers.archive.versions import Versions
    from lexstream.workers.decisions.deciding import Decider
    from lexstream.workers.decisions.history import History
    from lexstream.workers.decisions.records import Decisions
    from lexstream.workers.digests.compiling import Digests
    from lexstream.workers.digests.feeds import Feeds
    from lexstream.workers.queueing.intake import Intake, TaskSender
    from lexstream.workers.queueing.ledger import Ledger
    from lexstream.workers.serving.loaded_models import LoadedModels
    from lexstream.workers.serving.registry import Registry
    from lexstream.workers.serving.routing import Router
    from lexstream.workers.subscriptions.announcer import Announcer
    from lexstream.workers.subscriptions.managing import SubscriptionManager
    from lexstream.workers.subscriptions.roster import Subscriptions
    from lexstream.workers.subscriptions.webhook import RefusedResults


class Services:
    """The store, the queues, the models and all else that one process works with."""

    def __init__(
        self,
        settings: Settings,
        *,
        store_may_be_new: bool = True,
        store_holds: str = "results",
        is_impatient: bool = False,
    ) -> None:
        """A command may come before the first start. A role waits for a store with `store_holds`."""
        self.settings, self.store_may_be_new = settings, store_may_be_new
        self._store_holds, self._is_impatient = store_holds, is_impatient
        gpu.state.policy = settings.gpu
        protect(settings.home, settings.store_location, settings.inbox)

    def start_logging(self, role: str, default_format: str = "json") -> None:
        wanted, redact = self.settings.monitoring, Redactor(self.settings.secret_urls)
        configure_logging(role, wanted.log_format or default_format, wanted.log_level, redact)

    @cached_property
    def redis_url(self) -> str:
        from lexstream.workers.queueing.redis_access import socket_path

        url = self.settings.redis_url
        return url.get_secret_value() if url else f"unix://{socket_path(self.settings.home)}"

    @cached_property
    def broker_url(self) -> str:
        url = self.settings.broker_url
        return url.get_secret_value() if url else self.redis_url

    @cached_property
    def redis(self) -> Any:
        from lexstream.workers.queueing.redis_access import open_redis

        return self.impatient_redis if self._is_impatient else open_redis(self.redis_url)

    @cached_property
    def impatient_redis(self) -> Any:
        """For asking how the system stands, where a quick error is worth more than a late answer."""
        from lexstream.workers.queueing.redis_access import open_redis

        return open_redis(self.redis_url, patience_seconds=3)

    @cached_property
    def ledger(self) -> "Ledger":
        from lexstream.workers.queueing.ledger import Ledger

        return Ledger(self.redis, self.settings.work)

    @cached_property
    def task_sender(self) -> "TaskSender":
        from lexstream.workers.queueing.intake import TaskSender

        return TaskSender(self.broker_url, self.ledger)

    @cached_property
    def intake(self) -> "Intake":
        from lexstream.workers.queueing.intake import Intake

        return Intake(self.task_sender, self.sources)

    @cached_property
    def subscriptions(self) -> "Subscriptions":
        from lexstream.workers.subscriptions.roster import Subscriptions
        from lexstream.workers.subscriptions.stored import StoredSubscriptions

        configured = {each.name for each in self.settings.subscriptions}
        stored = StoredSubscriptions(lambda: self.store, self.redis, configured)
        return Subscriptions(self.settings, stored, lambda: self.router)

    @cached_property
    def subscription_manager(self) -> "SubscriptionManager":
        from lexstream.workers.subscriptions.managing import SubscriptionManager

        return SubscriptionManager(self.announcer, self.refused, self.settings.webhooks)

    @cached_property
    def announcer(self) -> "Announcer":
        from lexstream.workers.subscriptions.announcer import Announcer

        return Announcer(self.subscriptions, self.redis, self.broker_url)

    @cached_property
    def digests(self) -> "Digests":
        from lexstream.workers.digests.compiling import Digests
        from lexstream.workers.digests.reports import Reporter

        reporter = Reporter(self.versions, self.history, lambda: self.router.names_of())
        return Digests(self.subscriptions, reporter, self.settings.http.public_url)

    @cached_property
    def feeds(self) -> "Feeds":
        from lexstream.workers.digests.feeds import Feeds

        return Feeds(self.digests, self.ledger)

    @cached_property
    def refused(self) -> "RefusedResults":
        from lexstream.workers.subscriptions.webhook import RefusedResults

        return RefusedResults(self.store, self.redis)

    @cached_property
    def store(self) -> Store:
        if self.store_may_be_new:
            return open_store(self.settings.store_location, may_be_new=True)
        return open_store(self.settings.store_location, always_holds=self._store_holds)

    @cached_property
    def inbox(self) -> DocumentSource:
        location = self.settings.inbox_location
        settle_seconds = 0 if location.startswith("s3://") else self.settings.listing.settle_seconds
        own_folders = [self.settings.home, Path(self.settings.store_location)]
        return DocumentSource(open_inbox(location, own_folders), settle_seconds)

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.inbox, EurlexSource(self.store))

    @cached_property
    def archive(self) -> "Archive":
        from lexstream.workers.archive.results import Archive

        return Archive(self.store)

    @cached_property
    def versions(self) -> "Versions":
        from lexstream.workers.archive.versions import Versions

        return Versions(self.archive, self.settings.history.keep_days)

    @cached_property
    def timelines(self) -> "Timelines":
        from lexstream.workers.archive.timeline import Timelines

        return Timelines(self.versions, self.ledger)

    @cached_property
    def dead_letters(self) -> "DeadLetters":
        from lexstream.workers.archive.dead_letters import DeadLetters

        return DeadLetters(self.store)

    @cached_property
    def decisions(self) -> "Decisions":
        from lexstream.workers.decisions.records import Decisions

        return Decisions(self.archive, Places(self.store, self.sources))

    @cached_property
    def decider(self) -> "Decider":
        from lexstream.workers.decisions.deciding import Decider

        limits, keeps_labels = self.settings.limits, self.settings.decisions.carry_over
        return Decider(self.decisions, self.versions, self.intake, self.router, limits, keeps_labels)

    @cached_property
    def history(self) -> "History":
        from lexstream.workers.decisions.history import History

        return History(self.archive, self.decisions, self.settings.history.keep_days)

    @cached_property
    def registry(self) -> "Registry":
        from lexstream.workers.serving.registry import Registry

        return Registry(self.store, self.settings.home / "cache" / "models")

    @cached_property
    def models(self) -> "LoadedModels":
        from lexstream.workers.serving.loaded_models import LoadedModels

        # Across a promotion, two versions of a model are in use.
        routed = len(self.settings.routed_models)
        return LoadedModels(self.registry, 2 * routed + len(self.settings.shadows))

    @cached_property
    def router(self) -> "Router":
        from lexstream.workers.serving.routing import Router

        return Router(self.settings.routes, self.models)
