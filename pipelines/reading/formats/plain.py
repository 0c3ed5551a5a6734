"""Plain text."""

from lexstream.pipelines.reading.rejections import check_limit
from lexstream.pipelines.reading.source import Draft, Source


def read_plain(source: Source) -> Draft:
    text = source.open().read(min(source.limits.characters, len(source.data)) + 1)
    check_limit(source.limits, "characters", len(text))
    return Draft(text)
