"""Addresses of Redis and of brokers. No message here quotes one, since it may hold a password."""

from functools import partial
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr

REDIS_SCHEMES = ("redis://", "rediss://", "unix://")


def _usable(schemes: tuple[str, ...], url: SecretStr) -> SecretStr:
    if url and not url.get_secret_value().startswith(schemes):
        raise ValueError(f"must start with one of {', '.join(schemes)}")
    try:
        _ = urlsplit(url.get_secret_value()).port
    except ValueError:
        raise ValueError("has no valid port; in a password, percent-encode / ? and #") from None
    return url


RedisUrl = Annotated[SecretStr, AfterValidator(partial(_usable, REDIS_SCHEMES))]
BrokerUrl = Annotated[SecretStr, AfterValidator(partial(_usable, (*REDIS_SCHEMES, "amqp://", "amqps://")))]
