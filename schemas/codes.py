"""The codes of languages and jurisdictions."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

_CODES = """bg:bul cs:ces da:dan de:deu el:ell en:eng es:spa et:est fi:fin fr:fra ga:gle hr:hrv
    hu:hun it:ita lt:lit lv:lav mt:mlt nl:nld pl:pol pt:por ro:ron sk:slk sl:slv sv:swe"""
# From ISO 639-1, which lexstream uses, to ISO 639-3, which Cellar and Tesseract use.
LANGUAGES = {pair[:2]: pair[3:] for pair in _CODES.split()}


def official_language(text: str) -> str:
    code = text.strip().lower()
    if code not in LANGUAGES:
        raise ValueError(f"{text[:20]!r} is not one of {', '.join(LANGUAGES)}")
    return code


def _all_spelt_out(value: Any) -> Any:
    """`all` stands for every language that is not named before it."""
    listed = [value] if value == "all" else value
    if not (isinstance(listed, list) and "all" in listed):
        return value
    named = [official_language(str(code)) for code in listed if code != "all"]
    return list(dict.fromkeys([*named, *LANGUAGES]))


OfficialLanguage = Annotated[str, AfterValidator(official_language)]
OfficialLanguages = Annotated[list[OfficialLanguage], BeforeValidator(_all_spelt_out)]


EU = "EU"
GREECE = "GR"
NOT_EU = "non-EU"  # the jurisdiction of a text that is not the EU's, where nothing says whose it is

ISO_CODES = {"EL": GREECE, "UK": "GB"}  # of the two countries that the EU abbreviates otherwise
_COUNTRIES = """
    AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS BT BV BW
    BY BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG EH ER ES ET FI
    FJ FK FM FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK HM HN HR HT HU ID IE IL IM IN
    IO IQ IR IS IT JE JM JO JP KE KG KH KI KM KN KP KR KW KY KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME
    MF MG MH MK ML MM MN MO MP MQ MR MS MT MU MV MW MX MY MZ NA NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF
    PG PH PK PL PM PN PR PS PT PW PY QA RE RO RS RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV
    SX SY SZ TC TD TF TG TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG UM US UY UZ VA VC VE VG VI VN VU WF WS XK
    YE YT ZA ZM ZW
"""


def jurisdiction_code(typed: str) -> str:
    """The code as documents have it. ValueError for one that no document could have."""
    code = typed.strip().upper()
    code = ISO_CODES.get(code, code)
    if code != EU and code not in _COUNTRIES.split():
        raise ValueError(f"{typed[:40]!r} is neither EU nor a country's two-letter code, such as GR")
    return code
