import json
import logging
import sys

import pytest

from lexstream.workers.settings import Settings
from lexstream.workers.telemetry.logs import JsonLines, Redactor, TextLines
from tests.support.processes import free_port, wait_for

UNRULY = "Νόμος\n1\x1b[2J\x9b\u202e\u2028\udc80.txt"


def formatted(lines, message, settings=None, error=None, **extra):
    fields = {"msg": message, "levelname": "ERROR", "exc_info": error and (type(error), error, None)}
    redactor = Redactor(Settings.model_validate(settings or {}).secret_urls)
    return lines("prepare", redactor).format(logging.makeLogRecord(fields | extra))


def test_a_json_line_carries_the_document_unchanged():
    line = formatted(JsonLines, "Rejected", error=ValueError("one\ntwo"), document=UNRULY)

    assert line.isprintable()
    assert "Νόμος" in line
    fields = json.loads(line)
    assert (fields["document"], fields["role"], fields["message"]) == (UNRULY, "prepare", "Rejected")
    assert fields["traceback"] == "ValueError: one\ntwo"


def test_text_can_neither_forge_a_line_nor_steer_the_terminal():
    first, *rest = formatted(TextLines, UNRULY, error=ValueError(UNRULY), document=UNRULY).split("\n")

    assert first.count(r"Νόμος\n1\u001b[2J") == 2
    assert all(line.isprintable() for line in (first, *rest))
    assert rest
    assert all(line.startswith("    ") for line in rest)


@pytest.mark.parametrize("lines", [JsonLines, TextLines])
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "Cannot reach amqps://reader:xyzzy@mq:5671//"),
        ({}, "Cannot reach 'redis://:xy@xyzzy@cache/0'"),
        ({}, "unix:///run/redis.sock?db=0&password=xyzzy"),
        ({"redis_url": "redis://:12/xyzzy@cache"}, "redis://:12/xyzzy@cache"),
        ({"broker_url": "amqp://u:long%40xyzzy@mq"}, "AUTH long@xyzzy"),
        (
            {"subscriptions": [{"name": "a", "transport": "kombu", "url": "amqp://u:b xyzzy@mq"}]},
            "u:b xyzzy@mq",
        ),
        (
            {"eurlex": {"rss_url": "https://example.org/rss?id=xyzzy"}},
            "404 at https://example.org/rss?id=xyzzy",
        ),
        ({}, "Bad signature for aws-key-xyzzy"),
    ],
)
def test_no_secret_reaches_a_message_or_a_traceback(lines, settings, message, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "aws-key-xyzzy")

    line = formatted(lines, message, settings, error=OSError(message))

    assert "xyzzy" not in line
    assert line.count("***") == 2


def test_what_is_no_secret_stays():
    message = "guests of s3://laws/inbox/a:b@c.txt at http://minio:9000/laws/x@y"

    assert formatted(TextLines, message, {"broker_url": "amqp://guest:guest@mq"}).endswith(message)


def test_a_worker_logs_only_json_and_no_password_while_it_cannot_connect(new_system):
    url = f"redis://:long-xyzzy@127.0.0.1:{free_port()}/0"
    failing_thread = (
        "import threading; from celery import signals; from lexstream.workers.cli import main\n"
        f"def fail(): raise OSError({url!r})\n"
        "signals.worker_init.connect(lambda **_: threading.Thread(target=fail).start(), weak=False); main()"
    )
    worker = new_system(redis_url=url, command=[sys.executable, "-c", failing_thread]).start("ocr")

    wait_for(lambda: "Cannot connect" in worker.output(), what=worker.output)
    worker.kill()

    records = [json.loads(line) for line in worker.output().splitlines()]
    assert any(record["logger"].startswith("celery") for record in records)
    assert any("OSError: redis://:***@" in record.get("traceback", "") for record in records)
    assert "xyzzy" not in worker.output()


def test_a_commands_error_line_holds_no_secret(new_system):
    system = new_system(broker_url="amqp://u:long-xyzzy@mq", variables={"LEXSTREAM_MISSPELT": "1"})

    shown = system.run("models", "show", "long-xyzzy", status=2).stderr

    assert "***" in shown
    assert "xyzzy" not in shown
    assert shown.count("LEXSTREAM_MISSPELT") == 1


def test_invalid_settings_are_reported_without_their_secrets(new_system):
    shown = new_system(**{"redis://:xyzzy@cache": 1}).run("status", status=2).stderr

    assert "redis://:***@cache: unknown key" in shown


def test_a_settings_path_that_the_system_refuses_gives_an_error_line(new_system):
    shown = new_system(variables={"LEXSTREAM_CONFIG": "a" * 300}).run("status", status=2).stderr

    assert shown.startswith("Error: ")
    assert "too long" in shown
