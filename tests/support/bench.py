"""The whole path in the test's own process, on a real Redis, one stage at a time."""

from contextlib import contextmanager, nullcontext
from unittest import mock

from lexstream.pipelines.classification.engine import Engine
from lexstream.schemas.work import DocumentHint
from lexstream.workers.producers.reconciling import Reconciler
from lexstream.workers.runtime.process import make_first_folders
from lexstream.workers.runtime.producer import inbox_lister
from lexstream.workers.runtime.worker import stage_runner
from lexstream.workers.stages import handover
from lexstream.workers.subscriptions.catching_up import CatchUp


def reconciler(services):
    return Reconciler(services.intake, services.archive, services.decisions, services.announcer)


@contextmanager
def through_every_stage():
    """Meanwhile all documents travel as if they needed a network, so a test can act between the stages."""
    decide_here = Engine.decide_here
    with (
        mock.patch.object(Engine, "decide_here", lambda *arguments: [None for _ in decide_here(*arguments)]),
        mock.patch.object(handover, "ids_that_travel", lambda some, _: {each.info.id for each in some}),
    ):
        yield


class Bench:
    """Stands in for a System's processes. Work is read off the ledger, not the broker."""

    def __init__(self, system):
        self.system = system
        system.configure(listing={"settle_seconds": 0})
        self.build()
        make_first_folders(self.services)

    @property
    def services(self):
        return self.system.services

    def build(self):
        reconciler(self.services).build_ledger()

    def reconcile(self):
        reconciler(self.services).step()

    def list(self):
        inbox_lister(self.services).step()

    def touch(self, key, **options):
        self.services.intake.submit([DocumentHint(id=self.system.id_of(key))], **options)

    def queued(self):
        self.services.ledger.dispatch()
        return [chunk for chunk in self.services.ledger.chunks() if not chunk.holder]

    def work(self, until=None):
        """Runs stages until none is left, or until the next is `until`, which then no document skips."""
        with through_every_stage() if until else nullcontext():
            while (chunks := self.queued()) and chunks[0].stage != until:
                stage_runner(self.services).run(chunks[0])

    def catch_up(self):
        catch_up = CatchUp(self.services.announcer, self.services.archive)
        while catch_up.step():
            pass

    def sync(self, subscription=None):
        """Lists, works, and returns the results that this gave."""
        self.list()
        self.work()
        return self.system.poll(subscription, seconds=0.001)

    def put(self, key, content, subscription=None):
        self.system.put(key, content)
        return self.sync(subscription)
