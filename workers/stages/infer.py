"""The GPU stage: arrays in, verdicts out."""

from schemas.work import Chunk, Settlement
from workers.monitoring import metrics
from workers.services import Services
from workers.stages.blobs import Blobs
from workers.stages.drafts import decide


def infer(services: Services, chunk: Chunk) -> Settlement:
    blobs = Blobs(services.ledger, chunk)
    jobs = blobs.jobs()
    blobs.put_verdicts(decide(services.catalogue, jobs))
    metrics.observe_inference(services.catalogue, jobs)
    return Settlement(next_stage="publish")
