"""Tesseract's language data, called packs here: which reads which language, and which script."""

# By the names that Tesseract gives the scripts. A script's first installed pack is the first to read it.
_TABLE = {
    "Latin": """en:eng de:deu fr:fra es:spa it:ita pt:por nl:nld pl:pol cs:ces sk:slk sl:slv hr:hrv hu:hun
        ro:ron sv:swe da:dan fi:fin et:est lv:lav lt:lit mt:mlt ga:gle no:nor nn:nor is:isl tr:tur sq:sqi
        bs:bos ca:cat eu:eus gl:glg cy:cym gd:gla br:bre fo:fao fy:fry lb:ltz oc:oci la:lat eo:epo af:afr
        az:aze uz:uzb ku:kmr id:ind ms:msa jv:jav tl:fil vi:vie sw:swa yo:yor ht:hat qu:que""",
    "Greek": "el:ell",
    "Cyrillic": "bg:bul ru:rus uk:ukr sr:srp mk:mkd be:bel kk:kaz ky:kir tg:tgk tt:tat mn:mon",
    "Arabic": "ar:ara fa:fas ur:urd ps:pus ug:uig",
    "Hebrew": "he:heb",
    "Armenian": "hy:hye",
    "Georgian": "ka:kat",
    "Han": "zh:chi_sim",
    "Japanese": "ja:jpn",
    "Korean": "ko:kor",
    "Devanagari": "hi:hin mr:mar ne:nep sa:san",
    "Bengali": "bn:ben as:asm",
}
_BY_SCRIPT = {script: dict(pair.split(":") for pair in pairs.split()) for script, pairs in _TABLE.items()}
PACKS = {language: pack for packs in _BY_SCRIPT.values() for language, pack in packs.items()}
"""By ISO 639-1 code."""
_NOT_LANGUAGES = frozenset(["osd", "equ", "snum"])
INSTALL = (
    "Install it with `apt-get install tesseract-ocr tesseract-ocr-ell tesseract-ocr-deu`, "
    "`brew install tesseract tesseract-lang` or `conda install -c conda-forge tesseract`, then retry. "
    "Each further language is a package like `tesseract-ocr-fra`."
)


def languages_among(listed: list[str]) -> list[str]:
    return [pack for pack in listed if pack not in _NOT_LANGUAGES and not pack.endswith("_vert")]


def one_for_each_script(installed: list[str]) -> list[str]:
    """A pack that the table lacks is taken to have a script of its own."""
    firsts = (
        next((pack for pack in packs.values() if pack in installed), "") for packs in _BY_SCRIPT.values()
    )
    return [*filter(None, firsts), *(pack for pack in installed if pack not in PACKS.values())]


def packs_for_script(script: str) -> list[str]:
    return list(_BY_SCRIPT.get(script, {}).values())
