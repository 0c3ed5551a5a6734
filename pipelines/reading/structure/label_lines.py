"""The lines that begin like an article or an annex. Which of them are one is decided elsewhere."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, repeat
from typing import Literal

from lexstream.pipelines.reading.markup import SUPERSCRIPTS
from lexstream.pipelines.reading.structure.wording import (
    LANGUAGES,
    after_number,
    any_of,
    before_number,
    beginnings,
    phrases,
)
from lexstream.pipelines.text.normalise import fold

OPENING_MARKS = "\"'‘“„‚«»”‹"
_CLOSED_BY = {
    "‘": "’'",
    "“": "”",
    "„": '“”"',
    "‚": "‘’",
    "«": "»",
    "»": "«",
    "‹": "›",
}  # others by themselves
_OPENING = re.compile(rf":\s{{1,20}}([{OPENING_MARKS}])")
_MARK_AT_LINE_END = re.compile(rf"([{OPENING_MARKS}’›])[ .;,]{{0,3}}(?:and|or)?[ \t]*$", re.MULTILINE)
_APOSTROPHE = re.compile(r"(?<=\w)['’](?=\w)")


class Quotations:
    """A quotation opens after a colon and closes at the end of a line. A block left open ends at the next."""

    def __init__(self, text: str) -> None:
        self.starts: list[int] = []
        self.ends: list[int] = []
        openings = list(_OPENING.finditer(text))
        following: dict[str, int] = {}
        limits = []
        for opening in reversed(openings):  # the same mark opening again shows that this one was left open
            limits.append(following.get(opening[1], len(text)))
            following[opening[1]] = opening.start()
        for opening, limit in zip(openings, reversed(limits), strict=True):
            if opening.start() not in self and (end := _end(text, opening, limit)):
                self.starts.append(opening.end())
                self.ends.append(end)

    def end_at(self, offsets: Iterable[int]) -> None:
        """For those that were left open after all: the act's own articles begin at `offsets`."""
        for offset in filter(self.__contains__, offsets):
            self.ends[bisect_right(self.starts, offset) - 1] = offset

    def __contains__(self, offset: int) -> bool:
        place = bisect_right(self.starts, offset)
        return place > 0 and offset < self.ends[place - 1]


def _end(text: str, opening: re.Match[str], limit: int) -> int | None:
    opener, start = opening[1], opening.end()
    closers = _CLOSED_BY.get(opener, opener)
    first_line_end = text.find("\n", start, limit)
    first_line = text[start : limit if first_line_end < 0 else first_line_end]
    if _closes(first_line, opener, closers):
        return None
    for mark in _MARK_AT_LINE_END.finditer(text, start, limit):
        line = text[max(start, text.rfind("\n", start, mark.start())) : mark.end()]
        if mark[1] in closers and _closes(line, opener, closers):
            return mark.end()
    return limit if limit < len(text) and first_line[:5].isupper() else None  # as in “CHAPTER IIa


def _closes(line: str, opener: str, closers: str) -> bool:
    """Whether the line has a closing mark beyond those of the terms that it quotes itself."""
    line = _APOSTROPHE.sub("", line)
    if opener in closers:
        return line.count(opener) % 2 == 1
    return sum(map(line.count, closers)) > line.count(opener)


MOST_LINES = 20_000  # bounds the work on a text that is nothing but labels
WRAPPED_LINE_CHARACTERS = 45  # a shorter line was ended on purpose

_ROMAN = r"(?-i:[IVXLΙΧІХ]{1,7})"  # Greek and Bulgarian type them in their own letters
_ROMAN_VALUES = {"I": 1, "Ι": 1, "І": 1, "V": 5, "X": 10, "Χ": 10, "Х": 10, "L": 50}
LATIN = r"bis|ter|quater|[a-z]{2,12}ies"
_LETTER = r"[^\W\d_]"
_ORDINAL_MARK = r"(?:\.? ?[º°]|\. ?(?-i:o)\b|(?<=\b1)er\b)"
_RAISED = rf"[{SUPERSCRIPTS}]{{1,5}}"
_SPACED_LETTERS = rf" {_LETTER}{{1,2}}(?=(?:\.| \(\w+\))?[ \t]*$| artikla| §)| (?-i:[a-z](?= [A-Z]))"
_SUFFIX = (
    rf"{_RAISED}|[ -]?(?:{LATIN})(?: (?:{LATIN}))?(?:{_SPACED_LETTERS})?"
    rf"|[./-]?(?-i:[a-zα-ωа-я]{{1,2}}|[A-ZΑ-Ω])|{_SPACED_LETTERS}"
)
_CODE_PART = r"(?-i:[LRD])\.? ?"  # of a French code: Article L. 911-1
_FIGURES = rf"(?:{_CODE_PART})?\d{{1,4}}(?:[.:-]\d{{1,3}}){{0,2}}"
_NUMBER = rf"(?:{_FIGURES}|{_ROMAN}){_ORDINAL_MARK}?(?:{_SUFFIX})?(?!\w)"
_ANNEX_NUMBER = rf"(?:(?:{_ROMAN}|\d{{1,3}})(?:[ .-]?(?:{LATIN}|{_LETTER}))?|(?-i:[A-ZΑ-Ω]))(?!\w)[΄'’]?"
_PARTS_OF_NUMBER = re.compile(rf"({_FIGURES}|{_ROMAN}){_ORDINAL_MARK}?[ ./-]?(.*)")
_SEPARATOR = " \t.:-–—"
_OPENS_A_HEADING = re.compile(rf"(?:\(?\d{{1,2}}[ .)-]{{1,3}})?[(\[{OPENING_MARKS}]?({_LETTER})")
_ENDS_A_BLOCK = re.compile(r"(?:^|[.:\n] {0,3}|[A-ZΑ-Ω]{2} {0,2}|\w|\w  )\Z")
_OPENS_A_BLOCK = re.compile(r" {0,3}(?:\n|1 ?\. |\(1\) [A-Z]|[A-ZÀ-ÝΑ-Ω](?![A-Z]))")
_REMARK = re.compile(r"[(\[][^\d()]{1,30}[)\]]|\(ex[ -][^()]{1,60}\)")  # "(repealed)", "(ex Article 5 TEC)"
_FIRST_PARAGRAPH = re.compile(r"\. ?§ ?1(?:er)?\.")  # "Art. 2. § 1er. …"
_LEADS_ON = re.compile(r"(?:,|\b[a-zß-žά-ώа-я]{1,5})\Z")  # "set out in", unlike the end of a heading


@dataclass(slots=True)
class LabelLine:
    """A line that begins like an article or an annex."""

    start: int
    end: int  # of the label; a heading or the text may follow on the same line
    number: str | None
    value: tuple[int, ...]  # "5a" is (5,) and "2.1" is (2, 1); empty if illegible or absent
    alone: bool = True  # nothing follows on its line
    in_words: bool = False
    marked: bool = False  # a quotation mark stands before it
    quoted: bool = False  # it lies within a quotation
    introduced: bool = False  # the line before ends with a colon
    runs_on: bool = False  # it seems to go on with the sentence of the line before
    is_entry: bool = False  # it has no text of its own, as in a table of contents
    ends_before: Sequence[int] = ()  # how many closing lines, annexes and protocols stand before it

    @property
    def is_credible(self) -> bool:
        return not (self.marked or self.quoted or self.runs_on)


def likely_starts(text: str) -> list[int]:
    """Where the few lines begin that may be a label or a closing line, so that the text is scanned once."""
    return [found.start() for found in islice(_likely_pattern().finditer(f"\n{text}"), 10 * MOST_LINES)]


def article_lines(
    text: str, starts: list[int], key: Literal["article", "section"], quotations: Quotations
) -> list[LabelLine]:
    lines = []
    for found in _matches(_article_pattern(key), text, starts):
        rest = found["rest"].strip(_SEPARATOR)
        if rest and (found["illegible"] is not None or not _may_follow_a_label(found["rest"])):
            continue
        if found["number"] and found["label"][0].islower() and found["rest"].strip():
            continue
        line = _line(found, quotations, *_article_number(found))
        line.alone, line.in_words = not rest, bool(found["ordinal"])
        line.runs_on = line.runs_on and bool(found["rest"].strip())
        if not (line.marked and (line.introduced or line.quoted)):  # a consolidation may mark its own
            lines.append(line)
    return lines


def annex_lines(text: str, starts: list[int], quotations: Quotations) -> list[LabelLine]:
    """Text may follow an annex's label only if the label is in capitals or set off by a dash or colon."""
    lines = []
    for found in _matches(_annex_pattern(), text, starts):
        label, rest, number = found["label"], found["rest"].rstrip(), found["number"] or found["leading"]
        in_capitals = found["word"].isupper() if found["word"] else label.isupper()
        is_set_off = bool(number) and rest.lstrip()[:1] in tuple(":-–—")
        line = _line(found, quotations, number and number.rstrip("΄'’"), ())
        line.alone = not rest.strip(_SEPARATOR)
        is_plain = not label[0].islower() and (not rest or is_set_off or (line.alone and not line.runs_on))
        if is_plain or (in_capitals and rest[:1] in _SEPARATOR):
            lines.append(line)
    return lines


def closing_lines(text: str, starts: list[int], quotations: Quotations) -> list[int]:
    """Where the lines such as "Done at Brussels, 27 April 2016" begin."""
    closings = _matches(_closing_pattern(), text, starts)
    return [found.start() for found in closings if found.start() not in quotations]


def protocol_lines(text: str, starts: list[int], annexes: list[LabelLine]) -> list[int]:
    """Where the headings of protocols begin. One just below an annex's label is that annex's heading."""
    below = {text.find("\n", annex.end) + 1 for annex in annexes}
    return [
        found.start() for found in _matches(_protocol_pattern(), text, starts) if found.start() not in below
    ]


def run_in_lines(text: str, language: str) -> list[LabelLine]:
    """Articles 1, 2, 3 and so on in a text that has lost line ends, as old pages of EUR-Lex have."""
    words = LANGUAGES.get(language, LANGUAGES["en"])
    word, _, first = words.get("first", words["article"])[0].partition(" ")
    if word not in text:
        return []
    lines: list[LabelLine] = []
    for found in re.finditer(rf"{re.escape(word)} (\d{{1,4}}|{re.escape(first)})(?=(\. )?)", text):
        number, start = str(len(lines) + 1), found.start()
        is_due = found[1] == number or (found[1] == first and not lines)
        if not is_due and not (found[2] and found[1] == f"{number}1"):  # "Article 21. " is 2, paragraph 1
            continue
        end = found.end() - (not is_due)
        stands_apart = _ENDS_A_BLOCK.search(text[max(0, start - 4) : start]) and _OPENS_A_BLOCK.match(
            text, end
        )
        if stands_apart and not _reference_pattern().match(text, end + 1):
            lines.append(LabelLine(start, end, number, (len(lines) + 1,)))
    return lines if len(lines) > 1 else []


def line_at(text: str, start: int) -> LabelLine:
    """The label of an article that the file's markup puts at `start`, whatever its wording."""
    for pattern in (_article_pattern("article"), _article_pattern("section")):
        if (found := pattern.match(text, start)) and found["illegible"] is None:
            return LabelLine(start, found.end("label"), *_article_number(found))
    bare = re.compile(rf"(?:{_LETTER}{{1,15}}\.? )?(\d{{1,4}}{_LETTER}?)\b").match(text, start)
    return LabelLine(start, bare.end() if bare else start, bare[1] if bare else None, ())


def is_label(line: str) -> bool:
    """Whether the line is an article's label and nothing else."""
    matches = (_article_pattern(key).match(line) for key in ("article", "section"))
    return any(found and not found["rest"].strip(_SEPARATOR) for found in matches)


def _matches(pattern: re.Pattern[str], text: str, starts: list[int]) -> Iterator[re.Match[str]]:
    return islice(filter(None, map(pattern.match, repeat(text), starts)), MOST_LINES)


def _line(
    found: re.Match[str], quotations: Quotations, number: str | None, value: tuple[int, ...]
) -> LabelLine:
    start = found.start("label")
    before = found.string[max(0, found.start() - 2 * WRAPPED_LINE_CHARACTERS) : found.start()]
    previous = before.removesuffix("\n").rpartition("\n")[2].rstrip()
    return LabelLine(
        start,
        found.end("label"),
        number,
        value,
        marked=bool(found["mark"]),
        quoted=found.start() in quotations,
        introduced=before.rstrip().endswith(":"),
        runs_on=len(previous) > WRAPPED_LINE_CHARACTERS and bool(_LEADS_ON.search(previous[-7:])),
    )


def _article_number(found: re.Match[str]) -> tuple[str | None, tuple[int, ...]]:
    if found["sole"]:
        return None, (1,)
    if found["preliminary"]:
        return found["preliminary"].split()[-1].lower(), (0,)
    if found["ordinal"]:
        return found["ordinal"], (_ordinals().get(fold(found["ordinal"]), 0),)
    parts = _PARTS_OF_NUMBER.match(
        found["number"] or found["leading"] or ("1" + found["after_first"] if found["first"] else "")
    )
    if parts is None:
        return None, ()
    figures, suffix = parts.groups()
    if suffix == "o" and found["label"].capitalize().startswith(tuple(phrases("ordinal_o"))):
        suffix = ""
    value = tuple(map(int, re.findall(r"\d+", figures))) or (_roman(figures),)
    is_spaced = (len(suffix) > 2 and suffix[0] not in SUPERSCRIPTS) or re.search(" [A-Z]+$", parts[0])
    return figures + (" " if is_spaced else "") + suffix, value


def _roman(numeral: str) -> int:
    values = [_ROMAN_VALUES[letter] for letter in numeral]
    return sum(-one if one < after else one for one, after in zip(values, [*values[1:], 0], strict=True))


def _may_follow_a_label(rest: str) -> bool:
    """A heading or a sentence does. What goes on in lower case or names a paragraph is a reference."""
    if _FIRST_PARAGRAPH.match(rest):
        return True
    words = rest.lstrip(_SEPARATOR)
    if words == rest or _reference_pattern().match(words):
        return False
    opening = _OPENS_A_HEADING.match(words)
    return bool(opening and opening[1].isupper()) or _REMARK.fullmatch(words.rstrip(". ")) is not None


def _line_pattern(label: str) -> re.Pattern[str]:
    pattern = rf"[ \t]{{0,80}}+(?P<mark>[{OPENING_MARKS}] ?)?(?P<label>{label})(?P<rest>.{{0,200}})"
    return re.compile(pattern.replace("\\ ", "[ \t]+"), re.IGNORECASE | re.MULTILINE)


@cache
def _likely_pattern() -> re.Pattern[str]:
    """It must match wherever one of the patterns below does."""
    keys = ("article", "section", "first", "sole", "preliminary", "annex", "protocol", "closing")
    labels = [label for key in keys for label in phrases(key)]
    leading = beginnings(label for label in labels if label[0] != "#")
    following = beginnings(label[2:] for label in labels if label[0] == "#")
    misread = beginnings(label for label in phrases("article") + phrases("section") if label[0] != "#")
    number = r"(?:\d[^ \n]{0,24}|[A-ZΑ-ΩІХ](?![a-z]{2})[^ \n]{0,24}+) ?(?:[^ \n]{1,16}+ )?"
    opening = rf"{leading}|(?=.{{4,14}}+(?!.)).{misread}|{following}|{number}{following}"
    return re.compile(rf"\n(?=[ \t]{{0,80}}+(?:[{OPENING_MARKS}] ?)?(?:{opening}))")


@cache
def _article_pattern(key: str) -> re.Pattern[str]:
    word = before_number(key)
    worded = {
        name: any_of(phrases(name) if key == "article" else []) for name in ("first", "sole", "preliminary")
    }
    return _line_pattern(
        rf"(?:(?P<first>{worded['first']})(?P<after_first>{_SUFFIX}|)"
        rf"|(?P<sole>{worded['sole']})|(?P<preliminary>{worded['preliminary']}))\b"
        rf"|{word}(?:\n(?=\d{{1,4}}[a-z]?$)|[ \t]{{0,4}})"  # markup may give the number a line of its own
        rf"(?:(?P<number>{_NUMBER})|(?P<ordinal>{any_of(phrases('ordinals'))})\b)"
        rf"|(?=\d)(?P<leading>{_NUMBER})\.? ?{after_number(key)}(?!\w)"
        rf"|(?=.{{4,14}}$){_LETTER}?{word}(?P<illegible> ?\S{{0,2}})$"
    )


@cache
def _annex_pattern() -> re.Pattern[str]:
    return _line_pattern(
        rf"(?P<word>{before_number('annex')})\b(?: (?:(?:No|Nr|№)\.? ?)?(?P<number>{_ANNEX_NUMBER}))?"
        rf"|(?:(?P<leading>{_ANNEX_NUMBER})\.? )?{after_number('annex')}\b"
    )


@cache
def _protocol_pattern() -> re.Pattern[str]:
    """In capitals, or with nothing but a number after it."""
    word = f"(?i:{any_of(phrases('protocol'))})"
    return re.compile(rf"[ \t]{{0,80}}+{word}(?:(?<=[A-ZΑ-ΩА-Я])\b|.{{1,6}}\d\)?\n)")


@cache
def _closing_pattern() -> re.Pattern[str]:
    return re.compile(rf"[ \t]{{0,80}}+{any_of(phrases('closing'))}(?:(?<=\W)|\b).{{0,80}}[\d…\[]")


@cache
def _reference_pattern() -> re.Pattern[str]:
    subdivision = rf"{any_of(phrases('subdivisions'))} (?:\d|\w\b)"
    return re.compile(rf"{subdivision}|{before_number('article')} \d")


@cache
def _ordinals() -> dict[str, int]:
    lists = (words.get("ordinals", []) for words in LANGUAGES.values())
    return {fold(word): value for ordinals in lists for value, word in enumerate(ordinals, 1)}
