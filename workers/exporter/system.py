"""The whole system's state: as a report for `lexstream status` and the API, and as beat's metrics.

It is read from Redis and the store, so it outlasts restarts.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any, get_args

from more_itertools import chunked, ilen
from prometheus_client.core import CounterMetricFamily, Metric

from lexstream.schemas.codes import LANGUAGES
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.work import SourceName
from lexstream.workers.archive.dead_letters import DeadLetters
from lexstream.workers.exporter.agreement import AgreementMetrics
from lexstream.workers.exporter.collectors import ServiceCollector, ServiceMetrics, gauge
from lexstream.workers.exporter.notices import notices_of
from lexstream.workers.exporter.roles import read_roles
from lexstream.workers.exporter.subscriptions import SubscriptionMetrics, delivery_report
from lexstream.workers.producers.eurlex.fetch_queue import read_progress
from lexstream.workers.queueing.controls import controls_in_force
from lexstream.workers.queueing.ledger import Ledger, Total, read_backlog, read_stuck, read_totals
from lexstream.workers.queueing.shadow_queue import ShadowQueue
from lexstream.workers.retraining.runs import RunOutcome, last_runs
from lexstream.workers.services import Services
from lexstream.workers.serving.routing import Router
from lexstream.workers.storage.records import DAMAGED, UNREADABLE
from lexstream.workers.storage.store import Store
from lexstream.workers.telemetry.metrics import ROLE_OF_STAGE

CAUSES_SHOWN = 10

STORE_SECONDS = 15


def status_report(services: Services, *, with_subscriptions: bool = True) -> dict[str, Any]:
    """The facts of `lexstream status` and the page's System screen."""
    roles = read_roles(services)  # first, since it is the quickest to give up on a Redis that hangs
    results = Counter[str]()
    for total in read_totals(services.ledger):
        results[total.type] += total.results
    report = read_backlog(services.ledger).model_dump() | {
        "roles": {role: state._asdict() for role, state in roles.items()},
        "documents": _census(services.ledger, services.dead_letters),
        **_controls(services.redis, with_subscriptions),
        "results": results,
        "dead_letters": services.dead_letters.count(),
        "eurlex": read_progress(services.store, services.settings.eurlex)._asdict(),
        "stuck_causes": read_stuck(services.ledger, CAUSES_SHOWN),
        "damaged_records": ilen(services.store.scan(DAMAGED)),
        "unreadable_records": ilen(services.store.scan(UNREADABLE)),
        **_models(services.router),
        "subscriptions": delivery_report(services.announcer, services.refused) if with_subscriptions else {},
    }
    return report | {"notices": notices_of(report)}


def _controls(redis: Any, with_subscriptions: bool) -> dict[str, Any]:
    controls = controls_in_force(redis)
    times = controls.model_dump(mode="json")
    paused = {
        "intake": times["intake_paused"],
        "subscriptions": times["subscriptions_paused"] if with_subscriptions else {},
    }
    return {"paused": paused, "backfills": controls.open_backfills}


def _models(router: Router) -> dict[str, dict[str, str]]:
    opened, problems = router.each_model()
    versions = {model.info.name: model.info.version for model in opened.values()}
    for reference in opened:
        if router.loaded.is_standing_in(reference):
            problems[reference] = "The promoted version does not open, so an older one serves."
    return {"models": versions, "model_problems": problems}


def _census(ledger: Ledger, dead_letters: DeadLetters) -> dict[str, int]:
    """Counts each document once. One that is being redone is unfinished, and nothing else."""
    total, in_work, unfinished = 0, ledger.documents_in_work(), 0
    for source in get_args(SourceName):
        total += ledger.count_present(source)
        for some in chunked(in_work, 1000):
            unfinished += sum(found is not None for found in ledger.fingerprints(source, some))
    rejected = min(dead_letters.count(apart_from=in_work), max(0, total - unfinished))
    classified = max(0, total - unfinished - rejected)
    return {"total": total, "classified": classified, "rejected": rejected, "unfinished": unfinished}


def system_collector(services: Services) -> ServiceCollector:
    retrained = [plan.model for plan in services.settings.schedules]
    return ServiceCollector(
        [
            ServiceMetrics("ledger", partial(_ledger, services.ledger)),
            ServiceMetrics("roles", partial(_roles, services)),
            ServiceMetrics("Redis memory", partial(_redis_memory, services.ledger)),
            ServiceMetrics("dead letters", partial(_dead_letters, services.dead_letters), STORE_SECONDS),
            ServiceMetrics("refused results", partial(_set_aside, services), STORE_SECONDS),
            ServiceMetrics("EUR-Lex", partial(_eurlex, services), STORE_SECONDS),
            ServiceMetrics("bad records", partial(_bad_records, services.store), STORE_SECONDS),
            ServiceMetrics("models", partial(model_metrics, services.router), STORE_SECONDS),
            ServiceMetrics(
                "retraining", partial(retraining_metrics, services.store, retrained), STORE_SECONDS
            ),
            ServiceMetrics("decisions", AgreementMetrics(services.decisions).read, STORE_SECONDS),
            ServiceMetrics("subscriptions", SubscriptionMetrics(services.announcer).read),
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


def _roles(services: Services) -> Iterator[Metric]:
    for role, state in read_roles(services).items():
        yield gauge("role_processes", "Processes whose heartbeat is heard", state.running, role=role)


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


def _set_aside(services: Services) -> Iterator[Metric]:
    for name, count in services.refused.counts(services.subscriptions).items():
        yield gauge(
            "subscription_set_aside", "Results that a webhook has set aside", count, subscription=name
        )


def _bad_records(store: Store) -> Iterator[Metric]:
    yield gauge("damaged_records", "Records and bundles that were found damaged", ilen(store.scan(DAMAGED)))
    yield gauge("unreadable_records", "Records that listings skip", ilen(store.scan(UNREADABLE)))


def model_metrics(router: Router) -> Iterator[Metric]:
    opened, problems = router.each_model()
    for reference in problems:
        yield gauge("model_refused", "Whether the promoted version does not open", True, model=reference)
    for reference, model in opened.items():
        manifest = model.bundle.manifest
        refused = router.loaded.is_standing_in(reference)
        yield gauge(
            "model_refused", "Whether the promoted version does not open", refused, model=manifest.name
        )
        yield from _of_manifest(manifest)


def retraining_metrics(store: Store, models: list[str]) -> Iterator[Metric]:
    for model, run in last_runs(store, models).items():
        yield gauge(
            "retraining_timestamp_seconds", "End of the last run", run.finished.timestamp(), model=model
        )
        for outcome in get_args(RunOutcome):
            is_last = outcome == run.outcome
            yield gauge(
                "retraining_outcome", "1 for that of the last run", is_last, model=model, outcome=outcome
            )


def _of_manifest(manifest: Manifest) -> Iterator[Metric]:
    model, recorded = manifest.name, dict[str, Any](manifest.metrics)
    yield gauge("model_info", "What serves", 1, model=model, version=manifest.version, family=manifest.family)
    yield gauge("model_timestamp_seconds", "When it was trained", manifest.created.timestamp(), model=model)
    for level, percent in enumerate(recorded.get("validation_r_precision", []), 1):
        yield gauge("model_r_precision_ratio", "On validation", percent / 100, model=model, level=str(level))
    error = recorded.get("validation_calibration_error")
    if error is not None:
        yield gauge("model_calibration_error_ratio", "On validation", error, model=model)
