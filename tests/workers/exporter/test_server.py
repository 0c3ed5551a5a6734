import socket

from tests.support.monitoring import address_of, get


def test_a_taken_port_gives_way_to_a_free_one(new_system, redis):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        _, port = taken.getsockname()
        beat = new_system(redis=redis, monitoring={"port": port}).start("beat")

        assert not address_of(beat).endswith(f":{port}")
        assert get(beat, "/").json() == {"paths": ["/metrics", "/healthz", "/readyz", "/backlog"]}


def test_a_host_that_cannot_be_served_on_is_named(new_system, redis):
    system = new_system(redis=redis, monitoring={"host": "127.0.0.1:9400"})

    assert "Cannot serve metrics on 127.0.0.1:9400" in system.run("beat", status=2).stderr
