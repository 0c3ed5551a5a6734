"""Sources beyond the listing of the inbox. Each is off until configured."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    SecretStr,
    StringConstraints,
    field_validator,
    model_validator,
)

from lexstream.schemas.codes import OfficialLanguages
from lexstream.schemas.eurlex import Celex
from lexstream.workers.settings.addresses import RedisUrl
from lexstream.workers.settings.section import Section

ActType = Annotated[str, StringConstraints(pattern=r"^[A-Za-z]{1,2}$", to_upper=True)]
Sector = Annotated[str, StringConstraints(pattern=r"^[0-9CEce]$", to_upper=True)]


def _web_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#@]+(?:[/?]\S*)?", url.strip()):
        raise ValueError("must be an address that starts with https:// or http://")
    return url.strip().rstrip("/")


WebAddress = Annotated[str, AfterValidator(_web_address)]


class Events(Section):
    """Where the bucket's event notifications arrive: on SQS, or from MinIO. Off by default."""

    # An SQS queue that gets the events directly, through SNS or through EventBridge. Give lexstream a queue
    # of its own.
    sqs_url: WebAddress | None = None
    minio_list: str | None = None  # The Redis list that MinIO pushes events to.
    minio_redis_url: RedisUrl | None = None  # The Redis of that list, on database 0. By default `redis_url`.

    @property
    def is_on(self) -> bool:
        return bool(self.sqs_url or self.minio_list)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.sqs_url and self.minio_list:
            raise ValueError("set sqs_url or minio_list, not both")
        if self.minio_redis_url and not self.minio_list:
            raise ValueError("minio_redis_url needs minio_list")
        return self


class Eurlex(Section):
    """Which acts are fetched from EUR-Lex. Off until `feed`, `rss_url` or `celex` is set."""

    model_config = Section.model_config | {"coerce_numbers_to_str": True}  # sectors = [3]

    # Follows the notification feed of Cellar, the repository behind EUR-Lex, from the first start on.
    feed: bool = False
    # An EUR-Lex RSS address, such as a saved search's. It is kept out of logs.
    rss_url: SecretStr | None = None
    celex: list[Celex] = []  # Acts to fetch at once, and then daily in case they change.

    # CELEX sectors: `3` is legislation, `0` consolidated texts, `5` proposals, `6` case law.
    sectors: list[Sector] = Field(["3"], min_length=1)
    act_types: list[ActType] = []  # The letters after the year, such as `["R", "L"]`. By default all.
    # Any of the 24 official languages, best liked first. `"all"` in the list stands for the rest.
    languages: OfficialLanguages = Field(["en"], min_length=1)
    # `each` gives a document for each language. `first` gives one for the act, in the first of `languages`
    # that it has, and it keeps that language from then on.
    language_mode: Literal["each", "first"] = "each"

    base_url: WebAddress = "https://publications.europa.eu"  # Cellar. A link to any other host is refused.
    requests_per_second: PositiveFloat = 1  # For each producer or command. A text usually takes two requests.
    poll_seconds: PositiveFloat = 300  # Between readings of the feed and the RSS address.
    overlap_minutes: NonNegativeFloat = 30  # How far back each reading starts, since entries can appear late.
    # An act's first wait for another try is at most this. It doubles, up to six hours.
    retry_seconds: PositiveFloat = 60
    recheck_days: NonNegativeFloat = 30  # How long a missing language of a new act is asked for.

    @property
    def is_on(self) -> bool:
        return bool(self.feed or self.rss_url or self.celex)

    @field_validator("rss_url")
    @classmethod
    def _rss_address(cls, url: SecretStr | None) -> SecretStr | None:
        return url and SecretStr(_web_address(url.get_secret_value()))
