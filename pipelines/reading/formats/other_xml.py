"""XML of an unknown vocabulary. It is read if it plainly holds prose, with a warning."""

import io
import re
from collections.abc import Mapping
from datetime import date
from functools import partial

from lexstream.pipelines.reading.dates import find_date
from lexstream.pipelines.reading.formats.html import tag_role
from lexstream.pipelines.reading.markup import BREAK, GAP, HIDDEN, Flattener, Role, local_name
from lexstream.pipelines.reading.rejections import unsupported
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.schemas.documents import Notice

SENTENCE_WORDS = 8
LEAST_PROSE_CHARACTERS = 100
LEAST_PROSE_SHARE = 1 / 3
UNKNOWN_XML = Notice(
    code="unknown_xml",
    message="The XML's vocabulary is not known, so the text may include metadata and lack structure.",
)
_RECORD_ROOTS = frozenset(
    ["rss", "feed", "rdf", "notice", "svg", "schema", "stylesheet", "sparql", "workbook"]
)
_METADATA = re.compile(  # subjects and keywords would give the answer away
    r"meta.*|teiheader|status|keywords?|classifications?|descriptors?|eurovoc|toc|script|style|signature|del"
)
_TITLE = re.compile("tit(?:le|el|re|olo|ulo)")
_OPENS, _CLOSES = "\3", "\4"
_BETWEEN_SIBLINGS = re.compile(r"\x04\s*+\x03")
_PUNCTUATED = re.compile(r"\w[.,;:·](?:\s|$)")
_ELEMENT = Role(_OPENS, _CLOSES)
_HTML = re.compile(r"(?<![^\x03\x04])(?=[^\x03\x04]*?<(?:/[a-z]\w*>|br\b|p>))[^\x03\x04]+", re.IGNORECASE)
_VERSION = re.compile(r"(?:\w*[_-])?(?:[vw]ers(?:ion|ione|ao|ie|io|ja|jon)|fassung|wording|reda[ck]+[tc]\w+)")
_IN_FORCE_FROM = re.compile(r"vig[eou]|force|effect|kraft|werking|from|since|start|begin|debut")
_IN_FORCE_UNTIL = re.compile(r"end|fin|until|to$|ausser")
_WORDING = re.compile(r"\x05(\d+)\x06([^\x05\x07]*+)\x07")  # its number in `_Outline.wordings`, and its text
_WORDINGS = re.compile(rf"(?:{_WORDING.pattern}\s*+)++")


def read(source: Source) -> Draft:
    outline = _Outline(Flattener(source.limits))
    document = source.flattener.xml(source.open(), outline.role)
    if outline.root in _RECORD_ROOTS or not _is_prose(document.text):
        raise unsupported("XML that holds data and not prose")
    title = re.sub(f"[{_OPENS}{_CLOSES}]", "", outline.without_html(document.first("title") or ""))
    return Draft(document.text, title.replace(BREAK, " ").strip() or None, warnings=[UNKNOWN_XML])


class _Outline:
    """Without a schema, only the text around an element shows whether it is a block or part of a sentence."""

    def __init__(self, fragments: Flattener) -> None:
        self.fragments = fragments
        self.root = ""
        self.in_metadata = False
        self.wordings: list[tuple[object, date]] = []  # of which provision each is, and since when

    def role(self, tag: str, attributes: Mapping[str, str]) -> Role:
        name = local_name(tag).lower()
        if not self.root:
            self.root = name
            return Role(rewrite=self._in_blocks)
        if self.in_metadata:
            return Role(field="title") if _TITLE.fullmatch(name) else _ELEMENT
        if _METADATA.fullmatch(name):
            self.in_metadata = True
            return HIDDEN._replace(rewrite=self._end_metadata)
        wording = _as_wording(name, attributes) if attributes else None
        return Role(rewrite=partial(self._marked, wording)) if wording else _ELEMENT

    def without_html(self, text: str) -> str:
        """An element may hold HTML as its text, in CDATA or escaped."""

        def flattened(html: re.Match[str]) -> str:
            return self.fragments.html(io.StringIO(f"<p>{html[0]}"), tag_role).text.replace("\n", BREAK)

        return _HTML.sub(flattened, text) if "<" in text else text

    def _end_metadata(self, _: str) -> str:
        self.in_metadata = False
        return ""

    def _marked(self, wording: tuple[object, date], text: str) -> str:
        self.wordings.append(wording)
        return f"\5{len(self.wordings) - 1}\6{_OPENS}{_WORDINGS.sub(self._in_force, text)}{_CLOSES}\7"

    def _in_force(self, siblings: re.Match[str]) -> str:
        """Of each provision its latest wording that has begun, or else the first that will."""
        chosen: dict[object, tuple[tuple[bool, int], str]] = {}
        for number, text in _WORDING.findall(siblings[0]):
            provision, since = self.wordings[int(number)]
            age = (date.today() - since).days
            distance = (age < 0, abs(age))
            if provision not in chosen or distance <= chosen[provision][0]:
                chosen[provision] = (distance, text)
        return "".join(text for _, text in chosen.values())

    def _in_blocks(self, text: str) -> str:
        text = self.without_html(_WORDINGS.sub(self._in_force, text))
        return _BETWEEN_SIBLINGS.sub(BREAK, text).replace(_OPENS, GAP).replace(_CLOSES, GAP)


def _as_wording(name: str, attributes: Mapping[str, str]) -> tuple[object, date] | None:
    """Dated siblings are wordings of one provision only if their name or their number says so."""
    values = {local_name(key).lower(): value for key, value in attributes.items()}
    is_version = _VERSION.fullmatch(name)
    number = "" if is_version else next(filter(None, map(values.get, ("id", "num", "number", "nr"))), None)
    starts = [key for key in values if _IN_FORCE_FROM.search(key) and not _IN_FORCE_UNTIL.search(key)]
    since = next(filter(None, (find_date(values[key]) for key in starts)), None)
    return ((name, number, values.get("lang")), since) if since and number is not None else None


def _is_prose(text: str) -> bool:
    lines = text.split("\n")
    prose = sum(
        len(line) for line in lines if line.count(" ") + 1 >= SENTENCE_WORDS and _PUNCTUATED.search(line)
    )
    return prose >= max(LEAST_PROSE_CHARACTERS, LEAST_PROSE_SHARE * len(text))
