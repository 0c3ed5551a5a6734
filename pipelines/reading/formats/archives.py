"""Gzip and zip: a Word or OpenDocument text, a Formex act's files, an act's volumes, or any one document."""

import gzip
import io
import re
import shutil
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.formats import docx, formex, odt, wrappers
from lexstream.pipelines.reading.rejections import check_limit, corrupt, encrypted, unsupported
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.schemas.documents import Notice

CHUNK_BYTES = 1 << 20


def read_gzip(source: Source) -> Draft:
    try:
        data = _unpack(source)
    except (OSError, EOFError, zlib.error) as error:
        raise corrupt("gzip file", error) from error
    wrappers.count_unpacked(source, len(data))
    return wrappers.read_inside(source, data, source.declared_encoding)


def _unpack(source: Source) -> bytes:
    """Measures first, so that a bomb costs no memory."""
    with gzip.GzipFile(fileobj=io.BytesIO(source.data)) as file:
        while file.read(CHUNK_BYTES):
            check_limit(source.limits, "unpacked_bytes", source.tally.unpacked_bytes + file.tell())
        size = file.tell()
        file.seek(0)
        unpacked = io.BytesIO(bytes(size))
        shutil.copyfileobj(file, unpacked, CHUNK_BYTES)
    return unpacked.getvalue()


MAX_MEMBERS = 10_000
MEMBER_SIGNATURE = b"PK\x01\x02"
ENCRYPTED_FLAG = 0x1
_NO_DOCUMENT = re.compile(r"/$|^(?:__MACOSX/|META-INF/|mimetype$)|(?:^|/)(?:\.[^/]*|Thumbs\.db)$")
_PICTURE = re.compile(r"\.(?:png|jpe?g|gif|tiff?|svg)$", re.IGNORECASE)
_SIGNATURE = re.compile(r"META-INF/.*signature|_xmlsignatures/")


def read_zip(source: Source) -> Draft:
    if source.data.count(MEMBER_SIGNATURE) > MAX_MEMBERS:
        raise RejectedError("too_large", f"The archive is past the limit of {MAX_MEMBERS:,} files.")
    try:
        with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
            _check(archive.infolist(), source)
            draft = _read_archive(archive, source)
            if any(map(_SIGNATURE.match, archive.namelist())):
                draft.warnings.append(wrappers.UNCHECKED_SIGNATURE)
            return draft
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise corrupt("zip archive, .docx or .odt file", error) from error


def _check(members: list[zipfile.ZipInfo], source: Source) -> None:
    """The declared sizes can be trusted, because zipfile never inflates past them."""
    wrappers.count_unpacked(source, sum(member.file_size for member in members))
    if any(member.flag_bits & ENCRYPTED_FLAG for member in members):
        raise encrypted("archive")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise unsupported("a zip archive with a compression other than deflate")


def _read_archive(archive: zipfile.ZipFile, source: Source) -> Draft:
    if archive.comment == VOLUMES_MARK:
        return _read_volumes(archive, source)
    if docx.body_part(archive):
        return docx.read_archive(archive, source)
    if odt.is_open_document(archive):
        return odt.read_archive(archive, source)
    if formex.members(archive):
        return formex.read_archive(archive, source.flattener)
    return wrappers.read_inside(source, _only_document(archive))


def _only_document(archive: zipfile.ZipFile) -> bytes:
    """Pictures beside a document are its figures, as in the archives of Gesetze im Internet."""
    names = [name for name in archive.namelist() if not _NO_DOCUMENT.search(name)]
    if "[Content_Types].xml" in names:
        raise unsupported("a zipped Office file that is no Word document")
    names = [name for name in names if not _PICTURE.search(name)] or names
    if len(names) != 1:
        raise unsupported(f"a zip archive of {len(names)} files that are not one act")
    return wrappers.unzipped(archive, names[0])


VOLUMES_MARK = b"lexstream volumes 1"  # the archive's comment, which ends in the format's version


def bound(files: Sequence[bytes]) -> bytes:
    """One act's files as volumes. The same files give the same bytes, so fetching them again is no change."""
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
