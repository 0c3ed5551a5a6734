"""Writes a digest as HTML for mail, Markdown, JSON lines or Atom. In each, a document's text stays text."""

import json
import re
import uuid
from datetime import UTC, datetime
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from lxml import etree
from lxml.builder import ElementMaker
from markupsafe import Markup

from lexstream.schemas.documents import name_of
from lexstream.workers.digests.entries import Digest, DigestEntry

ATOM = "http://www.w3.org/2005/Atom"
EMPTY_SINCE = datetime(2000, 1, 1, tzinfo=UTC)  # an empty feed must not look new at each poll
SEGMENTS_NAMED = 30  # of each kind of change
# What XML forbids, and what would drive a terminal or turn the text that follows around.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# What is markup within a line, where all values stand, and what makes a bare address a link.
MARKDOWN_SIGN = re.compile(r"[\\`*_\[\]<>&|~#$@{}]|:(?=//)|(?<=www)\.")


def _one_line(value: object) -> str:
    return " ".join(UNPRINTABLE.sub(" ", str(value)).split())


def _markdown_text(value: object) -> str:
    """An address has been percent-encoded, and a template marks it as safe."""
    if isinstance(value, Markup):
        return value
    return MARKDOWN_SIGN.sub(lambda sign: "\\" + sign[0], _one_line(value))


def _heading(entry: DigestEntry) -> str:
    return entry.citation or entry.title or "A document without a title"


def _changes(entry: DigestEntry) -> dict[str, str]:
    """The changed articles, by what was done to them."""
    changes = {}
    for kind in ("added", "amended", "deleted"):
        names = [
            name_of(each.kind, each.number) + (f" ({each.heading})" if each.heading else "")
            for each in entry.segments
            if each.change == kind
        ]
        more = f" and {len(names) - SEGMENTS_NAMED} more" if len(names) > SEGMENTS_NAMED else ""
        if names:
            changes[kind.capitalize()] = ", ".join(names[:SEGMENTS_NAMED]) + more
    return changes


@cache
def _template(name: str) -> Template:
    """Every value is made safe as it is printed, so that a template cannot forget to."""
    is_html = name.endswith(".html")
    templates = Environment(
        loader=PackageLoader("lexstream.workers.digests"),
        autoescape=is_html,
        finalize=_one_line if is_html else _markdown_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals |= {"heading": _heading, "changes": _changes}
    return templates.get_template(name)


def _html(digest: Digest) -> str:
    return _template("digest.html").render(digest=digest)


def _markdown(digest: Digest) -> str:
    return _template("digest.md").render(digest=digest)


def _json_lines(digest: Digest) -> str:
    """In ASCII, since some readers end a line at U+2028."""
    return "".join(json.dumps(each.model_dump(mode="json")) + "\n" for each in digest.entries)


def _atom(digest: Digest) -> str:
    atom = ElementMaker(namespace=ATOM, nsmap={None: ATOM})
    feed = atom.feed(
        atom.id(uuid.uuid5(uuid.NAMESPACE_URL, f"lexstream:{digest.name}").urn),
        atom.title(f"Legislation for {digest.name}"),
        atom.updated(max((each.at for each in digest.entries), default=EMPTY_SINCE).isoformat()),
        atom.author(atom.name("lexstream")),
    )
    for entry in digest.entries:
        kinds = ", ".join(dict.fromkeys(each.kind for each in entry.events))
        item = atom.entry(
            atom.id(entry.id),
            atom.title(_one_line(f"{_heading(entry)} ({kinds})")),
            atom.updated(entry.at.isoformat()),
            atom.content(_template("entry.html").render(entry=entry), type="html"),
        )
        if entry.url:
            item.append(atom.link(rel="alternate", href=entry.url))
        feed.append(item)
    return etree.tostring(feed, encoding="utf-8", xml_declaration=True, pretty_print=True).decode()


WRITERS = {"html": _html, "markdown": _markdown, "json": _json_lines, "atom": _atom}


def render(digest: Digest, format_name: str) -> str:
    return WRITERS[format_name](digest)
