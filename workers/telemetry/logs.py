"""Log lines, with no secret in them. A record names its document with `extra={"document": id}`."""

import json
import logging
import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from urllib.parse import unquote

MASK = "***"
SECRET_VARIABLES = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HF_TOKEN")
SHORTEST_BARE_SECRET = 8  # masking `guest` in every word would garble the line and give the password away

IN_ANY_URL = re.compile(r"(://[^\s/:]*:)[^\s/]+(?=@)|([?&]password=)[^\s&'\"]+")
IN_OWN_URL = re.compile(r"://[^/:]*:(.+)@|[?&]password=([^&]+)")  # even with a slash or space unescaped

log = logging.getLogger(__name__)


class Redactor:
    """Masks any password in a URL, and the configured secrets wherever they stand."""

    def __init__(self, secret_urls: Iterable[str]) -> None:
        self._secrets = sorted(set(_secrets(secret_urls)), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            if len(secret) >= SHORTEST_BARE_SECRET:
                text = text.replace(secret, MASK)
            else:
                text = text.replace(f":{secret}@", f":{MASK}@")
        return IN_ANY_URL.sub(rf"\1\2{MASK}", text)


def _secrets(secret_urls: Iterable[str]) -> Iterator[str]:
    yield from filter(None, map(os.environ.get, SECRET_VARIABLES))
    for url in secret_urls:
        if url.startswith("http"):  # a saved search's address is itself the secret
            yield url
        for found in IN_OWN_URL.finditer(url):
            password = found[1] or found[2]
            yield from (password, unquote(password))


class JsonLines(logging.Formatter):
    """Writes a record as one JSON object."""

    def __init__(self, role: str, redact: Redactor) -> None:
        super().__init__()
        self.role, self.redact = role, redact

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "role": self.role,
            "pid": record.process,
            "logger": record.name,
            "message": self.redact(record.getMessage()),
            "document": getattr(record, "document", None),
            "traceback": self.traceback(record) or None,
        }
        present = {name: value for name, value in fields.items() if value is not None}
        return _printable(json.dumps(present, ensure_ascii=False, default=str))

    def traceback(self, record: logging.LogRecord) -> str:
        return self.redact(self.formatException(record.exc_info)) if record.exc_info else ""


class TextLines(JsonLines):
    """Writes a record as a line for people, with any traceback indented below it."""

    def format(self, record: logging.LogRecord) -> str:
        line = f"{self.formatTime(record)} {self.role} {record.levelname} {self.redact(record.getMessage())}"
        document = getattr(record, "document", None)
        if document:
            line += f" [{document}]"
        indented = (f"    {part}" for part in self.traceback(record).splitlines())
        return "\n".join(map(_printable, [line, *indented]))


def configure_logging(role: str, log_format: str, level: str, redact: Redactor) -> None:
    """Everything goes through one handler: the libraries' lines, warnings and uncaught exceptions too."""
    lines = JsonLines if log_format == "json" else TextLines
    handler = logging.StreamHandler()
    handler.setFormatter(lines(role, redact))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("lexstream").setLevel(level)
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: log.critical("Uncaught exception", exc_info=error)
    threading.excepthook = lambda hook: log.critical("Uncaught exception", exc_info=hook.exc_value)


def _printable(text: str) -> str:
    """Escapes what could end a line or steer a terminal, in JSON's notation."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)
