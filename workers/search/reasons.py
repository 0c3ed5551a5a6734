"""Says why a search found a result, where its row would not show that by itself."""

from collections.abc import Iterator

from lexstream.pipelines.acts.citations import acts_of, citation_of
from lexstream.schemas.documents import name_of
from lexstream.schemas.results import Label, Result
from lexstream.workers.search.index import ResultFilter
from lexstream.workers.search.places import year_in_number
from lexstream.workers.search.words import TypedSearch, words_of

MOST_PLACES = 3


def reasons_for(result: Result, wanted: ResultFilter, typed: TypedSearch) -> list[str]:
    """Each of the filter's labels is `MODEL:ID`."""
    reasons = [*_by_words(result, typed), *_by_labels(result, set(wanted.label))]
    if (wanted.published_from or wanted.published_to) and not result.document.published:
        reasons.append(f"It has no date, and its number is of {year_in_number(result)}")
    return reasons


def _by_words(result: Result, typed: TypedSearch) -> Iterator[str]:
    document = result.document
    cited = sorted(acts_of(result).intersection(typed.acts))
    if cited:
        holds = any(part.act == cited[0] for part in result.parts)
        yield f"It {'holds' if holds else 'is'} {citation_of(cited[0])}"
        return
    places = {
        "title": document.title or "",
        "number": f"{document.citation or ''} {document.celex or ''}",
        "file name": document.id.rpartition("/")[2],
    }
    places |= {f"act {number} of the file": part.title for number, part in enumerate(result.parts, 1)}
    told: set[tuple[str, ...]] = set()
    for place, text in places.items():
        found = {tuple(words_of(word)): word for word in typed.found_in(text, document.language)}
        words = [word for folded, word in found.items() if folded not in told]
        told.update(found)
        if words:
            yield f"{place.capitalize()}: {', '.join(words)}"


def _by_labels(result: Result, wanted: set[str]) -> Iterator[str]:
    def matching(labels: list[Label]) -> list[str]:
        return [
            (label.names or label.path)[-1]
            for label in labels
            if any(f"{result.model_name}:{step}" in wanted for step in (label.id, *label.path_ids))
        ]

    own = matching(result.labels)
    places = [f"act {number}" for number, part in enumerate(result.parts, 1) if matching(part.labels)]
    places += [name_of(each.kind, each.number) for each in result.segments or [] if matching(each.labels)]
    if own:
        yield f"Label: {', '.join(own)}"
    elif places:
        more = f" and {len(places) - MOST_PLACES} more" if places[MOST_PLACES:] else ""
        yield f"The label is on {', '.join(places[:MOST_PLACES])}{more}"
