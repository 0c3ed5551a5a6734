"""Learns how titles are worded, from the training rows of the corpora.

python -m lexstream.pipelines.training.titles CORPORA_FOLDER eurovoc_thesaurus.json.gz

Each example is the opening of a document whose lines have known roles. An act that prints its title is taken
as it stands. Every act is also set under a made-up letterhead, and whole openings are made up for each
language of `title_phrases.toml`.
"""

import gzip
import json
import random
import re
import string
import sys
import textwrap
import tomllib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from lexstream.pipelines.reading.cleaning import unwrap
from lexstream.pipelines.text import title_wording as wording

CORPORA = {  # and their languages; those of research-only text are left out
    "eu_acts": "en",
    "eu_titles": "en",
    "eu_summaries": "en",
    "eu_acts_fr": "fr",
    "eu_acts_nl": "nl",
    "swiss_acts": "de",
    "norwegian_acts": "no",
    "greek_acts_unlabelled": "el",
}
ROWS_A_CORPUS = 1_200  # more add time and little else, since titles repeat their patterns
OPENINGS_A_PATTERN = 100
CITING_SHARE = 0.3  # texts that cite an act, for each title
OPENING_LINES = 30
BODY_LINES = 6
UNWRAPPED = 10_000
KNOWN_SHARES = (1, 1, 1, 1, 0.5, 0)  # of an example's words; without them it teaches the shape alone
LEAST_EXAMPLES = 4  # of a feature
LEAST_WEIGHT = 0.05
ABOVE, TITLE, BODY = range(3)

_LABEL = re.compile(r"^\(?\w{1,2}[.)] |^\d+ ")
_ACT_NUMBER = re.compile(r"\d/\d")
_PLACEHOLDER = re.compile(r"\{(\w)\}")
# Where a printed title breaks: around its date, after a Greek act's number, before a closing remark.
_PARTS = re.compile(r"(?<=\d) (?=[Α-ΩΆ-Ώ«])| (?=\w+ \d\d?\.? \w+ \d{4})|(?<= \d{4}) | (?=\([^()]+\)$)")


class Opening(NamedTuple):
    """The first lines of a document, by their role."""

    above: list[str]
    title: list[str]
    body: list[str]
    is_cover: bool = False  # more of the letterhead follows the title, so `body` only shows where that ends
    role: int | None = TITLE  # of `title`, which may be an article's label, or a phrase that teaches nothing


class Writer:
    """Makes up the lines of openings in one language."""

    def __init__(self, phrases: dict[str, Any], language: str, thesaurus: Any, rng: random.Random) -> None:
        self.phrases, self.common, self.rng = phrases[language], phrases["any"], rng
        source = self.phrases.get("names", language)
        concepts = thesaurus["concepts"].values()
        self.titles: list[list[str]] = []  # the parts of those so far, for sentences to cite
        self.names: list[str] = [each["pref"][source] for each in concepts if source in each["pref"]]

    def line(self, role: str) -> str:
        is_common = role not in self.phrases or (role in self.common and self.rng.random() < 0.4)
        phrases = self.common if is_common else self.phrases
        return _PLACEHOLDER.sub(self._filling, self.rng.choice(phrases[role].split(";")).strip())

    def _filling(self, placeholder: re.Match[str]) -> str:
        rng, kind = self.rng, placeholder[1]
        number, year = rng.randint(1, rng.choice([9, 31, 999, 1700])), rng.randint(1950, 2035)
        figures = {"n": number, "y": year, "r": rng.choice([f"{number}/{year}", f"{year}/{number}"])}
        if kind in figures:
            return str(figures[kind])
        if kind == "d":
            return self.line("date")
        if kind in "cC":
            cited: str = " ".join(rng.choice(self.titles)[: rng.choice([1, 1, 2, 4])]).rstrip(".,")
            return cited if kind == "C" else cited[0].lower() + cited[1:]
        if kind == "P":
            return string.capwords(rng.choice(self.names))
        if kind in "xX":
            letters = "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 5)))
            return letters.upper() if kind == "X" else letters
        count = rng.choice([1, 2, 3, 4, 6]) if kind in "sS" else 1
        words = rng.choice([" ", " ", ", "]).join(rng.sample(self.names, count))
        return words[0].upper() + words[1:] if kind.isupper() else words

    def opening(self, parts: list[str], body: list[str], masthead: Sequence[str] = ()) -> Opening:
        """A title of these parts among other lines, as one publisher or another would set them."""
        rng = self.rng
        if not (self.titles and parts[0].isupper()):  # no sentence cites in capitals
            self.titles.append(parts)
        above = self._letterhead(rng.choice([0, 0, 1, 2, 3, 5]), body or parts)
        if rng.random() < 0.06:  # a text that is no act has any phrase for a title
            above, parts = [], [self.line("phrase")]
        elif rng.random() < 0.1 and parts[-1][-1].isalpha():
            parts = [*parts[:-1], f"{parts[-1]}."]
        is_cover = rng.random() < 0.25
        body = self._cover(parts, body, masthead) if is_cover else self._body(body)
        if len(parts) > 2 and not is_cover and rng.random() < 0.2:  # all above an authority is the title
            body = [self.line("authority").upper(), *body]
            parts = [*parts, self.line("subtitle")] if rng.random() < 0.4 else parts
        elif not is_cover and rng.random() < 0.12:
            body = [self.line("enactor"), self.line("grounds"), self.line("grounds"), *body]
        if is_cover and rng.random() < 0.25:
            parts, body = ([line.upper() for line in lines] for lines in (parts, body))
        title, body = self._laid_out(self._title_lines(parts), body)
        return Opening(above, title, body, is_cover)

    def citing_text(self) -> Opening:
        """A text whose first sentence cites an act, under a title or any phrase."""
        rng = self.rng
        phrase = self.line("phrase")
        title = rng.choice([phrase, phrase, phrase.upper(), " ".join(rng.choice(self.titles))])
        body = [self.line("citing"), self.line(rng.choice(["citing", "citing", "below"]))]
        width = rng.choice([UNWRAPPED, rng.randint(60, 100)])
        gap = rng.choice([[], [""]])
        lines = _set(body, width if _shows_its_end(body[0], width) else UNWRAPPED, gap)
        return Opening([], [title], gap + lines, role=None)

    def excerpt(self) -> Opening:
        label = _PLACEHOLDER.sub(self._filling, self.phrases["below"].partition(";")[0])
        return Opening([], [label], [self.line("subtitle"), self.line("below")], is_cover=True, role=BODY)

    def _title_lines(self, parts: list[str]) -> list[str]:
        rng = self.rng
        if rng.random() < (0.35 if len(parts) > 1 else 0.1):
            capitals = len(parts) if rng.random() < 0.1 else 1
            parts = [part.upper() for part in parts[:capitals]] + parts[capitals:]
        whole = " ".join(parts)
        if 20 < len(whole) < 120 and rng.random() < 0.15:  # in large type, which takes two lines
            width = int(len(whole) * rng.uniform(0.55, 0.85))
            return textwrap.wrap(whole.upper(), width, break_long_words=False)
        break_chance = rng.choice([0, 0, 0.5, 0.5, 1])
        lines = parts[:1]
        for part in parts[1:]:
            if rng.random() < break_chance:
                lines.append(part)
            else:
                lines[-1] += f" {part}"
        return lines

    def _laid_out(self, title: list[str], body: list[str]) -> tuple[list[str], list[str]]:
        """Wrapped or not, and with or without blank lines."""
        rng = self.rng
        width = rng.randint(50, 110) if rng.random() < 0.45 else UNWRAPPED
        longest = max(map(len, title))
        if 55 < longest < width and rng.random() < 0.3:  # or short titles would seldom wrap
            width = rng.randint(50, longest - 1)
        body_width = width if rng.random() < 0.6 else UNWRAPPED
        title_gap, gap = rng.choice([([], []), ([], []), ([], [""]), ([""], [""])])
        title, body = _set(title, width, title_gap), gap + _set(body, body_width, gap)[:BODY_LINES]
        if width != UNWRAPPED and rng.random() < 0.3:  # as the pages of a PDF are cleaned
            title, body = (unwrap("\n".join(lines)).split("\n") for lines in (title, body))
        return title, body

    def _letterhead(self, count: int, body: list[str]) -> list[str]:
        chance = self.rng.random
        lines = [
            self._scrap(body) if body[1:] and chance() < 0.3 else self.line("above") for _ in range(count)
        ]
        return [line.upper() if chance() < 0.3 else line for line in lines]

    def _cover(self, parts: list[str], body: list[str], masthead: Sequence[str]) -> list[str]:
        """What a front page may show below its title: a masthead, another act, or the title's end again."""
        letterhead = self._letterhead(3, body)
        narrow = [*textwrap.wrap(self.line("above"), 22), *letterhead]
        another_act = [self.line("titles").replace("|", " "), self.line("below")]
        title_end = " ".join(parts).split()[-self.rng.randint(1, 4) :]
        echo = [" ".join([*title_end, self.line("stamp")]), self.line("below")]
        return self.rng.choice([list(masthead) or letterhead, letterhead, narrow, another_act, echo])

    def _body(self, lines: list[str]) -> list[str]:
        """The text's own start, a made-up one, or its prose, as in a text without preamble or articles."""
        prose = [_LABEL.sub("", line) for line in lines if len(line) > 60 and line.endswith(".")]
        prose = [line for line in prose if line[0].isupper()]
        if prose and self.rng.random() < 0.25:
            return self.rng.sample(prose, len(prose))
        if lines and self.rng.random() < 0.8:
            return lines
        below = [self.line("below") for _ in range(3)]
        return [line.upper() if line.split()[0].isupper() else line for line in below] + lines

    def _scrap(self, body: list[str]) -> str:
        """A few words from anywhere in a text, which are as unlike a title as a menu's are."""
        words = re.findall(r"[^\W\d_]+", " ".join(body[1:])) or ["-"]
        start = self.rng.randrange(len(words))
        scrap = " ".join(words[start : start + self.rng.randint(1, 5)])
        return scrap[0].upper() + scrap[1:]


def _set(paragraphs: list[str], width: int, gap: list[str]) -> list[str]:
    """Wrapped, with `gap` between them."""
    lines = []
    for paragraph in paragraphs[:BODY_LINES]:
        wrapped = textwrap.wrap(paragraph[:700], width) if len(paragraph) > width else [paragraph]
        lines += [*gap, *wrapped]
    return lines[len(gap) :]


def _shows_its_end(sentence: str, width: int) -> bool:
    """Wrapped so that it does not, a sentence that cites an act cannot be told from that act's title."""
    lines = _set([sentence], width, [])
    return len(lines) == 1 or (sentence.endswith(".") and wording.passage_of(lines) == lines)


def _as_printed(title: str, lines: list[str]) -> Opening | None:
    """None unless some of the lines spell the title."""
    wanted, letters = wording.spelling(title), list(map(wording.spelling, lines))
    for first in range(len(lines)):
        for end in range(first + 1, min(first + 8, len(lines))):
            if letters[first] and "".join(letters[first:end]) == wanted:
                is_whole = not lines[end].startswith("(")  # a printed title may have one more remark
                return Opening(lines[:first], lines[first:end], lines[end:]) if is_whole else None
    return None


def _from_corpus(path: Path, writer: Writer) -> Iterator[Opening]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [row for row in map(json.loads, file) if row.get("split", "train") == "train"]
    for row in writer.rng.sample(rows, min(len(rows), ROWS_A_CORPUS)):
        title = " ".join((row.get("title") or row["text"]).split())
        text = row["text"][:5_000] if row.get("title") else ""
        lines = list(filter(None, map(str.strip, text.split("\n"))))[:OPENING_LINES]
        printed = _as_printed(title, lines)
        if printed:
            yield printed._replace(is_cover=_as_printed(title, printed.body) is not None)
            lines = (_as_printed(title, printed.body) or printed).body
        elif path.name.startswith("eu_"):
            lines = []  # they hold the title in other words, so their roles are not known
        parts = _PARTS.split(title, 3)
        if len(parts) > 1 and parts[1][0].isupper() and writer.rng.random() < 0.2:
            del parts[0]  # a Greek act is also published under its subject alone
        yield writer.opening(parts, lines, printed.above if printed else ())


def _openings(folder: Path, thesaurus: Any, corpora: Collection[str], rng: random.Random) -> list[Opening]:
    phrases = tomllib.loads(Path(__file__).with_name("title_phrases.toml").read_text(encoding="utf-8"))
    writers = {code: Writer(phrases, code, thesaurus, rng) for code in phrases if code != "any"}
    openings = []
    for writer in writers.values():
        for _ in range(OPENINGS_A_PATTERN * len(writer.phrases["titles"].split(";"))):
            openings.append(writer.opening(writer.line("titles").split("|"), []))
        openings += [writer.excerpt() for _ in range(OPENINGS_A_PATTERN // 2)]
    for name in corpora:
        openings += _from_corpus(folder / f"{name}.jsonl.gz", writers[CORPORA[name]])
    for writer in writers.values():
        openings += [writer.citing_text() for _ in range(int(CITING_SHARE * len(writer.titles)))]
    return openings


Example = tuple[list[str], int]  # features, and the right answer


def _names_an_act(lines: list[str]) -> bool:
    """The title again, or one in a list. Only its place tells it from the title, so it teaches no wording."""
    is_clause = wording.passage_of(lines)[-1].endswith((".", ",", ":", ";"))
    return not is_clause and bool(_ACT_NUMBER.search(lines[0][:80]))


def _role_examples(opening: Opening) -> Iterator[Example]:
    lines = list(filter(None, [*opening.above, *opening.title, *opening.body]))
    start = len(opening.above)
    body = start + sum(map(bool, opening.title))
    roles = {**dict.fromkeys(range(start), ABOVE), start: opening.role}
    if not opening.is_cover:
        roles |= dict.fromkeys([body, body + 2], BODY)
    for place, role in roles.items():
        if role is None or place >= len(lines):
            continue
        if role != BODY or not _names_an_act(lines[place:]):
            yield wording.opening_features(lines, place), role


def _sequel_examples(opening: Opening) -> Iterator[Example]:
    lines = opening.title + opening.body
    for place in range(1, len(lines)):
        if lines[place]:
            yield wording.sequel_features(lines, place), place < len(opening.title)
            if place >= len(opening.title):
                break


def _half_understood(features: list[str], rng: random.Random) -> list[str]:
    """As in a language of which all words are known, or some, or none."""
    known = rng.choice(KNOWN_SHARES)
    return [name for name in features if not name.startswith(wording.WORDING) or rng.random() < known]


def _fitted(examples: list[Example], rng: random.Random) -> tuple[list[str], Any]:
    """The features, and a row of their weights for each answer. Every line has one as an intercept."""
    rows = [_half_understood(features, rng) for features, _ in examples]
    vectorizer = CountVectorizer(analyzer=list, min_df=LEAST_EXAMPLES, dtype=np.float32)
    model = LogisticRegression(C=0.3, fit_intercept=False, max_iter=200)
    model.fit(vectorizer.fit_transform(rows), [answer for _, answer in examples])
    return list(vectorizer.get_feature_names_out()), model.coef_


def _telling(names: list[str], weights: Any) -> dict[str, float]:
    pairs = zip(names, weights.tolist(), strict=True)
    return {name: round(weight, 2) for name, weight in pairs if abs(weight) >= LEAST_WEIGHT}


def learn(
    folder: Path, thesaurus_file: Path, corpora: Collection[str] = tuple(CORPORA)
) -> wording.WordingWeights:
    rng = random.Random(0)
    openings = _openings(folder, json.loads(gzip.decompress(thesaurus_file.read_bytes())), corpora, rng)
    names, roles = _fitted([example for opening in openings for example in _role_examples(opening)], rng)
    sequel_names, sequel = _fitted([example for one in openings for example in _sequel_examples(one)], rng)
    return wording.WordingWeights(
        title=_telling(names, roles[TITLE] - roles[ABOVE]),
        body=_telling(names, roles[BODY] - roles[ABOVE]),
        sequel=_telling(sequel_names, sequel[0]),
    )


if __name__ == "__main__":
    learn(Path(sys.argv[1]), Path(sys.argv[2])).save(wording.FILE)
