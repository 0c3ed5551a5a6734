"""Who gets which results."""

import base64
from typing import Literal, Self

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from lexstream.schemas.results import Cause, ResultType
from lexstream.workers.settings.addresses import BROKER_SCHEMES, WEB_SCHEMES, usable
from lexstream.workers.settings.section import Section
from lexstream.workers.settings.work import Language

SHORTEST_KEY = 16
MAKING_A_SECRET = "`echo whsec_$(openssl rand -base64 32)` makes one"


class Filter(Section):
    """A result must meet every condition that is given, and any one value of each."""

    models: list[str] = []  # each a name, or `name@version`
    types: list[ResultType] = []
    causes: list[Cause] = []
    languages: list[Language] = []
    labels: list[str] = []  # each an id, or `MODEL:ID`; it stands for its descendants too
    needs_review: bool | None = None

    @property
    def model_names(self) -> list[str]:
        return [model.partition("@")[0] for model in self.models]

    @property
    def on_content(self) -> "Filter":
        """Without the conditions on why a result was sent, and by which version."""
        return self.model_copy(update={"causes": [], "models": self.model_names})


class Subscription(Section):
    """One subscriber's stream, queue or webhook, and which results go there."""

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")
    transport: Literal["stream", "kombu", "webhook"] = "stream"
    url: SecretStr | None = None  # a webhook's endpoint, or a kombu queue's broker if not the work's own
    secret: SecretStr | None = None  # signs a webhook; several, while it is changed, with spaces between
    timeout_seconds: PositiveFloat = 15  # for a webhook's endpoint
    filter: Filter | None = None
    unmatched: bool = False
    label_changes_only: bool = False  # leaves out a result that says the same as the one it replaces
    reasons: bool = False  # whether it gets editors' reasons, which are internal notes
    cap: PositiveInt = 10_000
    cap_bytes: PositiveInt = 100_000_000

    @property
    def address(self) -> str:
        """The name of the stream or queue."""
        return f"lexstream.{self.name}"

    @property
    def signing_keys(self) -> list[bytes]:
        return _keys(self.secret) if self.secret else []

    @field_validator("url")
    @classmethod
    def _fits_transport(cls, url: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        is_webhook = info.data.get("transport") == "webhook"
        if url and not is_webhook and url.get_secret_value().startswith(WEB_SCHEMES):
            raise ValueError('a web address needs transport = "webhook"')
        return url and usable(WEB_SCHEMES if is_webhook else BROKER_SCHEMES, url)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.transport == "webhook" and not (self.url and self.signing_keys):
            raise ValueError(f"a webhook needs url and secret. {MAKING_A_SECRET}")
        if self.secret and self.transport != "webhook":
            raise ValueError('secret needs transport = "webhook"')
        if self.unmatched and self.filter:
            raise ValueError("an unmatched subscription cannot have a filter")
        if self.url and self.transport == "stream":
            raise ValueError('url needs transport = "kombu"; a stream lives in the ledger\'s Redis')
        return self


def _keys(secret: SecretStr) -> list[bytes]:
    spelt = [word.removeprefix("whsec_").rstrip("=") for word in secret.get_secret_value().split()]
    try:
        keys = [base64.b64decode(word + "=" * (-len(word) % 4), validate=True) for word in spelt]
    except ValueError:
        keys = [b""]
    if any(len(key) < SHORTEST_KEY for key in keys):
        raise ValueError(
            f"secret must be whsec_ and {SHORTEST_KEY} bytes or more in base64. {MAKING_A_SECRET}"
        )
    return keys
