"""Plain text, and Markdown, which is plain text once its marks are gone.

Markdown's marks are taken out in place, so lines keep the numbers and dashes that laws are cited by. A
parser's tokens cost 200 times the size of a table. No pattern here reads past the next mark of its own kind,
which keeps the time in line with the size.
"""

import html
import re
import string
from functools import partial
from operator import itemgetter

from lexstream.pipelines.reading.rejections import check_limit
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.pipelines.reading.titles import MAIN_HEADING, SEARCHED_CHARACTERS
from lexstream.pipelines.text.normalise import respell


def read_plain(source: Source) -> Draft:
    text = source.open().read(min(source.limits.characters, len(source.data)) + 1)
    check_limit(source.limits, "characters", len(text))
    return Draft(text)


NESTING = 3  # of emphasis or links
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n\s*(?=[\w-]+:)(.{0,20000}?)\n(?:---|\.\.\.)[ \t]*\n", re.DOTALL)
_TITLE = re.compile(r"""^title:[ \t]*["']?(\w.*?)["']?[ \t]{0,9}$""", re.MULTILINE)
_PASSAGE = re.compile(r".{1,50000}(?:\Z|\n\n)|.{1,50000}\n|.{1,50000} |.{1,50000}", re.DOTALL)

# A sign that is meant as itself is held as one of Unicode's 32 noncharacters until the marks are gone.
_SIGNS = {chr(0xFDD0 + place): sign for place, sign in enumerate(string.punctuation)}
_HOLD = str.maketrans({sign: stand_in for stand_in, sign in _SIGNS.items()})
_TAG_GAP = "\uffff"  # a space, but one that does not part an emphasis from its words
_SIGNS[_TAG_GAP] = " "
_FENCED = re.compile(r"^[ \t]*+(`{3,}+(?!.*`)|~{3,}+).*+((?s:.*?))(?:^[ \t]*+\1[`~]*+[ \t]*+$|\Z)", re.M)
_LITERAL = re.compile(
    r"""\\([!-/:-@\[-`{-~\n])
    |`(?<!``)(?:([^`\n]++)`|`((?:[^`\n]|`(?!`))++)``)(?!`)
    |<([a-zA-Z][\w+.-]{1,31}:[^\s<>]++|[^\s<>@]++@[^\s<>]++)>""",
    re.VERBOSE,
)

_RULE = re.compile(r"^[ \t>]*+(?:[-|:][-|: \t]*+(?<=[-|: \t]{2})|=++|(?:[*_][ \t]*+){3,}+)[ \t]*+$", re.M)
_DEFINITION = re.compile(r"""^[ \t]*+\[([^\[\]\n^]++)\]:[ \t]*+\S++(?:[ \t]++["'(].*["')])?[ \t]*+$""", re.M)
_QUOTE_OR_BULLET = re.compile(r"^[ \t]*+(?:>[ \t]*+|[*+](?:[ \t\xa0]++|$))++", re.MULTILINE)
_HEADING = re.compile(r"^[ \t]*+#{1,6}(?:[ \t\xa0]++|$)(.*?)(?: #++[ \t]*+)?$", re.MULTILINE)
_TABLE_ROW = re.compile(r"^[ \t]*+\|(.*)", re.MULTILINE)

_TAG = re.compile(
    r"""<!--(?s:(?!<!--).)*?-->
    |</?[a-zA-Z][a-zA-Z\d-]*+(?:\s++[a-zA-Z_:][\w.:-]*+(?:=(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++))?)*+\s*+/?>""",
    re.VERBOSE | re.ASCII,
)
_LINK = re.compile(r"""!?\[([^\[\]]*+)\]\((?:[^()\s]|\([^()\s]*+\))*+(?:\s++(?:"[^"]*+"|'[^']*+'))?\)""")
_REFERENCE = re.compile(r"!?\[([^\[\]]++)\](?:\[([^\[\]]*+)\])?")
_RUNS_ON = r"\n(?![ \t]*+(?:\n|- |\d++[.)] ))"  # a line end inside a paragraph
_EMPHASES = [
    re.compile(rf"(\*\*?)(?![\s*),;:])((?:[^*|\n]++|{_RUNS_ON})++)(?<![\s(])\1"),
    re.compile(
        rf"(_(?<!\w_)_{{0,2}})(?![\s_])((?:[^_|\n]++|_(?=[^\W_])(?<=\w_)|{_RUNS_ON})++)(?<=\S)\1(?![^\W_])"
    ),
    re.compile(rf"(~~)(?![\s~])((?:[^~|\n]++|{_RUNS_ON})++)(?<=\S)~~"),
]
_ENTITY = re.compile(r"&#?\w{1,32};")


def read_markdown(source: Source) -> Draft:
    """Front matter may hold labels, so only its title is kept."""
    text, title = read_plain(source).text, None
    front_matter = _FRONT_MATTER.match(text)
    if front_matter:
        text = text[front_matter.end() :]
        named = _TITLE.search(front_matter[1])
        title = named[1] if named else None
    text = _FENCED.sub(lambda code: code[2].translate(_HOLD), text)
    defined = {definition[1].lower() for definition in _DEFINITION.finditer(text)}
    headings = dict.fromkeys(_HEADING.findall(text, 0, SEARCHED_CHARACTERS)[:1], MAIN_HEADING)
    text = "".join(_unmarked(passage[0], defined) for passage in _PASSAGE.finditer(text))
    return Draft(text, title, headings)


def _unmarked(passage: str, defined: set[str]) -> str:
    text = _LITERAL.sub(_held, passage)
    text = _without_block_marks(text)
    text = _without_inline_marks(text, defined)
    text = respell(text, "".join(_SIGNS), _SIGNS.__getitem__)
    *lines, unfinished = text.split("\n")
    return "\n".join([*map(str.rstrip, lines), unfinished])


def _held(literal: re.Match[str]) -> str:
    return literal[literal.lastindex or 0].replace("\\|", "|").translate(_HOLD)


def _without_block_marks(text: str) -> str:
    for marks in (_RULE, _QUOTE_OR_BULLET, _DEFINITION):
        text = marks.sub("", text)
    text = _HEADING.sub(itemgetter(1), text)
    return _TABLE_ROW.sub(_cells, text)


def _cells(row: re.Match[str]) -> str:
    cells = row[1].rstrip().removesuffix("|").split("|")
    return " | ".join(map(str.strip, cells))


def _without_inline_marks(text: str, defined: set[str]) -> str:
    """`defined` are the names that a link may give instead of an address."""
    text = _TAG.sub(_TAG_GAP, text)
    text = _unwrapped(text, _LINK, 1)
    if defined:
        text = _REFERENCE.sub(partial(_reference_text, defined), text)
    for emphasis in _EMPHASES:
        text = _unwrapped(text, emphasis, 2)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _unwrapped(text: str, marked: re.Pattern[str], content: int) -> str:
    """From the inside out. `content` is the group that stays."""
    for _ in range(NESTING):
        text, count = marked.subn(itemgetter(content), text)
        if not count:
            break
    return text


def _reference_text(defined: set[str], reference: re.Match[str]) -> str:
    name = reference[2] or reference[1]
    return reference[1] if " ".join(name.lower().split()) in defined else reference[0]
