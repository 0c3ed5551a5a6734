"""What a check has to say."""

from typing import Literal, NamedTuple

# With a warning lexstream runs, but something is slower, less safe or left out.
Severity = Literal["ok", "warning", "failed"]


class Finding(NamedTuple):
    """One line of the doctor's report, with what to do about it."""

    verdict: Severity
    message: str
    fix: str = ""
