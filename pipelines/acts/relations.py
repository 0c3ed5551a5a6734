"""What an act amends, repeals, corrects, supplements or transposes, from its title and its articles.

Only the sentences around a few literal words are parsed, so the cost hardly grows with the text.
"""

import re
import tomllib
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import get_args

from lexstream.pipelines.acts.identity import (
    has_articles,
    identify,
    is_corrigendum,
    is_eu_act,
    part_of,
    plain_title,
)
from lexstream.pipelines.reading.citation_grammar import Citation, citations_in, plain, says_nothing
from lexstream.schemas.codes import EU, GREECE
from lexstream.schemas.documents import Document, Piece, name_of
from lexstream.schemas.results import Relation, RelationType

MOST_RELATIONS = 500
SENTENCE_REACH = 700  # characters on either side of a verb
LIST_CHARACTERS = 20_000  # of the lines after "The following are repealed:"
VERB_REACH = 200  # from a title's verb to the act
JOINT_CHARACTERS = 45  # ", and commission implementing "

_WORDING = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_PART, _MENTION = (re.compile(re.sub(r"\n *", "", _WORDING["all"][key])) for key in ("part", "mention"))
_PARTICIPLES: dict[str, RelationType] = {"amended": "amends", "repealed": "repeals", "corrected": "corrects"}
_ASIDE = re.compile(r"«[^«»]*»|“[^“”]*”|„[^„“”]*[“”]|\"[^\"]*\"|‘[^‘’]*’|\((?=[^()]*\d)[^()]*\)")
_QUOTATION = re.compile('[«“„‘"]')
_SENTENCE_END = re.compile(r"[;·\n]|\.(?<=[\w)]{4}\.) (?=[^\W\d_a-zα-ω])")
_ITEM = re.compile(r"(?:[-–—•]|\(?\w{1,4}[.)])(?:\s+|$)")

Found = tuple[RelationType, Citation]


class _Wording:
    """One language's part of `relations.toml`, compiled."""

    def __init__(self, language: str) -> None:
        words = _WORDING.get(language, _WORDING["en"])
        in_titles = [key for key in (*get_args(RelationType), "applies") if key in words]
        self.is_verb_last: bool = words.get("verb_last", False)
        self.eu_verbs, self.national_verbs = (
            re.compile(r"\b(?:{})".format("|".join(f"(?P<{k}>{words[k]})" for k in in_titles if k != unused)))
            for unused in ("transposes", "applies")
        )
        self.joint = re.compile(rf",|\b(?:{words['and']})\b")
        self.auxiliary = re.compile(rf"\b(?:{words['auxiliary']})(?!\w)" if "auxiliary" in words else "")
        self.participles = [(kind, cue) for key, kind in _PARTICIPLES.items() for cue in words.get(key, [])]
        self.transposed: list[str] = words.get("transposed", [])
        self.is_capitalised = "auxiliary" not in words  # a verb without an auxiliary may open its sentence

    def is_joined(self, gap: str) -> bool:
        """Whether what follows `gap` is a list's next item, as after "on insurance, and council"."""
        tail = gap[-JOINT_CHARACTERS:]
        return any(says_nothing(tail[joint.end() :]) for joint in self.joint.finditer(tail))


_wording = cache(_Wording)


def relations_of(document: Document, act: str | None) -> list[Relation]:
    """`act` is the document's own id. An article is a better place than the title, which only announces."""
    if document.acts:
        parts = [part_of(document, each) for each in document.acts]
        return merged(relation for part in parts for relation in relations_of(part, identify(part).act))
    title, wording = (
        plain_title(document),
        _wording(document.language if document.language in _WORDING else ""),
    )
    if act and "R(" in act:
        return [Relation(type="corrects", act=act.partition("R(")[0], location="title")]
    if is_corrigendum(title):
        corrected = islice(citations_in(title), 1)
        return [Relation(type="corrects", act=each.act, location="title") for each in corrected]
    is_eu = act.startswith("3") if act else document.jurisdiction in (EU, None) and is_eu_act(document)
    if not is_eu and (document.jurisdiction in (EU, None) and (act or not has_articles(document))):
        return []  # a proposal or a summary does nothing to any act
    placed = list(_in_articles(document, wording, is_eu))
    title = plain(_ASIDE.sub(" ", document.title or "")) if "(" in title or not title.isascii() else title
    placed += [(found, "title") for found in _in_title(title, wording, is_eu)]
    return merged(
        Relation(type=kind, act=citation.act, location=location)
        for (kind, citation), location in placed
        if citation.act != act and _can_do(kind, citation, is_eu, document.jurisdiction)
    )


def merged(relations: Iterable[Relation]) -> list[Relation]:
    """The first of each type and act."""
    first: dict[tuple[str, str], Relation] = {}
    for relation in relations:
        first.setdefault((relation.type, relation.act), relation)
    return list(first.values())[:MOST_RELATIONS]


def _can_do(kind: RelationType, citation: Citation, is_eu: bool, jurisdiction: str | None) -> bool:
    """A national law transposes the EU's acts, and changes only its own country's."""
    if is_eu:
        return not citation.is_greek and (citation.is_marked or citation.kind in "RL")
    if kind == "transposes":
        return citation.kind in ("L", "F")
    return citation.is_greek and jurisdiction == GREECE


def _in_title(title: str, wording: _Wording, is_eu: bool, has_own_number: bool = True) -> Iterator[Found]:
    """A verb governs the acts up to the next verb, unless it stands in another act's title."""
    verbs = list((wording.eu_verbs if is_eu else wording.national_verbs).finditer(title))
    if not verbs:
        return
    citations = list(citations_in(title))
    if wording.is_verb_last:
        yield from _before_verbs(title, verbs, citations[1:] if is_eu and has_own_number else citations)
        return
    kinds: list[RelationType] = []
    has_named_an_act = False
    for verb, end in zip(verbs, [*(verb.start() for verb in verbs[1:]), len(title)], strict=True):
        is_own = verb.lastgroup != "applies" and wording.is_joined(title[: verb.start()])
        if has_named_an_act and not is_own:
            continue
        kinds.append(_type_of(verb))
        governed = [citation for citation in citations if verb.start() < citation.start < end]
        if not governed:
            kinds = kinds if says_nothing(title[verb.end() : end].partition(" ")[2]) else []
            continue
        lead = title[verb.end() : governed[0].start]
        if "transposes" in kinds or (
            len(lead) < VERB_REACH and not _MENTION.search(lead[-JOINT_CHARACTERS:])
        ):
            for kind in kinds:
                for citation in _listed(title, governed, wording):
                    yield ("amends" if kind == "repeals" and _PART.search(lead) else kind), citation
        kinds, has_named_an_act = [], True


def _type_of(verb: re.Match[str]) -> RelationType:
    return next((kind for kind in get_args(RelationType) if kind == verb.lastgroup), "supplements")


def _before_verbs(title: str, verbs: list[re.Match[str]], citations: list[Citation]) -> Iterator[Found]:
    """Finnish and Hungarian: the acts that stand together just before each verb."""
    start = 0
    for verb in verbs:
        edge, reach = verb.start(), VERB_REACH // 2
        for citation in reversed([each for each in citations if start <= each.start < verb.start()]):
            gap = title[citation.end : edge]
            if len(gap) > reach and not says_nothing(gap):
                break
            yield _type_of(verb), citation
            edge, reach = citation.start, 0
        start = verb.end()


def _listed(text: str, citations: list[Citation], wording: _Wording) -> Iterator[Citation]:
    """The first act and those that are listed with it, but none that is named in their titles."""
    is_listed, end = True, None
    for citation in citations:
        gap = text[end : citation.start] if end else ""
        if not says_nothing(gap):
            is_listed = wording.is_joined(gap)
        if is_listed:
            yield citation
        end = citation.end


def _in_articles(document: Document, wording: _Wording, is_eu: bool) -> Iterator[tuple[Found, str | None]]:
    text = document.text
    articles = [piece for piece in document.outline.pieces if piece.kind == "article"]
    start, end = (articles[0].start, articles[-1].end) if articles else (len(document.title or ""), len(text))
    cues = [
        (place, kind)
        for kind, cue in wording.participles
        for place in _places(text, cue, start, end, wording)
    ]
    if not is_eu:
        cues += [
            (p, "transposes") for cue in wording.transposed for p in _places(text, cue, 0, len(text), wording)
        ]
    done = 0
    for place, kind in sorted(cues):
        if place < done:
            continue
        statement, done = _statement(text, place, kind, wording)
        location = _location(articles, place) if statement else None
        yield from ((found, location) for found in statement)
    for article in articles:
        if "/" in (article.heading or ""):  # such as "Amendments to Directive 2009/65/EC"
            heading = _in_title(plain(_ASIDE.sub(" ", article.heading or "")), wording, is_eu, False)
            changes = (found for found in heading if found[0] != "supplements")
            yield from ((found, name_of("article", article.number)) for found in changes)


def _places(text: str, cue: str, start: int, end: int, wording: _Wording) -> Iterator[int]:
    for spelling in {cue, cue[0].upper() + cue[1:]} if wording.is_capitalised else [cue]:
        place = text.find(spelling, start, end)
        while place >= 0:
            yield place
            place = text.find(spelling, place + 1, end)


def _location(articles: list[Piece], place: int) -> str | None:
    number = bisect_right(articles, place, key=lambda article: article.start)
    article = articles[number - 1] if number else None
    return name_of("article", article.number) if article and place < article.end else None


def _statement(text: str, place: int, kind: RelationType, wording: _Wording) -> tuple[list[Found], int]:
    """What the sentence with the verb at `place` does, and up to where the text has been read."""
    before = text[max(0, place - SENTENCE_REACH) : place].rpartition("\n")[2]
    line = text[place : place + SENTENCE_REACH].partition("\n")[0]
    after, colon, _ = line.partition(": " if "N:o" in line else ":")
    opens_a_list = kind == "repeals" and bool(colon)
    if not (opens_a_list or "/" in before or "/" in after):
        return [], place + len(after)
    before = _SENTENCE_END.split(_ASIDE.sub(" ", before))[-1]
    after = _SENTENCE_END.split(_ASIDE.sub(" ", after))[0]
    done = place + len(after)
    if _QUOTATION.search(before):  # these are another act's words
        return [], done
    subject = plain(before)
    if kind != "transposes" and not wording.auxiliary.search(subject):
        return [], place
    sentence = f"{subject} {plain(_QUOTATION.split(after)[0])}"
    citations = list(citations_in(sentence))
    if kind == "transposes":
        directives = [each for each in citations if each.kind in ("L", "F")]
        return [(kind, each) for each in _listed(sentence, directives, wording)], done
    if opens_a_list and not citations:
        return _repealed_items(text, text.index(":", place) + 1, wording)
    subjects = [each for each in citations if each.start < len(subject)]
    return _changed(sentence, subjects or citations, kind, wording), done


def _changed(sentence: str, citations: list[Citation], kind: RelationType, wording: _Wording) -> list[Found]:
    """To repeal an article of an act is to amend that act."""
    found: list[Found] = []
    start, effect = 0, kind
    for citation in _listed(sentence, citations, wording):
        lead = sentence[start : citation.start]
        if not found and _MENTION.search(lead.rpartition(",")[2]):
            rest = [each for each in citations if "," in sentence[citation.end : each.start]]
            return _changed_after_comma(sentence, rest, kind, wording)
        if kind == "repeals" and not says_nothing(lead):
            effect = "amends" if _PART.search(lead.rpartition(",")[2] or lead) else kind
        found.append((effect, citation))
        start = citation.end
    return found


def _changed_after_comma(
    sentence: str, rest: list[Citation], kind: RelationType, wording: _Wording
) -> list[Found]:
    """As in "Without prejudice to Directive A, Directive B is repealed"."""
    if not rest or not says_nothing(sentence[: rest[0].start].rpartition(",")[2]):
        return []
    return [(kind, citation) for citation in _listed(sentence, rest, wording)]


def _repealed_items(text: str, start: int, wording: _Wording) -> tuple[list[Found], int]:
    """The acts of the list that follows a colon."""
    found: list[Found] = []
    end, limit = start, min(len(text), start + LIST_CHARACTERS)
    while end < limit:
        line_end = text.find("\n", end, limit)
        line = text[end : limit if line_end < 0 else line_end]
        mark = _ITEM.match(line)
        item = line[mark.end() :] if mark else line
        is_next_paragraph = (
            bool(found) and re.match(r"\d+\.(?:\s|$)", line) and not text[start:].strip()[:1].isdigit()
        )
        if is_next_paragraph or (item.strip() and "/" not in item and not mark):
            break
        for clause in _ASIDE.sub(" ", item).split(";"):
            sentence = plain(clause)
            found += _changed(sentence, list(citations_in(sentence)), "repeals", wording)
        end += len(line) + 1
    return found, end
