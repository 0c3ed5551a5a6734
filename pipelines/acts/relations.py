"""What an act amends, repeals, corrects, supplements or transposes, from its title and its articles.

Only the sentences around a few literal words are parsed, so the cost hardly grows with the text.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import get_args

from more_itertools import unique_everseen

from lexstream.pipelines.acts.citations import year_of
from lexstream.pipelines.acts.identity import (
    has_articles,
    identify,
    is_corrigendum,
    is_eu_act,
    part_of,
    plain_title,
    title_of,
)
from lexstream.pipelines.acts.relation_wording import (
    EMPOWERED,
    JOINT_CHARACTERS,
    MENTION,
    PART,
    Cue,
    RelationWording,
    wording_of,
)
from lexstream.pipelines.reading.citation_grammar import (
    Citation,
    citations_in,
    plain,
    says_nothing,
)
from lexstream.schemas.codes import EU, GREECE
from lexstream.schemas.documents import Document, Piece, name_of
from lexstream.schemas.results import Relation, RelationType

MOST_RELATIONS = 500
MOST_CUES = 2_000  # of each phrase
TRANSPOSED_KINDS = ("L", "F")  # directives and framework decisions
SENTENCE_REACH = 700  # characters on either side of a verb
LIST_CHARACTERS = 20_000  # of the lines after "The following are repealed:"
VERB_REACH = 200  # from a title's verb to the act, and from an auxiliary to its participle
HEADING_CHARACTERS = 60  # "commission implementing regulation (eu) 2025/1945"


_ASIDE = re.compile(r"«[^«»]*»|“[^“”]*”|„[^„“”]*[“”]|\"[^\"]*\"|‘[^‘’]*’|\((?=[^()]*\d)[^()]*\)")
_QUOTATION = re.compile('[«“„‘"]')
# A printed line may end within a sentence: after a comma or a short word, or before a word or a number.
_LINE_END = re.compile(r"\n(?<!,\n)(?<! [a-zα-ω]{2}\n)(?<! [a-zα-ω]{3}\n)(?![a-zα-ω]{2}|\d+/|\(E)")
_SENTENCE_END = re.compile(r"[;·]|\.(?<=[\w)]{4}\.) (?=[^\W\d_a-zα-ω])")
_ITEM = re.compile(r"(?:[-–—•]|\(?\w{1,4}[.)])(?:\s+|$)")

Found = tuple[RelationType, Citation]
Placed = tuple[Found, str | None]


def relations_of(document: Document, act: str | None, stated: Sequence[Relation] = ()) -> list[Relation]:
    """`act` is the document's own id. Of an act that Cellar has `stated` anything of, only that counts."""
    found = _first_of_each(_in_document(document, act))
    places = {(relation.type, relation.act): relation.location for relation in found}
    placed = [each.model_copy(update={"location": places.get((each.type, each.act))}) for each in stated]
    settled = {relation.act for relation in stated}
    return _first_of_each([*placed, *(relation for relation in found if relation.act not in settled)])


def _first_of_each(relations: Iterable[Relation]) -> list[Relation]:
    unique = unique_everseen(relations, key=lambda relation: (relation.type, relation.act))
    return list(islice(unique, MOST_RELATIONS))


def _in_document(document: Document, act: str | None) -> Iterator[Relation]:
    """Articles come first, as the better place: the title only announces what they do."""
    if document.acts:
        for part in (part_of(document, each) for each in document.acts):
            yield from _in_document(part, identify(part).act)
        return
    corrected = _corrected_act(plain_title(document), act)
    if corrected:
        yield Relation(type="corrects", act=corrected, location="title")
        return
    may_be_eu = document.jurisdiction in (EU, None)
    is_eu = act.startswith("3") if act else may_be_eu and is_eu_act(document)
    if may_be_eu and not is_eu and (act or not has_articles(document)):
        return  # a proposal or a summary does nothing to any act
    wording = wording_of(document.language)
    title = _without_asides(title_of(document))
    in_title = list(_in_title(title, wording, is_eu)) or _empowering_act(title, act)
    placed = [*_in_articles(document, wording, is_eu), *((found, "title") for found in in_title)]
    year = year_of(act or "")
    for (kind, citation), location in chain(placed, _in_recitals(document, wording)):
        is_earlier = citation.act != act and citation.year <= (year or citation.year)  # not an editor's note
        if is_earlier and _can_do(kind, citation, is_eu, document.jurisdiction):
            yield Relation(type=kind, act=citation.act, location=location)
            if kind == "corrects":  # unlike a corrigendum, a correcting act is listed among the amending ones
                yield Relation(type="amends", act=citation.act, location=location)


def _corrected_act(title: str, act: str | None) -> str | None:
    if act and "R(" in act:
        return act.partition("R(")[0]
    named = next(citations_in(title), None) if is_corrigendum(title) else None
    return named.act if named else None


def _empowering_act(title: str, act: str | None) -> list[Found]:
    """A delegated or an implementing act supplements the act that its title names, in whatever words."""
    if not EMPOWERED.search(title, 0, HEADING_CHARACTERS) or "deroga" in title:
        return []
    named = next((citation for citation in citations_in(title) if citation.act != act), None)
    return [("supplements", named)] if named else []


def _without_asides(text: str) -> str:
    """Folded, less the quoted titles, the footnotes' numbers and the references to a gazette."""
    return plain(_ASIDE.sub(" ", text))


def _can_do(kind: RelationType, citation: Citation, is_eu: bool, jurisdiction: str | None) -> bool:
    """A national law transposes the EU's acts, and changes only its own country's."""
    if is_eu:
        return not citation.is_greek and (citation.is_marked or citation.kind in "RL")
    if kind == "transposes":
        return citation.kind in TRANSPOSED_KINDS
    return citation.is_greek and jurisdiction == GREECE


def _in_title(title: str, wording: RelationWording, is_eu: bool) -> Iterator[Found]:
    verbs = list((wording.eu_verbs if is_eu else wording.national_verbs).finditer(title))
    citations = list(citations_in(title)) if verbs else []
    if wording.is_verb_last:
        return _before_verbs(title, verbs, citations)
    return _after_verbs(title, verbs, citations, wording)


def _after_verbs(
    title: str, verbs: list[re.Match[str]], citations: list[Citation], wording: RelationWording
) -> Iterator[Found]:
    """A verb governs the acts up to the next verb, unless it stands in another act's title."""
    kinds: list[RelationType] = []  # several, as in "amending and correcting"
    named: list[Citation] = []
    for verb, end in zip(verbs, [*(verb.start() for verb in verbs[1:]), len(title)], strict=False):
        if named and (verb.lastgroup == "applies" or not wording.is_joined(title[: verb.start()])):
            continue
        kinds.append(_type_of(verb))
        governed = [citation for citation in citations if verb.start() < citation.start < end]
        lead = title[verb.end() : governed[0].start if governed else end]
        if named and wording.that_act.search(lead):
            governed = named[:1]
        elif not governed:
            kinds = kinds if says_nothing(lead.partition(" ")[2]) else []
            continue
        named = list(wording.listed(title, governed))
        is_mention = len(lead) > VERB_REACH or MENTION.search(lead[-JOINT_CHARACTERS:])
        for kind in kinds:
            if kind in ("supplements", "transposes") or not is_mention:
                effect = "amends" if kind == "repeals" and PART.search(lead) else kind
                yield from ((effect, citation) for citation in named)
        kinds = []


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


def _in_articles(document: Document, wording: RelationWording, is_eu: bool) -> Iterator[Placed]:
    """And in the annexes, to which an act that amends many others leaves its amendments."""
    text, pieces = document.text, [piece for piece in document.outline.pieces if piece.kind != "preamble"]
    start = pieces[0].start if pieces else len(title_of(document))
    cues = _cues(text, wording.participles, start, len(text))
    if not is_eu:
        cues = sorted(cues + _cues(text, wording.transposed, 0, len(text)))
    done = 0
    for place, kind in cues:
        if place >= done:
            statement, done = _statement(text, place, kind, wording, wording.auxiliary)
            location = _location(pieces, place) if statement else None
            yield from ((found, location) for found in statement)
    for piece in pieces:
        if piece.heading and "/" in piece.heading and piece.kind == "article":  # Repeal of Directive 95/46/EC
            in_heading = _in_title(_without_asides(piece.heading), wording, is_eu)
            location = name_of(piece.kind, piece.number)
            yield from ((found, location) for found in in_heading if found[0] != "supplements")


def _in_recitals(document: Document, wording: RelationWording) -> Iterator[Placed]:
    """Only "should be repealed" and the like, which tell of the articles that an excerpt lacks."""
    text, recitals = document.text, document.outline.recitals
    if not recitals:
        return
    for place, kind in _cues(text, wording.announced, recitals[0][0], recitals[-1][0] + SENTENCE_REACH):
        _, number = recitals[bisect_right(recitals, place, key=lambda recital: recital[0]) - 1]
        statement, _ = _statement(text, place, kind, wording, None)
        yield from ((found, f"recital {number}") for found in statement)


def _cues(text: str, phrases: list[Cue], start: int, end: int) -> list[tuple[int, RelationType]]:
    """Where the phrases stand. To look for each by itself is many times faster than one pattern."""
    found: list[tuple[int, RelationType]] = []
    for phrase, kind in phrases:
        place, most = text.find(phrase, start, end), len(found) + MOST_CUES
        while place >= 0 and len(found) < most:
            found.append((place, kind))
            place = text.find(phrase, place + 1, end)
    return sorted(found)


def _location(pieces: list[Piece], place: int) -> str | None:
    number = bisect_right(pieces, place, key=lambda piece: piece.start)
    piece = pieces[number - 1] if number else None
    return name_of(piece.kind, piece.number) if piece and place < piece.end else None


def _statement(
    text: str, place: int, kind: RelationType, wording: RelationWording, auxiliary: re.Pattern[str] | None
) -> tuple[list[Found], int]:
    """What the sentence with the verb at `place` does, and up to where the text has been read."""
    before = text[max(0, place - SENTENCE_REACH) : place]
    before = _LINE_END.split(before)[-1] if "/" in before else before.rpartition("\n")[2]
    line = text[place : place + SENTENCE_REACH].partition("\n")[0]
    after, colon, _ = line.replace("N:o", "N.o").partition(":")  # Finnish for "No"
    opens_a_list = kind == "repeals" and bool(colon)
    if not (opens_a_list or "/" in before or "/" in after):
        return [], place + len(after)
    before = _SENTENCE_END.split(_ASIDE.sub(" ", before))[-1]
    if _QUOTATION.search(before):  # these are the words of the act that is amended
        return [], place + len(after)
    subject = plain(before)
    if auxiliary and kind != "transposes" and not auxiliary.search(subject, len(subject) - VERB_REACH):
        return [], place
    after = _SENTENCE_END.split(_ASIDE.sub(" ", after))[0]
    sentence = f"{subject} {plain(_QUOTATION.split(after)[0])}"
    citations, done = list(citations_in(sentence)), place + len(after)
    if kind == "transposes":
        directives = [each for each in citations if each.kind in TRANSPOSED_KINDS]
        return [(kind, each) for each in wording.listed(sentence, directives)], done
    if opens_a_list and not citations:
        return _repealed_items(text, place + len(after), wording)
    subjects = [each for each in citations if each.start < len(subject)]
    if auxiliary and not (subjects or says_nothing(subject) or PART.search(subject)):
        return [], done  # "The fee is added to the costs in Directive A", unlike "This point is added to it"
    return _changed(sentence, subjects or citations, kind, wording), done


def _changed(
    sentence: str, citations: list[Citation], kind: RelationType, wording: RelationWording
) -> list[Found]:
    """Passes over "Without prejudice to Directive A,". To repeal an act's article is to amend that act."""
    clauses = (sentence[: citation.start].rpartition(",")[2] for citation in citations)
    first = next((number for number, clause in enumerate(clauses) if not MENTION.search(clause)), None)
    if first is None or (first and not wording.is_joined(sentence[: citations[first].start])):
        return []
    found: list[Found] = []
    start, effect = citations[first - 1].end if first else 0, kind
    for citation in wording.listed(sentence, citations[first:]):
        lead = sentence[start : citation.start]
        if kind == "repeals" and not (found and says_nothing(lead)):
            effect = "amends" if _names_a_part(lead) else kind
        found.append((effect, citation))
        start = citation.end
    return found


def _names_a_part(lead: str) -> bool:
    """Of the act that follows, unlike the opening "Without prejudice to Article 5,"."""
    part = PART.search(lead)
    if part and MENTION.search(lead, 0, part.start()) and "," in lead[part.end() :]:
        part = PART.search(lead, lead.index(",", part.end()))
    return part is not None


def _repealed_items(text: str, start: int, wording: RelationWording) -> tuple[list[Found], int]:
    """The acts of the list after the next colon. It ends with its first line that is a whole sentence."""
    start = text.index(":", start) + 1
    found: list[Found] = []
    for line in text[start : start + LIST_CHARACTERS].split("\n"):
        mark = _ITEM.match(line)
        item = line[mark.end() :] if mark else line
        if item.strip() and "/" not in item and not mark:
            break
        for sentence in map(plain, _ASIDE.sub(" ", item).split(";")):
            found += _changed(sentence, list(citations_in(sentence)), "repeals", wording)
        start += len(line) + 1
        is_last = item.rstrip().endswith(".") and not text.startswith("\n", start)
        if is_last and not (mark and _is_same_list(mark[0], text[start : start + 8])):
            break
    return found, start


def _is_same_list(mark: str, next_line: str) -> bool:
    """After "(b) ….", "(c)" goes on with the list, but "2." opens the next paragraph."""
    following = _ITEM.match(next_line)
    return following is not None and following[0][0].isdigit() == mark[0].isdigit()
