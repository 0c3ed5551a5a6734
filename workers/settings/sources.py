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
    """S3 event notifications."""

    sqs_url: WebAddress | None = None
    minio_list: str | None = None  # the Redis list that MinIO pushes to
    minio_redis_url: RedisUrl | None = None  # by default the ledger's Redis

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
    """The EUR-Lex producer."""

    model_config = Section.model_config | {"coerce_numbers_to_str": True}  # sectors = [3]

    feed: bool = False
    rss_url: SecretStr | None = None  # a saved search's address is private
    celex: list[Celex] = []

    sectors: list[Sector] = Field(["3"], min_length=1)
    act_types: list[ActType] = []
    languages: OfficialLanguages = Field(["en"], min_length=1)
    language_mode: Literal["each", "first"] = "each"

    base_url: WebAddress = "https://publications.europa.eu"
    requests_per_second: PositiveFloat = 1
    poll_seconds: PositiveFloat = 300
    overlap_minutes: NonNegativeFloat = 30
    retry_seconds: PositiveFloat = 60
    recheck_days: NonNegativeFloat = 30

    @property
    def is_on(self) -> bool:
        return bool(self.feed or self.rss_url or self.celex)

    @field_validator("rss_url")
    @classmethod
    def _rss_address(cls, url: SecretStr | None) -> SecretStr | None:
        return url and SecretStr(_web_address(url.get_secret_value()))
