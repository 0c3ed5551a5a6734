"""The Greek Government Gazette: what it prints around its acts, and where each act begins."""

import re
from dataclasses import replace
from itertools import pairwise

from lexstream.pipelines.reading.dates import find_date
from lexstream.pipelines.reading.source import Draft
from lexstream.pipelines.reading.titles import title_in
from lexstream.pipelines.text.normalise import is_mostly_greek
from lexstream.schemas.documents import Act

FIRST_PAGE_CHARACTERS = 9_000
FRONT_CHARACTERS = 2_500  # up to the end of a single act's title
COLOPHON_CHARACTERS = 9_000
TITLE_CHARACTERS = 1_000
SHORTEST_ACT_CHARACTERS = 120

_SERIES = {"ΠΡΩΤΟ": "Α΄", "ΔΕΥΤΕΡΟ": "Β΄", "ΤΡΙΤΟ": "Γ΄", "ΤΕΤΑΡΤΟ": "Δ΄"}
_NAME = r"ΕΦΗΜΕΡΙ(?:Σ|ΔΑ)\s{1,3}ΤΗΣ ΚΥΒΕΡΝΗΣΕΩΣ"
_ISSUE = re.compile(r"(?:[ΑἈ]ρ(?:ιθ)?\.|[ΑἈ]ριθμός) ?[Φφ]ύλλου\s{1,3}(\d+)")
_SIGN = re.compile(rf"ΕΦΗΜΕΡΙ.{{1,3}}\sΤΗΣ ΚΥΒΕΡΝΗΣΕΩΣ|ΚΥΒΕΡΝΗΣΕΩΣ \(ΤΕΥ|ΤΕΥΧΟΣ (?:{'|'.join(_SERIES)})")
_DATE = r"(?:ΑΘΗΝΑ )?\d\d? [Α-Ω]\w{3,11} \d{4}"
_MASTHEAD_LINE = "|".join(
    [_NAME, "ΤΗΣ ΕΛΛΗΝΙΚΗΣ ΔΗΜΟΚΡΑΤΙΑΣ", r"ΤΕΥΧΟΣ \w+", _ISSUE.pattern, _DATE, r"\w", r"\d{1,5}"]
)
_MASTHEAD = re.compile(rf"^(?:(?:{_MASTHEAD_LINE})(?:[ ]|\n+)){{3,12}}(?<=\n)", re.MULTILINE)
_HEADER = re.compile(
    r"(?:\d{1,5}\s{1,3})?ΕΦΗΜΕΡΙ.{4,12}ΚΥΒΕΡΝΗΣΕΩΣ ?"
    r"(?:\(ΤΕΥΧΟΣ \w+\)|Τεύχος .{1,12} \d+/[\d.]{10})(?:\s{1,3}\d{1,5}$)?"
    rf"|^Τεύχος .{{1,12}} \d+/[\d.]{{10}} {_NAME}(?: \d+)?",
    re.MULTILINE,
)
_STRAY_LINES = re.compile(
    r"^(?:Signature Not\s(?:.*\n){1,10}?.*Typografio"  # the stamp of the digital signature
    r"|\d{1,5}\nΠΕΡΙΕΧΟΜΕΝΑ\n[Α-Ω ]+(?=\n\f)"  # headings that are drawn last on the first page
    r"|[-/]{4,}|-{2,}.{1,2}-{2,}|[ΙΦF])\n",  # rules and ornaments
    re.MULTILINE,
)
_BARCODE = re.compile(r"\*\d{17}\*")
_COLOPHON = re.compile(
    rf"{_BARCODE.pattern}(?=[\s\S]{{0,300}}(?i:τυπογραφε))|^(?:\w{{3}} ?(?:ΤΟ|το) )?ΕΘΝΙΚΟ ΤΥΠΟΓΡΑΦΕΙΟ"
    r"|^.{0,60}\b\d{3} ?\d\d,? (?i:αθ[ηή]να)(?=[\s\S]{0,2000}(?i:τυπογραφε|\bet\.gr))",  # its postal address
    re.MULTILINE,
)
_SIGNATURE = re.compile(r"^(?:Ο|Η|ΟΙ|Οι) \w*(?i:πρ[οό]εδρ|υπουργ|δ[ηή]μαρχ|γραμματ)|^Άρθρο \d", re.MULTILINE)

_HEADING = r"(?:ΝΟΜΟΣ|ΚΑΝΟΝΙΣΜΟΣ|[Α-Ω]{7,12} ΔΙΑΤΑΓΜΑ) Υ.{1,4}ΑΡΙ"  # loose enough for OCR
_REFERENCE = r"[ΑἈ][ρΡ](?:ιθ|ΙΘ|\.)"
_OPENING = re.compile(rf"^(?:{_HEADING}|{_REFERENCE}|ΠΡΑΞΗ ΝΟΜΟΘΕΤΙΚΟΥ)", re.MULTILINE)
_ACT_MARK = re.compile(
    rf"^(?:(?:(?:{_HEADING}|{_REFERENCE}).{{0,80}} )?\((?P<number>\d{{1,3}})\)|{_HEADING}.{{0,12}})$",
    re.MULTILINE,
)
_NEXT_SECTION = re.compile(
    r"\n(?:\w+ )?(?:ΔΙΑΤΑΓΜΑΤΑ|ΑΠΟΦΑΣΕΙΣ|ΑΝΑΚΟΙΝΩΣΕΙΣ|ΚΑΝΟΝΙΣΜΟΙ|ΝΟΜΟΙ|ΠΡΑΞΕΙΣ[Α-Ω ]{0,40})\s*$"
)
_AUTHORITY = re.compile(
    r"^(?:(?:[ΟοΗ]|ΟΙ|ΤΟ) [Α-Ω]{4}|Ο ?ΠΡΟΕΔΡΟΣ|Η ?ΙΕΡΑ|[ΈΕἜ]χο(?:ντας|υσα) υπ|Εκδίδο)", re.MULTILINE
)
_NAME_IN_CAPITALS = re.compile(r"[Α-Ω]{3,}[ .]+[Α-Ω]")


def is_gazette(text: str) -> bool:
    return "Σ" in text and _SIGN.search(text, 0, FIRST_PAGE_CHARACTERS) is not None and is_mostly_greek(text)


def without_page_furniture(draft: Draft) -> Draft:
    """An issue with one act opens with that act, and one with several with its own name and contents."""
    text = _STRAY_LINES.sub("", _HEADER.sub("", _without_colophon(draft.text)))
    blocks = _MASTHEAD.finditer(text, 0, FIRST_PAGE_CHARACTERS)
    masthead = next((block[0] for block in blocks if "ΤΕΥΧΟΣ" in block[0] or _ISSUE.search(block[0])), "")
    text = _BARCODE.sub("", text.replace(masthead, "", 1))
    title = draft.title
    if len(starts := _act_starts(text)) > 1:
        title = title or _issue_name(masthead)
        text = text[max(0, text.find("ΠΕΡΙΕΧΟΜΕΝΑ", 0, starts[0])) :]
    elif authority := _AUTHORITY.search(text, 0, FRONT_CHARACTERS):
        opening = _OPENING.search(text, 0, authority.start())
        text = text[opening.start() :] if opening else text
    return replace(draft, text=text, title=title, published=find_date(masthead), jurisdiction="GR")


def _issue_name(masthead: str) -> str:
    series = next((letter for name, letter in _SERIES.items() if name in masthead), "")
    number = issue[1] if (issue := _ISSUE.search(masthead)) else ""
    year = f"/{published.year}" if number and (published := find_date(masthead)) else ""
    return " ".join(filter(None, ["ΦΕΚ", series, number + year]))


def _without_colophon(text: str) -> str:
    """The printing house's addresses and prices, which follow the last signature."""
    start = max(0, len(text) - COLOPHON_CHARACTERS)
    signatures = [signature.end() for signature in _SIGNATURE.finditer(text, start)]
    colophon = _COLOPHON.search(text, max(signatures, default=max(start, len(text) // 4)))
    return text[: colophon.start()] if colophon else text


def acts_of(text: str) -> list[Act]:
    """The acts of an issue; none if it has only one."""
    starts = _act_starts(text)
    spans = pairwise([*starts, len(text)]) if len(starts) > 1 else ()
    acts = [(start, _NEXT_SECTION.sub("", text[start:end]).rstrip()) for start, end in spans]
    return [
        Act(title=title_of(act) or title_in(act), start=start, end=start + len(act)) for start, act in acts
    ]


def _act_starts(text: str) -> list[int]:
    """An issue of several acts lists them, then gives each a number in brackets on its first line."""
    first_authority = _AUTHORITY.search(text)
    front = text[: first_authority.start()] if first_authority else text
    if "ΠΕΡΙΕΧΟΜΕΝΑ" not in front and not any(mark["number"] for mark in _ACT_MARK.finditer(front)):
        return []
    starts: list[int] = []
    for mark in _ACT_MARK.finditer(text):
        is_same_act = bool(starts) and mark.start() - starts[-1] < SHORTEST_ACT_CHARACTERS
        if not is_same_act and _opens_an_act(mark, number=len(starts) + 1):
            starts.append(mark.start())
    return starts


def _opens_an_act(mark: re.Match[str], number: int) -> bool:
    """Formulas and table rows have such numbers too, and OCR misreads some, so it takes two clues."""
    text = mark.string
    clues = [
        mark["number"] == str(number),
        _AUTHORITY.search(text, mark.end(), mark.end() + TITLE_CHARACTERS),
        _NAME_IN_CAPITALS.search(text, max(0, mark.start() - 150), mark.start()),  # the last act's signature
        _OPENING.match(mark[0]) or _OPENING.match(text, mark.end() + 1),
    ]
    return sum(map(bool, clues)) >= 2


def title_of(act: str) -> str:
    """Its heading and subject, which run up to the authority that issues it. Empty if it has no heading."""
    head = act[:TITLE_CHARACTERS] if _OPENING.match(act) or _ACT_MARK.match(act) else ""
    authority = _AUTHORITY.search(head, 1)
    title = head[: authority.start() if authority else head.find(".\n", 60) + 1]
    return " ".join(re.sub(r"\(\d{1,3}\)$", "", title, count=1, flags=re.MULTILINE).split())
