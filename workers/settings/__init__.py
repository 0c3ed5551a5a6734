"""The settings: `lexstream.toml`, overridden by `LEXSTREAM_*` variables."""

from lexstream.workers.settings.model import Settings, load_settings

__all__ = ["Settings", "load_settings"]
