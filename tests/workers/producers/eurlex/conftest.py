import time

import pytest

from lexstream.schemas.eurlex import FeedCursor
from lexstream.workers.producers.eurlex.cellar import Cellar
from lexstream.workers.producers.eurlex.fetch_queue import FetchQueue
from lexstream.workers.producers.eurlex.fetcher import Fetcher
from lexstream.workers.producers.eurlex.followers import FeedFollower, GapFiller, configured_followers
from tests.support.cellar import CellarStandIn


class Producer:
    """The producer's EUR-Lex steps, made anew for each round as after a restart."""

    def __init__(self, bench):
        self.bench, self.system, self.services = bench, bench.system, bench.services
        self.cellar = Cellar(self.services.settings.eurlex, self.services.settings.limits)

    def follow(self):
        for follower in configured_followers(self.services.store, self.cellar, self.services.settings.eurlex):
            while follower.poll() == 0:
                pass

    def fill_gaps(self):
        filler = GapFiller(FeedFollower(self.services.store, self.cellar, self.services.settings.eurlex))
        while filler.step() == 0:
            pass

    def rewind(self, name, by):
        key, store = f"cellar/bookmarks/{name}.json", self.services.store
        cursor = FeedCursor.model_validate_json(store.get(key).data)
        cursor.position -= by
        store.put(key, cursor.model_dump_json().encode())

    def fetch(self):
        """One round of the fetches that are due."""
        Fetcher(self.services.intake, self.cellar, self.services.settings.eurlex).step()

    def pending(self):
        return [queued.fetch for queued in FetchQueue(self.services.store)]

    def results(self):
        self.bench.work()
        return self.system.poll(seconds=0.001)

    def sync(self):
        """Waits until every fetch is due, and runs each kind."""
        self.follow()
        time.sleep(
            max([0, *(queued.due.timestamp() - time.time() for queued in FetchQueue(self.services.store))])
        )
        for _ in {fetch.kind for fetch in self.pending()}:
            self.fetch()
        return self.results()


@pytest.fixture
def cellar():
    with CellarStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def new_producer(new_bench, cellar):
    return lambda feed=True, **more: Producer(new_bench(eurlex=cellar.settings(feed=feed, **more)))


@pytest.fixture
def producer(new_producer):
    return new_producer()
