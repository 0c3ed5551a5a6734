"""One spelling for characters that files write in many ways."""

import re
import unicodedata
from functools import lru_cache, partial

from lexstream.pipelines.reading.garbage import repair_legacy_font
from lexstream.pipelines.text.normalise import (
    has_greek,
    is_mostly_greek,
    mend_lookalikes,
    mend_signs,
    respell,
)

_ORDINARY = bytes([*b"\t\n\f", *range(32, 127)])
_PLAIN_LETTERS = re.compile("[Α-ώА-я]+")
_LINE_ENDS = "\v\r\x85\u2028\u2029"
_GLUED_GREEK_WORDS = re.compile("[Α-Ω](?<=[ά-ώ]{3}.)[ά-ώ]{3}")  # τονΠροϊστάμενο, where a line end was lost
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


def plain_characters(text: str) -> str:
    """Composed letters in their own script, ordinary spaces and line ends, nothing invisible."""
    text = repair_legacy_font(text)
    encoded = text.encode(errors="surrogatepass").translate(None, _ORDINARY)
    others = encoded.decode(errors="surrogatepass")
    unusual = "".join(set(_PLAIN_LETTERS.sub("", others)))  # only these few can need a pass
    text = text.replace("\r\n", "\n") if "\r" in unusual else text
    text = _COLOUR_CODE.sub("", text) if "\x1b" in unusual else text
    text = _composed(respell(text, unusual, _plain_character), unusual)
    if has_greek(others) and is_mostly_greek(text):
        return _GLUED_GREEK_WORDS.sub(r" \g<0>", mend_lookalikes(mend_signs(text)))
    return text


def _composed(text: str, characters: str) -> str:
    """Composing a long pile of accents takes quadratic time, and no word has one."""
    marks = "".join(filter(_is_mark, characters))
    if marks:
        return unicodedata.normalize("NFC", re.sub(f"[{marks}]{{10,}}", "", text))
    return respell(text, characters, partial(unicodedata.normalize, "NFC"))


def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M" or "\u1160" <= character <= "\u11ff"  # or Hangul's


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
