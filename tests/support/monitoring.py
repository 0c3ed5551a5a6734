"""Reads what lexstream's processes expose, directly or through a real Prometheus."""

import json
import re

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.environment import ROOT, program
from tests.support.processes import free_port, wait_for
from tests.support.servers import Server

ALERTS = ROOT / "helm" / "files" / "alerts.yaml"
DASHBOARDS = sorted((ROOT / "helm" / "files" / "dashboards").glob("*.json"))


def address_of(process):
    """Where a process said last that it serves."""
    return wait_for(lambda: re.findall(r"Metrics at (\S+)/metrics", process.output()), what=process.output)[
        -1
    ]


def get(process, path):
    return httpx.get(address_of(process) + path, timeout=30)


def scrape(process):
    return list(text_string_to_metric_families(get(process, "/metrics").text))


def total(families, name, **labels):
    """The sum of a metric's samples that have these labels, or None if there is none."""
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    values = [sample.value for sample in samples if labels.items() <= sample.labels.items()]
    return sum(values) if values else None


class PrometheusServer(Server):
    def __init__(self, folder, ports):
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        targets = [f"127.0.0.1:{port}" for port in ports]
        config = {
            "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
            "rule_files": [str(ALERTS)],
            "scrape_configs": [{"job_name": "lexstream", "static_configs": [{"targets": targets}]}],
        }
        folder.mkdir()
        (folder / "config.yaml").write_text(json.dumps(config))
        options = ["--config.file=config.yaml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
        super().__init__([program("prometheus"), *options], folder)

    def answers(self):
        return httpx.get(f"{self.url}/-/ready").is_success

    def api(self, path, **parameters):
        reply = httpx.get(f"{self.url}/api/v1/{path}", params=parameters, timeout=30)
        assert reply.is_success, reply.text
        return reply.json()["data"]

    def values(self, query):
        """Without NaN, which a panel does not draw."""
        found = (series["value"][1] for series in self.api("query", query=query)["result"])
        return [float(value) for value in found if value != "NaN"]
