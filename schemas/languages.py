"""The official languages of the Union: the one list that every part reads."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

_CODES = """bg:bul cs:ces da:dan de:deu el:ell en:eng es:spa et:est fi:fin fr:fra ga:gle hr:hrv
    hu:hun it:ita lt:lit lv:lav mt:mlt nl:nld pl:pol pt:por ro:ron sk:slk sl:slv sv:swe"""
# From ISO 639-1, which lexstream uses, to ISO 639-3, which Cellar and Tesseract use.
LANGUAGES = {pair[:2]: pair[3:] for pair in _CODES.split()}


def official_language(text: str) -> str:
    if (code := text.strip().lower()) not in LANGUAGES:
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
