"""What `lexstream doctor` checks. A check is a function that yields findings, and one line below."""

import re
from collections.abc import Callable, Iterator

from lexstream.workers.diagnosis import machine, servers, storage
from lexstream.workers.diagnosis.finding import Finding
from lexstream.workers.services import Services
from lexstream.workers.telemetry.logs import Redactor

Check = Callable[[], Iterator[Finding]]

# urllib takes a password's start for the port if a delimiter follows it, and quotes it.
BAD_PORT = re.compile("Port could not be cast.*")
UNESCAPED = "A URL has an invalid port, or a password that is not percent-encoded."


def checks(services: Services) -> dict[str, tuple[Check, str]]:
    """Each with what to do if it raises. A service is opened within its check, since that too may fail."""
    settings = services.settings
    return {
        "redis": (lambda: servers.check_redis(settings, services.ledger), servers.REDIS_FIX),
        "broker": (lambda: servers.check_broker(settings.broker_url), servers.BROKER_FIX),
        "roles": (lambda: servers.check_roles(services), servers.REDIS_FIX),
        "subscriptions": (
            lambda: servers.check_subscriptions(services.subscriptions),
            servers.SUBSCRIPTION_FIX,
        ),
        "store": (lambda: storage.check_store(services.store, services.ledger), storage.STORE_RIGHTS),
        "inbox": (lambda: storage.check_inbox(services.inbox.store, services.store), storage.INBOX_RIGHTS),
        "documents": (lambda: storage.check_stuck(services.ledger), servers.REDIS_FIX),
        "records": (lambda: storage.check_records(services.store), storage.STORE_RIGHTS),
        "events": (
            lambda: servers.check_events(settings.events, services.redis_url, services.inbox.store),
            servers.EVENT_RIGHTS,
        ),
        "eurlex": (lambda: servers.check_eurlex(settings, services.store), servers.EURLEX_FIX),
        "models": (
            lambda: machine.check_routed_models(settings, services.router, services.subscriptions),
            "`lexstream models list` shows what the settings may name.",
        ),
        "gpu": (machine.check_gpu, "Reinstall NVIDIA's driver and torch."),
        "tesseract": (machine.check_tesseract, "Reinstall Tesseract."),
    }


def diagnose(services: Services) -> Iterator[tuple[str, Finding]]:
    """Each finding with the name of its check. One that fails does not stop the others."""
    redact = Redactor(services.settings.secret_urls)
    for name, (check, fix) in checks(services).items():
        for finding in _findings(check, fix):
            yield name, finding._replace(message=redact(BAD_PORT.sub(UNESCAPED, finding.message)))


def _findings(check: Check, fix: str) -> Iterator[Finding]:
    try:
        yield from check()
    except Exception as error:
        yield Finding("failed", str(error) or repr(error), fix)
