"""The words of `relations.toml`, as patterns."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from lexstream.pipelines.reading.citation_grammar import Citation, says_nothing
from lexstream.schemas.results import RelationType

JOINT_CHARACTERS = 45  # ", and commission implementing "

_WORDING = tomllib.loads(Path(__file__).with_name("relations.toml").read_text(encoding="utf-8"))
PART, MENTION, EMPOWERED = (
    re.compile(re.sub(r"\n *", "", _WORDING["all"][key])) for key in ("part", "mention", "empowered")
)
_PARLIAMENT_AND = re.compile(r"(?:parl\w+|κοινοβουλιου|парламент)(?: e[uvw]r\w+)? \w{1,4} ")  # joins no acts

Cue = tuple[str, RelationType]


class RelationWording:
    """One language's part of `relations.toml`, compiled."""

    def __init__(self, language: str) -> None:
        words = _WORDING[language]
        self.is_verb_last: bool = words.get("verb_last", False)
        self.eu_verbs = _verbs(words, "amends repeals corrects supplements applies")
        self.national_verbs = _verbs(words, "amends repeals corrects supplements transposes")
        self.that_act = re.compile(words.get("that_act", "(?!)"))
        self.joint = re.compile(rf",|\b(?:{words['and']})\b")
        self.auxiliary = re.compile(rf"\b(?:{words['auxiliary']})(?!\w)") if "auxiliary" in words else None
        self.participles = _cues_of(
            words, {"amended": "amends", "repealed": "repeals", "corrected": "corrects"}
        )
        self.transposed = _cues_of(words, {"transposed": "transposes"})
        self.announced = _cues_of(words, {"to_amend": "amends", "to_repeal": "repeals"})

    def is_joined(self, gap: str) -> bool:
        """Whether what follows `gap` is a list's next item, as after "on insurance, and council"."""
        tail = _PARLIAMENT_AND.sub("", gap[-2 * JOINT_CHARACTERS :])[-JOINT_CHARACTERS:]
        rests = (tail[joint.end() :] for joint in self.joint.finditer(tail))
        return any(says_nothing(rest) and not MENTION.search(rest) for rest in rests)

    def listed(self, text: str, citations: list[Citation]) -> Iterator[Citation]:
        """The first act and those that are listed with it, but none that is named in their titles."""
        is_listed, end = True, None
        for citation in citations:
            gap = text[end : citation.start] if end else ""
            if gap.strip():
                goes_on_with_a_title = not is_listed and says_nothing(gap)
                is_listed = self.is_joined(gap) and not goes_on_with_a_title
            if is_listed:
                yield citation
            end = citation.end


def _verbs(words: dict[str, Any], keys: str) -> re.Pattern[str]:
    groups = (f"(?P<{key}>{words[key]})" for key in keys.split() if key in words)
    return re.compile(rf"\b(?:{'|'.join(groups)})")


def _cues_of(words: dict[str, Any], kinds: dict[str, RelationType]) -> list[Cue]:
    """A verb that needs no auxiliary may open its sentence."""
    cues = [(phrase, kind) for key, kind in kinds.items() for phrase in words.get(key, [])]
    capitalised = [(phrase[0].upper() + phrase[1:], kind) for phrase, kind in cues]
    return cues if "auxiliary" in words else cues + capitalised


@cache
def wording_of(language: str) -> RelationWording:
    return RelationWording(language if language in _WORDING else "en")
