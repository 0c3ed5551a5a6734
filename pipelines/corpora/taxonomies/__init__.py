"""Lists of topics, from the files that people keep them in."""

from lexstream.pipelines.corpora.taxonomies.reader import read_topics

__all__ = ["read_topics"]
