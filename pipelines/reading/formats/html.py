"""HTML and XHTML: every layout of the Official Journal and of EUR-Lex, and ordinary pages."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import dropwhile, takewhile

from lexstream.pipelines.reading import official_journal, proposals
from lexstream.pipelines.reading.celex import celex_from_eli, celex_from_title, find_celex
from lexstream.pipelines.reading.dates import find_date
from lexstream.pipelines.reading.markup import (
    BLOCK,
    BREAK,
    HIDDEN,
    INLINE,
    RAISED,
    SPACED,
    SPAN,
    WORDS,
    Flattened,
    Role,
    noted,
)
from lexstream.pipelines.reading.rejections import corrupt, metadata_only
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.pipelines.reading.titles import MAIN_HEADING, MINOR_HEADING
from lexstream.schemas.documents import Notice

_INLINE_TAGS = """a abbr acronym b bdi bdo big cite code dfn em font i ins kbd mark nobr q s samp small span
    strong sub time tt u var wbr"""
_HIDDEN_TAGS = """script style noscript template nav aside footer button select textarea label iframe svg del
    dialog xml"""
_TITLE = Role(BREAK, BREAK, field="title")
_WITH_OWN_LINES = Role(BREAK, BREAK, rewrite=lambda text: text.replace("\n", BREAK))
_BY_TAG = {
    **dict.fromkeys(_INLINE_TAGS.split(), INLINE),
    **dict.fromkeys(_HIDDEN_TAGS.split(), HIDDEN),
    "img": SPACED,
    "sup": RAISED,
    "pre": _WITH_OWN_LINES,
    "h1": Role(BREAK, BREAK, field="heading"),
    "h2": Role(BREAK, BREAK, field="subheading"),
    "title": noted("window_title"),
    "main": noted("main"),
}
_BY_CLASS = {  # newer issues put "oj-" before the same names
    **dict.fromkeys(["doc-ti", "title-doc-first", "title-doc-last", "ti-main"], _TITLE),
    **dict.fromkeys(["Statut", "Typedudocument_cp", "Titreobjet_cp"], _TITLE),  # a proposal's cover
    **dict.fromkeys(["Sous-titreobjet_cp", "IntrtEEE_cp"], _TITLE),
    **dict.fromkeys(["Rfrenceinstitutionnelle", "Rfrenceinterinstitutionnelle"], noted("references")),
    **dict.fromkeys(["Logo", "Rfrencecroise"], HIDDEN),
    **dict.fromkeys(["hd-date", "Emission"], noted("date")),
    **dict.fromkeys(["hd-lg", "hd-ti", "hd-oj", "hd-coll", "hd-uniq", "lastmod", "disclaimer"], HIDDEN),
    **dict.fromkeys(["NMetadata", "linkToTop", "PageShare"], HIDDEN),  # the EUR-Lex site
    "alert": Role(BREAK, BREAK, field="alert"),
    **dict.fromkeys(["nav", "navbar", "breadcrumb", "sr-only", "hidden", "modal", "cookie-banner"], HIDDEN),
    **dict.fromkeys(["num", "no-parag", "FootnoteReference"], SPACED),
}
_BY_ID = {
    "banner": HIDDEN,
    "PPClass_Contents": noted("site_subjects"),
    "TexteOnly": noted("old_text"),
    "PP1Contents": noted("site_reference"),
    "PP4Contents": Role(BREAK, BREAK, field="site_panel"),
    **dict.fromkeys(["textTabContent", "docHtml"], Role(BREAK, BREAK, field="site_text")),
    "document1": Role(BREAK, BREAK, field="site_document"),
    "MainContent": noted("main"),
}
_ARIA_FURNITURE = frozenset(["navigation", "banner", "contentinfo", "search", "dialog"])
_META_FIELDS = {
    "DC.title": "window_title",
    "DC.description": "old_title",
    "DC.source": "date",
    "WT.z_docID": "site_celex",
    "WT.z_docTitle": "site_title",
    "eli:date_publication": "date",
}
# EUR-Lex - 32001L0029 - EN, or in any language: Consolidated TEXT: 32012R1024 — EN — 02.12.2020
_OFFICIAL_WINDOW_TITLE = re.compile(r"EUR-Lex - |[^:]{0,40}: ?\d{4,5}[A-Z]\S{4,9}\s—\s[A-Z]{2}\s")
_DISPLAY = re.compile(r"display\s*:\s*(none|block|flex|grid|list-item|table|inline-block|)")
_CSS_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_CSS_CLASS = re.compile(r"\.([\w-]+)")
_SCRIPT = re.compile(rb"<\0?s\0?c\0?r\0?i", re.IGNORECASE)  # also in UTF-16
_FOLDING_SIGN = re.compile(r"\n\+ (?=[^\W\d]+\.? (?:a )?[\dIVX]+\b)")  # before a heading that unfolds
_KEEPS_LINES = re.compile(r"white-space:\s*pre")
_SHOWN_ON_WIDE_SCREENS = re.compile(r"\b(?:sm|md|lg|xl):(?:block|flex|grid|inline|table)")
_CLOSING_TAG = re.compile(r"</(?:html|body)\s*>", re.IGNORECASE)
_OPENING_TAG = re.compile(r"<(?:html|body)\b", re.IGNORECASE)
_STRICT_PAGE = re.compile(r"<\?xml|/1999/xhtml|EUR-Lex")  # these always close
TAIL_BYTES = 20_000
LINES_BEFORE_TITLE = 5


def read(source: Source) -> Draft:
    page = source.flattener.html(source.open(), _Styles(source).role)
    warnings = _check_end(source)
    text, imprint = official_journal.split_imprint(_FOLDING_SIGN.sub("\n", _content(page)))
    marked = _marked_title(page, official_journal.split_cover(text)[1])
    title = marked or page.first("site_title") or page.first("old_title")
    celex = find_celex(page.first("site_celex") or _official_window_title(page))
    is_official = bool(celex or page.first("title"))
    return Draft(
        text,
        title,
        headings=dict.fromkeys(page.fields["subheading"][:3], MINOR_HEADING)
        | dict.fromkeys(page.fields["heading"][:3], MAIN_HEADING),
        name="" if is_official or _is_from_site(page) else page.first("window_title") or "",
        celex=celex or (_derived_celex(page, title or "", imprint) if is_official else None),
        published=find_date(page.first("date"))
        or official_journal.date_of_cited_issue(page.joined("site_reference")),
        consolidated=find_date(_official_window_title(page)),
        jurisdiction="EU" if is_official else None,
        warnings=warnings,
    )


def _derived_celex(page: Flattened, title: str, imprint: str) -> str | None:
    references = page.joined("references")
    return celex_from_eli(imprint) or celex_from_title(title) or proposals.celex_of(references, title)


def _content(page: Flattened) -> str:
    act = page.joined("old_text")
    if act:
        return act
    return _act_on_site(page) if _is_from_site(page) else page.joined("main") or page.text


def _is_from_site(page: Flattened) -> bool:
    panels = ("site_celex", "site_subjects", "site_reference", "site_panel")
    return any(map(page.fields.get, panels)) or (page.first("window_title") or "").endswith(" - EUR-Lex")


def _act_on_site(page: Flattened) -> str:
    """All around the act are menus and the site's own subject codes, which must never be read."""
    holders = map(page.joined, ("site_text", "site_document", "site_panel"))
    alerts = set(page.joined("alert").split("\n"))  # such as that the text exists only as a PDF
    lines = [line for line in next(filter(None, holders), "").split("\n") if line not in alerts]
    if not any(lines):
        raise metadata_only("a page of EUR-Lex without the document")
    return "\n".join(lines)


def _marked_title(page: Flattened, text: str) -> str:
    """The first run of title paragraphs, since annexes' headings have the same class."""
    marked = {line for title in page.fields["title"] for line in title.split("\n")}
    lines = text.split("\n", 4 * LINES_BEFORE_TITLE)
    if marked.isdisjoint(lines[:LINES_BEFORE_TITLE]):
        return ""
    return "\n".join(takewhile(marked.__contains__, dropwhile(lambda line: line not in marked, lines)))


def _official_window_title(page: Flattened) -> str | None:
    return next(filter(_OFFICIAL_WINDOW_TITLE.match, page.fields["window_title"]), None)


def _check_end(source: Source) -> list[Notice]:
    tail = source.data[-TAIL_BYTES:].decode("latin-1").replace("\0", "")
    if _CLOSING_TAG.search(tail):
        return []
    if _STRICT_PAGE.search(source.head) and _OPENING_TAG.search(source.head):
        raise corrupt("page", "it ends before </html>")
    notice = Notice(code="maybe_truncated", message="The page ends before </html>, so text may be missing.")
    return [notice] if _OPENING_TAG.search(source.head) else []


class _Styles:
    """Adds to an element's role what its `style` and the page's own stylesheets say of its display."""

    def __init__(self, source: Source) -> None:
        self.may_hide = cache(lambda: not _SCRIPT.search(source.data))  # a script may unfold what is hidden
        self.displays: dict[str, set[str]] = defaultdict(set)  # by class; "" if only under some condition

    def role(self, tag: str, attributes: Mapping[str, str]) -> Role:
        if tag == "style" and attributes.get("media", "all") in ("all", "screen"):
            return HIDDEN._replace(rewrite=self._learn)
        role = tag_role(tag, attributes)
        if not attributes or tag in ("html", "body"):
            return role
        own = _DISPLAY.findall(attributes["style"].lower())[-1:] if "style" in attributes else []
        classes = attributes.get("class", "").split() if self.displays else []
        displays = set(own) or {each for name in classes for each in self.displays.get(name, ())}
        if displays == {"none"} and (own or self.may_hide()):
            return HIDDEN
        if role is not INLINE:
            return role
        if displays - {"", "none"}:
            return WORDS if "inline-block" in displays else BLOCK
        return SPAN if tag == "span" and "class" in attributes else INLINE

    def _learn(self, stylesheet: str) -> str:
        depth = 0  # of @media and the like
        for rule in _CSS_COMMENT.sub("", stylesheet).split("}"):
            *heads, body = rule.split("{")
            depth = max(0, depth + len(heads) - 1)
            display = _DISPLAY.findall(body.lower())
            for selector in heads[-1].split(",") if heads and display else []:
                is_plain = not depth and _CSS_CLASS.fullmatch(selector.strip().removeprefix("span"))
                for name in _CSS_CLASS.findall(selector):
                    self.displays[name].add(display[-1] if is_plain else "")
        return ""


def tag_role(tag: str, attributes: Mapping[str, str]) -> Role:
    if not attributes or tag in ("html", "body"):
        return _BY_TAG.get(tag, BLOCK)
    get = attributes.get
    if tag == "meta":
        field = _META_FIELDS.get(get("name") or get("property", ""))
        return noted(field, get("content", "")) if field else HIDDEN
    if "hidden" in attributes or get("role") in _ARIA_FURNITURE:
        return HIDDEN
    if tag == "a" and get("href", "").endswith("#document1"):  # the site's link to the top
        return HIDDEN
    role = _BY_ID.get(get("id", "")) or _role_by_class(tag, get("class", "")[:200])
    keeps_lines = "style" in attributes and _KEEPS_LINES.search(get("style", ""))
    return role._replace(rewrite=_WITH_OWN_LINES.rewrite) if keeps_lines else role


@lru_cache(maxsize=2048)
def _role_by_class(tag: str, classes: str) -> Role:
    if tag == "button" and "accordion" in classes:  # the heading of a section that folds
        return BLOCK
    if _SHOWN_ON_WIDE_SCREENS.search(classes):
        classes = classes.replace("hidden", "")
    roles = (_BY_CLASS.get(name.removeprefix("oj-")) for name in classes.split())
    role = _BY_TAG.get(tag, BLOCK)
    return role if role.hidden else next(filter(None, roles), role)
