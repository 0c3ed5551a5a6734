"""Log lines. A record may name its document with `extra={"document": id}`."""

import logging

from workers.settings.work import Monitoring


def configure_logging(role: str, monitoring: Monitoring) -> None:
    handler = logging.StreamHandler()
    layout = f"%(asctime)s {role} %(levelname)s %(message)s %(document)s"
    handler.setFormatter(logging.Formatter(layout, defaults={"document": ""}))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("workers", "pipelines"):
        logging.getLogger(package).setLevel(monitoring.log_level)
