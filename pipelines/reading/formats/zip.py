"""Zip archives: a Word or OpenDocument text, the files of a Formex act, or any one document."""

import io
import re
import zipfile
import zlib

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.formats import docx, formex, odt, wrappers
from lexstream.pipelines.reading.formats.volumes import VOLUMES_MARK, _read_volumes
from lexstream.pipelines.reading.rejections import corrupt, encrypted, unsupported
from lexstream.pipelines.reading.source import Draft, Source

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
