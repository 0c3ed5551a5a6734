"""What a check has to say."""

from enum import StrEnum
from typing import NamedTuple


class Severity(StrEnum):
    OK = "ok"
    WARNING = "warning"  # lexstream runs, but something is slower, less safe or left out
    FAILED = "failed"


class Finding(NamedTuple):
    verdict: Severity
    message: str
    fix: str = ""
