"""Markdown: plain text once its marks are gone. Front matter may hold labels, so only its title is kept."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from pipelines.reading.formats import plain
from pipelines.reading.source import Draft, Source

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n\s*(?=[\w-]+:)(.{0,20000}?)\n(?:---|\.\.\.)[ \t]*\n", re.DOTALL)
_TITLE = re.compile(r"""^title:[ \t]*["']?(\w.*?)["']?[ \t]{0,9}$""", re.MULTILINE)
_BLOCKS = MarkdownIt("js-default").disable(["code", "inline"])  # a law's indented paragraph is no code
_INLINE = MarkdownIt("js-default", {"html": True, "maxNesting": 3})
_MARKED = re.compile(r"[*_`\[<&\\~]")
_INDENT = re.compile(r"[ \t]*+(?![#>]|[*+] )")
LONGEST_MARKED = 20_000  # characters of a paragraph; the parser's time grows faster than that
_STANDS_FOR = {"softbreak": "\n", "hardbreak": "\n", "html_inline": " "}


def read(source: Source) -> Draft:
    text, title = plain.read(source).text, None
    if front_matter := _FRONT_MATTER.match(text):
        text = text[front_matter.end() :]
        title = named[1] if (named := _TITLE.search(front_matter[1])) else None
    references: dict[str, Any] = {}
    lines = text.split("\n")
    plain_lines = [""] * len(lines)
    for number, piece in _pieces(_BLOCKS.parse(text, references), references):
        indent = _INDENT.match(lines[number])
        plain_lines[number] = (plain_lines[number] or (indent[0] if indent else "")) + piece
    return Draft("\n".join(line.rstrip() for line in plain_lines), title)


def _pieces(tokens: list[Token], references: dict[str, Any]) -> Iterator[tuple[int, str]]:
    """Each with its line in the source. Lists keep their numbers and dashes, which laws are cited by."""
    line = 0
    for before, token in pairwise([Token("", "", 0), *tokens]):
        line = token.map[0] + (token.type == "fence") if token.map else line
        if token.type in ("th_open", "td_open") and before.type != "tr_open":
            yield line, " | "
        elif token.type == "list_item_open" and token.markup not in "*+":
            yield line, f"{token.info}{token.markup} "
        elif text := token.content.rstrip():
            if token.type == "inline" and len(text) <= LONGEST_MARKED and _MARKED.search(text):
                text = _text(_INLINE.parseInline(text, references)[0])
            yield from enumerate(map(str.lstrip, text.split("\n", token.content.count("\n"))), line)


def _text(token: Token) -> str:
    parts = token.children
    return "".join(map(_text, parts)) if parts else _STANDS_FOR.get(token.type, token.content)
