"""Labelled corpora, from the files that people keep them in."""

from lexstream.pipelines.corpora.reader import read_corpus

__all__ = ["read_corpus"]
