"""What a check has to say."""

from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"  # lexstream runs, but something is slower, less safe or left out
    FAILED = "failed"


class Finding(NamedTuple):
    verdict: Verdict
    message: str
    fix: str = ""
