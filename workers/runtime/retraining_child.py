"""The child process that `retraining/runner.py` starts, with the lease's holder as its argument."""

import logging
import sys
from functools import partial

from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.documents import Document
from lexstream.workers.comparing.scoring import sample, stored_documents
from lexstream.workers.decisions.rulings import ContentHashes
from lexstream.workers.errors import OutageError, StoreOutageError
from lexstream.workers.retraining.job import RetrainingJob
from lexstream.workers.retraining.runner import TRY_AGAIN
from lexstream.workers.services import Services
from lexstream.workers.settings import load_settings

OTHERS_READ = 500
OPENING_CHARACTERS = 200_000  # of each, so that a few very long ones do not fill the memory

log = logging.getLogger("lexstream.workers.retraining")


def retrain(services: Services, holder: str) -> None:
    parts = services.settings, services.registry, services.subscriptions, services.decisions
    RetrainingJob(*parts, partial(stored_rows, services), holder).run()


def stored_rows(services: Services, model: str) -> list[CorpusRow]:
    """A sample of the documents that a model gets, each named as a lesson on it would be."""
    rows, route = [], services.router.route
    try:
        chosen, _ = sample(stored_documents(services.sources, "", services.settings.limits), OTHERS_READ)
        for each in chosen:
            info, document, *_ = each.read()
            if isinstance(document, Document) and model in route(str(each.source), each.key, info):
                name = info.act or str(ContentHashes.of(info.sha256, document).body_sha256)
                text, language = document.text[:OPENING_CHARACTERS], document.language
                rows.append(CorpusRow(id=name, language=language, split="train", text=text, labels=[]))
    except StoreOutageError as outage:  # the model's background sample still holds the rules in check
        log.warning("Learning without the stored documents: %s", outage)
    return rows


def main(holder: str) -> None:
    # `lexstream retrain` may come before any role has made the folder for results.
    services = Services(load_settings(), store_may_be_new=False, store_holds="retraining")
    services.start_logging("train")
    try:
        retrain(services, holder)
    except OutageError as outage:
        log.warning("Retraining will be resumed: %s", outage)
        sys.exit(TRY_AGAIN)


if __name__ == "__main__":
    main(sys.argv[1])
