"""The chart, and a real Kubernetes API server to install it on. No pod runs there."""

import json

import yaml

from tests.support.environment import ROOT, program
from tests.support.processes import Process, free_port
from tests.support.servers import Server
from tests.support.tools import run

CHART = ROOT / "helm"
REQUIRED = {"store": "s3://laws", "existingSecret": "keys"}
EVERYTHING = REQUIRED | {
    "settings": {"retraining": [{"model": "eu-directory", "every_hours": 24}]},
    "serviceAccount": {"annotations": {"eks.amazonaws.com/role-arn": "arn:aws:iam::000000000000:role/laws"}},
    "roles": {"train": {"existingClaim": "checkpoints", "nodeSelector": {"pool": "training"}}},
    "http": {"service": True, "hosts": ["laws.example"], "clients": [{"podSelector": {}}]},
    "keda": {"enabled": True},
    "redis": {"enabled": True},
    "monitoring": {name: {"enabled": True} for name in ("serviceMonitor", "prometheusRule", "dashboards")},
}


def template(values, *options, succeeds=True):
    arguments = ["template", "laws", CHART, "--namespace", "legal", *options, "--values", "-"]
    return run("helm", *arguments, stdin=json.dumps(values), succeeds=succeeds)


def render(values, *options):
    """The chart's objects by kind, and then by what follows the release's name in theirs."""
    objects = {}
    for each in filter(None, yaml.safe_load_all(template(values, *options).stdout)):
        suffix = each["metadata"]["name"].removeprefix("laws-lexstream").removeprefix("-")
        objects.setdefault(each["kind"], {})[suffix] = each
    return objects


class Cluster(Server):
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, port = folder, free_port()
        store, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        run("openssl", "genrsa", "-out", folder / "sa.key", 2048)
        (folder / "tokens.csv").write_text("testtoken,admin,1,system:masters\n")
        self._write_kubeconfig(port)
        options = {
            "etcd-servers": store,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "endpoint-reconciler-type": "none",
            "cert-dir": "certs",
            "token-auth-file": "tokens.csv",
            "authorization-mode": "RBAC",
            "service-cluster-ip-range": "10.0.0.0/24",
            "service-account-issuer": "https://localhost",
            "service-account-key-file": "sa.key",
            "service-account-signing-key-file": "sa.key",
        }
        command = [program("kube-apiserver"), *(f"--{name}={value}" for name, value in options.items())]
        listening = [
            "--listen-client-urls",
            store,
            "--advertise-client-urls",
            store,
            "--listen-peer-urls",
            peers,
        ]
        self.etcd = Process(
            [program("etcd"), "--data-dir", "etcd", *listening], folder / "etcd.log", cwd=folder
        )
        super().__init__(command, folder)

    def answers(self):
        return self.kubectl("get", "--raw", "/readyz")

    def kubectl(self, *arguments, **options):
        return self._client("kubectl", *arguments, **options)

    def helm(self, *arguments, **options):
        return self._client("helm", *arguments, **options)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "--output", "json").stdout)

    def _client(self, name, *arguments, **options):
        variables = {"KUBECONFIG": str(self.folder / "kubeconfig"), "HOME": str(self.folder)}
        return run(name, *arguments, variables=variables, **options)

    def _write_kubeconfig(self, port):
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "certs/apiserver.crt"}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": "testtoken"}}],
            "contexts": [
                {"name": "test", "context": {"cluster": "test", "user": "admin", "namespace": "legal"}}
            ],
            "current-context": "test",
        }
        (self.folder / "kubeconfig").write_text(json.dumps({"apiVersion": "v1", "kind": "Config"} | config))

    def __exit__(self, *_):
        self.kill()
        self.etcd.kill()
