"""One act in several files, such as scans, which a marked zip archive holds in reading order."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.formats import wrappers
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.schemas.documents import Notice

VOLUMES_MARK = b"lexstream volumes 1"  # the archive's comment, which ends in the format's version


def bound(files: Sequence[bytes]) -> bytes:
    """The same files give the same bytes, so that fetching them again is no change."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.comment = VOLUMES_MARK
        for number, data in enumerate(files, 1):
            archive.writestr(zipfile.ZipInfo(str(number)), data)
    return content.getvalue()


def _read_volumes(archive: zipfile.ZipFile, source: Source) -> Draft:
    """The first file with text gives the title. A scan that shows no text, such as a map, is passed over."""
    names, drafts, warnings = archive.namelist(), [], []
    for name in names:
        try:
            drafts.append(wrappers.read_inside(source, wrappers.unzipped(archive, name)))
        except RejectedError as error:
            if error.notice.code != "garbled":
                raise
            warnings.append(Notice(code="unreadable_pages", message=f"File {name} was not read. {error}"))
    if not drafts:
        raise RejectedError("garbled", f"None of the act's {len(names)} files has readable text.")
    warnings += [warning for draft in drafts for warning in draft.warnings]
    return replace(
        drafts[0],
        text="\n".join(draft.text for draft in drafts),
        article_openings=[],  # a scan has none, so those of markup would hide its articles
        coverage=sum(draft.coverage for draft in drafts) / len(names),
        warnings=list({warning.message: warning for warning in warnings}.values()),
    )
