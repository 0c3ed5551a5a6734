"""The chart on a real API server, in a namespace that enforces the restricted pod security level."""

import json

import pytest

from tests.support.environment import shared
from tests.support.kubernetes import CHART, EVERYTHING, REQUIRED, Cluster


@pytest.fixture
def cluster(tmp_path):
    keda = shared("data/keda")
    with Cluster(tmp_path) as server:
        server.kubectl("create", "namespace", "legal")
        server.kubectl("create", "serviceaccount", "default")  # a controller's job, and none runs
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        server.kubectl("label", "namespace", "legal", *levels)
        server.kubectl("apply", "--server-side", "--filename", keda)
        for kind in ("ServiceMonitor", "PrometheusRule"):
            server.kubectl("apply", "--filename", "-", stdin=json.dumps(unchecked_definition(kind)))
        server.kubectl("wait", "--for=condition=Established", "crd", "--all")
        yield server


def unchecked_definition(kind):
    """Stands in for one of the Prometheus Operator's, and accepts any fields."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


def create_pods(cluster, specs, succeeds=True):
    """The level is enforced on pods alone, so each is submitted as a controller would."""
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"pod-{number}"}, "spec": spec}
        for number, spec in enumerate(specs)
    ]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": pods})
    return cluster.kubectl("create", "--dry-run=server", "--filename", "-", stdin=listed, succeeds=succeeds)


def pod_specs(cluster):
    specs = {}
    for workload in cluster.get("deployments,statefulsets")["items"]:
        spec = specs[workload["metadata"]["name"].removeprefix("lexstream-")] = workload["spec"]["template"][
            "spec"
        ]
        for claim in workload["spec"].get("volumeClaimTemplates", []):
            spec["volumes"] = [
                {"name": claim["metadata"]["name"], "persistentVolumeClaim": {"claimName": "own"}}
            ]
    return specs


@pytest.mark.long
def test_install_upgrade_and_rollback(cluster):
    def release(action, values, *options):
        done = cluster.helm(action, "lexstream", CHART, *options, "--values", "-", stdin=json.dumps(values))
        assert "PodSecurity" not in done.stderr
        specs = pod_specs(cluster)
        create_pods(cluster, specs.values())
        return specs

    trial = release("install", REQUIRED, "--values", CHART / "values-trial.yaml")
    assert set(trial) == {"beat", "producer", "prepare", "ocr", "infer", "train", "serve", "redis"}
    assert trial["infer"]["containers"][0]["image"].endswith("-cpu")

    full = release("upgrade", EVERYTHING)
    assert set(full) == set(trial)
    assert full["infer"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "1"
    assert len(cluster.get("scaledobjects")["items"]) == 3
    assert len(cluster.get("servicemonitors,prometheusrules")["items"]) == 2

    cluster.helm("rollback", "lexstream", 1)
    assert pod_specs(cluster) == trial
    assert cluster.get("scaledobjects")["items"] == []

    unconfined = trial["beat"] | {"securityContext": {}}
    assert "violates PodSecurity" in create_pods(cluster, [unconfined], succeeds=False).stderr
