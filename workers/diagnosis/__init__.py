"""What `lexstream doctor` checks. A check is a function that yields findings, and one line below."""

import re
from collections.abc import Callable, Iterator

from workers.diagnosis import machine, servers, sources, storage
from workers.diagnosis.finding import Finding, Verdict
from workers.monitoring.redaction import Redactor
from workers.services import Services

Check = Callable[[Services], Iterator[Finding]]

# urllib takes a password's start for the port if a delimiter follows it, and quotes it.
BAD_PORT = re.compile("Port could not be cast.*")
UNESCAPED = "A URL has an invalid port, or a password that is not percent-encoded."

# Each with what to do if it raises.
CHECKS: dict[str, tuple[Check, str]] = {
    "redis": (servers.check_redis, "Check that Redis runs, and the address and password in redis_url."),
    "broker": (
        servers.check_broker,
        "Check that the broker runs, and the address and password in broker_url.",
    ),
    "subscriptions": (servers.check_subscriptions, "Check the url of that subscription."),
    "store": (storage.check_store, storage.STORE_RIGHTS),
    "inbox": (storage.check_inbox, storage.INBOX_RIGHTS),
    "events": (sources.check_events, sources.EVENT_RIGHTS),
    "eurlex": (
        sources.check_eurlex,
        "Check the addresses under [eurlex], and that this machine may reach them.",
    ),
    "models": (machine.check_routed_models, "`lexstream models list` shows what the settings may name."),
    "gpu": (machine.check_gpu, "Reinstall NVIDIA's driver and torch."),
    "tesseract": (machine.check_tesseract, "Reinstall Tesseract."),
}


def diagnose(services: Services) -> Iterator[tuple[str, Finding]]:
    """Each finding with the name of its check. One that fails does not stop the others."""
    redact = Redactor(services.settings)
    for name, (check, fix) in CHECKS.items():
        for finding in _findings(check, fix, services):
            yield name, finding._replace(message=redact(BAD_PORT.sub(UNESCAPED, finding.message)))


def _findings(check: Check, fix: str, services: Services) -> Iterator[Finding]:
    try:
        yield from check(services)
    except Exception as error:
        yield Finding(Verdict.FAILED, str(error) or repr(error), fix)
