"""`lexstream serve`: where it listens, who may call it, and its limits."""

import re
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, SecretStr, StringConstraints, model_validator

from lexstream.workers.settings.section import Section

AccessRole = Literal["reader", "editor", "admin"]


def _fits_a_header(token: SecretStr) -> SecretStr:
    text = token.get_secret_value().strip()  # a secret made from a file ends in a line break
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("must be printable ASCII, such as `openssl rand -hex 24` gives")
    return SecretStr(text)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _host_name(text: str) -> str:
    if not text or any(sign in text for sign in "/:* "):
        raise ValueError("must be a host's name, without a scheme, port or wildcard")
    return text.lower().rstrip(".")


def _origin(text: str) -> str:
    origin = text.lower().removesuffix("/")
    if not re.fullmatch(r"\*|https?://[^/*@?#\s]+", origin):
        raise ValueError("must be an origin such as https://example.org, without a path, or *")
    return origin


def _public_url(text: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~-]*)?", text):
        raise ValueError("must be an address such as https://lexstream.example.org")
    return text.rstrip("/")


def local_url(host: str, port: int) -> str:
    """Where this machine reaches a server that listens there."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


TokenText = Annotated[SecretStr, AfterValidator(_fits_a_header)]


class NamedToken(Section):
    """The token of one person or program."""

    # Signs the holder's decisions.
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    role: AccessRole  # Each may do all that the one before it may. A reader sees no editors' reasons.
    token: TokenText  # Printable ASCII, such as `openssl rand -hex 24` gives.


class Http(Section):
    """The server of the API and the page: where it listens, who may call it, and its limits."""

    enabled: bool = True  # Whether `lexstream up` starts the server.
    host: str = Field("127.0.0.1", min_length=1)  # Any but a loopback address needs a token.
    port: int = Field(8470, ge=0, le=65535)  # 0 takes a free one.
    # Further names that the `Host` header may have, as behind a proxy. Any but a loopback name needs a token.
    allowed_hosts: list[Annotated[str, AfterValidator(_host_name)]] = []
    # Where outsiders reach the server, for feeds' addresses and digests' links. Its host must be allowed too.
    public_url: Annotated[str, AfterValidator(_public_url)] | None = None
    # Sites that may call Annif's `suggest` and `suggest-batch`, as `https://example.org`, or `*` for all.
    suggest_origins: list[Annotated[str, AfterValidator(_origin)]] = []
    # One admin token, named `admin`. Usually given as `LEXSTREAM_HTTP__TOKEN`.
    token: TokenText | None = None
    # With any token in the settings, only those are taken, and every route needs one.
    tokens: list[NamedToken] = []
    # Whether the link that signs in is printed. The images and the chart turn it off.
    print_link: bool = True
    write_inbox: bool = False  # Allows submitting and deleting where `inbox` names a place of its own.

    # A larger request gets 413. One without documents may have 10 MB at most.
    max_body_bytes: PositiveInt = 50_000_000
    # More documents or decisions in one request get 413. Annif's batch takes 32, and then answers 400.
    max_batch: PositiveInt = 100
    # Requests in each lane, and as many others. Further ones get 429 with `Retry-After`.
    max_concurrent: PositiveInt = 32
    # Of all bodies and replies in memory. A request that would pass it gets 429.
    max_bytes_in_flight: PositiveInt = 200_000_000
    lane_processes: PositiveInt = 1  # Child processes for each slow lane. Each loads the models that it uses.

    @property
    def named_tokens(self) -> list[NamedToken]:
        if self.token:
            return [*self.tokens, NamedToken(name="admin", role="admin", token=self.token)]
        return self.tokens

    @model_validator(mode="after")
    def _distinct_tokens(self) -> Self:
        if len({each.token for each in self.named_tokens}) < len(self.named_tokens):
            raise ValueError("two names have the same token, so a decision could be signed with either")
        return self
