"""What a check has to say."""

from enum import StrEnum
from typing import NamedTuple


class Severity(StrEnum):
    """How bad a finding is."""

    OK = "ok"
    WARNING = "warning"  # lexstream runs, but something is slower, less safe or left out
    FAILED = "failed"


class Finding(NamedTuple):
    """One line of the doctor's report, with what to do about it."""

    verdict: Severity
    message: str
    fix: str = ""
