"""Runs one stage on one chunk under a lease, and sends on the work that a crash has stranded."""

import logging
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from pydantic import Field

from lexstream.pipelines.errors import BundleError
from lexstream.pipelines.models import gpu
from lexstream.schemas.work import Chunk, ChunkMessage, DocumentHint, Stage, StageReport
from lexstream.workers.archive.results import NO_MODEL
from lexstream.workers.errors import OutageError, with_retries
from lexstream.workers.queueing.intake import Intake, TaskSender
from lexstream.workers.serving.routing import Router
from lexstream.workers.telemetry import metrics

log = logging.getLogger(__name__)

Step = Callable[[Chunk], StageReport]


class KeepingReport(StageReport):
    """A report, and the step that publishes the documents which it keeps."""

    publish: Step = Field(exclude=True)


class StageRunner:
    """Claims a chunk, runs a stage on it and reports to the ledger.

    It waits out an outage of the ledger. Giving up would let the lease lapse, which looks like a crash.
    """

    def __init__(self, intake: Intake, router: Router, stages: Mapping[Stage, Step]) -> None:
        self.intake, self.ledger, self.task_sender = intake, intake.ledger, intake.task_sender
        self.router, self.stages = router, stages

    def run(self, message: ChunkMessage) -> None:
        holder = uuid.uuid4().hex
        chunk = with_retries(lambda: self.ledger.claim(message, holder))
        if chunk:
            self._work(
                chunk, self.stages[chunk.stage], time.monotonic() + 0.95 * self.ledger.work.task_seconds
            )

    def _work(self, chunk: Chunk, step: Step, deadline: float) -> None:
        started = time.monotonic()
        with self._renewed(chunk):
            report = self._attempt(chunk, step, deadline)
            held = with_retries(lambda: self.ledger.settle(chunk, report))
        metrics.observe_stage(chunk, report, time.monotonic() - started)
        if chunk.stage == "infer":
            from lexstream.workers.telemetry.gpu import report_fault  # or beat would serve its gauge

            report_fault()
        if held and report.kept and isinstance(report, KeepingReport):
            kept = chunk.kept(report.kept)
            with self._renewed(kept):  # a stalled broker takes as long to fail as a lease lasts
                self._pass_on(chunk, report, held)
            self._work(kept, report.publish, deadline)
        else:
            self._pass_on(chunk, report, held)
        if chunk.stage == "infer" and gpu.state.needs_new_process:
            log.warning("Replacing this process, since a CUDA error outlasts the call that caused it")
            sys.exit(1)

    def _pass_on(self, chunk: Chunk, report: StageReport, held: bool) -> None:
        if not held:
            log.warning("Lost the lease on chunk %s; the ledger has passed its documents on", chunk.chunk)
            if chunk.stage == "publish":
                with_retries(lambda: self._recheck(chunk))
        elif report.next_stage:
            self.task_sender.send([ChunkMessage(chunk=chunk.chunk, stage=report.next_stage, lane=chunk.lane)])
        if not (report.next_stage or report.kept) or report.needs_ocr or report.large or chunk.stage == "ocr":
            with suppress(OutageError):  # the sweep dispatches too
                self.task_sender.dispatch()

    def _attempt(self, chunk: Chunk, step: Step, deadline: float) -> StageReport:
        try:
            return step(chunk)
        except (OutageError, BundleError) as outage:
            log.warning("Will try %d documents again: %s", len(chunk.ids), outage)
            report = StageReport()
            for document_id in chunk.ids:
                report.postpone(document_id, outage)
            return report
        except Exception:
            if len(chunk.ids) == 1:
                log.exception("The %s stage failed", chunk.stage, extra={"document": chunk.ids[0]})
            else:  # any of them may be the cause
                message = "The %s stage failed on a chunk of %d documents, so each will be tried alone"
                log.exception(message, chunk.stage, len(chunk.ids))
            return StageReport(crashed=chunk.ids)
        except SystemExit:
            # SIGTERM: from the time limit, which counts against the documents, or from a shutdown.
            hung = time.monotonic() > deadline
            with suppress(OutageError):
                self.ledger.settle(chunk, StageReport(crashed=chunk.ids) if hung else StageReport())
            raise

    def _recheck(self, chunk: Chunk) -> None:
        """A late write may have changed the archive behind the ledger's back, so compare them again."""
        slots = [NO_MODEL, *self.router.models()]
        self.ledger.restore(
            [{"id": id_, "sequence": 0, "model": slot} for id_ in chunk.ids for slot in slots]
        )
        self.intake.submit([DocumentHint(id=id_) for id_ in chunk.ids], "backfill")

    @contextmanager
    def _renewed(self, chunk: Chunk) -> Iterator[None]:
        done = threading.Event()

        def renew() -> None:
            while not done.wait(self.ledger.work.lease_seconds / 5):
                with suppress(OutageError):
                    self.ledger.renew(chunk)

        threading.Thread(target=renew, name="lease", daemon=True).start()
        try:
            yield
        finally:
            done.set()


def sweep(task_sender: TaskSender) -> float:
    """Returns the seconds until the next sweep."""
    ledger = task_sender.ledger
    for chunk in ledger.expire_leases():
        metrics.SWEPT.labels("lease_expired").inc()
        log.warning(
            "A worker died or stalled in the %s stage; its %d documents go again, one by one",
            chunk.stage,
            len(chunk.ids),
            extra={"document": chunk.ids[0]},
        )
    ledger.retry_refused()
    task_sender.dispatch()
    for chunk in _overdue(task_sender):
        metrics.SWEPT.labels("resent").inc()
        ledger.requeue(chunk)
        task_sender.send([chunk])
    return min(0.5, ledger.work.lease_seconds / 10)


def _overdue(task_sender: TaskSender) -> list[Chunk]:
    """Queued work that its queue has passed over. Mere waiting, however long, is not overdue."""
    ledger = task_sender.ledger
    cutoff = ledger.now_ms() - ledger.lease_ms / 2
    waiting = [chunk for chunk in ledger.chunks() if not chunk.holder and chunk.queued_at < cutoff]
    if not waiting:
        return []
    lengths = task_sender.queue_lengths({chunk.queue for chunk in waiting})
    newest = {queue: ledger.newest_claimed(queue) for queue in lengths}
    return [chunk for chunk in waiting if lengths[chunk.queue] == 0 or newest[chunk.queue] > chunk.queued_at]
