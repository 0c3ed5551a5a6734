"""`lexstream serve`: where it listens, who may call it, and its limits."""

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


TokenText = Annotated[SecretStr, AfterValidator(_fits_a_header)]


class NamedToken(Section):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    role: AccessRole
    token: TokenText


class Http(Section):
    enabled: bool = True  # whether `lexstream up` starts it
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8470, ge=0, le=65535)  # 0 takes any free port
    allowed_hosts: list[Annotated[str, AfterValidator(_host_name)]] = []
    token: TokenText | None = None  # an admin's
    tokens: list[NamedToken] = []
    print_link: bool = True  # which signs in with the home folder's token; off where output goes to a log
    write_inbox: bool = False  # also where `inbox` names a place of its own

    max_body_bytes: PositiveInt = 50_000_000
    max_batch: PositiveInt = 100  # documents in one request
    max_concurrent: PositiveInt = 32  # requests in each lane, and as many others
    max_bytes_in_flight: PositiveInt = 200_000_000  # of all bodies and replies together
    lane_processes: PositiveInt = 1  # for each of the slow lanes

    @property
    def named_tokens(self) -> list[NamedToken]:
        return [
            *self.tokens,
            *([NamedToken(name="admin", role="admin", token=self.token)] if self.token else []),
        ]

    @model_validator(mode="after")
    def _distinct_tokens(self) -> Self:
        if len({each.token for each in self.named_tokens}) < len(self.named_tokens):
            raise ValueError("two names have the same token, so a decision could be signed with either")
        return self
