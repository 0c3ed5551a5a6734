"""What a shadow model made of live documents, beside what was published.

shadow/<name>/<version>/<routed model>/<digest>.json  the latest of each document. It holds none of its words.
"""

from collections.abc import Iterator

from pydantic import BaseModel

from lexstream.schemas.results import Label, ModelInfo, Result
from lexstream.workers.storage.records import Records, digest_path
from lexstream.workers.storage.store import Store


class ShadowRecord(BaseModel):
    format_version: int = 1
    live: Result
    shadow: Result


class ShadowRecords:
    def __init__(self, store: Store, candidate: ModelInfo) -> None:
        self.store, self.records = store, Records(store, ShadowRecord)
        self.folder = f"shadow/{candidate.name}/{candidate.version}/"

    def add(self, live: Result, shadow: Result) -> None:
        key = f"{self.folder}{live.model_name}/{digest_path(live.document.id)}.json"
        self.records.put(key, ShadowRecord(live=_without_words(live), shadow=_without_words(shadow)))

    def beside(self, model: str) -> Iterator[ShadowRecord]:
        keys = (entry.key for entry in self.store.scan(f"{self.folder}{model}/"))
        return (record for _, record in self.records.each(keys))

    def remove(self) -> None:
        self.store.map(self.store.delete, [entry.key for entry in self.store.scan(self.folder)])


def _without_words(result: Result) -> Result:
    """Only what a comparison needs is named, so that nothing added to results later can slip in."""

    def bare(labels: list[Label]) -> list[Label]:
        return [label.model_copy(update={"evidence": []}) for label in labels]

    kept = {"type", "event_id", "sequence", "cause", "model", "needs_review"}
    return Result(
        **result.model_dump(include=kept),
        document=result.document.model_dump(include={"id", "sha256", "language"}),
        error=result.error and result.error.model_copy(update={"message": ""}),
        labels=bare(result.labels),
        parts=[part.model_copy(update={"title": "", "labels": bare(part.labels)}) for part in result.parts],
        segments=result.segments
        and [
            each.model_copy(update={"heading": None, "labels": bare(each.labels)}) for each in result.segments
        ],
    )
