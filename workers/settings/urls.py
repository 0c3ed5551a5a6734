"""Addresses of Redis, brokers and webhooks. No message here quotes one, since it may hold a password."""

import re
from functools import partial
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr

REDIS_SCHEMES = ("redis://", "rediss://", "unix://")
BROKER_SCHEMES = (*REDIS_SCHEMES, "amqp://", "amqps://")
WEB_SCHEMES = ("https://", "http://")


def usable(schemes: tuple[str, ...], url: SecretStr) -> SecretStr:
    if url and not url.get_secret_value().startswith(schemes):
        raise ValueError(f"must start with one of {', '.join(schemes)}")
    try:
        _ = urlsplit(url.get_secret_value()).port
    except ValueError:
        raise ValueError("has no valid port; in a password, percent-encode / ? and #") from None
    if schemes == WEB_SCHEMES and not re.fullmatch(r"\w+://[^\s/?#]+\S*", url.get_secret_value()):
        raise ValueError("must name a host, and have no spaces")
    return url


RedisUrl = Annotated[SecretStr, AfterValidator(partial(usable, REDIS_SCHEMES))]
BrokerUrl = Annotated[SecretStr, AfterValidator(partial(usable, BROKER_SCHEMES))]
