"""How much a line reads like the start of a title, and like more of one.

Two linear models judge a line's words and its shape: capitals, figures, punctuation and length. The shape
carries over to a language whose words they do not know. `training/titles.py` learns their weights.
"""

import gzip
import json
import math
import re
import unicodedata
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from pydantic_core import from_json

FILE = Path(__file__).with_suffix(".json.gz")
VERSION = 1
WORDING = "="  # opens the name of each feature that depends on the language
LINES_AHEAD = 4  # how far past a line its features look
FIRST_WORDS = 10
LAST_WORDS = 2
SENTENCE_CHARACTERS = 600
PLAIN_SEQUEL = 3.0  # log-odds
NARROWEST_PRINT, WIDEST_PRINT = 45, 130  # characters; a longer line is a paragraph that nothing wrapped

_RUN = re.compile(r"\d+|[^\W\d_]+")
_NOT_LETTER = re.compile(r"[\W_]+")
_SENTENCE_END = re.compile(r"[^\W\d]{4}[.:;](?: |$)")
_NOTE = re.compile(r"\((?:\*+|\d\d?)\) [A-ZΑ-Ω].*\.")  # a footnote, or a numbered paragraph
_SIGNS = str.maketrans("«»“”„‘’΄–—[]", '"""""\'\'\'--()')


class Word(NamedTuple):
    """A word's letters without case or accents, and its shape, as "(A)" or "0/Y"."""

    letters: str
    shape: str


def spelling(text: str) -> str:
    """Its first letters and figures, without case or accents."""
    return _NOT_LETTER.sub("", unicodedata.normalize("NFKD", text[:2_000]).casefold())


@lru_cache(maxsize=8192)
def _word(token: str) -> Word:
    shape = _RUN.sub(_shape_of_run, token).translate(_SIGNS)
    letters = spelling(token)
    return Word(letters if letters.isalpha() else shape, shape if len(shape) < 7 else shape[:3] + shape[-3:])


def _shape_of_run(run: re.Match[str]) -> str:
    text = run[0]
    if text.isdigit():
        return "Y" if len(text) == 4 and text[:2] in ("18", "19", "20") else "0"
    if text[0].isupper():
        return "A" if text.isupper() else "C"
    return "a" if len(text) > 3 else "s"


class Line:
    """What the models see of a line: its first and last words, and its general look."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.first = [_word(token[:30]) for token in text[:200].split()[:FIRST_WORDS]]
        self.last = [_word(token[-30:]) for token in text[-60:].split()[-LAST_WORDS:]]
        shapes = "".join(word.shape for word in self.first)
        self.case = "lower" if "a" in shapes else "capitals" if text[:60].isupper() else "names"
        self.figures = "year" if "Y" in shapes else "number" if "0" in shapes else "none"
        self.start = shapes[0]
        self.end = self.last[-1].shape[-1]
        self.length = _step(len(text))
        self.look = f"{self.case} {self.start} {self.figures}"

    @cached_property
    def features(self) -> list[str]:
        return _own_features(self)


_line = lru_cache(maxsize=256)(Line)  # neighbours look at a line too, and mastheads recur from act to act


def _step(length: int) -> int:
    """Lengths in steps that grow by about two fifths."""
    return min(18, (length * length).bit_length())


def _own_features(line: Line) -> list[str]:
    letters, shapes = zip(*line.first, strict=True)
    outer = dict.fromkeys([*letters[:2], *(word.letters for word in line.last)])
    return [
        f"look {line.look} {line.length // 2}",
        f"length {line.length} {line.case}",
        f"end {line.end} {line.length // 2}",
        f"ends {line.start} {line.case} {line.end}",
        f"close {' '.join(word.shape for word in line.last)}",
        *(f"open {' '.join(shapes[:count])}" for count in range(1, min(4, len(shapes)) + 1)),
        *(f"shape {shape}" for shape in dict.fromkeys(shapes)),
        f"=first {letters[0]}",
        f"=start {letters[0][:4]}",
        f"=pair {' '.join(word[:6] for word in letters[:2])}",
        f"=last {line.last[-1].letters}",
        *(f"=stem {word[:6]}" for word in dict.fromkeys(letters) if word.isalpha()),
        *(f"=early {word[:6]}" for word in letters[:3] if word.isalpha()),
        *(f"=ending {word[-4:]}" for word in outer if word.isalpha()),
    ]


def passage_of(lines: list[str]) -> list[str]:
    """The first line, and those that it plainly wraps into. None is blank."""
    passage = lines[:1]
    for following in lines[1 : 1 + LINES_AHEAD]:
        if not _wraps_into(passage[-1], following):
            break
        passage.append(following)
    return passage


def _wraps_into(line: str, following: str) -> bool:
    if not NARROWEST_PRINT < len(line) < WIDEST_PRINT or line.endswith((".", ":", ";", ")")):
        return False
    rest, _, last = line.rpartition(" ")
    hangs = not last.isupper() and (len(last) < 3 or f" {last} " in rest)  # on "of", "the" or a date's day
    return hangs or _word(following[:30].split()[0]).shape[:2] in ("a", "s", "a,", "a.", "s'", "(s", "(a")


def _sentence_features(line: Line, passage: str) -> list[str]:
    """A sentence that cites an act opens like that act's title. Its end and its verb give it away."""
    end = passage[-1] if passage[-1] in ".,:;" else ""
    features = [
        f"passage {line.case} {line.start} {end} {len(passage) > len(line.text)}",
        f"=passage {line.first[0].letters[:6]} {end}",
    ]
    if end == "." or (end == ":" and len(passage) < len(line.text) + NARROWEST_PRINT):
        words = passage[:-1][:SENTENCE_CHARACTERS].split()
        features.append(f"sentence {line.look} {_step(len(passage)) // 2}")
        features += [f"=says {word}" for word in dict.fromkeys(words) if word.islower()]
        after_names = (word for before, word in pairwise(words) if word.islower() and not before.islower())
        verbs = [word for word in after_names if len(word) > 3][:2]  # where a verb would follow a citation
        features += [f"=verb {verb[-size:]}" for verb in verbs for size in (1, 2, 3)] or ["no verb"]
    return features


def opening_features(lines: list[str], place: int) -> list[str]:
    """For telling whether a line stands above the title, opens it, or belongs to the body. None is blank."""
    wrapped = passage_of(lines[place:])
    passage = " ".join(wrapped)
    is_sentence = passage.endswith(".")  # it is judged whole, since its first line may read like a title
    line = _line(passage if is_sentence else lines[place])
    after = place + (len(wrapped) if is_sentence else 1)
    features = [*line.features, *_sentence_features(line, passage), f"place {place == 0}"]
    if after < len(lines):
        following = _line(lines[after])
        features += [
            f"next {following.look} {following.end}",
            f"both {line.look} {following.case} {following.start}",
            f"repeated {following.first == line.first}",
            f"=next {following.first[0].letters[:6]} {is_sentence}",
        ]
    return features


def sequel_features(lines: list[str], place: int) -> list[str]:
    """For telling whether a line goes on with the title, which is all the lines before it."""
    before = list(filter(None, lines[:place]))
    title, last, line = " ".join(before), _line(before[-1]), _line(lines[place])
    ahead = list(islice(filter(None, lines[place + 1 :]), LINES_AHEAD))
    small_words = sum(word.islower() and len(word) > 3 for word in title[:200].split())
    so_far = f"{min(small_words, 3)} {any(map(str.isdigit, title[:60]))}"  # has it a subject yet? a number?
    is_open = sum(map(title.count, "(«“")) > sum(map(title.count, ")»”"))
    width = max(NARROWEST_PRINT, *map(len, [last.text, line.text, *ahead]))
    reach = len(last.text) + len(line.text.partition(" ")[0])  # had the next word stayed on the line
    is_full = reach >= 0.95 * width
    wrap = "none" if width > WIDEST_PRINT else f"{is_full} {len(last.text) > NARROWEST_PRINT} {width > 65}"
    capitals = next((place for place, text in enumerate(ahead) if _is_authority(text)), None)
    passage = " ".join(passage_of([line.text, *ahead]))
    ending, opening = title[-200:].split(), line.text[:200].split()
    opener = _line(before[0]).first[0].letters[-4:]  # it tells the language, and German titles end in a noun
    next_word = _word(ahead[0].split()[0][:30]) if ahead else Word("", " ")
    echoes = any(ending[-count:] == opening[:count] for count in range(1, 6))
    has_ended = last.end == "." and not title.isupper()  # a heading in capitals awaits its subject
    is_widest = reach >= max(map(len, [*before, line.text]))
    return [
        *line.features,
        *_sentence_features(line, passage),
        f"leads to {last.end} {line.start} {passage[-1] in ',:'} {min(small_words, 1)}",
        f"echoes {echoes}",
        f"two sentences {has_ended} {line.text[0].isupper()} {passage[-1] == '.'}",
        f"=cites {so_far} {line.first[0].letters[:6]} {passage[-1] == '.'}",
        f"reach {min(reach // 10, 14)} {is_widest} {last.end in 'asCA'} {line.text[0].islower()}",
        f"short end {is_widest} {last.end} {line.end} {len(line.text) < len(last.text)}",
        f"gaps {not lines[place - 1]} {len(before) > 1} {'' in lines[: place - 1]} {line.start}",
        f"closed {last.end in ').'} {line.text[0] == '('} {line.end == ')'}",
        f"so far {so_far} {line.look}",
        f"so far, end {so_far} {last.end} {line.start}",
        f"so long {_step(len(title))} {line.case}",
        f"after {last.look} {line.look}",
        f"joint {last.last[-1].shape} {line.first[0].shape}",
        f"both ends {last.case} {last.end} {line.case} {line.end}",
        f"lengths {last.length} {line.start}",
        f"unclosed {is_open}",
        f"dangling {last.last[-1].shape} {last.case}",
        f"closes {line.text.count(')') > line.text.count('(')}",
        f"wrap {wrap} {last.end}",
        f"wrapped, cases {wrap} {last.case} {line.case}",
        f"flows {60 < reach < WIDEST_PRINT} {last.end} {line.text[0].islower()}",
        f"wrapped {wrap} {line.start} {line.case}",
        f"apart {not lines[place - 1]} {wrap} {min(small_words, 1)}",
        f"repeats {line.first[:3] == _line(before[0]).first[:3]}",
        f"paragraph {so_far} {line.start} {line.length // 2} {line.end == '.'}",
        f"sentences {min(2, len(_SENTENCE_END.findall(line.text, 0, 600)))}",
        f"named {min(len(title[:200].split()) // 2, 8)} {last.case} {line.case} {is_full}",
        f"stack {min(len(before), 5)} {last.case} {line.case}",
        f"awaited {capitals == 0} {min(small_words, 1)} {line.start} {line.end == '.'} {last.end == '.'}",
        f"awaits {capitals} {so_far} {line.case}",
        f"capitals {capitals} {line.case} {line.end == '.'}",
        f"then {line.end} {next_word.shape[0]}",
        f"=then {line.end in ',.:'} {next_word.letters[:6]}",
        f"=opened {opener} {last.end in 'as'}",
        f"=after {last.last[-1].letters}",
        f"=after ending {last.end} {last.last[-1].letters[-2:]}",
    ]


def _is_authority(text: str) -> bool:
    """In most languages the preamble opens in capitals: THE EUROPEAN COMMISSION."""
    name = text[:60].partition(",")[0]
    return name.isupper() and len(name) > 8 and not any(map(str.isdigit, name))


@dataclass
class WordingWeights:
    """By feature, what it adds to the log-odds of each answer."""

    title: dict[str, float]  # that a line opens the title, against standing above it
    body: dict[str, float]  # that it belongs to the body, against the same
    sequel: dict[str, float]  # that it goes on with the title

    def save(self, path: Path) -> None:
        content = json.dumps({"version": VERSION, "weights": vars(self)}, ensure_ascii=False, sort_keys=True)
        path.write_bytes(gzip.compress(content.encode(), mtime=0))


@cache
def built_in_weights() -> WordingWeights:
    return WordingWeights(**from_json(gzip.decompress(FILE.read_bytes()), cache_strings=False)["weights"])


def log_odds(weights: dict[str, float], features: list[str]) -> float:
    return sum(filter(None, map(weights.get, features)))


def sequel_odds(title: str, lines: list[str], place: int) -> float:
    """The log-odds that a line goes on with the title, which the lines before it spell."""
    if _NOTE.fullmatch(lines[place]):
        return -math.inf
    learnt = log_odds(built_in_weights().sequel, sequel_features(lines, place))
    return learnt + PLAIN_SEQUEL * _plainly_goes_on(title, lines[place])


def _plainly_goes_on(title: str, line: str) -> bool:
    """A remark in brackets, or the rest of a heading in capitals, which unwrapping joined to its subject."""
    ends_heading = title.isupper() and line[:8].isupper() and line[-25:].islower()
    return ends_heading or line[0] + line[-1] == "()"
