"""Sources beyond the listing of the inbox. Each is off until configured."""

from workers.settings.section import Section


class Events(Section):
    """S3 event notifications."""


class Eurlex(Section):
    """The EUR-Lex producer."""
