"""Editors' decisions, and the record of what was published."""

from pydantic import NonNegativeFloat

from lexstream.workers.settings.section import Section


class DecisionSettings(Section):
    carry_over: bool = False  # keep a decision's labels when the document's text changes


class HistorySettings(Section):
    keep_days: NonNegativeFloat | None = None  # from when a result was replaced; by default for ever
