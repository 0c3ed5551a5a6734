"""The child process that `retraining/runner.py` starts, with the lease's holder as its argument."""

import logging
import sys

from lexstream.workers.errors import OutageError
from lexstream.workers.retraining.job import retrain
from lexstream.workers.retraining.runner import TRY_AGAIN
from lexstream.workers.services import Services
from lexstream.workers.settings import load_settings


def main(holder: str) -> None:
    # `lexstream retrain` may come before any role has made the folder for results.
    services = Services(load_settings(), store_may_be_new=False, store_holds="retraining")
    services.start_logging("train")
    try:
        retrain(services.settings, services.registry, services.subscriptions, holder)
    except OutageError as outage:
        logging.getLogger("lexstream.workers.retraining").warning("Retraining will be resumed: %s", outage)
        sys.exit(TRY_AGAIN)


if __name__ == "__main__":
    main(sys.argv[1])
