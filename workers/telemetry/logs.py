"""Log lines. A record names its document with `extra={"document": id}`."""

import json
import logging
import sys
import threading
from datetime import UTC, datetime

from lexstream.workers.telemetry.redaction import Redactor

log = logging.getLogger(__name__)


class JsonLines(logging.Formatter):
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
    def format(self, record: logging.LogRecord) -> str:
        line = f"{self.formatTime(record)} {self.role} {record.levelname} {self.redact(record.getMessage())}"
        if document := getattr(record, "document", None):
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
