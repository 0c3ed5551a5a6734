"""The whole system's state, which beat exports. Read from Redis and the store, it outlasts restarts."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from prometheus_client.core import CounterMetricFamily, Metric

from workers.monitoring.models import model_metrics
from workers.monitoring.readings import Reading, Readings, gauge
from workers.producers.withdrawals import Withdrawals
from workers.services import Services
from workers.settings.subscriptions import Subscription
from workers.state.backlog import Total, read_backlog, read_totals

STORE_SECONDS = 15
ROLE_OF_STAGE = {"prepare": "prepare", "publish": "prepare", "ocr": "ocr", "infer": "infer"}
EU_LANGUAGES = "bg cs da de el en es et fi fr ga hr hu it lt lv mt nl pl pt ro sk sl sv"


def system_readings(services: Services) -> Readings:
    return Readings(
        [
            Reading("ledger", lambda: [*_backlog(services), _results(services), _held(services)]),
            Reading("dead letters", partial(_dead_letters, services), STORE_SECONDS),
            Reading("models", partial(model_metrics, services), STORE_SECONDS),
            *(
                Reading(f"subscription {each.name}", partial(_subscription, services, each))
                for each in services.settings.subscriptions
            ),
        ]
    )


def _backlog(services: Services) -> Iterator[Metric]:
    backlog = read_backlog(services.ledger)
    documents: dict[tuple[str, ...], int] = {(stage,): count for stage, count in backlog.by_stage.items()}
    yield gauge("backlog_documents", "Documents waiting for a stage or in it", ["stage"], documents)
    yield gauge("backlog_age_seconds", "Age of the oldest of them", [], {(): backlog.oldest_seconds})
    chunks: dict[tuple[str, ...], int] = {(role,): 0 for role in ROLE_OF_STAGE.values()}
    for chunk in services.ledger.chunks():
        chunks[(ROLE_OF_STAGE[chunk.stage],)] += 1
    yield gauge("backlog_chunks", "Chunks that a role could be working on now", ["worker"], chunks)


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


def _held(services: Services) -> Metric:
    held = sum(Withdrawals(services, source).held() for source in services.sources)
    return gauge("held_withdrawals", "Vanished documents that are not yet withdrawn", [], {(): held})


def _dead_letters(services: Services) -> Iterator[Metric]:
    yield gauge("dead_letters", "Documents that no model classified", [], {(): services.dead_letters.count()})


def _subscription(services: Services, subscription: Subscription) -> Iterator[Metric]:
    announcer, name = services.announcer, subscription.name
    for figure, meaning, value in (
        ("backlog", "Results that the subscriber has yet to acknowledge", announcer.outlets[name].backlog()),
        ("cap", "The backlog at which delivery pauses", subscription.cap),
        ("behind", "Whether more results wait in the store", announcer.arrears.is_behind(name)),
    ):
        yield gauge(f"subscription_{figure}", meaning, ["subscription"], {(name,): value})
