"""The dashboards' and the alerts' files."""

import re

import pytest
import yaml

from tests.support.environment import ROOT
from tests.support.monitoring import ALERTS, DASHBOARDS
from tests.support.tools import run

RULE_TESTS = sorted((ROOT / "deploy" / "prometheus").glob("*.test.yaml"))
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
NAMES = {rule["alert"] for rule in RULES if "alert" in rule}


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")  # which older Grafanas cannot provision
def test_the_committed_dashboards_are_current():
    from deploy.grafana.build import dashboards

    committed = {path: path.read_text(encoding="utf-8") for path in DASHBOARDS}

    assert committed == dashboards(), "Run `python -m deploy.grafana.build`."


def test_each_alert_is_shown_to_fire_and_to_stay_quiet():
    run("promtool", "test", "rules", *RULE_TESTS)

    cases = [case for path in RULE_TESTS for case in yaml.safe_load(path.read_text())["tests"]]
    checks = [each for case in cases for each in case["alert_rule_test"]]
    shown = {(check["alertname"], bool(check["exp_alerts"])) for check in checks}
    assert shown == {(name, fires) for name in NAMES for fires in (True, False)}


def test_each_alert_links_to_its_section_of_the_runbook():
    runbook = (ROOT / "docs" / "troubleshooting.md").read_text()

    assert set(re.findall(r"^### (Lexstream\w+)$", runbook, re.MULTILINE)) == NAMES
    for rule in RULES:
        if "alert" in rule:
            assert rule["annotations"]["runbook_url"] == f"docs/troubleshooting.md#{rule['alert'].lower()}"


def test_no_rule_reads_another_installation():
    for rule in RULES:
        assert not re.findall(r'lexstream_[\w:]++(?!\{job="lexstream")', rule["expr"])
