"""How two models' results differ: summed up in memory that does not grow with them, and shown as tables."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel

from lexstream.pipelines.models.inputs import spelled
from lexstream.schemas.corpus import LabelPath, with_ancestors
from lexstream.schemas.results import ModelInfo, Result
from lexstream.workers.archive.results import same_labels
from lexstream.workers.storage.records import digest_path
from lexstream.workers.subscriptions.roster import Subscriptions

EXAMPLES = 50


class ResultPair(NamedTuple):
    """One document, as each model sees it."""

    before: Result
    after: Result
    decided: Result | None = None  # an editor's, which stands whichever model serves


class LabelShift(BaseModel):
    """In documents. A label counts for its ancestors too."""

    label: str
    before: int = 0
    gained: int = 0
    lost: int = 0


class SubscriptionShift(BaseModel):
    """In documents."""

    name: str
    gained: int = 0
    lost: int = 0
    relabelled: int = 0  # it takes them either way


class Agreement(BaseModel):
    """Of one model with the editors."""

    same: int = 0  # documents with exactly their labels
    f1: float = 0  # percent, over labels and their ancestors


class ChangedDocument(BaseModel):
    """A document whose labels would change, shown as an example."""

    id: str
    title: str | None
    before: list[str]
    after: list[str]


class Comparison(BaseModel):
    """What would change if one model served in place of another."""

    before: str
    after: str
    documents: int = 0
    sampled_from: int | None = None  # if they are a sample: how many there are in all
    changed: int = 0  # never one that an editor has decided
    changed_at_top: int = 0  # in their top-level labels
    review_before: int = 0  # documents that need review
    review_after: int = 0
    rejected_before: int = 0
    rejected_after: int = 0
    decided: int = 0
    agreement_before: Agreement | None = None
    agreement_after: Agreement | None = None
    labels: list[LabelShift] = []  # those that move, the most first
    subscriptions: list[SubscriptionShift] = []
    examples: list[ChangedDocument] = []  # a fixed, arbitrary choice


class ChangeTally:
    """Adds up pairs of results into a `Comparison`."""

    def __init__(self, before: str, after: str, slot: str, subscriptions: Subscriptions) -> None:
        """Filters see both results as those of the model named `slot`, whatever their cause."""
        self._totals, self._model = Comparison(before=before, after=after), ModelInfo(name=slot, version="")
        self._filters = subscriptions.filters()
        self._shifts = {
            each.name: SubscriptionShift(name=each.name) for each in self._filters.subscriptions.values()
        }
        self._labels: dict[LabelPath, Counter[str]] = defaultdict(Counter)
        self._changed_within: set[str] = set()
        self._agreements = Counter[str](), Counter[str]()

    def add(self, pair: ResultPair) -> None:
        before, after, decided = pair
        totals = self._totals
        totals.documents += 1
        if decided:
            totals.decided += 1
            for counts, result in zip(self._agreements, (before, after), strict=True):
                given, right = _paths(result), _paths(decided)
                counts.update(
                    same=int(given == right), shared=len(given & right), all=len(given) + len(right)
                )
            before = after = decided
        totals.review_before += before.needs_review
        totals.review_after += after.needs_review
        totals.rejected_before += before.type == "rejected"
        totals.rejected_after += after.type == "rejected"
        is_changed = not same_labels(before, after)
        self._add_labels(_paths(before), _paths(after))
        self._add_subscriptions(self._takers(before), self._takers(after), is_changed)
        if is_changed:
            totals.changed += 1
            totals.changed_at_top += any(len(path) == 1 for path in _paths(before) ^ _paths(after))
            self._add_example(before, after)

    def comparison(self) -> Comparison:
        moved = (
            LabelShift(label=spelled(path), **counts)
            for path, counts in self._labels.items()
            if counts["gained"] or counts["lost"]
        )
        before, after = (_agreement(counts) if self._totals.decided else None for counts in self._agreements)
        return self._totals.model_copy(
            update={
                "labels": sorted(moved, key=lambda shift: (-shift.gained - shift.lost, shift.label)),
                "subscriptions": list(self._shifts.values()),
                "agreement_before": before,
                "agreement_after": after,
            }
        )

    def _add_labels(self, before: set[LabelPath], after: set[LabelPath]) -> None:
        for kind, paths in {"before": before, "gained": after - before, "lost": before - after}.items():
            for path in paths:
                self._labels[path][kind] += 1

    def _add_subscriptions(self, before: set[str], after: set[str], is_changed: bool) -> None:
        for name in before | after:
            shift = self._shifts[name]
            shift.gained += name not in before
            shift.lost += name not in after
            shift.relabelled += is_changed and name in before and name in after

    def _takers(self, result: Result) -> set[str]:
        if result.type == "withdrawn":
            return set()
        in_slot = result.model_copy(update={"model": self._model})
        return self._filters.unfiltered.union(self._filters.takers_of_content(in_slot))

    def _add_example(self, before: Result, after: Result) -> None:
        """Chosen by the id's hash, since the first of a listing all come from one folder.

        Those whose own labels change come before those that change only in a part or an article.
        """
        document, examples = after.document, self._totals.examples
        examples.append(
            ChangedDocument(
                id=document.id, title=document.title, before=_said(before, after), after=_said(after, before)
            )
        )
        if _paths(before) == _paths(after) and before.type == after.type:
            self._changed_within.add(document.id)
        examples.sort(key=lambda example: (example.id in self._changed_within, digest_path(example.id)))
        del examples[EXAMPLES:]


def compare(
    pairs: Iterable[ResultPair], before: str, after: str, slot: str, subscriptions: Subscriptions
) -> Comparison:
    tally = ChangeTally(before, after, slot, subscriptions)
    for pair in pairs:
        tally.add(pair)
    return tally.comparison()


def _paths(result: Result) -> set[LabelPath]:
    return with_ancestors([tuple(label.path) for label in result.labels])


def _agreement(counts: Counter[str]) -> Agreement:
    return Agreement(same=counts["same"], f1=round(200 * counts["shared"] / max(counts["all"], 1), 1))


def _said(result: Result, other: Result) -> list[str]:
    if result.type != "classified":
        return [f"rejected ({result.error.code})" if result.error else "no result"]
    lines = [f"{label.score:.2f}  {spelled(tuple(label.path))}" for label in result.labels] or ["no label"]
    if _paths(result) == _paths(other) and other.type == result.type:
        own, others = ({tuple(label.path) for label in each.piece_labels} for each in (result, other))
        lines += [f"in parts or articles: {spelled(path)}" for path in sorted(own - others)]
        if own == others:
            lines.append("(its ids, parts or articles differ)")
    return lines


class ReportTable(NamedTuple):
    """One table of a comparison, for the terminal or a page."""

    title: str
    headings: list[str]
    rows: Sequence[Sequence[object]]  # a cell may be a list of lines


def headline(comparison: Comparison) -> str:
    share = comparison.changed / max(comparison.documents, 1)
    return (
        f"{comparison.changed} of {comparison.documents} results would change ({share:.1%}), "
        f"{comparison.changed_at_top} of them at the top level."
    )


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    c = comparison
    figures: list[Sequence[object]] = [
        ("Need review", c.review_before, c.review_after),
        ("Rejected", c.rejected_before, c.rejected_after),
    ]
    if c.agreement_before and c.agreement_after:
        both = c.agreement_before, c.agreement_after
        figures.append((f"Same labels as editors, of {c.decided} decided", *(each.same for each in both)))
        figures.append(("F1 against editors, in percent", *(each.f1 for each in both)))
    yield ReportTable("The two models", ["Documents", c.before, c.after], figures)
    if c.labels:
        rows = [(e.label, e.before, e.gained, e.lost, e.before + e.gained - e.lost) for e in c.labels]
        headings = ["Label", "Before", "Gains", "Loses", "After"]
        yield ReportTable("Labels that gain and lose documents", headings, rows)
    if c.subscriptions:
        touched = [(each.name, each.gained, each.lost, each.relabelled) for each in c.subscriptions]
        headings = ["Subscription", "Gains", "Loses", "Keeps, with other labels"]
        yield ReportTable("Subscriptions", headings, touched)
    if c.examples:
        examples = [(list(filter(None, [e.title, e.id])), e.before, e.after) for e in c.examples]
        yield ReportTable("Examples", ["Example", c.before, c.after], examples)


def render_comparison(comparison: Comparison, notes: Sequence[str]) -> str:
    loaders = [
        PackageLoader(package, ".")
        for package in ("lexstream.workers.comparing", "lexstream.pipelines.evaluation")
    ]
    environment = Environment(
        loader=ChoiceLoader(loaders), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template("comparison.html").render(
        comparison=comparison, headline=headline(comparison), notes=notes, tables=tables(comparison)
    )
