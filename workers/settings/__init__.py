"""The settings: `lexstream.toml`, overridden by `LEXSTREAM_*` variables."""

from lexstream.workers.settings.loading import load_settings
from lexstream.workers.settings.model import Settings

__all__ = ["Settings", "load_settings"]
