"""What is known of each language, from its file in `languages/`, and telling a text's language."""

import re
import tomllib
from collections import Counter
from functools import cache
from importlib.metadata import version
from operator import itemgetter
from pathlib import Path

from pydantic import BaseModel

from lexstream.pipelines.text.normalise import is_mostly_greek
from lexstream.schemas.codes import LANGUAGES
from lexstream.schemas.manifest import LanguageRules, TextProcessing


class LanguageFile(BaseModel, extra="forbid"):
    """What a file in `languages/` says of its language."""

    other_names: list[str] = []  # in lower case, as people write them in a corpus
    ocr_order: int | None = None  # its place among the languages that scans are read in
    markers: str = ""  # words that are frequent in it and rare in every other official language
    mistaken_for: list[str] = []  # near relatives that the general model cannot tell it from
    compounds: bool = False  # it joins words, so its glossary is also learnt from their pieces
    label_words: dict[str, str] = {}  # model-translated, for labels' names: EuroVoc lacks them
    # Model-translated lines of "english: words", for legal wording that EuroVoc lacks or knows otherwise.
    drafting: str = ""
    rules: LanguageRules = LanguageRules()


FILES = {
    path.stem: LanguageFile(**tomllib.loads(path.read_text(encoding="utf-8")))
    for path in sorted(Path(__file__).with_name("languages").glob("*.toml"))
}
OTHER_NAMES = {name: code for code, file in FILES.items() for name in [LANGUAGES[code], *file.other_names]}
MARKER_WORDS = {code: frozenset(file.markers.split()) for code, file in FILES.items() if file.markers}
_MARKED_LANGUAGE = {word: code for code, words in MARKER_WORDS.items() for word in words}
PIECE_CHARACTERS = 300
MARKER_SHARE = 0.09
DISTINCT_MARKERS = 3
# In the general model's log-likelihoods, which grow with a text: these matter only for a few words.
PRIOR = dict.fromkeys(LANGUAGES, 3) | {"en": 11}
THIN_MARGIN = 15
TREATY_LANGUAGES = ("en", "fr", "es", "de", "ru")
OPENING_CHARACTERS = 600
_RATIFIES = re.compile(  # how a law says that it ratifies, approves or promulgates a treaty
    r"rat[iy]fi|ратифи|κ[υύ]ρ[ωώ]|ap+ro[bv]|zugestimmt|gesetz zu de|goedk|godk|kihirdet|hyväksy|voimaansaat"
    r"|potvrđ|heakskiit|adhe[sz]|adesi|aderare"
)
_CYRILLIC_WORD = re.compile("[а-я]{4}")


@cache
def current_processing() -> TextProcessing:
    """What a model that is trained now uses, and its manifest records."""
    rules = {code: file.rules for code, file in FILES.items()}
    return TextProcessing(simplemma=version("simplemma"), languages=rules)


def format_1_processing() -> TextProcessing:
    """What every bundle of format 1 was trained with. Its file must never change."""
    return TextProcessing.model_validate_json(Path(__file__).with_name("format-1.json").read_bytes())


def detect_language(text: str) -> str:
    """An ISO 639-1 code."""
    return plausible_languages(text)[0]


def plausible_languages(text: str) -> list[str]:
    """The text's language, then those that it has too few words to rule out.

    Plain cases are settled by their words or script, since the general model takes ten times as long.
    Languages with very near relatives have no markers.
    """
    sample = sample_of(text)
    language = _by_marker_words(sample)
    if language:
        return [language]
    if is_mostly_greek(text) and not _CYRILLIC_WORD.search(sample):
        return ["el"]
    wider = sample_of(text, pieces=16)
    language = _by_marker_words(wider) if wider is not sample else None
    return [language] if language else _by_general_model(wider)


def languages_of_law(text: str) -> list[str]:
    """As `plausible_languages`, but a ratification is in its opening's language, whatever its treaty's."""
    languages = plausible_languages(text)
    head = text[:OPENING_CHARACTERS]
    ratifies = _RATIFIES.search(head.lower()) if languages[0] in TREATY_LANGUAGES else None
    if not ratifies:
        return languages
    end = max(ratifies.end(), OPENING_CHARACTERS // 4)
    opening = head[:end] + head[end:].partition("\n")[0]
    if len(MARKER_WORDS.get(languages[0], frozenset()).intersection(opening.lower().split())) > 1:
        return languages
    own = plausible_languages(opening)
    return languages if languages[0] in own else own


def language_code(name: str) -> str:
    """The ISO 639-1 code for what people write: EN, en-GB, ell, Greek. ValueError for anything else."""
    code = re.split("[-_]", name.strip().lower())[0]
    code = OTHER_NAMES.get(code, code)
    if not re.fullmatch("[a-z]{2}", code):
        raise ValueError(f"{name[:40]!r} is not a two-letter language code such as en, de or el")
    return code


def sample_of(text: str, pieces: int = 4) -> str:
    """Pieces from all over the text, since its head alone may be a cover sheet or a list of names."""
    if len(text) <= pieces * PIECE_CHARACTERS:
        return text
    step = len(text) // pieces
    return " ".join(text[i * step : i * step + PIECE_CHARACTERS] for i in range(pieces))


def _by_marker_words(sample: str) -> str | None:
    words = sample.lower().split()
    markers = list(filter(_MARKED_LANGUAGE.__contains__, words))
    if len(markers) < DISTINCT_MARKERS:
        return None
    [(best, hits)] = Counter(map(_MARKED_LANGUAGE.__getitem__, markers)).most_common(1)
    n_words = sum(map(str.isalpha, map(itemgetter(0), words)))  # figures have no language
    is_plain = hits >= MARKER_SHARE * n_words and len(MARKER_WORDS[best] & set(markers)) >= DISTINCT_MARKERS
    return best if is_plain else None


def _by_general_model(sample: str) -> list[str]:
    from lexstream.pipelines.text.language_model import language_model

    ranking = language_model().rank(sample)
    scores = {code: score + PRIOR.get(code, 0) for code, score in ranking if len(code) == 2}
    ranked = sorted(scores, key=lambda code: (scores[code], PRIOR.get(code, 0)), reverse=True)
    plausible = [code for code in ranked if scores[code] >= scores[ranked[0]] - THIN_MARGIN]
    meant = [code for code, file in FILES.items() if ranked[0] in file.mistaken_for]
    return list(dict.fromkeys(meant + plausible))
