"""Connections to a real Redis and RabbitMQ whose certificates come from a private CA."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import ValidationError

from lexstream.workers.diagnosis import checks
from lexstream.workers.errors import OutageError
from lexstream.workers.producers.events.queues import open_queue
from lexstream.workers.queueing.requirements import reach_broker
from lexstream.workers.services import Services
from lexstream.workers.settings import Settings
from tests.support.acts import AIR
from tests.support.processes import free_port
from tests.support.servers import Certificate, RedisServer


@pytest.fixture(scope="module")
def certificate(rabbit_server):
    return rabbit_server.certificate


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory, certificate):
    with RedisServer(tmp_path_factory.mktemp("redis"), certificate=certificate) as server:
        yield server


def use_ledger(url, tls):
    Services(Settings(redis_url=url, tls=tls)).ledger.is_built()


def use_event_list(url, tls):
    settings = Settings(events={"minio_list": "events", "minio_redis_url": url}, tls=tls)
    open_queue(settings.events, "").backlog()


def use_broker(url, tls):
    Services(Settings(broker_url=url, tls=tls)).task_sender.queue_lengths(["lexstream-tls"])


def use_subscription(url, tls):
    settings = Settings(subscriptions=[{"name": "tls", "transport": "kombu", "url": url}], tls=tls)
    Services(settings).announcer.queues["tls"].backlog()


@pytest.fixture(
    params=[
        *(("tls_redis", use) for use in (use_ledger, use_event_list, use_broker, use_subscription)),
        *(("rabbit_server", use) for use in (use_broker, use_subscription)),
    ],
    ids=lambda pair: f"{pair[0]}-{pair[1].__name__}",
)
def client(request):
    """Uses a server in one of the ways that lexstream does."""
    server, use = request.param
    url = request.getfixturevalue(server).tls_url
    return lambda host="localhost", query="", **tls: use(url.replace("localhost", host) + query, tls)


def test_an_unknown_authority_or_another_name_is_refused_and_the_settings_are_named(client, certificate):
    with pytest.raises(OutageError, match=r"local issuer.*tls\.ca_file.*tls\.verify"):
        client()
    with pytest.raises(OutageError, match="mismatch"):
        client("127.0.0.1", ca_file=certificate.ca_file)
    client(ca_file=certificate.ca_file)
    client("127.0.0.1", verify=False)


def test_an_address_may_carry_its_own_options(client, certificate):
    client(query=f"?ssl_ca_certs={certificate.ca_file}")
    client("127.0.0.1", "?ssl_cert_reqs=none")
    client("127.0.0.1", "?ssl_cert_reqs=CERT_NONE")
    client("127.0.0.1", "?ssl_check_hostname=false", ca_file=certificate.ca_file)
    with pytest.raises(OutageError, match="local issuer"):
        client(query="?ssl_cert_reqs=required", verify=False)


def test_the_systems_authorities_stay_trusted_beside_a_private_one(
    client, certificate, tmp_path, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.ca_file))
    client(ca_file=Certificate(tmp_path).ca_file)


def test_kombus_own_ways_to_write_an_address_are_verified(rabbit_server, certificate):
    tls, url = {"ca_file": certificate.ca_file}, rabbit_server.tls_url
    flagged = url.replace("amqps", "amqp") + "?ssl=1"
    use_broker(flagged, tls)
    with pytest.raises(OutageError, match="mismatch"):
        use_broker(flagged.replace("localhost", "127.0.0.1"), tls)

    both = Settings(broker_url=f"amqps://127.0.0.1:{free_port()}//;{url}", tls=tls)
    with Services(both).task_sender.app.connection_for_read() as connection:
        assert connection.ensure_connection(max_retries=2, interval_start=0).connected


@pytest.mark.parametrize("scheme", ["rediss", "amqps"])
def test_the_hosts_name_is_sent(scheme, tmp_path):
    names, own, context = [], Certificate(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(own.file, own.key)
    context.sni_callback = lambda _, name, __: names.append(name)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        port = listener.getsockname()[1]

        def greet():
            with listener, listener.accept()[0] as connection:
                context.wrap_socket(connection, server_side=True).close()

        pool.submit(greet)
        with pytest.raises(OutageError):
            reach_broker(f"{scheme}://localhost:{port}", "broker_url")
    assert names == ["localhost"]


def test_a_file_that_is_no_authority_is_named(tmp_path):
    with pytest.raises(ValidationError, match="cannot read"):
        Settings(tls={"ca_file": tmp_path / "ca.pem"})
    (tmp_path / "ca.pem").write_text("not a certificate")
    with pytest.raises(ValidationError, match="PEM"):
        Settings(tls={"ca_file": tmp_path / "ca.pem"})


def test_doctor_warns_of_a_server_that_is_not_verified(tls_redis, rabbit_server):
    settings = Settings(redis_url=tls_redis.tls_url, broker_url=rabbit_server.tls_url, tls={"verify": False})
    for name in ("redis", "broker"):
        check, _ = checks(Services(settings))[name]
        assert [finding.verdict for finding in check()] == ["ok", "warning"]


@pytest.mark.parametrize("broker", ["tls_redis", "rabbit_server"])
def test_a_role_starts_only_with_the_authority_and_then_works(
    new_system, redis, certificate, broker, request
):
    subscriptions = [{"name": broker, "transport": "kombu"}]
    url = request.getfixturevalue(broker).tls_url
    system = new_system(redis=redis, broker_url=url, subscriptions=subscriptions)
    assert "tls.ca_file" in system.run("worker", "infer", status=2).stderr

    system.configure(tls={"ca_file": str(certificate.ca_file)})
    system.start_roles(("producer", "prepare", "infer"))
    system.put("a.txt", AIR)
    assert system.result()["type"] == "classified"
