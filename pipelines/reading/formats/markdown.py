"""Markdown: plain text once its marks are gone. Front matter may hold labels, so only its title is kept."""

import html
import re

from pipelines.reading.formats import plain
from pipelines.reading.source import Draft, Source

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n\s*(?=[\w-]+:)(.{0,20000}?)\n(?:---|\.\.\.)[ \t]*\n", re.DOTALL)
_TITLE = re.compile(r"""^title:[ \t]*["']?(\w.*?)["']?[ \t]{0,9}$""", re.MULTILINE)
_MARKS = [
    (re.compile(pattern, re.MULTILINE), kept)
    for pattern, kept in (
        (r"<!--[^<>]*-->|</?[a-z][a-z0-9]*(?: [^<>\n]*)?/?>", " "),
        (r"!?\[([^\[\]\n]*)\]\([^()\n]*(?:\([^()\n]*\))?\)", r"\1"),  # links and pictures
        (r"^(?:```.*|\[[^\]\n]+\]: \S+|[ \t]*+[-=*_|:][-=*_|: \t]{2,})$", ""),  # fences, link targets, rules
        (r"^[ \t]*+(?:#{1,6} +|> ?|[*+] +)++", ""),
        (r"\*{1,3}(?=\S)([^*\n]+)(?<=\S)\*{1,3}", r"\1"),
        (r"(?<!\w)_{1,3}([^_\n]+)_{1,3}(?!\w)", r"\1"),
        (r"^\| ?| ?\|$|`", ""),
        (r"\\([-\\.*_#()\[\]])", r"\1"),
    )
]


def read(source: Source) -> Draft:
    text, title = plain.read(source).text, None
    if front_matter := _FRONT_MATTER.match(text):
        text = text[front_matter.end() :]
        title = named[1] if (named := _TITLE.search(front_matter[1])) else None
    for mark, kept in _MARKS:
        text = mark.sub(kept, text)
    return Draft(html.unescape(text), title)
