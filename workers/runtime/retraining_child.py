"""The child process that `retraining/runner.py` starts, with the lease's holder as its argument."""

import logging
import sys

from workers.errors import OutageError
from workers.retraining.job import retrain
from workers.retraining.runner import TRY_AGAIN
from workers.services import Services
from workers.settings import load_settings

# `lexstream retrain` may come before any role has made the folder for results.
services = Services(load_settings(), store_may_be_new=False, store_holds="retraining")
services.start_logging("train")
try:
    retrain(services.settings, services.registry, services.subscriptions, holder=sys.argv[1])
except OutageError as outage:
    logging.getLogger("workers.retraining").warning("Retraining will be resumed: %s", outage)
    sys.exit(TRY_AGAIN)
