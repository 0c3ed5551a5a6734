"""What the chart renders."""

import json
import tomllib

import pytest
import yaml

from lexstream.workers.settings import Settings
from tests.support.environment import ROOT
from tests.support.kubernetes import CHART, EVERYTHING, REQUIRED, render, template
from tests.support.monitoring import ALERTS, DASHBOARDS
from tests.support.tools import run


@pytest.fixture(scope="module")
def everything():
    return render(EVERYTHING)


def pod_of(objects, role):
    return objects["Deployment"][role]["spec"]["template"]


def settings_of(objects):
    return Settings.model_validate(tomllib.loads(objects["ConfigMap"][""]["data"]["lexstream.toml"]))


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_the_chart_passes_strict_lint(values):
    run("helm", "lint", "--strict", CHART, "--values", "-", stdin=json.dumps(values))


def test_the_chart_has_the_version_and_defaults_of_the_code():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == project["version"]
    assert settings_of(render(REQUIRED)) == Settings()


def test_a_start_does_not_change_the_owner_of_every_file(everything):
    workloads = [each for kind in ("Deployment", "StatefulSet") for each in everything[kind].values()]
    contexts = [each["spec"]["template"]["spec"]["securityContext"] for each in workloads]

    assert {context["fsGroupChangePolicy"] for context in contexts} == {"OnRootMismatch"}


def test_settings_arrive_as_given_and_restart_the_pods(everything):
    settings = {
        "limits": {"object_bytes": 250_000_000},
        "work": {"drain_seconds": 90.5},
        "eurlex": {"sectors": [3, "C"]},
        "routes": [{"models": ["eu-directory"], "prefix": 'Νόμοι/"a"\\ {{ .Values }}\n#'}],
        "subscriptions": [{"name": "tax", "filter": {"labels": ["09.30"], "needs_review": False}}],
    }

    objects = render(REQUIRED | {"settings": settings})

    assert settings_of(objects) == Settings.model_validate(settings)
    pod = pod_of(objects, "prepare")
    assert pod["spec"]["terminationGracePeriodSeconds"] > 100
    assert pod["metadata"]["annotations"] != pod_of(everything, "prepare")["metadata"]["annotations"]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"store": ""}, "Set store"),
        ({"existingSecret": ""}, "Set existingSecret"),
        ({"store": "https://laws"}, "/store"),
        ({"keda": {"enable": True}}, "'enable'"),
        ({"roles": {"beat": {"replicas": 2}}}, "'replicas'"),
        ({"settings": {"redis_url": "redis://:secret@cache"}}, "/settings/redis_url"),
        ({"settings": {"routes": [{"models": None}]}}, "is empty"),
        ({"roles": {"prepare": {"replicas": 17}}}, "max_chunks"),
        ({"keda": {"enabled": True}, "settings": {"work": {"max_chunks": 8}}}, "max_chunks"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, complaint):
    assert complaint in template(REQUIRED | values, succeeds=False).stderr


def test_every_role_is_given_the_private_authority():
    objects = render(REQUIRED | {"tls": {"caSecret": "our-ca"}})
    for role in objects["Deployment"]:
        pod = pod_of(objects, role)["spec"]
        (container,) = pod["containers"]
        (volume,) = [each for each in pod["volumes"] if each.get("secret", {}).get("secretName") == "our-ca"]
        (mount,) = [each for each in container["volumeMounts"] if each["name"] == volume["name"]]
        file = f"{mount['mountPath']}/{volume['secret']['items'][0]['path']}"
        assert {"name": "LEXSTREAM_TLS__CA_FILE", "value": file} in container["env"]


def test_only_the_roles_with_gpus_ask_for_them(everything):
    for role in everything["Deployment"]:
        spec = pod_of(everything, role)["spec"]
        (container,) = spec["containers"]
        signs = {
            container["image"].endswith("-gpu"),
            "nvidia.com/gpu" in container["resources"]["limits"],
            "tolerations" in spec,
        }
        assert signs == {role in ("infer", "train")}


def test_there_is_never_a_second_beat(everything):
    spec = everything["Deployment"]["beat"]["spec"]

    assert (spec["replicas"], spec["strategy"]) == (1, {"type": "Recreate"})
    assert "beat" not in everything["ScaledObject"]


def test_a_full_lane_scales_a_role_to_its_limit():
    objects = render(EVERYTHING | {"roles": {"prepare": {"scaling": {"maxReplicas": 16}}}})

    assert set(objects["ScaledObject"]) == {"prepare", "ocr", "infer"}
    for role, scaled in objects["ScaledObject"].items():
        (trigger,) = scaled["spec"]["triggers"]
        wanted = settings_of(objects).work.max_chunks / int(trigger["metadata"]["targetValue"])
        assert wanted >= scaled["spec"]["maxReplicaCount"]
        assert "replicas" not in objects["Deployment"][role]["spec"]


def test_selectors_match_the_pods_that_they_are_meant_for(everything):
    workloads = everything["Deployment"] | everything["StatefulSet"]
    pods = {name: each["spec"]["template"] for name, each in workloads.items()}

    def matching(selector, objects=pods):
        return {
            name for name, each in objects.items() if selector.items() <= each["metadata"]["labels"].items()
        }

    roles, services, policies = (
        set(everything["Deployment"]),
        everything["Service"],
        everything["NetworkPolicy"],
    )
    served = {name: matching(service["spec"]["selector"]) for name, service in services.items()}
    assert served == {"metrics": roles, "beat": {"beat"}, "serve": {"serve"}, "redis": {"redis"}}
    guarded = {name: matching(each["spec"]["podSelector"]["matchLabels"]) for name, each in policies.items()}
    assert guarded == {"": roles, "serve": {"serve"}, "redis": {"redis"}}
    assert matching(everything["ServiceMonitor"][""]["spec"]["selector"]["matchLabels"], services) == {
        "metrics"
    }
    for role, budget in everything["PodDisruptionBudget"].items():
        assert matching(budget["spec"]["selector"]["matchLabels"]) == {role}


def test_without_a_service_the_page_stays_on_the_pods_loopback():
    objects = render(REQUIRED)
    assert "serve" in objects["Deployment"] and "serve" not in objects["Service"]
    assert "LEXSTREAM_HTTP__HOST" not in yaml.dump(objects)


def test_the_token_stays_out_of_the_clusters_logs():
    (container,) = render(REQUIRED)["Deployment"]["serve"]["spec"]["template"]["spec"]["containers"]

    assert {"name": "LEXSTREAM_HTTP__PRINT_LINK", "value": "false"} in container["env"]


def test_without_scrapers_nobody_is_admitted():
    policy = render(REQUIRED | {"networkPolicy": {"scrapers": []}})["NetworkPolicy"][""]["spec"]

    assert "Ingress" in policy["policyTypes"]
    assert "ingress" not in policy


def test_rules_and_dashboards_are_the_shared_ones_limited_to_the_release(everything):
    (endpoint,) = everything["ServiceMonitor"][""]["spec"]["endpoints"]
    job = endpoint["relabelings"][0]["replacement"]
    rules = json.dumps(everything["PrometheusRule"][""]["spec"])
    maps = {name: text for each in everything["ConfigMap"].values() for name, text in each["data"].items()}

    assert job == "legal/laws-lexstream"
    assert r"job=\"lexstream\"" not in rules
    assert json.loads(rules.replace(job, "lexstream")) == yaml.safe_load(ALERTS.read_text())
    assert [json.loads(maps[path.name]) for path in DASHBOARDS] == [
        json.loads(p.read_text()) for p in DASHBOARDS
    ]


def test_a_shadow_worker_runs_only_if_a_route_has_a_shadow(everything):
    routes = [{"models": ["tax"]}, {"models": ["tax"], "shadow": "tax@next"}]
    shadowed = render(EVERYTHING | {"settings": {"routes": routes}})
    assert ["- shadow" in yaml.dump(objects) for objects in (everything, shadowed)] == [False, True]
