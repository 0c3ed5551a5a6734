"""Everything a process may talk to, each connected on first use."""

from functools import cached_property
from typing import TYPE_CHECKING

from workers.settings import Settings
from workers.state.archive import Archive
from workers.state.corrections import Corrections
from workers.state.dead_letters import DeadLetters
from workers.state.sources import EurlexSource, Source
from workers.state.store import Store, open_store

if TYPE_CHECKING:
    from redis import Redis

    from workers.delivery.announcer import Announcer
    from workers.producers.intake import Intake
    from workers.stages.courier import Courier
    from workers.stages.routing import Router
    from workers.state.catalogue import Catalogue
    from workers.state.ledger import Ledger
    from workers.state.registry import Registry


class Services:
    def __init__(self, settings: Settings, *, store_may_be_new: bool = True) -> None:
        """A command may come before the first start. For a role, a missing store is an outage."""
        self.settings, self._store_may_be_new = settings, store_may_be_new

    @cached_property
    def redis_url(self) -> str:
        from workers.runtime.private_redis import socket_path

        url = self.settings.redis_url
        return url.get_secret_value() if url else f"unix://{socket_path(self.settings.home)}"

    @cached_property
    def broker_url(self) -> str:
        url = self.settings.broker_url
        return url.get_secret_value() if url else self.redis_url

    @cached_property
    def redis(self) -> "Redis":
        from redis import Redis

        return Redis.from_url(self.redis_url, socket_timeout=10, socket_connect_timeout=5, protocol=2)

    @cached_property
    def ledger(self) -> "Ledger":
        from workers.state.ledger import Ledger

        return Ledger(self.redis, self.settings.work)

    @cached_property
    def courier(self) -> "Courier":
        from workers.stages.courier import Courier

        return Courier(self.broker_url, self.ledger)

    @cached_property
    def intake(self) -> "Intake":
        from workers.producers.intake import Intake

        return Intake(self)

    @cached_property
    def announcer(self) -> "Announcer":
        from workers.delivery.announcer import Announcer

        return Announcer(self.settings.subscriptions, self.redis, self.broker_url)

    @cached_property
    def store(self) -> Store:
        return open_store(self.settings.store_location, may_be_new=self._store_may_be_new)

    @cached_property
    def inbox(self) -> Source:
        location = self.settings.inbox_location
        settle_seconds = 0 if location.startswith("s3://") else self.settings.listing.settle_seconds
        return Source(open_store(location), settle_seconds)

    @cached_property
    def eurlex(self) -> EurlexSource:
        return EurlexSource(self.store)

    @cached_property
    def archive(self) -> Archive:
        return Archive(self.store)

    @cached_property
    def dead_letters(self) -> DeadLetters:
        return DeadLetters(self.store)

    @cached_property
    def corrections(self) -> Corrections:
        return Corrections(self.store)

    @cached_property
    def registry(self) -> "Registry":
        from workers.state.registry import Registry

        return Registry(self.store, self.settings.home / "cache" / "models")

    @cached_property
    def catalogue(self) -> "Catalogue":
        from workers.state.catalogue import Catalogue

        # Across a promotion, two versions of a model are in use.
        return Catalogue(self.registry, capacity=2 * sum(len(route.models) for route in self.settings.routes))

    @cached_property
    def router(self) -> "Router":
        from workers.stages.routing import Router

        return Router(self.settings.routes, self.catalogue)

    @property
    def sources(self) -> tuple[Source, ...]:
        return self.inbox, self.eurlex

    def source_of(self, document_id: str) -> Source | None:
        """None for a document of an inbox that is no longer the configured one."""
        return next((source for source in self.sources if document_id.startswith(source.id_prefix)), None)
