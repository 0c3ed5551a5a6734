"""Results as a spreadsheet for editors, a row for each and for each part, and the decisions in it."""

import heapq
import json
import re
import sys
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from lexstream.pipelines.corpora.sheets import Cell, UnreadableError, read_sheet, write_sheet
from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.decisions import WHOLE, Action, Scope
from lexstream.schemas.results import Label, Result
from lexstream.workers.decisions.deciding import Decider, DecisionRequest, OutdatedError, signature
from lexstream.workers.decisions.views import DocumentUnderReview, Revision
from lexstream.workers.errors import OutageError

EDITED = ["labels", "decision", "reason", "by"]
SHOWN = ["status", "scores", "alternatives", "evidence", "celex", "language", "published", "url", "metadata"]
COLUMNS = ["title", *EDITED, *SHOWN, "document", "model", "revision", "part"]
NEEDED = {"document", "labels", "revision"}
ACTIONS: dict[str, Action] = {
    **dict.fromkeys(["approve", "approved", "ok", "yes"], "approve"),
    **dict.fromkeys(["correct", "corrected"], "correct"),
    "undo": "undo",
}
NO_LABEL = "none"
ALTERNATIVES = 3


class ImportedRow(NamedTuple):
    """What became of one row of a sheet."""

    place: str  # such as "row 7"
    document: str
    outcome: Literal["recorded", "unchanged", "stale", "invalid"]
    remark: str = ""
    is_forwarded: bool = True
    notes: Sequence[str] = ()
    after: DocumentUnderReview | None = None


def write_review_sheet(
    results: Iterable[Result], file: Path, limit: int | None = None, *, most_doubtful_first: bool = False
) -> int:
    """Returns the number of results."""
    check_sheet_name(file)
    ranked = ((-_doubt(result) if most_doubtful_first else 0, _rows(result)) for result in results)
    chosen = heapq.nsmallest(limit or sys.maxsize, ranked, key=lambda pair: pair[0])
    write_sheet(file, COLUMNS, ([row[column] for column in COLUMNS] for _, rows in chosen for row in rows))
    return len(chosen)


def import_review_sheet(
    decider: Decider, file: Path, by: str, reason: str | None, *, dry_run: bool, trusts_names: bool = True
) -> Iterator[ImportedRow]:
    """`by` and `reason` are for the rows that leave theirs empty. A row that fails stops no other.

    Without `trusts_names`, `by` signs every row.
    """
    seen: dict[tuple[str, str, Scope], str] = {}
    for place, row in _read(file):
        document = row["document"]
        try:
            action = _action(row)
            if action is None:
                yield ImportedRow(place, document, "unchanged")
                continue
            scope = _scope(row)
            first = seen.setdefault((document, row["model"], scope), place)
            if first != place:
                raise LexstreamError(f"{first.capitalize()} has a decision on this document too.")
            request = DecisionRequest(
                action,
                (row["by"] if trusts_names else None) or by,
                row["reason"] or reason,
                _typed_labels(decider, row) if action == "correct" else None,
                seen=Revision.parse(row["revision"].rpartition("-")[0]),
                scope=scope,
            )
            done = decider.decide(document, row["model"] or None, request, dry_run=dry_run)
        except OutageError:
            raise
        except LexstreamError as error:
            is_stale = isinstance(error, OutdatedError)
            yield ImportedRow(place, document, "stale" if is_stale else "invalid", str(error))
        else:
            remark = signature(done.decision).rpartition(" at ")[0]
            yield ImportedRow(
                place,
                document,
                "recorded" if done.is_new else "unchanged",
                remark,
                done.is_forwarded,
                done.notes,
                done.after,
            )


def check_sheet_name(file: Path) -> None:
    """Before any time goes into its rows."""
    if file.suffix.lower() not in (".xlsx", ".csv"):
        raise LexstreamError(f"Cannot tell the format of {file}: its name must end in .xlsx or .csv.")
    if not file.parent.is_dir():
        raise LexstreamError(f"Cannot write {file}: its folder does not exist.")


def _doubt(result: Result) -> float:
    if result.review_state != "none":
        return 0
    return 2 if result.earlier_review else result.doubt


def _rows(result: Result) -> list[dict[str, Cell]]:
    whole = _row(result)
    rows = [whole]
    for number, part in enumerate(result.parts, 1):
        own: dict[str, Cell] = {"part": number, "title": part.title, "status": str(part.review or "")}
        rows.append(whole | _label_cells(result, Scope(number)) | own | {"alternatives": None})
    return rows


def _label_cells(result: Result, scope: Scope) -> dict[str, Cell]:
    labels = (scope.piece_in(result) or result).labels
    paths = "\n".join(" > ".join(label.path) for label in labels)
    return {
        "labels": paths,
        "scores": "\n".join(f"{label.path[-1]}: {label.score:.0%}" for label in labels),
        "evidence": "\n".join(line for label in labels for line in _evidence(label)),
        "revision": f"{Revision.of_result(result, scope)}-{_checksum(paths)}",
    }


def _row(result: Result) -> dict[str, Cell]:
    document = result.document
    chosen = {step for label in result.labels for step in label.path_ids}
    others = (each for level in result.ranking for each in level if each.id not in chosen)
    likeliest = sorted(others, key=lambda each: -each.score)[:ALTERNATIVES]
    return dict[str, Cell](
        dict.fromkeys([*EDITED, "part"]),
        **document.model_dump(mode="json", include={"title", "celex", "language", "published", "url"}),
        **_label_cells(result, WHOLE),
        status=_status(result),
        alternatives="\n".join(f"{' > '.join(each.path)} ({each.score:.0%})" for each in likeliest),
        metadata=json.dumps(document.metadata, ensure_ascii=False) if document.metadata else None,
        document=_quoted_if_odd(document.id),
        model=result.model_name,
    )


def _quoted_if_odd(document_id: str) -> str:
    """A spreadsheet keeps neither control characters nor a closing space."""
    is_odd = not document_id.isprintable() or document_id.endswith(" ")
    return json.dumps(document_id) if is_odd else document_id


def _unquoted(cell: str) -> str:
    with suppress(ValueError):
        return json.loads(cell) if cell.startswith('"') else cell
    return cell


def _status(result: Result) -> str:
    if result.error:
        return f"rejected: {result.error.message}"
    lines = [str(result.review)] if result.review else []
    lines += ["needs review"] if result.needs_review else []
    earlier = result.earlier_review
    if earlier:
        paths = "; ".join(" > ".join(label.path) for label in earlier.labels) or NO_LABEL
        lines.append(f"an earlier text was {earlier.state} by {earlier.by}: {paths}")
    return "\n".join([*lines, *(warning.message for warning in result.warnings)])


def _evidence(label: Label) -> Iterator[str]:
    for passage in label.evidence:
        place = f" ({passage.location})" if passage.location else ""
        yield f"{label.path[-1]}{place}: {' '.join(passage.text.split())}"


def _checksum(labels: str) -> str:
    """Shows whether the cell was edited, whatever a program has done to its spaces and signs."""
    words = re.findall(r"\w+", unicodedata.normalize("NFC", labels).casefold())
    return f"{zlib.crc32(' '.join(words).encode()):08x}"


def _read(file: Path) -> Iterator[tuple[str, dict[str, str]]]:
    def names(cells: list[str]) -> list[str]:
        return [cell.strip().lower() for cell in cells]

    try:
        sheet = read_sheet(file, lambda cells: {"document", "labels"} <= set(names(cells)))
    except (UnreadableError, OSError, UnicodeError) as error:
        raise LexstreamError(f"Cannot read {file}: {error}.") from error
    header = names(sheet.header) if sheet else []
    lacking = ", ".join(sorted(NEEDED.difference(header)))
    if sheet is None or lacking:
        raise LexstreamError(f"{file} lacks these columns of `lexstream review export`: {lacking}.")
    twice = [name for name in (*EDITED, *NEEDED, "model", "part") if header.count(name) > 1]
    if twice:
        raise LexstreamError(f"{file} has two columns named {twice[0]}.")
    for number, cells in sheet.rows:
        row = dict.fromkeys(COLUMNS, "") | dict(zip(header, map(str.strip, cells), strict=True))
        yield f"{sheet.unit} {number}", row | {"document": _unquoted(row["document"])}


def _scope(row: dict[str, str]) -> Scope:
    if not re.fullmatch(r"[0-9]{0,9}", row["part"]):
        raise LexstreamError(f"The part {row['part'][:40]!r} is not a number. Leave it as it was exported.")
    return Scope(int(row["part"])) if row["part"] else WHOLE


def _action(row: dict[str, str]) -> Action | None:
    """Edited labels are a correction, also where the row says to approve them."""
    if not row["revision"]:
        raise LexstreamError("It has no revision, so it is not a row that lexstream exported.")
    is_edited = _checksum(row["labels"]) != row["revision"].rpartition("-")[2].lower()
    action = ACTIONS.get(row["decision"].lower())
    if row["decision"] and action is None:
        raise LexstreamError(f"The decision {row['decision'][:40]!r} is not approve, correct or undo.")
    if is_edited and action == "undo":
        raise LexstreamError("It says undo, but its labels were edited. Choose one.")
    if action == "correct" and not is_edited:
        raise LexstreamError("It says correct, but its labels are as exported. Edit them, or write approve.")
    if (row["reason"] or row["by"]) and not (action or is_edited):
        raise LexstreamError("It has a reason or a name, but no decision. Edit its labels, or write approve.")
    return "correct" if is_edited else action


def _typed_labels(decider: Decider, row: dict[str, str]) -> list[str]:
    """One a line. Semicolons, bars and commas also part them, unless they belong to a name."""
    if not row["labels"]:
        raise LexstreamError(f"Its labels are empty. If no label is right, write {NO_LABEL}.")
    finder = decider.finder(row["model"] or decider.look_up(row["document"], None).model.name)
    if row["labels"].lower() == NO_LABEL and not finder.matches(NO_LABEL):
        return []

    def parted(text: str, signs: str) -> list[str]:
        if not signs or finder.matches(text):
            return [text]
        pieces = [piece for each in text.split(signs[0]) if each.strip() for piece in parted(each, signs[1:])]
        return pieces if signs[0] != "," or all(map(finder.matches, pieces)) else [text]

    return [label for line in row["labels"].splitlines() if line.strip() for label in parted(line, ";|,")]
