"""Zip archives: a Word document, or the files of a Formex act."""

import io
import zipfile
import zlib

from pipelines.errors import RejectedError
from pipelines.reading.formats import docx, formex
from pipelines.reading.rejections import check_limit, corrupt, unsupported
from pipelines.reading.source import Draft, Source

MAX_MEMBERS = 10_000
MEMBER_SIGNATURE = b"PK\x01\x02"
ENCRYPTED_FLAG = 0x1


def read(source: Source) -> Draft:
    if source.data.count(MEMBER_SIGNATURE) > MAX_MEMBERS:
        raise RejectedError("too_large", f"The archive is past the limit of {MAX_MEMBERS:,} files.")
    try:
        with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
            _check(archive.infolist(), source)
            read_archive = docx.read_archive if docx.text_parts(archive) else formex.read_archive
            return read_archive(archive, source.limits)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise corrupt("zip archive or .docx file", error) from error


def _check(members: list[zipfile.ZipInfo], source: Source) -> None:
    """The declared sizes can be trusted, because zipfile never inflates past them."""
    check_limit(source.limits, "unpacked_bytes", sum(member.file_size for member in members))
    if any(member.flag_bits & ENCRYPTED_FLAG for member in members):
        raise RejectedError("encrypted", "The archive needs a password. Send it without one.")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise unsupported("a zip archive with a compression other than deflate")
