"""One spelling for characters that files write in many ways."""

import re
import unicodedata
from functools import lru_cache

from lexstream.pipelines.reading.garbage import repair_legacy_font
from lexstream.pipelines.text.normalise import (
    beyond_ascii,
    has_greek,
    is_mostly_greek,
    mend_lookalikes,
    mend_signs,
    respell,
)

_CONTROLS = "".join(map(chr, [*range(9), 11, 13, *range(14, 32), 127]))
_LINE_ENDS = "\v\r\x85\u2028\u2029"
_GLUED_GREEK_WORDS = re.compile("[Α-Ω](?<=[ά-ώ]{3}.)[ά-ώ]{3}")  # τονΠροϊστάμενο, where a line end was lost
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


def plain_characters(text: str) -> str:
    """Composed letters in their own script, ordinary spaces and line ends, nothing invisible."""
    text = repair_legacy_font(text.replace("\r\n", "\n") if "\r" in text else text)
    text = _COLOUR_CODE.sub("", text) if "\x1b" in text else text
    unusual = beyond_ascii(text) + "".join(control for control in _CONTROLS if control in text)
    text = _composed(respell(text, unusual, _plain_character), unusual)
    if has_greek(unusual) and is_mostly_greek(text):
        return _GLUED_GREEK_WORDS.sub(r" \g<0>", mend_lookalikes(mend_signs(text)))
    return text


def _composed(text: str, characters: str) -> str:
    """Composing a long pile of accents takes quadratic time, and no word has one."""
    marks = "".join(filter(_is_mark, characters))
    if marks:
        text = re.sub(f"[{marks}]{{10,}}", "", text)
    return unicodedata.normalize("NFC", text)


def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M"


@lru_cache(maxsize=4096)
def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if character in _LINE_ENDS:
        return "\n"
    if character in "\x02\ufffe\xad":  # these mark a broken word, and go once it is joined
        return "\xad" if character == "\xad" else "\x02"
    if "\ufb00" <= character <= "\ufb06":  # ligatures
        return unicodedata.normalize("NFKC", character)
    return {"Zs": " ", "Cc": "", "Cf": ""}.get(category, character)
