"""`lexstream worker shadow`: one thread of the lowest priority, which leaves the GPU to the real work."""

import os

from lexstream.workers.comparing.shadow import ShadowScorer
from lexstream.workers.queueing.shadow_queue import ShadowQueue
from lexstream.workers.retraining.runner import lower_priority
from lexstream.workers.runtime.loops import run_loops
from lexstream.workers.services import Services

LOWEST = 19


def run_shadow(services: Services) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    lower_priority(LOWEST)
    run_loops({"scoring in shadow": shadow_scorer(services).step})
    os._exit(0)  # it has nothing to hand back, and at this priority a busy machine may take long to unwind it


def shadow_scorer(services: Services) -> ShadowScorer:
    queue, limits = ShadowQueue(services.redis), services.settings.limits
    return ShadowScorer(queue, services.sources, services.archive, services.router, limits)
