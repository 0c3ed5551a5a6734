"""Bytes in, a document's clean text out."""

from lexstream.pipelines.reading.reader import read_document

__all__ = ["read_document"]
