"""Topics in a spreadsheet, and in Annif's vocabulary TSV."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lexstream.pipelines.corpora.annif import bare_uri
from lexstream.pipelines.corpora.sheets import Sheet, UnreadableError, read_sheet
from lexstream.pipelines.corpora.taxonomies.tree import TopicEntry, tidy
from lexstream.pipelines.text.language import language_code
from lexstream.pipelines.text.normalise import fold
from lexstream.schemas.codes import LANGUAGES
from lexstream.schemas.corpus import LabelPath

HEADINGS = {  # without case, accents, spaces and signs. Of several, the first counts.
    "name": "name topicname topictitle topic topics label preflabel subject term heading title category "
    "bezeichnung thema nom ονομα θεμα",
    "id": "id topicid code notation identifier topicno topicnr topicnumber κωδικοσ",
    "uri": "uri",
    "parent": "parentid parentcode parent parenttopic parentname broader",
    "description": "description definition scopenote scope beschreibung περιγραφη",
    "keywords": "keywords keyword synonyms altlabels altlabel stichworter λεξεισκλειδια",
    "maps_from": "mapsfrom",
}
JOINED = ("description", "keywords")  # all of such columns count
LEVEL_HEADINGS = (("category", "subcategory"), ("topic", "subtopic", "subsubtopic"), ("category", "topic"))
LEVELS_WITH_NAME = (("name", "subtopic"),)
SUGGESTIONS = "suggested"  # opens the heading of a column that is for people only
_KINDS = {alias: (kind, rank) for kind, text in HEADINGS.items() for rank, alias in enumerate(text.split())}
_BETWEEN_ITEMS = re.compile(r"[,;|\n]")
_DECIMAL_COMMA = re.compile(r"[1-9]\d?,\d\d?")

log = logging.getLogger(__name__)


class TopicColumn(NamedTuple):
    """What one column of a sheet of topics holds."""

    kind: str  # a key of `HEADINGS`, "level", or "" for any other
    rank: int
    language: str
    number: int


def read(path: Path, language: str) -> list[TopicEntry]:
    sheet = read_sheet(path, _is_plainly_header) or read_sheet(path, _is_header)
    if sheet is None:
        raise UnreadableError(
            "found no header row with a column `name`, or with `level 1`, `level 2`. "
            "A list of topics is CSV, xlsx, SKOS as Turtle or RDF/XML, or Annif's TSV"
        )
    columns = _used(sheet, language)
    unused = set(range(len(sheet.header))) - {column.number for column in columns}
    headings = [sheet.header[n].strip() or f"column {n + 1}" for n in sorted(unused) if _is_filled(sheet, n)]
    ignored = [heading for heading in headings if not heading.startswith(SUGGESTIONS)]
    if ignored:
        log.warning("%s: these columns are not used: %s.", path, ", ".join(ignored))
    entries = list(_entries(sheet, columns))
    if entries and all(entry.steps[-1].isdecimal() for entry in entries):
        raise UnreadableError(
            "the topics' names are all numbers. Give the column of names the heading `name`"
        )
    ids = {entry.id for entry in entries if entry.id}
    is_flat = not any(entry.parent or entry.steps[1:] for entry in entries)
    if is_flat and any(id_.rpartition(".")[0] in ids for id_ in ids):
        log.warning(
            "%s: the ids suggest levels, but without a column `parent` the topics stand side by side.", path
        )
    return entries


def read_annif(text: str) -> list[TopicEntry]:
    """No header: a URI, a name and, optionally, a notation."""
    entries = []
    for number, line in enumerate(text.split("\n"), 1):
        uri, name, notation, *_ = map(tidy, [*line.split("\t"), "", ""])
        if name:
            entries.append(TopicEntry(f"line {number}", (name,), id=notation, uri=bare_uri(uri)))
        elif uri:
            raise UnreadableError(f"line {number}: Annif's format needs a URI, a tab, and a name")
    return entries


def main_language(languages: Sequence[str], wanted: str) -> str:
    """That of the names in paths. `languages` come best first; "" stands for names that state none."""
    if wanted and wanted not in languages:
        raise UnreadableError(f"it has no names in the language {wanted}")
    return wanted or next((each for each in ("", "en") if each in languages), languages[0])


def _is_plainly_header(cells: list[str]) -> bool:
    """Sought first, since a title such as "Topics" or "Subject, version 3" may stand above it."""
    known = [column for column in _columns(cells) if column.kind and column.rank < len(_KINDS)]
    return _is_header(cells) and (len(known) > 1 or "name" in map(_plain, cells))


def _is_header(cells: list[str]) -> bool:
    """A title row may say "Topics", so beside empty cells a lone heading must say "name"."""
    filled = [cell for cell in cells if cell.strip()]
    if len(filled) == 1 and len(cells) > 1 and _plain(filled[0]) in ("topics", "title"):
        return False
    return any(column.kind in ("name", "level") for column in _columns(cells))


def _columns(header: list[str]) -> list[TopicColumn]:
    plain = list(map(_plain, header))
    usable = LEVELS_WITH_NAME if "name" in plain else LEVEL_HEADINGS
    levels = next((names for names in usable if {*names[:2]} <= {*plain}), ())
    return [
        TopicColumn("level", levels.index(plain[n]), "", n) if plain[n] in levels else _column(heading, n)
        for n, heading in enumerate(header)
    ]


def _column(heading: str, number: int) -> TopicColumn:
    plain = _plain(heading)
    level = re.fullmatch(r"(?:level|l|ebene|niveau|επιπεδο)(\d)", plain)
    if level:
        return TopicColumn("level", int(level[1]), "", number)
    if plain in _KINDS:
        return TopicColumn(*_KINDS[plain], "", number)
    words = re.findall(r"[^\W_]+", fold(heading))
    for kind, language in ((words[:-1], words[-1:]), (words[1:], words[:1]), (words[:1], words[1:2])):
        if _KINDS.get("".join(kind), [""])[0] in ("name", *JOINED) and language not in ([], ["id"]):
            with suppress(ValueError):
                return TopicColumn(*_KINDS["".join(kind)], language_code(language[0]), number)
    return (
        TopicColumn("name", len(_KINDS), plain, number)
        if plain in LANGUAGES
        else TopicColumn("", 0, "", number)
    )


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", fold(heading))


def _used(sheet: Sheet, language: str) -> list[TopicColumn]:
    """The main names' column comes out with no language, as well as with its own."""
    best: dict[tuple[str, str, int], TopicColumn] = {}
    for column in sorted(column for column in _columns(sheet.header) if column.kind):
        variety = column.number if column.kind in JOINED else column.rank if column.kind == "level" else 0
        first = best.setdefault((column.kind, column.language, variety), column)
        heading = sheet.header[column.number].strip()
        is_other_name = column.kind == "name" and _plain(heading) != _plain(sheet.header[first.number])
        if first.number != column.number and first.rank == column.rank and not is_other_name:
            place = f"{sheet.unit} {sheet.header_number}"
            raise UnreadableError(f"{place}: the header has several columns named `{heading}`")
    names = {
        each.language: each for each in sorted(best.values(), key=lambda c: c.number) if each.kind == "name"
    }
    if language or (names and not any(kind == "level" for kind, _, _ in best)):
        best["name", "", 0] = names[main_language(list(names), language)]._replace(language="")
    return sorted(best.values())


def _is_filled(sheet: Sheet, number: int) -> bool:
    return any(cells[number].strip() for _, cells in sheet.rows)


def _entries(sheet: Sheet, columns: list[TopicColumn]) -> Iterator[TopicEntry]:
    above: LabelPath = ()
    for number, cells in sheet.rows:
        place = f"{sheet.unit} {number}"
        own = {kind: [cells[c.number] for c in columns if c.kind == kind] for kind in (*HEADINGS, "level")}
        names = {c.language: tidy(cells[c.number]) for c in columns if c.kind == "name"}
        if not any(cells[column.number].strip() for column in columns):
            continue
        name = names.pop("", "")
        if not (name or any(own["level"])):  # a vocabulary may not be translated in full
            name = next(filter(None, names.values()), "")
        above = _levels(list(map(tidy, own["level"])), above, place) or (above if name else ())
        steps = above if above[-1:] == (name,) else (*above, *_items([name], re.compile(" > ")))
        if not steps:
            raise UnreadableError(f"{place}: the topic has no name")
        yield TopicEntry(
            place,
            steps,
            id=tidy("".join(own["id"])),
            uri=bare_uri("".join(own["uri"])),
            parent=bare_uri(tidy("".join(own["parent"]))),
            description=tidy(" ".join(own["description"])),
            keywords=_items(own["keywords"]),
            names={language: name for language, name in names.items() if name},
            maps_from=_codes("".join(own["maps_from"]).strip(), place),
        )


def _levels(names: list[str], above: LabelPath, place: str) -> LabelPath:
    """Empty cells on the left stand for those of the row above, as do merged ones."""
    filled = [depth for depth, name in enumerate(names) if name]
    if not filled:
        return ()
    if filled[0] > len(above) or len(filled) != filled[-1] - filled[0] + 1:
        raise UnreadableError(f"{place}: level {filled[-1] + 1} is filled in, but a level above it is empty")
    return (*above[: filled[0]], *filter(None, names))


def _codes(cell: str, place: str) -> list[str]:
    if _DECIMAL_COMMA.fullmatch(cell):
        raise UnreadableError(
            f"{place}: `maps_from` {cell!r} may be two codes, or one that became a number. Format the "
            "column as text, write a code as 07.40, and put a semicolon between codes"
        )
    return _items([cell])


def _items(cells: Iterable[str], between: re.Pattern[str] = _BETWEEN_ITEMS) -> list[str]:
    return [item for cell in cells for item in map(tidy, between.split(cell)) if item]
