"""The cleaning that every format's text goes through."""

import re
import unicodedata
from dataclasses import replace
from functools import lru_cache

from lexstream.pipelines.reading import gazette, official_journal, proposals
from lexstream.pipelines.reading.garbage import repair_legacy_font
from lexstream.pipelines.reading.pages import HYPHENS, join_broken_words, unwrap, without_running_headers
from lexstream.pipelines.reading.source import Draft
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
_SPACE_AROUND_LINE_END = re.compile(r"(?<! ) ++\n *|\n +")
_BLANK_LINES = re.compile(r"\n\n\n+")
_GLUED_GREEK_WORDS = re.compile("[Α-Ω](?<=[ά-ώ]{3}.)[ά-ώ]{3}")  # τονΠροϊστάμενο, where a line end was lost
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_DOT_LEADER = re.compile(r"\.(?: ?\.){4,}+")


def clean(draft: Draft) -> Draft:
    text = plain_characters(draft.text)
    draft = replace(draft, text=text, title=draft.title and plain_characters(draft.title))
    draft = proposals.without_cover(draft)
    text = draft.text
    is_gazette = gazette.is_gazette(text)
    if is_gazette or "\f" in text:
        draft = _unprinted(draft, is_gazette)
    elif _may_have_broken_words(text):
        draft.text = join_broken_words(text)
    draft.text = official_journal.without_marks(_without_hyphen_marks(draft.text)).strip()
    return draft


def _unprinted(draft: Draft, is_gazette: bool) -> Draft:
    """From printed pages to running text."""
    draft.text = _SPACE_AROUND_LINE_END.sub("\n", draft.text.replace("\f", "\n\f\n"))
    strip = gazette.without_page_furniture if is_gazette else official_journal.without_page_furniture
    draft = strip(draft)
    text = join_broken_words(without_running_headers(draft.text))
    return replace(draft, text=_BLANK_LINES.sub("\n\n", unwrap(_DOT_LEADER.sub(".", text))))


def _may_have_broken_words(text: str) -> bool:
    return "\x02" in text or any(_ends_a_line(hyphen, text) for hyphen in HYPHENS if hyphen in text)


def _ends_a_line(mark: str, text: str) -> bool:
    return re.search(f"{mark} ?\n", text) is not None


def _without_hyphen_marks(text: str) -> str:
    return text.replace("\x02", "-").replace("\xad", "")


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
    if marks := "".join(filter(_is_mark, characters)):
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
