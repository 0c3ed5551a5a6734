"""An act's id from what a lawyer types, and its usual citation from its id."""

import re
from urllib.parse import unquote

from lexstream.pipelines.errors import LexstreamError
from lexstream.pipelines.reading.celex import CELEX, celex_from_eli
from lexstream.pipelines.reading.citation_grammar import (
    UNION_SINCE,
    YEAR_FIRST_SINCE,
    Citation,
    citations_in,
    own_citation,
    plain,
    says_nothing,
)
from lexstream.pipelines.reading.dates import date_in_words
from lexstream.schemas.results import Result

LONGEST_TYPED = 2_000  # a whole title may be pasted
COMMUNITY_SINCE = 1993  # the EEC became the EC in November
# In the two years in which the name changed, about the first number that has the new one.
_FIRST_RENAMED = {("R", 1993): 3_010, ("L", 1993): 94, ("R", 2009): 1_226, ("L", 2009): 158}
_FIRST_RENAMED_DECISION = {1993: 570, 2009: 878}

_EU_KINDS = {
    "R": "Regulation",
    "L": "Directive",
    "D": "Decision",
    "S": "Decision",
    "F": "Framework Decision",
    "H": "Recommendation",
    "O": "Guideline",
}
_GREEK_KINDS = {"law": "Ν.", "pd": "Π.Δ.", "nd": "Ν.Δ.", "bd": "Β.Δ.", "an": "Α.Ν."}
_SERIES = {"PC": "COM", "DC": "COM", "JC": "JOIN", "SC": "SWD"}
_EU_ID = re.compile(rf"3(?P<year>\d{{4}})(?P<kind>[{''.join(_EU_KINDS)}])(?P<serial>\d{{3,4}})")
_GREEK_ID = re.compile(rf"gr:(?P<kind>{'|'.join(_GREEK_KINDS)})/(?P<year>\d{{4}})/(?P<serial>\d{{1,4}})")
_COMMISSION_ID = re.compile(rf"5(?P<year>\d{{4}})(?P<letters>{'|'.join(_SERIES)})(?P<serial>\d{{4}})")
_COMMISSION_NUMBER = re.compile(r"(com|join|swd|sec) ?[(/ ] ?(\d{4}) ?[)/ ] ?(\d{1,4})(?:[ /]final)?")
_DOMAIN = r"(?i:eu|ue|ee|εε|ес|el|es|ae|cfsp|euratom)(?:, euratom)?"
_KINDLESS = re.compile(rf"(?:\(?{_DOMAIN}\)? |(?=.*/{_DOMAIN}$))(\d{{4}})/(\d{{1,4}})(?:/{_DOMAIN})?")
_TYPED_CELEX = re.compile(
    rf"(?:(?:HTTP\S*)?CELEX(?: NO\.?| NUMBER)?[:/ ]{{1,2}})?({CELEX.pattern})(?:[&#]\S*)?"
)
# What is typed, but is too short or too common to be trusted in running text.
_SHORTHANDS = [
    (re.compile(pattern), meant)
    for pattern, meant in (
        (r"\b(?:reg|regl|vo|καν)\b\.?", "regulation "),
        (r"\b(?:dir|rl|οδ)\b\.?", "directive "),
        (r"\bdec\b\.?", "decision "),
        (r"^(?:greek )?(?:law|nomos|[ln]\.?)(?: no\.?)? ?(?=\d)", "ν. "),
        (r"^(?:greek )?(?:presidential decree|p\.? ?d\.?)(?: no\.?)? ?(?=\d)", "π.δ. "),
        (r"^(?=(?:\(?\w{2,3}(?:, euratom)?\)? )?(?:n ?[o°]|nr|αριθ)\W)", "regulation "),  # (EC) No 1/2003
        (r"^(?=\d{2,4}/\d+/(?:cfsp|jha)$)", "decision "),
        (r"^(?=\(\w{2,3}\) \d+/(?:19|20)\d\d$)", "regulation "),  # (EC) 1907/2006
        (r"^(?=(?:19|20)?\d\d/\d{1,3}/[^\W\d]+$)", "directive "),  # 95/46/EC
        (r"\b(e[uc]|eec)/(?=\d)", r"\1 "),
    )
]


class CitationError(LexstreamError, ValueError):
    """What was typed names no act, or more than one."""


def act_id(typed: str) -> str:
    """The id of the act that an id, a citation, a title or an address of EUR-Lex names."""
    act = find_act_id(typed)
    if act is None:
        raise CitationError(
            f"{typed[:80]!r} does not name one act. Give its kind and number, as in 'Regulation 2016/679', "
            "'Directive 95/46/EC' or 'ν. 4330/2015', or its id, such as 32016R0679."
        )
    return act


def find_act_id(typed: str) -> str | None:
    """As `act_id`, but None where that raises."""
    typed = unquote(typed[:LONGEST_TYPED]).strip()
    celex = _TYPED_CELEX.fullmatch(typed.upper())
    if celex:
        act = base_act(celex[1])
        unpadded = _parsed(act)
        return unpadded.act if unpadded else act
    text = plain(typed).strip("\"'«»,;. ")
    commission = _COMMISSION_NUMBER.fullmatch(text)
    if commission:
        letters = {"com": "PC", "join": "JC"}.get(commission[1], "SC")
        return f"5{commission[2]}{letters}{commission[3]:0>4}"
    kindless = _kindless(text)
    if kindless:
        return "(EU) {}/{}".format(*kindless)
    of_title = own_citation(text) if date_in_words(text) else None
    citation = _parsed(text) or of_title or _only_citation(text)
    return citation.act if citation else celex_from_eli(f"/{text}")


def base_act(celex: str) -> str:
    """A consolidated text's number, such as 02011L0083-20220528, stands for its act."""
    if not celex.startswith("0"):
        return celex
    number = celex.partition("-")[0]
    sector = "1" if "/TXT" in number else "2" if number[5:6] == "A" else "3"  # a treaty, an agreement, or law
    return sector + number[1:]


def spellings_of(act: str) -> list[str]:
    """The ids to look for. Neither a COM number nor "(EU) 2016/679" tells the kind of act."""
    kindless = _kindless(act)
    if kindless:
        return [Citation(kind, *kindless).act for kind in "RLDHO"]
    if _COMMISSION_ID.fullmatch(act) and act[5:7] in ("PC", "DC"):
        return [act[:5] + letters + act[7:] for letters in ("PC", "DC")]
    return [act]


def acts_of(result: Result) -> set[str]:
    """The acts that its file holds. A result of an earlier release has only a CELEX number."""
    document = result.document
    own = document.act or base_act(document.celex or "")
    return set(filter(None, [own, *(part.act for part in result.parts)]))


def year_of(act: str) -> int | None:
    """The year in the act's number."""
    found = re.match(r"(?:[0-9CE]|gr:\w+/)(\d{4})", act)
    return int(found[1]) if found else None


def citation_of(act: str) -> str:
    """Such as "Directive 2011/83/EU". An act of a kind that has no short citation keeps its id."""
    commission = _COMMISSION_ID.fullmatch(act)
    if commission:
        return f"{_SERIES[commission['letters']]}({commission['year']}) {int(commission['serial'])}"
    citation = _parsed(act)
    return written(citation) if citation else act


def written(citation: Citation) -> str:
    """As the Official Journal cites it in English, or as Greek lawyers do."""
    kind, year, serial = citation.kind, citation.year, citation.serial
    if citation.is_greek:
        return f"{_GREEK_KINDS[kind]} {serial}/{year}"
    name, domain = _EU_KINDS[kind], citation.domain or _usual_domain(citation)
    short_year = year if year > 1998 else year % 100
    if year >= YEAR_FIRST_SINCE:
        return f"{name} ({domain}) {year}/{serial}"
    if kind == "R":
        return f"{name} ({domain}) No {serial}/{short_year}"
    if kind == "S" or not citation.is_year_first:
        return f"{name} No {serial}/{short_year}/{domain}"
    return f"{name} {short_year}/{serial}/{domain}"


def _usual_domain(citation: Citation) -> str:
    kind, year = citation.kind, citation.year
    if kind in "FS":
        return "JHA" if kind == "F" else "ECSC"
    if citation.serial < _FIRST_RENAMED.get((kind, year), _FIRST_RENAMED_DECISION.get(year, 0)):
        year -= 1
    if year >= UNION_SINCE:
        return "EU"
    return "EC" if year >= COMMUNITY_SINCE else "EEC"


def _parsed(act: str) -> Citation | None:
    found = _EU_ID.fullmatch(act) or _GREEK_ID.fullmatch(act)
    return Citation(found["kind"], int(found["year"]), int(found["serial"])) if found else None


def _kindless(text: str) -> tuple[int, int] | None:
    """The year and the serial, which are enough since all kinds of act share one count."""
    found = _KINDLESS.fullmatch(text)
    return (int(found[1]), int(found[2])) if found and int(found[1]) >= YEAR_FIRST_SINCE else None


def _only_citation(text: str) -> Citation | None:
    """The citation that is all of the text, but for who made the act and when."""
    for shorthand, meant in _SHORTHANDS:
        text = shorthand.sub(meant, text)
    text = plain(text)
    found = list(citations_in(text))
    return found[0] if len(found) == 1 and says_nothing(text[: found[0].start]) else None
