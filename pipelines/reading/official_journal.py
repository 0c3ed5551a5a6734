"""What the Official Journal of the EU prints around an act, whatever the format.

Running heads consist of a few known items. Their order differs between odd and even pages, and a PDF may
draw them anywhere on the page, on one line or on several.
"""

import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from datetime import date

from lexstream.pipelines.reading.celex import celex_from_eli, celex_from_title, names_an_act
from lexstream.pipelines.reading.dates import DATE_IN_FIGURES, find_date
from lexstream.pipelines.reading.source import Draft
from lexstream.pipelines.reading.titles import title_in

COVER_CHARACTERS = 200_000  # the list of amending acts can be long
DISCLAIMER_CHARACTERS = 6_000  # with the rest of the first page
TELLING_CHARACTERS = 80  # of a title, with its number
IMPRINT_CHARACTERS = 400
TELLING_PAGES = 3  # OCR may lose a page's head
RUBRIC_LINES = 3

_IMPRINT = re.compile(r"\n(?:ELI ?: ?https?://data\.europa\.eu/eli/\S+|ISSN 1977-\d.{0,60})$", re.MULTILINE)
_SECTION = re.compile(r"[IΙV]{1,3}\n+\([^()]{5,200}\)\n+")
_BREAK = r"[\s\x02\xad-]"  # a title is broken into lines in another way each time
_BASE_ACT = re.compile(r"►B\b\s*")
_AMENDING_ACT = re.compile(r"► ?M\d+\s*([^►▼]{1,400})")
_FIRST_PASSAGE_MARK = re.compile(r"^ *▼ ?[A-Z]\d* *$", re.MULTILINE)
_CONSOLIDATION_MARK = re.compile(  # ▼M1, ►B and ◄ show which act a passage comes from
    r"[►▼] ?(?:[ABCM]\d{0,3}\b)? ?(?:—{3,})?(?:(?<=\n..)\n|(?<=\n...)\n)?| ◄(?!\w)|◄"
)
_HEAD_LINE = (  # 02003L0087 — EN — 08.04.2018 — 010.001 — 2
    r" *+0?(?P<act>\d{4}[A-Z]\d{4}(?:\(\d\d\))?) ?[—–-] ?[A-Z]{2}(?: ?[—–-] ?[\d.]{1,10}){2,3} *+(?![^\n\f])"
)
_CONSOLIDATION_HEAD = re.compile(rf"(?<![^\n\f]){_HEAD_LINE}")
_HEAD_AFTER_LINE_END = re.compile(rf"\n{_HEAD_LINE}")  # far quicker to seek


def without_consolidation(draft: Draft) -> Draft:
    """A consolidated text, in any format, less its cover, heads and marks. It stands for its base act."""
    head = _HEAD_AFTER_LINE_END.search("\n" + draft.text[:DISCLAIMER_CHARACTERS].replace("\f", "\n"))
    cover, text = split_cover(draft.text)
    if head:  # in a text that was saved without its pages, the heads show where they end
        text = _CONSOLIDATION_HEAD.sub("" if "\f" in text else "\f", text)
    if any(mark in text for mark in "►▼◄"):
        text = _CONSOLIDATION_MARK.sub("", text)
    if not (head or cover):
        return replace(draft, text=text)
    in_head = f"3{head['act']}" if head and head["act"][4] in "RLDHF" else None  # no agreement is of sector 3
    celex = draft.celex or in_head or celex_from_title(draft.title or title_in(text))
    published = date_of_cited_issue(draft.text[:DISCLAIMER_CHARACTERS] if cover else "") or draft.published
    amended_by = [act for entry in _AMENDING_ACT.findall(cover) for act in acts_listed_in(entry)[:1]]
    draft = replace(draft, consolidated=draft.consolidated or find_date(head[0] if head else None))
    return replace(
        draft, text=text, celex=celex, published=published, jurisdiction="EU", amended_by=amended_by
    )


def acts_listed_in(text: str) -> list[str]:
    """The CELEX numbers of those whose titles open its lines, as on a consolidated text's cover."""
    lines = text.split("\n")
    titles = (" ".join(lines[number : number + 2]) for number, line in enumerate(lines) if names_an_act(line))
    return list(dict.fromkeys(filter(None, map(celex_from_title, titles))))


def split_cover(text: str) -> tuple[str, str]:
    """A consolidated text's cover (a disclaimer and the amending acts), if it has one, and the rest.

    The cover names the base act after ►B. It ends where that title comes again, or else at the first ▼.
    """
    base = _BASE_ACT.search(text, 0, DISCLAIMER_CHARACTERS)
    if not base or "▼" in text[: base.start()]:
        return "", text
    mark = _FIRST_PASSAGE_MARK.search(text, base.end(), COVER_CHARACTERS)
    named = REFERENCE.split(text[base.end() : base.end() + 4 * TELLING_CHARACTERS])[0]
    title = re.sub(f"{_BREAK}+", "", named)[:TELLING_CHARACTERS]
    repeated = re.compile(r"(?<=[\n\f]) *+" + f"{_BREAK}*+".join(map(re.escape, title)))
    again = repeated.search(text, base.end() + 1, mark.start() if mark else COVER_CHARACTERS)
    if again and title:
        end = again.start()
    elif mark:
        end = mark.end()
    else:  # of a repealed act only the cover is left, which loses its disclaimer alone
        end = base.end() if REFERENCE.search(text, base.end(), DISCLAIMER_CHARACTERS) else 0
    return text[:end], text[end:].lstrip()


def date_of_cited_issue(text: str) -> date | None:
    found = REFERENCE.search(text)
    return find_date(found[0]) if found else None


def split_imprint(text: str) -> tuple[str, str]:
    """The text, and the ELI and ISSN that close an act since October 2023."""
    start = max(0, len(text) - IMPRINT_CHARACTERS)
    return text[:start] + _IMPRINT.sub("", text[start:]), "".join(_IMPRINT.findall(text, start))


def without_page_furniture(draft: Draft) -> Draft:
    """For printed pages. Leaves those of any other publisher as they are."""
    heads = [split_heads(page)[1] for page in draft.text.split("\f", TELLING_PAGES)[:TELLING_PAGES]]
    items = ChainMap(*heads)
    if not items.keys() - {"eli"}:
        return draft
    pages = on_lines_of_their_own(draft.text, items).split("\f")
    text = _without_rubrics("\f".join(split_heads(page)[0] for page in pages).lstrip())
    return replace(
        draft,
        text=split_imprint(text)[0],
        celex=celex_from_eli(items.get("eli", "")) or celex_from_title(title_in(text)),
        published=find_date(items.get("date") or items.get("issue")),
        jurisdiction="EU",
    )


def _without_rubrics(text: str) -> str:
    """The first act of a section stands below such lines as "I", "(Legislative acts)" and "DIRECTIVES"."""
    if section := _SECTION.match(text):
        text = text[section.end() :]
    *lines, rest = text.split("\n", 2 * RUBRIC_LINES + 1)
    for position, line in enumerate(lines):
        if names_an_act(line) and " " in line:
            return "\n".join([*lines[position:], rest])
        if line and (not line.isupper() or any(map(str.isdigit, line))):
            break
    has_rubric = section and len(lines) > 1 and lines[0].isupper() and lines[1].isupper()
    return text.partition("\n")[2] if has_rubric else text


HEAD_WORDS = 16

_NAMES = """
    Официален вестник на Европейския съюз
    Úřední věstník Evropské unie
    Den? Europæiske (?:Unions|Fællesskabers) Tidende
    Amtsblatt der Europäischen (?:Union|Gemeinschaften)
    Επίσημη Εφημερίδα (?:της Ευρωπαϊκής Ένωσης|των Ευρωπαϊκών Κοινοτήτων)
    Official Journal of the European (?:Union|Communities)
    Diario Oficial de (?:la Unión Europea|las Comunidades Europeas)
    Euroopa Liidu Teataja
    Euroopan (?:unionin|yhteisöjen) virallinen lehti
    Journal officiel (?:de l['’]Union européenne|des Communautés européennes)
    Iris Oifigiúil an Aontais Eorpaigh
    Službeni list Europske unije
    Az Európai Unió Hivatalos Lapja
    Gazzetta ufficiale (?:dell['’]Unione europea|delle Comunità europee)
    Europos Sąjungos oficialusis leidinys
    Eiropas Savienības Oficiālais Vēstnesis
    (?:Il-)?Ġurnal Uffiċjali (?:tal-|ta['’] l-)Unjoni Ewropea
    Publi[ck]atieblad van de Europese (?:Unie|Gemeenschappen)
    Dziennik Urzędowy Unii Europejskiej
    Jornal Oficial (?:da União Europeia|das Comunidades Europeias)
    Jurnalul Oficial al Uniunii Europene
    Úradný vestník Európskej únie
    Uradni list Evropske unije
    Europeiska (?:unionens|gemenskapernas) officiella tidning
"""
_SHORT_NAMES = (
    r"OJ|ABl\.|JO|DO|GU|ĠU|PB|EUT|EFT|EGT|EUVL|EYVL|ELT|HL|OL|OV|UL|SL|IO|ОВ|ΕΕ|EE"
    r"|Dz\. ?U\.|Úř\. ?věst\.|Ú\. ?v\. ?EÚ"
)
_LANGUAGES = "BG|CS|DA|DE|EL|EN|ES|ET|FI|FR|GA|HR|HU|IT|LT|LV|MT|NL|PL|PT|RO|SK|SL|SV"
_DATE = rf"{DATE_IN_FIGURES}(?:\.| [гr]\.)?"
_ITEMS = {
    "name": "(?i:{})".format("|".join(r"\s".join(name.split()) for name in _NAMES.strip().split("\n"))),
    # Until September 2023: L 304/64, and No L 288/32 before 1998
    "page": r"(?:(?:[Nn][\w.:°]{0,3}|Αριθ\.) ?)?[LC] ?\d{1,3} ?[AEIM]? ?/ ?\d{1,4}",
    # Since then: OJ L, 18.11.2024 and ABl. L vom 18.11.2024
    "issue": rf"(?:{_SHORT_NAMES}) [LC],? (?:[^\W\d]{{1,5}}[ '’-]){{0,2}}{_DATE}",
    "eli": r"(?:\d+/\d+\s)?ELI ?: ?https?://data\.europa\.eu/eli/[\w/()-]+/oj(?:\s\d+/\d+)?",
    "date": _DATE,
    "number": r"(?:C/)?20\d\d/\d{1,5}",
    "language": rf"[C(](?:{_LANGUAGES})[\])]|{_LANGUAGES}",
    "series": r"[LC][ -][^\W\d]{4,8}|[^\W\d]{4,6} [LC]",  # L series, Reihe L
    "flag": r"[^\s\d|\[\]]{1,4} (?=[^\W\d])",  # as OCR reads it
}
# These are compiled on first use, since that is slow and most documents have no pages.
_ITEM = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _ITEMS.items())
_GAP = r"[ |\[\]]*+"  # OCR reads the box around the language as such marks
_LINE = rf"{_GAP}(?:(?:{'|'.join(_ITEMS.values())}){_GAP}){{1,6}}\n++"
_LINES = rf"(?m)^(?:{_LINE}){{1,10}}"
_LAYOUTS = [  # the items that make a head, and those that it may have besides
    ({"name", "page"}, {"date", "language"}),
    ({"name", "date"}, {"language", "number"}),
    ({"name", "series"}, {"language", "number", "date", "flag"}),
    ({"issue"}, {"language"}),
    ({"eli"}, set()),
]
REFERENCE = re.compile(rf"^\(?(?:{_SHORT_NAMES}) .*", re.MULTILINE)
"""A line that cites an issue: OJ L 119, 4.5.2016, p. 1."""


def split_heads(page: str) -> tuple[str, dict[str, str]]:
    """The page without its heads, and their items by kind."""
    found: dict[str, str] = {}

    def without_heads(run: re.Match[str]) -> str:
        lines = re.findall(_LINE, run[0])
        items = list(map(_items_of, lines))
        heads = _head_lines([set(line) for line in items])
        for position in heads:
            found.update(items[position])
        return "".join(line for position, line in enumerate(lines) if position not in heads)

    return re.sub(_LINES, without_heads, f"{page}\n"), found


def on_lines_of_their_own(text: str, items: Mapping[str, str]) -> str:
    """Sets off the heads with these items that a PDF has run on from a line of the act."""
    if not (anchor := items.get("issue") or items.get("name")):
        return text

    def set_off(line: str) -> str:
        words = line.split(" ")
        for start in range(max(0, len(words) - HEAD_WORDS), len(words)):
            head = " ".join(words[start:])
            kinds = _items_of(head) if re.fullmatch(_LINE, head) else {}
            if "language" in kinds and "flag" not in kinds:
                return f"{' '.join(words[:start])}\n{head}" if start else line
        return line

    lines = f"{text}\n".splitlines(keepends=True)
    return "".join(set_off(line) if anchor in line else line for line in lines)


def _items_of(line: str) -> dict[str, str]:
    return {str(item.lastgroup): item[0] for item in re.finditer(_ITEM, line)}


def _head_lines(lines: list[set[str]]) -> list[int]:
    """A head has each item once, which tells it from a table's row of a country and a date next to it."""
    heads: list[int] = []
    for needed, optional in _LAYOUTS:
        anchors = needed - {"date", "page", "series"}
        for anchor in (position for position, kinds in enumerate(lines) if anchors <= kinds):
            taken, seen = [], set[str]()
            for position in sorted(range(len(lines)), key=lambda position: abs(position - anchor)):
                if lines[position] <= (needed | optional) - seen:
                    taken.append(position)
                    seen |= lines[position]
            heads += taken if needed <= seen else []
    return sorted(set(heads))
