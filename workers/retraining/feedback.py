"""What editors have taught: their standing decisions, each with the text of its training row.

A row goes with an undo or a purge, and outlasts a deletion, and so does its lesson.
"""

from lexstream.pipelines.training.lessons import Lesson
from lexstream.schemas.corpus import LabelPath
from lexstream.schemas.decisions import Decision
from lexstream.schemas.results import Label, Part
from lexstream.schemas.taxonomy import Taxonomy
from lexstream.workers.decisions.records import Decisions
from lexstream.workers.decisions.training_rows import read_row, row_name


def read_lessons(decisions: Decisions, model: str, taxonomy: Taxonomy) -> list[Lesson]:
    """Oldest first, and one for each text. Labels go by their ids, since a later version may rename them."""
    paths = {node.id: node.path for node in taxonomy.nodes}

    def as_paths(labels: list[Label]) -> list[LabelPath]:
        return [paths.get(label.id, tuple(label.path)) for label in labels]

    def lesson(named: tuple[str, Decision]) -> Lesson | None:
        name, decision = named
        row = read_row(decisions.store, model, name)
        if row is None:
            return None
        act = None if isinstance(decision.piece, Part) else decision.act or row.id or decision.body_sha256
        return Lesson(
            text=row.text,
            language=row.language,
            shown=as_paths(decision.model_labels),
            signed=as_paths(decision.labels),
            group=act or row.id or name,
        )

    oldest_first = sorted(filter(_may_teach, decisions.all_standing(model)), key=lambda each: each.at)
    latest = {row_name(each.text_sha256, each.part): each for each in oldest_first if each.text_sha256}
    return list(filter(None, decisions.store.map(lesson, list(latest.items()))))


def _may_teach(decision: Decision) -> bool:
    """One on a file of several acts does not say which a label is for. No rule applies to off-topic text."""
    reviewed = decision.reviewed
    is_on_one_act = decision.part or not (decision.segment or reviewed.parts)
    is_off_topic = not decision.model_labels and any(each.code == "off_topic" for each in reviewed.warnings)
    return bool(is_on_one_act) and not is_off_topic
