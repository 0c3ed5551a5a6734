"""Markup to lines of text, in one streaming pass. A format only says what role each element has.

No tree is built, so memory follows the amount of text and not the amount of markup.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, NamedTuple

from lxml import etree

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.rejections import check_limit, corrupt
from lexstream.schemas.documents import Limits

MAX_DEPTH = 250
MAX_HTML_DEPTH = 1_000_000  # old pages close nothing
MAX_SEARCH_STEPS = 4_000_000_000  # the HTML parser takes about ten seconds for them
INLINE_DEPTH = 20
CHUNK_CHARACTERS = 1 << 15
OPENING_PARTS = 40
OPENING_CHARACTERS = 60
BREAK = "\0"  # ends a line, where the source's own line ends are mere spaces
GAP = "\1"  # a space, but only where two words would otherwise touch
SEAM = "\2"  # a space, but only before a capital that cannot go on with the word
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ"
RAISE = str.maketrans("0123456789abcdefghijklmnoprstuvwxyz", SUPERSCRIPTS)

_ENDED_BY = {  # in HTML, an element that is left open ends where one of these starts
    "p": {"p", "div", "center", "blockquote", "pre", "table", "ul", "ol", "dl", "h1", "h2", "h3", "h4", "hr"},
    "h1": {"p", "h1", "h2", "h3", "h4"},
    "li": {"li"},
    "dt": {"dt", "dd"},
    "dd": {"dt", "dd"},
    "td": {"td", "th", "tr"},
    "th": {"td", "th", "tr"},
}
_ENDING = frozenset().union(*_ENDED_BY.values())
_SEARCHING_TAG = re.compile("<(?:/|body|head|html)", re.IGNORECASE)
_GAP_BETWEEN_WORDS = re.compile(r"\x01(?<=\w[\w,;:.)’”“»\"]\x01)\x01*+(?=\w\w|[\d(‘„«])")
_SEAM_BEFORE_WORD = re.compile(r"\x02(?<=[^\s\0\x02(\[‘“„«'’\"/-]\x02)\x02*+(?=([^\W\d_]{2}))")
_RAISED_AFTER_FIGURE = re.compile(r"\x10(?<=\d\x10)(\d{1,3}[a-z]{0,2})\x10")
_LONE_NUMBER = re.compile(r"\n(\(?\w{1,4}\)|\d{1,3}[a-z]?\.|[—–•-])\n")


class Role(NamedTuple):
    """What an element of markup adds to the text, or takes out of it."""

    before: str = ""
    after: str = ""
    hidden: bool = False  # its text stays out of the document's
    field: str | None = None  # its text is also noted under this name
    unit: str | None = None  # its first words are noted under this name, unless it lies in another unit
    rewrite: Callable[[str], str] | None = None  # called at its end with its text, which the answer replaces


BLOCK = Role(BREAK, BREAK)
INLINE = Role()
WORDS = Role(GAP, GAP)
SPAN = Role(SEAM, SEAM)  # a stylesheet that is not at hand may set it apart
SPACED = Role(" ", " ")
RAISED = Role("\x10", "\x10")  # so that 2¹ does not read as 21
HIDDEN = Role(hidden=True)
ARTICLE = Role(BREAK, BREAK, unit="article")
ENCLOSURE = Role(BREAK, BREAK, unit="enclosure")  # an annex or a quotation, whose articles are not the act's
FOOTNOTE = Role(after=GAP, hidden=True, field="note")

Dialect = Callable[[str, Mapping[str, str]], Role]


def noted(field: str, value: str = "") -> Role:
    """An element whose text is set aside; `value` is for one that keeps it in an attribute."""
    return Role(before=value, hidden=True, field=field)


def local_name(tag: str) -> str:
    return tag.rpartition("}")[2]


@dataclass
class Flattened:
    """A file's text, and the texts of the elements that were noted by name."""

    text: str
    fields: dict[str, list[str]]

    @property
    def with_notes(self) -> str:
        """The text, and then its footnotes."""
        return "\n".join(filter(None, [self.text, *self.fields["note"]]))

    def first(self, field: str) -> str | None:
        return next(filter(None, self.fields[field]), None)

    def joined(self, field: str) -> str:
        return "\n".join(filter(None, self.fields[field]))


class Flattener:
    """Reads the files of one document, which share its limits."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.nodes = 0
        self.characters = 0

    def xml(self, stream: IO[str], dialect: Dialect) -> Flattened:
        collector = _Collector(dialect, self.nodes, self.characters)
        return self._run(partial(etree.XMLParser, resolve_entities=False), "XML", stream, collector)

    def html(self, stream: IO[str], dialect: Dialect) -> Flattened:
        return self._run(
            etree.HTMLParser, "HTML", stream, _HtmlCollector(dialect, self.nodes, self.characters)
        )

    def _run(self, new_parser: Any, kind: str, stream: IO[str], collector: "_Collector") -> Flattened:
        parser = new_parser(target=collector, encoding="utf-8", no_network=True)
        try:
            self._feed(parser, collector, stream)
        except etree.XMLSyntaxError as error:
            raise corrupt(kind, error.msg) from error
        finally:  # a damaged attachment counts too
            self.nodes, self.characters = collector.nodes, collector.characters
        fatal = parser.feed_error_log.filter_from_fatals()
        if fatal:  # the HTML parser gives up without raising
            raise corrupt(kind, fatal[0].message.strip())
        return Flattened(_lines(collector.parts), collector.fields)

    def _feed(self, parser: Any, collector: "_Collector", stream: IO[str]) -> None:
        chunk = stream.read(CHUNK_CHARACTERS).lstrip()
        pending = 0  # what the parser holds of a text, tag or comment that has not ended
        while chunk:
            if "<!ENTITY" in chunk:
                raise RejectedError(
                    "unsafe_markup", "The markup declares entities, which are never expanded."
                )
            nodes = collector.nodes
            parser.feed(chunk.encode())
            collector.check_work(chunk)
            pending = pending + len(chunk) if collector.nodes == nodes else 0
            check_limit(self.limits, "markup_nodes", collector.nodes)
            check_limit(self.limits, "characters", collector.characters + pending)
            chunk = stream.read(CHUNK_CHARACTERS)
        parser.close()


class _Collector:
    """The parser's target."""

    max_depth = MAX_DEPTH

    def __init__(self, dialect: Dialect, nodes: int, characters: int) -> None:
        self.dialect = dialect
        self.parts: list[str] = []
        self.fields: dict[str, list[str]] = defaultdict(list)
        self.nodes = nodes  # elements, attributes and pieces of text
        self.characters = characters
        self.open_elements: list[tuple[Role, int]] = []
        self.open_fields: set[str] = set()
        self.open_units = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.nodes += 1 + len(attributes)
        role = self.dialect(tag, attributes)
        if role.field in self.open_fields:  # noting it again at every depth would be quadratic
            role = role._replace(field=None)
        elif role.field:
            self.open_fields.add(role.field)
        if role.unit:
            self.open_units += 1
        self.open_elements.append((role, len(self.parts)))
        if len(self.open_elements) > self.max_depth:
            raise RejectedError("unsafe_markup", f"The markup is nested over {self.max_depth:,} levels deep.")
        if role.before:
            self.parts.append(role.before)

    def end(self, tag: str) -> None:
        role, start = self.open_elements.pop()
        if role.field:
            self.open_fields.remove(role.field)
            self.fields[role.field].append(_lines(self.parts[start:]))
        if role.unit:
            self.open_units -= 1
            if not self.open_units:
                self.fields[role.unit].append(_opening(self.parts[start : start + OPENING_PARTS]))
        if role.rewrite:
            written = "".join(self.parts[start:])
            rewritten = role.rewrite(written)
            self.parts[start:] = [rewritten]
            self.characters += max(0, len(rewritten) - len(written))
        if role.hidden:
            del self.parts[start:]
        if role.after:
            self.parts.append(role.after)

    def data(self, text: str) -> None:
        self.nodes += 1
        if text.isspace():
            self.parts.append(" ")
        else:
            self.parts.append(text)
            self.characters += len(text)

    def close(self) -> None:
        pass

    def check_work(self, chunk: str) -> None:
        """Called after each chunk, for a parser whose time may grow faster than its input."""


class _HtmlCollector(_Collector):
    """Ends elements where a browser does. The parser nests each `<p><font>` that is left open in the last."""

    max_depth = MAX_HTML_DEPTH

    def __init__(self, dialect: Dialect, nodes: int, characters: int) -> None:
        super().__init__(dialect, nodes, characters)
        self.tags: list[str] = []  # of `open_elements`; empty for one that only the parser still holds open
        self.rewriting_depth = 0
        self.search_steps = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag in _ENDING and self.tags and self.open_elements[-1][0] in (INLINE, SPAN):
            self._end_block_before(tag)  # with nothing inline open, the parser has ended it
        super().start(tag, attributes)
        self.tags.append(tag)
        role, start = self.open_elements[-1]
        if role.rewrite and self.rewriting_depth:  # rewriting it again at every depth would be quadratic
            self.open_elements[-1] = (role._replace(rewrite=None), start)
        elif role.rewrite:
            self.rewriting_depth = len(self.tags)

    def end(self, tag: str) -> None:
        if self.rewriting_depth == len(self.tags):
            self.rewriting_depth = 0
        self.tags.pop()
        super().end(tag)

    def _end_block_before(self, tag: str) -> None:
        inline = self.open_elements[-INLINE_DEPTH:]
        count = 1
        while count < len(inline) and self.tags[-count] and inline[-count][0] in (INLINE, SPAN):
            count += 1
        if tag in _ENDED_BY.get(self.tags[-count], ()):
            for _ in range(count):
                self.end("")
            self.tags += [""] * count
            self.open_elements += [(INLINE, 0)] * count

    def check_work(self, chunk: str) -> None:
        """For some tags, the parser may search all that is open."""
        if len(self.tags) > MAX_DEPTH:
            self.search_steps += len(self.tags) * len(_SEARCHING_TAG.findall(chunk))
        if self.search_steps > MAX_SEARCH_STEPS:
            raise RejectedError(
                "unsafe_markup", f"The page leaves {len(self.tags):,} elements open. Close them."
            )


def raised(text: str) -> str:
    """A run of text in superscript, for `lines_of`."""
    return RAISED.before + text + RAISED.after if text.isalnum() else text


def _opening(parts: list[str]) -> str:
    """As it will read after another line, where a lone number joins the words that follow."""
    return _lines([".", *parts])[2 : 2 + OPENING_CHARACTERS]


def _lines(parts: list[str]) -> str:
    """One line a block, and a paragraph's number on the paragraph's line."""
    return _LONE_NUMBER.sub(lambda number: f"\n{number[1]} ", lines_of(parts))


def lines_of(parts: list[str]) -> str:
    """One line a block, with single spaces and none of the marks that roles leave."""
    text = "".join(parts)
    if SEAM in text:
        text = _SEAM_BEFORE_WORD.sub(lambda seam: " " if seam[1].istitle() else "", text).replace(SEAM, "")
    if RAISED.before in text:
        text = text.replace(2 * RAISED.before, "")  # editors split a run anywhere
        text = _RAISED_AFTER_FIGURE.sub(lambda sup: sup[1].translate(RAISE), text).replace(RAISED.before, "")
    if GAP in text:
        text = _GAP_BETWEEN_WORDS.sub(" ", text).replace(GAP, "")
    blocks = filter(None, map(str.strip, text.split(BREAK)))
    lines = [
        block if block.isprintable() and "  " not in block else " ".join(block.split()) for block in blocks
    ]
    return "\n".join(lines)
