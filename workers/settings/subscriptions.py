"""Who gets which results."""

import base64
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    IPvAnyNetwork,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from lexstream.schemas.results import ArrivalKind, Cause, ResultType
from lexstream.workers.settings.addresses import BROKER_SCHEMES, WEB_SCHEMES, usable
from lexstream.workers.settings.section import Section
from lexstream.workers.settings.work import Jurisdiction, Language

Transport = Literal["stream", "kombu", "webhook", "digest"]

SHORTEST_KEY = 16
MAKING_A_SECRET = "`echo whsec_$(openssl rand -base64 32)` makes one"


def _act_id(typed: str) -> str:
    from lexstream.pipelines.acts.citations import act_id  # slow to import, and most settings name no act

    return act_id(typed)


class Filter(Section):
    """A result must meet every condition, and any one value of each. `labels` and `acts` count as one."""

    models: list[str] = []  # Each a name, or `name@version`.
    types: list[ResultType] = []  # The result's `type`.
    causes: list[Cause] = []  # The result's `cause`.
    languages: list[Language] = []  # The document's language, as an ISO 639-1 code.
    labels: list[str] = []  # Each an id, or `MODEL:ID`. It stands for its descendants too.
    # Each an id or a citation. It takes the act's versions, and what amends, repeals, corrects or
    # supplements it.
    acts: list[Annotated[str, AfterValidator(_act_id)]] = []
    jurisdictions: list[Jurisdiction] = []  # `EU`, or ISO 3166 codes such as `GR`.
    # The least score of the label that matches or, without `labels`, of any label.
    min_score: float | None = Field(None, ge=0, le=1)
    changes: list[ArrivalKind] = []  # The `kind` of the result's `arrival`, when that is first reported.
    needs_review: bool | None = None  # The result's `needs_review`.

    @property
    def model_names(self) -> list[str]:
        return [model.partition("@")[0] for model in self.models]

    @property
    def on_content(self) -> "Filter":
        """Without the conditions on why a result was sent, and by which version."""
        return self.model_copy(update={"causes": [], "changes": [], "models": self.model_names})


class Subscription(Section):
    """One subscriber's stream, queue or webhook, and which results go there."""

    # The stream or queue is `lexstream.NAME`.
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")
    # `stream` is a Redis stream whose entries have one field, `json`. `kombu` is a durable queue on RabbitMQ
    # (with confirms) or Redis, whose message bodies are the JSON. `webhook` posts each result.
    # `digest` has no queue, for a client who takes only digests or the feed.
    transport: Transport = "stream"
    # A webhook's endpoint, or a `kombu` queue's broker, by default that of the work.
    url: SecretStr | None = None
    # Signs a webhook: `whsec_` and 16 bytes or more in base64. To change it, give the old and the new one
    # with a space between. Both then sign.
    secret: SecretStr | None = None
    timeout_seconds: PositiveFloat = 15  # How long a webhook's endpoint may take to answer.
    filter: Filter | None = None  # Without one, the subscription gets every result.
    unmatched: bool = False  # Gets what no filter took. It cannot have a filter itself.
    # Leaves out a result whose labels are those of the one that it replaces.
    label_changes_only: bool = False
    # Includes editors' reasons, which are internal notes. Otherwise `reason` is null in `review` and
    # `earlier_review`.
    reasons: bool = False
    # How many results may wait. Workers that publish at the same moment can exceed it by a chunk each.
    cap: PositiveInt = 10_000
    # The same in bytes. One result may reach past it, so that none is too large to send.
    cap_bytes: PositiveInt = 100_000_000

    @property
    def address(self) -> str:
        """The name of the stream or queue."""
        return f"lexstream.{self.name}"

    @property
    def has_queue(self) -> bool:
        return self.transport != "digest"

    @property
    def mark(self) -> str:
        """Stands for it in the store, where a later subscription of the same name must not pass for it."""
        return self.name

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
        if self.url and not self.has_queue:
            raise ValueError("a subscription for digests takes no url")
        if self.url and self.transport == "stream":
            raise ValueError('url needs transport = "kombu"; a stream lives in the ledger\'s Redis')
        return self


class Webhooks(Section):
    """What holds for all webhooks."""

    # Networks that are not public, such as `10.1.0.0/16`, at which a webhook from the API may aim.
    allowed_networks: list[IPvAnyNetwork] = []
    attempts: PositiveInt = 10  # How often a result may be refused before it is set aside.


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
