"""The terms under which a result is indexed, and those that a typed search looks for."""

import re
from functools import lru_cache

from lexstream.pipelines.acts.citations import acts_of, find_act_id, spellings_of
from lexstream.pipelines.text.glossary import stem_of
from lexstream.pipelines.text.language import FILES
from lexstream.pipelines.text.normalise import fold
from lexstream.schemas.results import Result

WORD = re.compile(r"[^\W_]+")
MOST_WORDS = 20  # of a query
BARE_NUMBER = re.compile(r"\d{1,4}/\d{1,4}")
KINDS = ("regulation", "directive", "decision", "law", "presidential decree")  # that a bare number may be
# The models cut no English word, so that language's file has no endings.
ENGLISH_ENDINGS = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|(?<![su])s)$")


def words_of(text: str) -> list[str]:
    """Without case and accents."""
    return WORD.findall(fold(text))


@lru_cache(maxsize=100_000)
def stem(word: str, language: str) -> str:
    """A folded word without its inflection."""
    if language == "en":
        return ENGLISH_ENDINGS.sub("", re.sub(r"(?<=\w\w)ie[sd]$", "y", word))
    return stem_of(word, FILES[language].rules)


def token(kind: str, value: str) -> str:
    """One that no typed word is the start of."""
    return f"§{kind[0]}{value.encode().hex()}"


def indexed_terms(result: Result) -> str:
    """A withdrawn result keeps only its act's number, so no word of a deleted file stays in the index."""
    document = result.document
    numbers = [document.celex, document.citation, *(part.citation for part in result.parts)]
    terms = words_of(" ".join(filter(None, numbers)))
    terms += [token("celex", document.celex.upper())] if document.celex else []
    terms += [token("act", act) for act in acts_of(result)]
    if result.type != "withdrawn":
        names = [document.title, document.id.rpartition("/")[2], *(part.title for part in result.parts)]
        words = words_of(" ".join(filter(None, names)))
        terms += words + [each for word in words for each in _stem_tokens(word, document.language)]
        # An editor decides on the whole.
        labels = result.labels if result.review_state != "none" else result.labels + result.piece_labels
        ids = {step for label in labels for step in (label.id, *label.path_ids)}
        terms += [token("label", f"{result.model_name}:{label_id}") for label_id in ids]
    return " ".join(dict.fromkeys(terms))


def any_of(terms: list[str]) -> str:
    """In FTS5's syntax. No term holds a quote, so what was typed is never taken for that syntax."""
    return "({})".format(" OR ".join(f'"{term}"' for term in terms))


def of_acts(acts: list[str]) -> str:
    return any_of([token("act", spelling) for act in acts for spelling in spellings_of(act)])


class TypedSearch:
    """What an editor typed: the starts of words, whole words in any inflection, or a citation."""

    def __init__(self, text: str | None) -> None:
        self.text = (text or "").strip()
        self.words = list(dict.fromkeys(words_of(self.text)))[:MOST_WORDS]
        if self.words[1:] and len(self.words[-1]) == 1 and self.words[-1].isalpha():
            self.words.pop()  # the start of a word that is being typed, and too common to seek
        is_bare = BARE_NUMBER.fullmatch(self.text)
        citations = [f"{kind} {self.text}" for kind in KINDS] if is_bare else [self.text]
        self.acts = [each for act in filter(None, map(find_act_id, citations)) for each in spellings_of(act)]
        # A citation's numbers are whole. As a start, the 32 of 2014/32 is in every CELEX number since 2000.
        whole = filter(str.isdigit, self.words) if self.acts else ()
        self.starts = {word for word in self.words if len(word) > 1}.difference(whole)

    def expression(self) -> str:
        """For FTS5. A citation also finds the titles that name its act."""
        if not self.words:
            return '"§"' if self.text else ""  # only signs were typed, and nothing has those
        words = " AND ".join(_forms(word, word in self.starts) for word in self.words)
        return f"({of_acts(self.acts)} OR ({words}))" if self.acts else words

    def found_in(self, text: str, language: str | None) -> list[str]:
        """The words of `text` that it matches, as they are written there."""
        stems = {each for word in self.words for each in _stem_tokens(word, language)}
        starts = tuple(self.starts)

        def matches(word: str) -> bool:
            is_inflected = not stems.isdisjoint(_stem_tokens(word, language))
            return word in self.words or word.startswith(starts) or is_inflected

        written = dict.fromkeys(WORD.findall(text)) if self.words else {}
        return [each for each in written if any(map(matches, words_of(each)))]


def _forms(word: str, may_be_start: bool) -> str:
    """The language of what was typed is not known, so each document's own is tried."""
    start = f'"{word}"*' if may_be_start else f'"{word}"'
    stems = [each for language in FILES for each in _stem_tokens(word, language)]
    return f"({start} OR {any_of(stems)})" if stems else start


def _stem_tokens(word: str, language: str | None) -> list[str]:
    """None or one. It names its language, or `market` cut as Danish would find the English `mark`."""
    is_inflected = language in FILES and len(word) > 2 and word.isalpha()
    return [f"§stem{language}{stem(word, language)}"] if language and is_inflected else []
