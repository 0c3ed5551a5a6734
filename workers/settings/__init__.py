"""The settings: `lexstream.toml`, overridden by `LEXSTREAM_*` variables."""

from workers.settings.loading import load_settings
from workers.settings.model import Settings

__all__ = ["Settings", "load_settings"]
