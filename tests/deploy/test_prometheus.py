"""A real Prometheus scrapes every role under load, while workers and beat are killed and started again."""

import json
import re
import signal
from collections import Counter
from datetime import UTC, datetime

import pytest

from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.schemas.decisions import Decision
from lexstream.schemas.results import ModelInfo
from tests.support.acts import AIR, DOUBTFUL, TURKISH, VAT
from tests.support.cellar import CellarStandIn
from tests.support.containers import swapped
from tests.support.environment import ROOT
from tests.support.monitoring import ALERTS, DASHBOARDS, PrometheusServer, get, scrape
from tests.support.processes import free_port, wait_for
from tests.support.servers import RedisServer
from tests.support.system import System
from tests.support.tools import run
from tests.support.versions import as_version
from tests.support.webhooks import hook, receiving

ROLES = ("beat", "producer", "prepare", "infer", "train", "shadow")
WAVE = [AIR] * 120 + [VAT] * 60 + [DOUBTFUL] * 10 + [TURKISH] * 10
SENT = Counter(classified=3 * 190, rejected=3 * 10)
GRAFANA_VARIABLES = {
    "$job": "lexstream",
    "$model": "eu-directory",
    "$__rate_interval": "10m",
    "$__range": "1h",
}
GPU_METRICS = {f"lexstream_gpu_{name}" for name in ("memory_bytes", "capacity_bytes", "utilisation_ratio")}


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    """Prometheus and the roles, once it has scraped the end of the work."""
    folder, ports = tmp_path_factory.mktemp("observed"), {role: free_port() for role in ROLES}
    shadow = as_version(Bundle.open(BUILT_IN / "eu-directory"), folder, "next").folder
    with (
        RedisServer(folder / "redis") as redis,
        CellarStandIn() as cellar,
        receiving() as endpoint,
        PrometheusServer(folder / "prometheus", ports.values()) as prometheus,
        System(
            folder / "system",
            redis=redis,
            eurlex=cellar.settings(feed=True, poll_seconds=2),
            retraining=[{"model": "eu-directory", "every_hours": 24}],
            routes=[
                {"models": ["eu-directory"], "prefix": "before/1", "shadow": str(shadow)},
                {"models": ["eu-directory"]},
            ],
            work={"chunk_documents": 16},
            subscriptions=[{"name": "results"}, hook(endpoint.url, filter={"languages": ["mt"]})],
        ) as system,
    ):
        roles = {}
        for role, port in ports.items():
            system.env = system.env | {"LEXSTREAM_MONITORING__PORT": str(port)}
            roles[role] = system.start(role)
        wait_for(lambda: prometheus.values("sum(up)") == [len(ROLES)], what=system.logs, interval=0.5)
        work_through_restarts(system, roles, prometheus)
        yield prometheus, roles


def work_through_restarts(system, roles, prometheus):
    def send(wave):
        for number, text in enumerate(WAVE):
            system.put(f"{wave}/{number}.txt", text)

    def await_scrape():
        system.settle()
        (now,) = prometheus.values("vector(time())")
        fresh = f"count(timestamp(lexstream_info) > {now})"
        wait_for(lambda: prometheus.values(fresh) == [len(ROLES)], what=system.logs, interval=0.5)

    send("before")
    await_scrape()
    roles["infer"].signal_group(signal.SIGSTOP)  # so that work is surely unfinished at the kill
    send("during")
    wait_for(lambda: any(chunk.stage == "infer" for chunk in system.services.ledger.chunks()))
    for role in ("prepare", "infer", "beat"):
        roles[role].kill()
        roles[role].start()
    await_scrape()
    send("after")
    await_scrape()
    record_a_decision(system)


def record_a_decision(system):
    """Only in the store, since publishing it would add to the results that are counted."""
    model = ModelInfo(name="eu-directory", version="1")
    at, decisions = datetime.now(UTC), system.services.decisions
    decision = Decision(action="approve", by="ana", at=at, document_id=system.id_of("old.txt"), model=model)
    decisions.records.put(decisions.key_of(decision), decision)


def test_the_counters_equal_the_documents_sent(observed):
    prometheus, _ = observed

    for kind, count in SENT.items():
        assert prometheus.values(f'sum(lexstream_results_total{{type="{kind}"}})') == [count]
    assert prometheus.values("sum(lexstream_results_total)") == [SENT.total()]
    assert prometheus.values("sum(lexstream_recorded_total)") == [SENT.total()]
    assert prometheus.values("sum(lexstream_backlog_documents)") == [0]
    assert prometheus.values("sum(resets(lexstream_results_total[1h]))") == [0]
    wait_for(lambda: prometheus.values("lexstream_dead_letters") == [SENT["rejected"]], interval=0.5)


def test_every_panel_has_data(observed):
    prometheus, _ = observed
    panels = [panel for path in DASHBOARDS for panel in json.loads(path.read_text())["panels"]]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    on_gpu = {query for query in queries if "lexstream_gpu_" in query}

    def empty():
        return {query for query in queries if not prometheus.values(swapped(query, GRAFANA_VARIABLES))}

    assert len(on_gpu) < len(queries) / 10
    wait_for(lambda: empty() == on_gpu, seconds=60, what=lambda: empty() - on_gpu, interval=2)


def test_the_alerts_and_the_manual_name_the_metrics_that_are_served(observed):
    prometheus, roles = observed
    wait_for(lambda: prometheus.values("lexstream_retraining_outcome"), interval=0.5)
    wait_for(lambda: prometheus.values("lexstream_editor_decisions"), interval=0.5)
    families = [family for role in roles.values() for family in scrape(role)]
    served = {sample.name for family in families for sample in family.samples} | GPU_METRICS

    assert set(re.findall(r"(?<!:)lexstream_\w+", ALERTS.read_text())) <= served
    documented = re.findall(
        r"^\| `(lexstream_\w+)`", (ROOT / "docs" / "monitoring.md").read_text(), re.MULTILINE
    )
    assert set(documented) == {re.sub("_(bucket|sum|count)$", "", name) for name in served}


def test_what_is_served_follows_the_conventions(observed):
    for role in observed[1].values():
        run("promtool", "check", "metrics", stdin=get(role, "/metrics").text)
