"""All settings."""

from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationInfo, field_validator

from schemas.limits import Limits
from workers.settings.retraining import Retraining
from workers.settings.section import Section
from workers.settings.sources import Eurlex, Events
from workers.settings.subscriptions import Subscription
from workers.settings.work import Listing, Monitoring, Route, Work

STARTER = "eu-directory"
SCHEMES = {
    "redis_url": ("redis://", "rediss://", "unix://"),
    "broker_url": ("redis://", "rediss://", "unix://", "amqp://", "amqps://"),
}


class Settings(Section):
    home: Path = Field(Path(".lexstream"), validate_default=True)
    store: str | None = None
    inbox: str | None = None
    redis_url: SecretStr | None = None
    broker_url: SecretStr | None = None

    routes: list[Route] = Field([Route(models=[STARTER])], min_length=1)
    subscriptions: list[Subscription] = [Subscription(name="results")]
    retraining: list[Retraining] = []

    limits: Limits = Limits()
    listing: Listing = Listing()
    events: Events = Events()
    eurlex: Eurlex = Eurlex()
    work: Work = Work()
    monitoring: Monitoring = Monitoring()

    @property
    def store_location(self) -> str:
        return self.store or str(self.home)

    @property
    def inbox_location(self) -> str:
        return self.inbox or f"{self.store_location.rstrip('/')}/inbox"

    def retraining_of(self, model: str) -> Retraining:
        return next((plan for plan in self.retraining if plan.model == model), Retraining(model=model))

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("store", "inbox")
    @classmethod
    def _bucket_or_folder(cls, location: str | None) -> str | None:
        if location and "://" in location and not location.removeprefix("s3://")[:1].isalnum():
            raise ValueError("the bucket's name is missing")
        if location and "://" in location and not location.startswith("s3://"):
            raise ValueError("must be a folder or s3://bucket/prefix; set AWS_ENDPOINT_URL for another host")
        return location

    @field_validator("redis_url", "broker_url")
    @classmethod
    def _usable_url(cls, url: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        schemes = SCHEMES[str(info.field_name)]
        if url and not url.get_secret_value().startswith(schemes):
            raise ValueError(f"must start with one of {', '.join(schemes)}")
        try:
            _ = url and urlsplit(url.get_secret_value()).port
        except ValueError:  # whose message may quote the password
            raise ValueError("has no valid port; in a password, percent-encode / ? and #") from None
        return url

    @field_validator("subscriptions")
    @classmethod
    def _distinct_names(cls, subscriptions: list[Subscription]) -> list[Subscription]:
        for name, count in Counter(subscription.name for subscription in subscriptions).items():
            if count > 1:
                raise ValueError(f"two subscriptions are named {name!r}")
        return subscriptions
