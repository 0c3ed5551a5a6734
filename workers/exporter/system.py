"""The whole system's state, which beat exports. Read from Redis and the store, it outlasts restarts."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from prometheus_client.core import CounterMetricFamily, Metric

from lexstream.schemas.codes import LANGUAGES
from lexstream.workers.archive.dead_letters import DeadLetters
from lexstream.workers.exporter.collectors import ServiceCollector, ServiceMetrics, gauge
from lexstream.workers.exporter.models import model_metrics, retraining_metrics
from lexstream.workers.producers.eurlex.progress import read_progress
from lexstream.workers.queueing.controls import controls_in_force
from lexstream.workers.queueing.ledger import Ledger, Total, read_backlog, read_totals
from lexstream.workers.queueing.shadow_queue import ShadowQueue
from lexstream.workers.services import Services
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.storage.records import DAMAGED, UNREADABLE, count_in
from lexstream.workers.storage.store import Store
from lexstream.workers.subscriptions.announcer import Announcer
from lexstream.workers.telemetry.metrics import ROLE_OF_STAGE

STORE_SECONDS = 15


def system_collector(services: Services) -> ServiceCollector:
    retrained = [plan.model for plan in services.settings.retraining]
    return ServiceCollector(
        [
            ServiceMetrics("ledger", partial(_ledger, services.ledger)),
            ServiceMetrics("Redis memory", partial(_redis_memory, services.ledger)),
            ServiceMetrics("dead letters", partial(_dead_letters, services.dead_letters), STORE_SECONDS),
            ServiceMetrics("EUR-Lex", partial(_eurlex, services), STORE_SECONDS),
            ServiceMetrics("bad records", partial(_bad_records, services.store), STORE_SECONDS),
            ServiceMetrics("models", partial(model_metrics, services.router), STORE_SECONDS),
            ServiceMetrics(
                "retraining", partial(retraining_metrics, services.store, retrained), STORE_SECONDS
            ),
            *(
                ServiceMetrics(f"subscription {each.name}", partial(_subscription, services.announcer, each))
                for each in services.subscriptions
            ),
        ]
    )


def chunks_by_role(ledger: Ledger) -> dict[str, int]:
    """What to scale on. Unlike documents, chunks gather only before the stage that holds the others up."""
    counts = Counter(ROLE_OF_STAGE[chunk.stage] for chunk in ledger.chunks())
    # Large files wait in the ledger until a worker is nearly free, and each will be a chunk.
    waiting = 0 if controls_in_force(ledger.redis).intake_paused else ledger.count_waiting("ocr")
    counts["ocr"] = min(counts["ocr"] + waiting, max(counts["ocr"], ledger.work.max_chunks))
    return {role: counts[role] for role in ROLE_OF_STAGE.values()}


def _ledger(ledger: Ledger) -> Iterator[Metric]:
    backlog = read_backlog(ledger)
    for stage, count in backlog.by_stage.items():
        yield gauge("backlog_documents", "Documents waiting for a stage or in it", count, stage=stage)
    yield gauge("backlog_age_seconds", "Age of the oldest unfinished document", backlog.oldest_seconds)
    for role, count in chunks_by_role(ledger).items():
        yield gauge("backlog_chunks", "Chunks queued for a role or in its hands", count, role=role)
    yield gauge("held_withdrawals", "Vanished documents that are not yet withdrawn", backlog.held_withdrawals)
    yield gauge("stuck_documents", "Refused by the store, or deferred again and again", backlog.stuck)
    is_paused = bool(controls_in_force(ledger.redis).intake_paused)
    yield gauge("intake_paused", "Whether someone has paused the intake", is_paused)
    yield gauge("shadow_backlog", "Documents waiting for a shadow model", ShadowQueue(ledger.redis).length())
    yield _results(ledger)


def _results(ledger: Ledger) -> Metric:
    counts = Counter[tuple[str, ...]]()
    for total in read_totals(ledger):
        counts[total.type, total.model, _language(total), total.cause] += total.results
    labels = ["type", "model", "language", "cause"]
    family = CounterMetricFamily("lexstream_results", "Results published, each counted once", labels=labels)
    for label_values, count in counts.items():
        family.add_metric(label_values, count)
    return family


def _language(total: Total) -> str:
    """A model bounds the languages that it classifies. A rejected document may claim any."""
    bounded = total.type == "classified" or total.language in ("", *LANGUAGES)
    return total.language if bounded else "other"


def _eurlex(services: Services) -> Iterator[Metric]:
    progress = read_progress(services.store, services.settings.eurlex)
    for state, count in progress.fetches.items():
        yield gauge("eurlex_fetches", "Acts that are still to be fetched", count, state=state)
    yield gauge("feed_gap_seconds", "Time that the EUR-Lex feed has passed over", progress.gap_seconds)


def _redis_memory(ledger: Ledger) -> Iterator[Metric]:
    memory = ledger.redis.info("memory")
    yield gauge("redis_memory_bytes", "What the ledger's Redis uses", memory["used_memory"])
    yield gauge("redis_limit_bytes", "Its maxmemory, or 0 without one", memory.get("maxmemory", 0))


def _dead_letters(dead_letters: DeadLetters) -> Iterator[Metric]:
    yield gauge("dead_letters", "Documents that no model classified", dead_letters.count())


def _bad_records(store: Store) -> Iterator[Metric]:
    yield gauge("damaged_records", "Records and bundles that were found damaged", count_in(store, DAMAGED))
    yield gauge("unreadable_records", "Records that listings skip", count_in(store, UNREADABLE))


def _subscription(announcer: Announcer, subscription: Subscription) -> Iterator[Metric]:
    name = subscription.name
    unread, behind = announcer.queues[name].backlog(), announcer.undelivered.is_behind(name)
    yield gauge("subscription_backlog", "Results that are not yet acknowledged", unread, subscription=name)
    yield gauge(
        "subscription_cap", "The backlog at which delivery pauses", subscription.cap, subscription=name
    )
    yield gauge("subscription_behind", "Whether more results wait in the store", behind, subscription=name)
    is_paused = name in announcer.paused()
    yield gauge("subscription_paused", "Whether someone has paused it", is_paused, subscription=name)
