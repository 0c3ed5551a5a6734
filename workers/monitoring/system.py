"""The whole system's state, which beat exports. Read from Redis and the store, it outlasts restarts."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from prometheus_client.core import CounterMetricFamily, Metric

from workers.monitoring.metrics import ROLE_OF_STAGE
from workers.monitoring.models import model_metrics, retraining_metrics
from workers.monitoring.readings import Reading, Readings, gauge
from workers.producers.withdrawals import Withdrawals
from workers.services import Services
from workers.settings.subscriptions import Subscription
from workers.state.backlog import Total, read_backlog, read_totals

STORE_SECONDS = 15
EU_LANGUAGES = "bg cs da de el en es et fi fr ga hr hu it lt lv mt nl pl pt ro sk sl sv"


def system_readings(services: Services) -> Readings:
    return Readings(
        [
            Reading("ledger", partial(_ledger, services)),
            Reading("Redis memory", partial(_redis_memory, services)),
            Reading("dead letters", partial(_dead_letters, services), STORE_SECONDS),
            Reading("models", partial(model_metrics, services), STORE_SECONDS),
            Reading("retraining", partial(retraining_metrics, services), STORE_SECONDS),
            *(
                Reading(f"subscription {each.name}", partial(_subscription, services, each))
                for each in services.settings.subscriptions
            ),
        ]
    )


def chunks_by_role(services: Services) -> dict[str, int]:
    """What to scale on. Unlike documents, chunks gather only before the stage that holds the others up."""
    counts = Counter(ROLE_OF_STAGE[chunk.stage] for chunk in services.ledger.chunks())
    return {role: counts[role] for role in ROLE_OF_STAGE.values()}


def _ledger(services: Services) -> Iterator[Metric]:
    backlog = read_backlog(services.ledger)
    for stage, count in backlog.by_stage.items():
        yield gauge("backlog_documents", "Documents waiting for a stage or in it", count, stage=stage)
    yield gauge("backlog_age_seconds", "Age of the oldest unfinished document", backlog.oldest_seconds)
    for role, count in chunks_by_role(services).items():
        yield gauge("backlog_chunks", "Chunks queued for a role or in its hands", count, role=role)
    held = sum(Withdrawals(services, source).held() for source in services.sources)
    yield gauge("held_withdrawals", "Vanished documents that are not yet withdrawn", held)
    yield _results(services)


def _results(services: Services) -> Metric:
    counts = Counter[tuple[str, ...]]()
    for total in read_totals(services.ledger):
        counts[total.type, total.model, _language(total), total.cause] += total.results
    labels = ["type", "model", "language", "cause"]
    family = CounterMetricFamily("lexstream_results", "Results published, each counted once", labels=labels)
    for label_values, count in counts.items():
        family.add_metric(label_values, count)
    return family


def _language(total: Total) -> str:
    """A model bounds the languages that it classifies. A rejected document may claim any."""
    bounded = total.type == "classified" or total.language in ("", *EU_LANGUAGES.split())
    return total.language if bounded else "other"


def _redis_memory(services: Services) -> Iterator[Metric]:
    memory = services.ledger.redis.info("memory")
    yield gauge("redis_memory_bytes", "What the ledger's Redis uses", memory["used_memory"])
    yield gauge("redis_limit_bytes", "Its maxmemory, or 0 without one", memory.get("maxmemory", 0))


def _dead_letters(services: Services) -> Iterator[Metric]:
    yield gauge("dead_letters", "Documents that no model classified", services.dead_letters.count())


def _subscription(services: Services, subscription: Subscription) -> Iterator[Metric]:
    announcer, name = services.announcer, subscription.name
    unread, behind = announcer.outlets[name].backlog(), announcer.arrears.is_behind(name)
    yield gauge("subscription_backlog", "Results that are not yet acknowledged", unread, subscription=name)
    yield gauge(
        "subscription_cap", "The backlog at which delivery pauses", subscription.cap, subscription=name
    )
    yield gauge("subscription_behind", "Whether more results wait in the store", behind, subscription=name)
