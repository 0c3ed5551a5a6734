"""What one stage leaves in Redis for the next. The ledger deletes it with its chunk."""

from collections.abc import Sequence

from pydantic import TypeAdapter

from pipelines.classification.verdict import Verdict
from schemas.work import Chunk
from workers.errors import OutageError
from workers.stages.drafts import Draft, Job
from workers.stages.packing import pack_jobs, unpack_jobs
from workers.state.ledger import Ledger

LIFETIME_SECONDS = 6 * 3600  # only matters for what a worker leaves after losing its lease
DRAFTS = TypeAdapter(list[Draft])
VERDICTS = TypeAdapter(list[list[Verdict]])


class Blobs:
    def __init__(self, ledger: Ledger, chunk: Chunk) -> None:
        self.redis = ledger.redis
        self.prefix = f"lexstream:blob:{chunk.chunk}:"

    def put_drafts(self, drafts: list[Draft]) -> None:
        self._put("drafts", DRAFTS.dump_json(drafts, exclude_defaults=True))

    def drafts(self) -> list[Draft]:
        return DRAFTS.validate_json(self._get("drafts"))

    def put_jobs(self, jobs: Sequence[Job]) -> None:
        self._put("features", pack_jobs(jobs))

    def jobs(self) -> list[Job]:
        return unpack_jobs(self._get("features"))

    def put_verdicts(self, verdicts: list[list[Verdict]]) -> None:
        self._put("verdicts", VERDICTS.dump_json(verdicts))

    def verdicts(self) -> list[list[Verdict]]:
        return VERDICTS.validate_json(self._get("verdicts"))

    def _put(self, name: str, data: bytes) -> None:
        self.redis.set(self.prefix + name, data, ex=LIFETIME_SECONDS)

    def _get(self, name: str) -> bytes:
        data: bytes | None = self.redis.get(self.prefix + name)
        if data is None:
            raise OutageError(f"The chunk's {name} are gone, so its documents will be prepared again.")
        return data
