"""Names labels in the official languages, from EuroVoc's own names.

`names/LANGUAGE.json.gz` lists that language's name for each entry of `names/en.json.gz`, or "".
"""

import gzip
import json
import re
from functools import cache, lru_cache
from pathlib import Path

FOLDER = Path(__file__).with_name("names")
_CODE = re.compile(r"^\d[\d.]* ")
_BETWEEN_NAMES = re.compile(r",? and |, ", re.IGNORECASE)


def names_file(language: str) -> Path:
    return FOLDER / f"{language}.json.gz"


@lru_cache(maxsize=20_000)
def translated_name(step: str, language: str) -> str:
    """A step of a label's path, without its code. A name that EuroVoc lacks stays as it is."""
    name, known = _CODE.sub("", step), _table(language)
    if whole := known.get(step.casefold()) or known.get(name.casefold()):
        return whole
    parts = [known.get(part.casefold(), "") for part in _BETWEEN_NAMES.split(name)]
    return ", ".join(parts) if all(parts) else name


@cache
def _table(language: str) -> dict[str, str]:
    """By English name, with and without its number: a domain and a concept may share a name."""
    if language == "en" or not (language.isalpha() and names_file(language).exists()):
        return {}
    steps, names = (json.loads(gzip.decompress(names_file(code).read_bytes())) for code in ("en", language))
    coded = {step.casefold(): name for step, name in zip(steps, names, strict=True) if name}
    return {_CODE.sub("", step): name for step, name in coded.items()} | coded
