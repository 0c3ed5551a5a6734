"""CELEX numbers: found as such, or derived from an act's title in any official language, or from its ELI."""

import re
import unicodedata

TITLE_CHARACTERS = 2_000
FIRST_YEAR = 1952
YEAR_FIRST_SINCE = 2015  # Regulation (EU) No 1308/2013, but Regulation (EU) 2016/679
LAST_ECSC_YEAR = 2002  # its decisions were numbered like the others, but have the letter S

# How each kind of act's name begins, in lower case and without accents, by its letter in a CELEX number.
_KINDS = {
    "R": """regulation verordnung κανονισμ reglement reglament regolament regulament regula verordening
        forordning asetus maarus rendelet rozporzadzeni narizeni nariadeni uredb регламент rialachan""",
    "L": """directiv diretiv direttiv direktiv direktiiv direktyv dyrektyw richtlinie richtlijn οδηγι smernic
        iranyelv директив treoir""",
    "D": """decision decisao decizi decizjoni decyzj beschluss entscheidung besluit beschikking afgørelse
        beslut αποφασ paatos otsus hatarozat rozhodnut odluk sklep odlocb решени sprendim lemum cinneadh""",
    "H": """recommendation recommandation recomenda recomandare raccomandazion rakkomandazzjoni rekomendacij
        empfehlung aanbeveling henstilling rekommendation συσταση suositus soovitus ajanlas zalecenie
        doporuceni odporucani preporuk priporocil препорък ieteikum moladh""",
}
# All that may precede that name: who made the act, and whether it is a delegated or an implementing one.
_AUTHORS = r"""commission kommissionens komission komisjoni komisij[ao]s bizottsag council raa?dets
    neuvoston noukogu padomes tarybos tanacs e[ui]roo?p\w+ \w*parli?amen\w+ central\w* centrinio kozponti
    bank\w* kesk\w+ and og och ja un ir es az? den id deleg\w+ gedelegeerde? делегиран\w? κατ
    εξουσιοδοτηση felhatalmazason alapulo implementing εκτελεστικ\w+ provadeci vykonavac\w+
    izvedben\w provedben\w istenosanas igyvendinimo vegrehajtasi"""
_FRAMEWORK = re.compile(
    r"\b(?:framework|rahmen|cadre|marco|quadro|kader|ramm?e?(?:af|bes)|ramow|ramcov|raam|puite|keret|okvirn"
    r"|pamat|pagrind|рамков|πλαισιο|cadru|qafas)"
)
_KIND_NAMES = "|".join(f"(?P<{letter}>{'|'.join(names.split())})" for letter, names in _KINDS.items())
_KIND = re.compile(_KIND_NAMES)
_TREATY = r"\([^\d()]{2,24}\)"
_NUMBER = re.compile(
    rf"(?P<treaty>{_TREATY} ?)?(?P<ordinal>\b(?:n o|n|αριθ|c|br|st|uimh)[\w.:°]{{0,4}}? ?)?"
    r"(?<!\d)(?P<first>\d{1,4}) ?/ ?(?P<second>\d{1,4})(?!\d)(?P<suffix> ?/ ?[^\W\d]+)?"
)
_HEADING = re.compile(  # Hungarian has the number before the name, and German joins "Durchführungs" to it
    rf"(?:(?:{'|'.join(_AUTHORS.split())}|{_TREATY}|\d+/\d+(?:/\w+)?)[ '’΄-]{{1,2}}){{0,12}}"
    rf"[^\W\d]{{0,16}}?(?:{_KIND_NAMES})\w{{0,4}}\b"
)
_CLOSING_NUMBER = re.compile(r"\((\d{2,4}/\d{1,4}/[^\d()]{2,24})\)(?: ?\([^()]*\))*$")
_CELEX = re.compile(r"\b[0-9CE]\d{4}[A-Z]{1,2}(?:\d{3,4}|/TXT)(?:R?\(\d\d\))*(?:-\d{8})?")
_ELI = re.compile(r"/eli/(reg|dir|dec|reco|guideline)(?:_impl|_del)?/(\d{4})/(\d{1,4})/oj")
_ELI_LETTERS = {"reg": "R", "dir": "L", "dec": "D", "reco": "H", "guideline": "O"}
_ACCENTS = re.compile("[\u0300-\u036f]")


def find_celex(text: str | None) -> str | None:
    found = _CELEX.search(text or "")
    return found[0] if found else None


def celex_from_eli(text: str) -> str | None:
    found = _ELI.search(text)
    return f"3{found[2]}{_ELI_LETTERS[found[1]]}{found[3]:0>4}" if found else None


def celex_from_title(title: str | None) -> str | None:
    """The own number of a regulation, directive, decision or recommendation spells its CELEX number."""
    title = _plain((title or "")[:TITLE_CHARACTERS])
    heading = _HEADING.match(title)
    if heading is None or _FRAMEWORK.search(title, 0, heading.end() + 12):
        return None
    letter = str(heading.lastgroup)
    number = _own_number(title, heading.end())
    if number is None and letter != "R" and (closing := _CLOSING_NUMBER.search(title)):
        number = _NUMBER.match(closing[1])
    return _spelled(letter, number) if number else None


def names_an_act(line: str) -> bool:
    """Whether it opens like "COMMISSION IMPLEMENTING REGULATION"."""
    return _HEADING.match(_plain(line[:200])) is not None


def kind_named_in(text: str) -> str | None:
    """The letter of the first kind of act that it names."""
    found = _KIND.search(_plain(text))
    return found.lastgroup if found else None


def _plain(text: str) -> str:
    return " ".join(_ACCENTS.sub("", unicodedata.normalize("NFKD", text)).lower().split())


def _own_number(title: str, heading_end: int) -> re.Match[str] | None:
    """A number after the date, or after a second act's name, is that of another act."""
    number = _NUMBER.search(title, 0, heading_end + 120)
    if number is None or not (number["treaty"] or number["suffix"]):
        return None
    between = title[heading_end : number.start()]
    return None if _KIND.search(between) or any(map(str.isdigit, between)) else number


def _spelled(letter: str, number: re.Match[str]) -> str | None:
    year, serial = _year(number["first"]), number["second"]
    is_old_regulation = letter == "R" and (bool(number["suffix"]) or year < YEAR_FIRST_SINCE)
    if letter != "L" and (number["ordinal"] or is_old_regulation or not year):
        year, serial = _year(number["second"]), number["first"]
        if letter != "R" and year <= LAST_ECSC_YEAR:
            return None
    return f"3{year}{letter}{serial:0>4}" if year and int(serial) else None


def _year(digits: str) -> int:
    """0 if they are no year of the Union's."""
    year = int(f"19{digits}" if len(digits) == 2 else digits)
    return year if FIRST_YEAR <= year < 2100 else 0
