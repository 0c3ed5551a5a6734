"""Real Redis, MinIO and RabbitMQ on loopback. Each can be killed and started again on the same data."""

import os
import uuid
from pathlib import Path

import boto3
import httpx
import kombu
import redis
import trustme
from botocore.config import Config

from tests.support.environment import OFFLINE_AWS, program
from tests.support.processes import Process, free_port, wait_for


class Certificate:
    """For `localhost` but not 127.0.0.1, from a private CA."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.ca_file, self.file, self.key = (folder / f"{name}.pem" for name in ("ca", "server", "key"))
        authority = trustme.CA()
        issued = authority.issue_cert("localhost")
        authority.cert_pem.write_to_path(self.ca_file)
        issued.cert_chain_pems[0].write_to_path(self.file)
        issued.private_key_pem.write_to_path(self.key)


class Server(Process):
    def __init__(self, command, folder, env=None):
        folder.mkdir(parents=True, exist_ok=True)
        super().__init__(command, folder / "server.log", env=os.environ | (env or {}), cwd=folder)

    def start(self):
        self.launch()
        wait_for(self.answers, what=self.output, ignoring=[Exception])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class RedisServer(Server):
    """With a certificate, it listens at `tls_url` too."""

    def __init__(self, folder, *options, certificate=None):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, protocol=2, socket_timeout=10)
        durable = ["--appendonly", "yes", "--save", "", "--maxmemory-policy", "noeviction"]
        if certificate:
            tls_port = free_port()
            self.tls_url = f"rediss://localhost:{tls_port}/0"
            files = ("--tls-cert-file", certificate.file, "--tls-key-file", certificate.key)
            options += ("--tls-port", tls_port, "--tls-auth-clients", "no", *files)
        super().__init__(
            [program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, *durable, *options], folder
        )

    def answers(self):
        return self.client.ping()


class MinioServer(Server):
    def __init__(self, folder, env=None):
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        self.variables = OFFLINE_AWS | {"AWS_ENDPOINT_URL": self.url}
        self.client = boto3.client(
            "s3",
            endpoint_url=self.url,
            aws_access_key_id=OFFLINE_AWS["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=OFFLINE_AWS["AWS_SECRET_ACCESS_KEY"],
            region_name=OFFLINE_AWS["AWS_DEFAULT_REGION"],
            config=Config(retries={"total_max_attempts": 1}),
        )
        settings = {
            "MINIO_ROOT_USER": OFFLINE_AWS["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": OFFLINE_AWS["AWS_SECRET_ACCESS_KEY"],
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        command = [program("minio"), "server", "data", "--certs-dir", "certs", "--address", address]
        super().__init__(command, folder, settings | (env or {}))

    def answers(self):
        return httpx.get(f"{self.url}/minio/health/cluster").is_success and self.client.list_buckets()

    def new_bucket(self):
        name = f"laws-{uuid.uuid4().hex[:8]}"
        self.client.create_bucket(Bucket=name)
        return name


class RabbitServer(Server):
    HEARTBEAT_SECONDS = 3  # short, so that a test can outlast several

    def __init__(self, folder):
        self.port, mapper_port = free_port(), free_port()
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}//"
        self.certificate, tls_port = Certificate(folder), free_port()
        self.tls_url = f"amqps://guest:guest@localhost:{tls_port}//"
        epmd = Path(program("epmd"))
        in_conda = epmd.parents[1] / "lib/rabbitmq/sbin/rabbitmq-server"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\ndistribution.listener.interface = 127.0.0.1\n"
            f"heartbeat = {self.HEARTBEAT_SECONDS}\nlisteners.ssl.1 = 127.0.0.1:{tls_port}\n"
            f"ssl_options.certfile = {self.certificate.file}\nssl_options.keyfile = {self.certificate.key}\n"
            "ssl_options.verify = verify_none\n"
        )
        env = {
            "PATH": f"{epmd.parent}:{os.environ['PATH']}",
            "HOME": str(folder),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(mapper_port),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_MNESIA_BASE": str(folder / "db"),
            "RABBITMQ_LOG_BASE": str(folder / "log"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1} "
            "+sbwt none +sbwtdcpu none +sbwtdio none",  # no busy waiting, which starves the other processes
        }
        # Started by hand, since the one that Erlang would start detaches and could not be stopped.
        self.mapper = Process([epmd], folder / "epmd.log", env=os.environ | env)
        super().__init__([in_conda if in_conda.exists() else program("rabbitmq-server")], folder, env)

    def answers(self):
        with kombu.Connection(self.url, transport_options={"max_retries": 0}) as connection:
            return connection.connect()

    def __exit__(self, *_):
        self.kill()
        self.mapper.kill()
