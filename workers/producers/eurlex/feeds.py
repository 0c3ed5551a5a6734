"""Reads Cellar's notification feed and the RSS feeds of the EUR-Lex site."""

import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from lxml import etree

from lexstream.schemas.eurlex import CELEX, celex_number
from lexstream.workers.errors import OutageError

WORK = re.compile(r"cellar[:/]([0-9a-f-]{36})", re.IGNORECASE)
CELEX_IN_TEXT = re.compile(rf"CELEX:({CELEX.pattern})")


class Notification(NamedTuple):
    """A feed's word that an act was created, changed or deleted."""

    id: str
    celex: str
    work: str | None
    language: str | None = None  # Cellar's code, unless the entry is about the act as a whole
    action: str = "create"


def parse_notifications(page: bytes) -> tuple[list[Notification], bool]:
    """The entries that name a CELEX number, and whether another page follows. RSS or Atom."""
    feed = _parse(page)
    entries, more = list(feed.iter("{*}item", "{*}entry")), _text(feed, "moreEntries")
    if more not in ("true", "false") or (more == "true" and not entries):
        raise OutageError("Cellar's answer is not a page of its notification feed.")
    return list(filter(None, map(_notification, entries))), more == "true"


def parse_site_feed(page: bytes) -> list[Notification]:
    feed = _parse(page)
    if feed.tag != "rss":
        raise OutageError("The RSS address does not answer with RSS.")
    return list(filter(None, map(_site_item, feed.iter("item"))))


def work_id(text: str) -> str | None:
    found = WORK.search(text)
    return found[1].lower() if found else None


def _notification(entry: etree._Element) -> Notification | None:
    """An expression is named `celex:32016R0679.DEU`, and a manifestation `celex:32016R0679.DEU.xhtml`."""
    own, root = _identifiers(entry, "identifier"), _identifiers(entry, "rootIdentifier")
    languages = (code.lower() for name in own for code in re.findall(r"\.([A-Z]{3})(?:\.|$)", name)[:1])
    action, time = _text(entry, "type").lower(), _text(entry, "date") or _text(entry, "updated")
    for name in (name for name in root + own if name.startswith("celex:")):
        with suppress(ValueError):
            return Notification(
                id=f"{_text(entry, 'cellarId')} {action} {time}",
                celex=celex_number(name.partition(".")[0]),
                work=work_id(_text(entry, "rootCellarId")),
                language=next(languages, None),
                action=action,
            )
    return None


def _site_item(item: etree._Element) -> Notification | None:
    found = CELEX_IN_TEXT.search(f"{unquote(_text(item, 'link'))} {_text(item, 'title')}")
    if found is None:
        return None
    work = work_id(unquote(_text(item, "guid")))
    return Notification(f"{found[1]} {_text(item, 'pubDate')}", found[1], work)


def _identifiers(entry: etree._Element, tag: str) -> list[str]:
    return [(element.text or "").strip() for element in entry.iter(f"{{*}}{tag}")]


def _text(element: etree._Element, tag: str) -> str:
    return (element.findtext(f".//{{*}}{tag}") or "").strip()


def _parse(page: bytes) -> etree._Element:
    try:
        return etree.fromstring(page.lstrip(), etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        raise OutageError(f"The feed is not valid XML: {error}") from error
