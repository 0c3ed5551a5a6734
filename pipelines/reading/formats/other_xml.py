"""XML of an unknown vocabulary, in which text cannot be told from metadata."""

from pipelines.reading.markup import HIDDEN, Flattener
from pipelines.reading.rejections import unsupported
from pipelines.reading.source import Draft, Source


def read(source: Source) -> Draft:
    Flattener(source.limits).xml(source.open(), lambda *_: HIDDEN)  # damage is the more useful reason
    raise unsupported("XML, but not XHTML, Formex or Akoma Ntoso")
