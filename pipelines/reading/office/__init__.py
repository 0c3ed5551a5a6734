"""What the readers of word processors' files share: Word, OpenDocument and RTF."""

import re

NOTE_MARK = "\3"  # stands where a footnote is referred to
_WORDY = re.compile(r"\d|\w\w|\w[.)]|^\s*[A-Z]\s*$")
_NOTE_MARKS = re.compile(r"(?m)^[ \t\x03]{0,3}\(\)| ?[(\[] ?\x03 ?[)\]]|\x03")  # in a note, "()" was one


def without_note_marks(text: str) -> str:
    """Notes move to the end, as in every format, so their marks go, with the brackets that drafters add."""
    return _NOTE_MARKS.sub("", text) if NOTE_MARK in text or "()" in text else text


def labelled(label: str, text: str) -> str:
    """A paragraph behind its automatic number. A bullet is left out: most are codes of a symbol font."""
    return f"{label.strip()} {text}" if _WORDY.search(label) else text
