"""Scheduled retraining."""

from workers.settings.section import Section


class Retraining(Section):
    model: str
