"""Any other format, gzipped."""

import gzip
import io
import zlib

from lexstream.pipelines.reading.formats import wrappers
from lexstream.pipelines.reading.rejections import check_limit, corrupt
from lexstream.pipelines.reading.source import Draft, Source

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
        while chunk := file.read(CHUNK_BYTES):
            unpacked.write(chunk)
    return unpacked.getvalue()
