"""What texts and topics mean, as a sentence encoder's vectors. For training: it imports torch.

Much of a law's vector only says that it is a law, and much of a name's only that it is a name. Model-written
stand-ins for "any law" and "any topic" take those parts away, even with no documents and two topics.
"""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from more_itertools import chunked

from lexstream.pipelines.embeddings.vectors import unit
from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.encoder.pretrained import load_encoder, save_in_half_precision, save_tokenizer
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe
from lexstream.pipelines.models.encoder.runtimes import NetworkSpec, Window, by_window
from lexstream.pipelines.models.encoder.runtimes.selection import choose_runtime, write_probe
from lexstream.pipelines.models.topics.recipe import TopicsRecipe
from lexstream.pipelines.models.topics.serving import SPEC, OpeningTokeniser, read_spec, readable
from lexstream.pipelines.progress import shown
from lexstream.pipelines.text.normalise import fold, has_greek
from lexstream.schemas.taxonomy import Taxonomy, Topic

OPENINGS = (
    "Act amending the Act. The following amendments are made to the Act: Section shall read as follows. "
    "Subsection is repealed. This Act enters into force on the date that the Government decides.",
    "Regulation laying down detailed rules for the application of the Regulation. Having regard to the "
    "Treaty, having regard to the proposal, whereas it is necessary, has adopted this Regulation: Article",
    "Ordinance on the implementation of the Federal Act. The Government, on the basis of Article paragraph "
    "of the Act, orders: Chapter General provisions. Subject matter and scope. This Ordinance governs",
    "Presidential decree amending provisions of the decree on the organisation and operation of services. "
    "Article Paragraph of the decree is replaced as follows. The decree applies from its publication.",
    "Law on measures and other provisions. Purpose. This Law lays down the conditions, the procedure, the "
    "competent authorities and their supervision. Definitions. For the purposes of this Law",
    "Decision of the Minister on the requirements, applications and fees. Having regard to the provisions of "
    "the law, we decide: Article The competent authority shall examine the application and issue a permit.",
    "Directive on common rules and repealing the Directive. Official Journal. The Parliament and the "
    "Council, acting in accordance with the legislative procedure. States shall ensure that",
    "An Act to make provision about the powers and duties of certain bodies, and for connected purposes. Be "
    "it enacted as follows: Part Preliminary. Short title, commencement and interpretation.",
)
SUBJECTS = (
    "agriculture", "banking", "civil law", "competition", "criminal law", "culture", "defence", "education",
    "employment", "energy", "environment", "foreign affairs", "health", "housing", "immigration", "industry",
    "public administration", "social security", "taxation", "telecommunications", "trade", "transport",
)  # fmt: skip


WINDOWS_AT_ONCE = 32
NAMES_EACH, KEYWORDS_EACH = 4, 20  # more would cost time and hardly move their mean
_CODE = re.compile(r"^\W*\d[\d.\-)]*\s+(?=\S)")


def save_encoder(recipe: TopicsRecipe, folder: Path) -> None:
    """Fetches it, and writes all that serving needs."""
    folder.mkdir()
    wanted = EncoderRecipe(
        name=recipe.name, family="encoder", encoder=recipe.encoder, max_tokens=recipe.max_tokens
    )
    save_tokenizer(wanted, folder)
    encoder = load_encoder(wanted)
    spec = NetworkSpec(levels=[0], taps=[encoder.config.num_hidden_layers], pooling="mean", pooler=False)
    save_in_half_precision(encoder, folder)
    del encoder
    (folder / SPEC).write_text(spec.model_dump_json(), encoding="utf-8")
    write_probe(folder, spec, [OpeningTokeniser(folder, recipe.max_tokens).of_phrase(OPENINGS[0])])


class SentenceEncoder:
    """Gives texts and topics vectors of their meaning. Every vector has length 1."""

    def __init__(self, folder: Path, max_tokens: int) -> None:
        self.tokeniser = OpeningTokeniser(folder, max_tokens)
        self._runtime = choose_runtime(folder, read_spec(folder))

    def of_windows(self, windows: Sequence[Window], step: str) -> Floats:
        batches = shown(list(chunked(windows, WINDOWS_AT_ONCE)), step)
        pooled = [states[0, 0] for batch in batches for states in by_window(self._runtime(batch), batch)]
        return unit(np.array(pooled, np.float32))

    def of_phrases(self, phrases: Sequence[str], step: str = "Encoding names") -> Floats:
        return self.of_windows([self.tokeniser.of_phrase(as_prose(phrase)) for phrase in phrases], step)

    def of_any_law(self) -> Floats:
        return self.of_phrases([readable(opening) for opening in OPENINGS], "Encoding legal wording")

    def of_topics(self, topics: Sequence[Topic], taxonomy: Taxonomy) -> Floats:
        """(nodes, width): the sum of a topic's names, its description, its keywords and the topics below."""
        groups = [_groups(topic) for topic in topics]
        phrases = list(dict.fromkeys([*SUBJECTS, *(p for own in groups for group in own for p in group)]))
        vectors = dict(zip(phrases, self.of_phrases(phrases, "Encoding the topics"), strict=True))
        top = topics[taxonomy.levels[0]]
        centre = np.mean([vectors[name] for name in [*SUBJECTS, *(topic.path[-1] for topic in top)]], axis=0)

        def direction(group: list[str]) -> Floats:
            return unit(unit(np.array([vectors[phrase] for phrase in group]) - centre).mean(axis=0))

        sums = np.array([sum(map(direction, own)) for own in groups], np.float32)
        for level in reversed(taxonomy.levels[1:]):
            below = np.zeros_like(sums)
            np.add.at(below, taxonomy.parents[level], unit(sums[level]))
            sums += unit(below)
        return unit(sums)


def _groups(topic: Topic) -> list[list[str]]:
    names = list(dict.fromkeys([topic.path[-1], *topic.names.values()]))[:NAMES_EACH]
    return [group for group in (names, [topic.description], topic.keywords[:KEYWORDS_EACH]) if any(group)]


def as_prose(name: str) -> str:
    """Without a leading code, and not in capitals, in which Greek also lacks its accents."""
    name = _CODE.sub("", name)
    if not name.isupper() or len(name) <= 4:
        return name
    if not has_greek(name):
        return name.lower()
    return re.sub(r"\w+", lambda word: _greek_spellings().get(fold(word[0]), word[0].lower()), name)


@cache
def _greek_spellings() -> dict[str, str]:
    from simplemma.strategies.dictionaries import DefaultDictionaryFactory

    unaccented = str.maketrans("άέήίόύώϊϋΐΰς", "αεηιουωιυιυσ")
    words = DefaultDictionaryFactory().get_dictionary("el")
    return {word.translate(unaccented): word for word in words if word.islower() and len(word) > 3}
