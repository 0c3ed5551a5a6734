"""Who gets which results."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from schemas.results import Cause, ResultType
from workers.settings.section import Section
from workers.settings.urls import BrokerUrl
from workers.settings.work import Language


class Filter(Section):
    """A result must meet every condition that is given, and any one value of each."""

    models: list[str] = []  # each a name, or `name@version`
    types: list[ResultType] = []
    causes: list[Cause] = []
    languages: list[Language] = []
    labels: list[str] = []  # ids; each stands for its descendants too
    needs_review: bool | None = None

    @property
    def model_names(self) -> list[str]:
        return [model.partition("@")[0] for model in self.models]

    @property
    def on_content(self) -> "Filter":
        """Without the conditions on why a result was sent, and by which version."""
        return self.model_copy(update={"causes": [], "models": self.model_names})


class Subscription(Section):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")
    transport: Literal["stream", "kombu"] = "stream"
    url: BrokerUrl | None = None  # a kombu queue's broker; by default the one that carries the work
    filter: Filter | None = None
    unmatched: bool = False
    cap: PositiveInt = 10_000
    cap_bytes: PositiveInt = 100_000_000

    @property
    def address(self) -> str:
        """The name of the stream or queue."""
        return f"lexstream.{self.name}"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.unmatched and self.filter:
            raise ValueError("an unmatched subscription cannot have a filter")
        if self.url and self.transport == "stream":
            raise ValueError('url needs transport = "kombu"; a stream lives in the ledger\'s Redis')
        return self
