"""What the Official Journal of the EU prints around an act, whatever the format."""

import re
from dataclasses import replace
from datetime import date

from pipelines.reading.dates import find_date
from pipelines.reading.source import Draft

COVER_CHARACTERS = 200_000  # the list of amending acts can be long
_CELEX = re.compile(r"\b[0-9CE]\d{4}[A-Z]{1,2}(?:\d{3,4}|/TXT)(?:R?\(\d\d\))*(?:-\d{8})?")
_KINDS = {
    "R": "regulation|verordnung|κανονισμ[οό][σς]",
    "L": "directive|richtlinie|οδηγ[ιί]α",
    "D": "decision|beschluss|απ[οό]φαση",
}
_AUTHOR = r"(?:(?:commission|council|implementing|delegated|delegierter?) |durchführungs)*"
_KIND = "|".join(f"(?P<{letter}>{names})" for letter, names in _KINDS.items())
_ACT = re.compile(rf"{_AUTHOR}(?:{_KIND})\s", re.IGNORECASE)
_TREATY = r"\([^\d()]{2,20}\)\s"
_NUMBERS = [  # the letters that each way of numbering is unambiguous for
    ("RLD", re.compile(rf"{_TREATY}(?P<year>20\d\d)/(?P<number>\d{{1,4}})\b")),
    ("R", re.compile(rf"{_TREATY}(?:No|Nr|αριθ)\.?\s(?P<number>\d{{1,4}})/(?P<year>\d{{4}}|\d\d)\b")),
    ("L", re.compile(r"(?P<year>\d{4}|\d\d)/(?P<number>\d{1,4})/\w")),
    ("L", re.compile(r".*\((?P<year>\d{4}|\d\d)/(?P<number>\d{1,4})/\w+\)$", re.DOTALL)),
]

_RUNNING_HEADER = re.compile(
    r"^(?=[^\n\f]{0,90}$)(?=.*\d\.\d\d?\.\d{4}|.*\b[LC] \d+ ?I?/ ?\d).*"
    r"(?:Official Journal of the European|Amtsblatt der Europäischen|Επίσημη Εφημερίδα τ\w+ Ευρωπαϊκ).*\n?",
    re.MULTILINE,
)
_ACT_BY_ACT_HEADER = re.compile(
    r"^(?:[A-Z]{2} )?(?:OJ|ABl\.|ΕΕ) [LC],? (?:vom |της )?[\d.]{8,10}(?: [A-Z]{2})?$\n?", re.MULTILINE
)
_CONSOLIDATED_HEADER = re.compile(r"^0?\d{4}[A-Z]\d{4} — [A-Z]{2} — [\d.]{10} — [\d.]{7}.*\n?", re.MULTILINE)
_IMPRINT = re.compile(r"\n(?:(?:\d+/\d+ )?ELI: ?http://data\.europa\.eu/eli/|ISSN 1977-\d).{0,80}")
_SECTION_HEADING = re.compile(r"\s*[IV]{1,3}\n\(.{5,80}\)\n(?:[A-ZÄÖÜΑ-Ω]+\n)?")
_FIRST_PASSAGE_MARK = re.compile(r"^▼ ?[A-Z]\d*$", re.MULTILINE)
_CONSOLIDATION_MARK = re.compile(r"[►▼] ?(?:[ABCM]\d{0,3}\b)? ?(?:—{3,})?(?:(?<=\n..)\n|(?<=\n...)\n)?|◄")
_COVER_REFERENCE = re.compile(r"^\((?:OJ|ABl|ΕΕ|JO)\b.*", re.MULTILINE)


def find_celex(text: str | None) -> str | None:
    return found[0] if (found := _CELEX.search(text or "")) else None


def celex_from_title(title: str | None) -> str | None:
    """A regulation's, directive's or decision's own number spells its CELEX number."""
    title = " ".join((title or "")[:2000].split())
    if not (act := _ACT.match(title)):
        return None
    for letters, numbering in _NUMBERS:
        if str(act.lastgroup) in letters and (found := numbering.match(title, act.end())):
            return f"3{('19' + found['year'])[-4:]}{act.lastgroup}{found['number']:0>4}"
    return None


def split_cover(text: str) -> tuple[str, str]:
    """A consolidated text's cover (a disclaimer and the amending acts), if it has one, and the rest."""
    first_mark = _FIRST_PASSAGE_MARK.search(text, 0, COVER_CHARACTERS) if "▼" in text else None
    if first_mark and "►B" in text[: first_mark.start()]:
        return text[: first_mark.start()], text[first_mark.end() :].lstrip()
    return "", text


def date_on_cover(cover: str) -> date | None:
    return find_date(found[0]) if (found := _COVER_REFERENCE.search(cover)) else None


def without_marks(text: str) -> str:
    """▼M1, ►B and ◄ show which act a passage of a consolidated text comes from."""
    return _CONSOLIDATION_MARK.sub("", text) if any(mark in text for mark in "►▼◄") else text


def without_imprint(text: str) -> str:
    return _IMPRINT.sub("", text)


def without_page_furniture(draft: Draft) -> Draft:
    """For printed pages. Leaves those of any other publisher as they are."""
    first_page = draft.text.partition("\f")[0]
    headers = (_RUNNING_HEADER, _ACT_BY_ACT_HEADER, _CONSOLIDATED_HEADER)
    header = next(filter(None, (header.search(first_page) for header in headers)), None)
    if header is None:
        return draft
    cover, text = split_cover(draft.text)
    text = without_imprint(header.re.sub("", text))
    if heading := _SECTION_HEADING.match(text):
        text = text[heading.end() :]
    published = date_on_cover(cover) if header.re is _CONSOLIDATED_HEADER else find_date(header[0])
    return replace(draft, text=text, published=published, jurisdiction="EU", celex=celex_from_title(text))
