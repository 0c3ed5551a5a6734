"""Word 97-2003 documents, and a refusal by name for the other files that have the same container."""

import os
import sys

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading import programs
from lexstream.pipelines.reading.markup import BREAK, lines_of
from lexstream.pipelines.reading.office import NOTE_MARK, legacy_word, without_note_marks
from lexstream.pipelines.reading.rejections import check_limit, corrupt, encrypted, unsupported
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.schemas.documents import Notice

LOST_NUMBERS = Notice(
    code="numbering_lost",
    message="The .doc numbers paragraphs automatically, and those numbers are not in the text. "
    "Save it as .docx to keep them.",
)
_OTHER_KINDS = {  # by the name of a stream that they have
    "__properties_version1.0": "an Outlook message, which is read if saved as .eml",
    "PowerPoint Document": "a PowerPoint presentation",
    "Workbook": "an Excel workbook",
}


def read(source: Source) -> Draft:
    check_limit(source.limits, "object_bytes", len(source.data))
    run = programs.run(
        [sys.executable, "-P", "-S", legacy_word.__file__],
        programs.Caps(),
        source.data,
        {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))},
    )
    if run.status not in (0, legacy_word.LOST_NUMBERS):
        raise _refusal(source.data, run.complaint)
    text = without_note_marks(run.output.decode().replace("()", f"({NOTE_MARK})"))  # the library drops marks
    check_limit(source.limits, "characters", len(text))
    return Draft(lines_of([text.replace("\n", BREAK)]), warnings=[LOST_NUMBERS] if run.status else [])


def _refusal(data: bytes, complaint: str) -> RejectedError:
    if "MemoryError" in complaint:
        return RejectedError("too_large", "The .doc file takes more memory than its reader is allowed.")
    if "ModuleNotFoundError" in complaint:
        return unsupported("a .doc file, and the library office-oxide that reads them is not installed")
    if "encrypted" in complaint or "EncryptedPackage".encode("utf-16-le") in data:
        return encrypted("Office file")
    kinds = (kind for stream, kind in _OTHER_KINDS.items() if stream.encode("utf-16-le") in data)
    return next(map(unsupported, kinds), corrupt("Office file", complaint))
