"""Decisions on a bucket, as a webhook and a RabbitMQ subscriber get them."""

import uuid

from lexstream.schemas.decisions import Scope
from tests.support.acts import OMNIBUS
from tests.support.bench import Bench
from tests.support.editing import decide
from tests.support.processes import wait_for
from tests.support.webhooks import hook, posting, receiving


def test_each_decision_reaches_a_webhook_and_a_rabbitmq_queue(new_system, redis, minio, rabbit_server):
    queue = {"name": uuid.uuid4().hex, "transport": "kombu", "url": rabbit_server.url}
    routes = [{"models": ["eu-directory"], "articles": True}]
    with receiving() as endpoint:
        system = new_system(
            redis=redis, minio=minio, routes=routes, subscriptions=[queue, hook(endpoint.url)]
        )
        bench = Bench(system)

        def deliver():
            bench.work()
            queued = system.result(queue["name"])
            wait_for(lambda: queued["event_id"] in endpoint.ids)

        with posting(bench):
            system.put("a", OMNIBUS)
            bench.list()
            deliver()
            decide(system, "a", "correct", "09", reason="The minister rang")
            deliver()
            decide(system, "a", "correct", "04", scope=Scope(segment=2))
            deliver()
            decide(system, "a", "undo", undoes=1)
            deliver()

    first, corrected, in_article, undone = system.received
    assert endpoint.accepted == system.received and "minister" not in str(system.received)
    assert ([label["id"] for label in corrected["labels"]], corrected["review"]["by"]) == (["09"], "ana")
    assert (undone["labels"], undone["review"]) == (first["labels"], None)
    for result in (in_article, undone):
        assert [label["id"] for label in result["segments"][1]["labels"]] == ["04"]
