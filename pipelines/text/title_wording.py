"""How much a line reads like the start of a title, and like more of one.

Two linear models judge a line's words and its shape: capitals, figures, punctuation and length. The shape
carries over to a language whose words they do not know. `training/titles.py` learns their weights.
"""

import gzip
import json
import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

FILE = Path(__file__).with_suffix(".json.gz")
VERSION = 1
WORDING = "="  # opens the name of each feature that depends on the language
LINES_AHEAD = 4  # how far past a line its features look
FIRST_WORDS = 10
LAST_WORDS = 2
NARROWEST_PRINT, WIDEST_PRINT = 45, 130  # characters; a longer line is a paragraph that nothing wrapped

_RUN = re.compile(r"\d+|[^\W\d_]+")
_NOT_LETTER = re.compile(r"[\W_]+")
_SENTENCE_END = re.compile(r"[^\W\d]{4}[.:;](?: |$)")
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
        self.features = _own_features(self)


_line = lru_cache(maxsize=8)(Line)  # a line is looked at from its neighbours too


def _step(length: int) -> int:
    """Lengths in steps that grow by about two fifths."""
    return min(18, (length * length).bit_length())


def _own_features(line: Line) -> list[str]:
    letters, shapes = zip(*line.first, strict=True)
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
        *(f"=ending {word.letters[-4:]}" for word in [*line.first[:2], *line.last] if word.letters.isalpha()),
    ]


def opening_features(lines: list[str], place: int) -> list[str]:
    """For telling whether a line stands above the title, opens it, or belongs to the body. None is blank."""
    line = _line(lines[place])
    features = [*line.features, f"place {place == 0}"]
    if place + 1 < len(lines):
        following = _line(lines[place + 1])
        features += [
            f"next {following.look} {following.end}",
            f"both {line.look} {following.case} {following.start}",
            f"repeated {following.first == line.first}",
            f"=next {following.first[0].letters[:6]}",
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
    return [
        *line.features,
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
        f"then {line.end} {_word(ahead[0].split()[0][:30]).shape[0] if ahead else ''}",
        f"=after {last.last[-1].letters}",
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
    return WordingWeights(**json.loads(gzip.decompress(FILE.read_bytes()))["weights"])


def log_odds(weights: dict[str, float], features: list[str]) -> float:
    return sum(filter(None, map(weights.get, features)))
