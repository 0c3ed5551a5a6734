"""Beat puts a request on the agenda, a train worker carries it out, and a run records the verdict."""

from workers.retraining.runs import Run, last_runs

__all__ = ["Run", "last_runs"]
