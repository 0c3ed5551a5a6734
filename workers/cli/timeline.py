"""Prints an act's timeline, for `lexstream history`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.cli.output import change_lines, plain, print_table

if TYPE_CHECKING:
    from lexstream.workers.archive.timeline import ActVersion, Timeline
    from lexstream.workers.storage.sources import DocumentSource


def print_timeline(timeline: "Timeline", inbox: "DocumentSource", as_json: bool) -> None:
    if timeline.is_empty:
        raise LexstreamError(f"Nothing is known of {timeline.citation}.")
    if as_json:
        print(timeline.model_dump_json())
        return
    print(plain(f"{timeline.citation} ({timeline.act})"))
    if timeline.versions:
        rows = (row for version in timeline.versions for row in _rows(version, inbox))
        print()
        print_table(["Version", "Change", "Document", "Language", "Format", "Came (UTC)", "As"], rows)
    if timeline.changed_by:
        acts = (
            [each.citation or "", each.type, each.location or "", list(map(inbox.key_of, each.documents))]
            for each in timeline.changed_by
        )
        print()
        print_table(["Changed by", "How", "Says so in", "Documents"], acts)
    for document_id in timeline.part_of:
        print(plain(f"It is one of the acts in {inbox.key_of(document_id)}."))


def _rows(version: "ActVersion", inbox: "DocumentSource") -> Iterator[list[object]]:
    opening: list[object] = [version.version_date or "undated", list(change_lines(version.change))]
    for copy in version.copies:
        name = inbox.key_of(copy.document) + ("" if copy.is_current else " (no longer)")
        yield [*opening, name, copy.language, copy.format or "", f"{copy.at:%Y-%m-%d %H:%M}", copy.kind]
        opening = ["", ""]
