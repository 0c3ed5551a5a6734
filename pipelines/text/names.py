"""Names labels in the official languages, from EuroVoc's own names.

`names/LANGUAGE.json.gz` lists that language's name for each entry of `names/en.json.gz`, or "".
"""

import gzip
import json
import re
from functools import cache, lru_cache
from pathlib import Path

from lexstream.pipelines.text.language import FILES

FOLDER = Path(__file__).with_name("names")
_CODE = re.compile(r"^\d[\d.]* ")
_BETWEEN_NAMES = re.compile(r",? and |, ")


def names_file(language: str) -> Path:
    return FOLDER / f"{language}.json.gz"


@lru_cache(maxsize=20_000)
def translated_name(step: str, language: str) -> str:
    """A step of a label's path, without its code. A name that EuroVoc lacks stays as it is."""
    name, known = _CODE.sub("", step), _table(language)
    if name != step and (own := known.get(step.casefold())):
        return own
    folded = name.casefold()
    for english in (_nearest_names().get(folded), [folded], _BETWEEN_NAMES.split(folded)):
        if english and all(part in known for part in english):
            found = ", ".join(known[part] for part in english)
            return found[0].upper() + found[1:] if name[0].isupper() else found
    return name


@cache
def _nearest_names() -> dict[str, list[str]]:
    lines = (FOLDER / "directory.txt").read_text(encoding="utf-8").casefold().splitlines()
    pairs = (line.split(" = ") for line in lines if not line.startswith("#"))
    return {heading: names.split("; ") for heading, names in pairs}


@cache
def _table(language: str) -> dict[str, str]:
    """By English name, with and without its number: a domain and a concept may share a name."""
    if language == "en" or language not in FILES:
        return {}
    steps, names = (json.loads(gzip.decompress(names_file(code).read_bytes())) for code in ("en", language))
    coded = {step.casefold(): name for step, name in zip(steps, names, strict=True) if name}
    return {_CODE.sub("", step): name for step, name in coded.items()} | coded | FILES[language].label_words
