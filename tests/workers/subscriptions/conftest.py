import uuid

import pytest


@pytest.fixture(params=["stream", "kombu on Redis", "kombu on RabbitMQ"])
def subscription(request):
    """Makes a subscription's settings, with a name that no other test's queue has."""
    options = {} if request.param == "stream" else {"transport": "kombu"}
    if "RabbitMQ" in request.param:
        options["url"] = request.getfixturevalue("rabbit_server").url
    return lambda **more: {"name": uuid.uuid4().hex, **options, **more}
