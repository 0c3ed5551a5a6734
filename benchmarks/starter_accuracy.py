"""The accuracy of `eu-directory`, on the test splits: python -m benchmarks.starter_accuracy

It covers each test set, member, language and chapter, the review goals, and whether evidence matters more
to a score than other text does. A level counts only the documents that are labelled that deep.
"""

import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.believed_labels import targets
from benchmarks.starter_cost import STARTER
from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.evaluation.evaluate import evaluate
from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.training.starter import CODED
from tests.release.versions import LAST_RELEASE, released
from tests.support.starter import (
    agreement_with_english,
    classify_rows,
    is_off_topic,
    open_starter,
    rows_of,
    score_drops,
)

HEADING_CHARACTERS = 1_000  # cut from an act that has no "Having regard"


def without_title(row):
    """The text repeats the title in its heading, so everything before the preamble goes."""
    preamble = row.text.find("Having regard", 0, 5 * HEADING_CHARACTERS)
    return row.model_copy(
        update={"title": None, "text": row.text[preamble if preamble >= 0 else HEADING_CHARACTERS :]}
    )


def print_rankings(starter, acts):
    french = rows_of("eu_acts_fr")
    in_french = {row.id for row in french}
    sets = {
        "eu_acts": acts,
        "eu_acts, no title field": [row.model_copy(update={"title": None}) for row in acts],
        "eu_acts, no title or heading": [without_title(row) for row in acts],
        "eu_titles": rows_of("eu_titles"),
        "eu_summaries": rows_of("eu_summaries"),
        "eu_acts_fr": french,
        "the same acts in English": [row for row in acts if row.id in in_french],
        "eu_acts_nl": rows_of("eu_acts_nl"),
    }
    print("| Test set | Documents | R-precision by level | Calibration error by level | Needs review |")
    print("|---|---|---|---|---|")
    for name, rows in sets.items():
        found = evaluate(starter.bundle, rows)
        levels = " / ".join(map(str, found.r_precision))
        error = " / ".join(f"{error:.3f}" for error in found.calibration_error if error is not None)
        review = np.mean([result.needs_review for result in classify_rows(starter, rows)])
        print(f"| {name} | {len(rows)} | {levels} | {error} | {review:.0%} |")


def print_members(starter, _acts):
    """R-precision, as the mean of the first three levels."""
    sets = {name: rows_of(name) for name in CODED}
    members = [member.bundle for member in starter.bundle.decoder.members]
    print(f"\n| | {' | '.join(sets)} | Mean |\n|---|{'---|' * (len(sets) + 1)}")
    with tempfile.TemporaryDirectory() as folder:
        earlier = Bundle.open(released(Path(folder, "code"), LAST_RELEASE).root / STARTER)
        for bundle in (earlier, *members, starter.bundle):
            model = Classifier(bundle)
            means = [fmean(r_precision(model.taxonomy, model.rank(rows), rows)[:3]) for rows in sets.values()]
            name = LAST_RELEASE if bundle is earlier else bundle.manifest.name
            print(f"| {name} |", *(f"{mean:.2f} |" for mean in (*means, fmean(means))))


def print_chapters(starter, acts):
    chapters = starter.taxonomy.nodes[starter.taxonomy.levels[0]]
    given = [{label.path[0] for label in result.labels} for result in classify_rows(starter, acts)]
    true = [{path[0] for path in row.labels} for row in acts]
    print("\n| Chapter | Support | Recall | Precision |\n|---|---|---|---|")
    for (name,) in (chapter.path for chapter in chapters):
        found, wanted = (np.array([name in labels for labels in side]) for side in (given, true))
        print(f"| {name} | {wanted.sum()} | {_share(found[wanted])} | {_share(wanted[found])} |")


def print_review(starter, acts):
    review = evaluate(starter.bundle, acts).review
    print(f"\n{review.wrong} acts have a wrong or missing chapter")
    print("| Flagging | Flagged | Errors caught | Right among the rest |\n|---|---|---|---|")
    outcomes = {"the most doubtful": review.curve[:11:2]} | {
        each.goal.model_dump_json(): [each] for each in review.goals
    }
    for name, points in outcomes.items():
        for point in points:
            print(f"| {name} | {point.flagged}% | {point.caught}% | {point.right}% |")


def print_evidence(starter, acts):
    evidence, *others = score_drops(starter, acts).T
    print(f"Without its evidence the first label's score falls by {evidence.mean():.3f}")
    for name, other in zip(("random text", "the opening"), others, strict=True):
        less, same = np.mean(other < evidence), np.mean(other == evidence)
        print(f"Without {name}, by {other.mean():.3f}: less in {less:.1%} of acts, the same in {same:.1%}")


def print_languages(starter):
    by_language = defaultdict(list)
    for row in rows_of("eurovoc_parallel"):
        by_language[row.language].append(row)
    results = {language: classify_rows(starter, rows) for language, rows in sorted(by_language.items())}
    same = agreement_with_english(starter, rows_of("eurovoc_parallel"))
    print("\n| Language | Top chapter as in English | Needs review | Off topic |\n|---|---|---|---|")
    for language, found in results.items():
        flagged = np.array([result.needs_review for result in found])
        strange = np.array([is_off_topic(result) for result in found])
        print(f"| {language} | {same.get(language, 1):.1%} | {_share(flagged)} | {_share(strange)} |")
    print(
        f"Of {len(by_language['en'])} acts: mean {fmean(same.values()):.1%}, least {min(same.values()):.1%}"
    )


def _share(hits):
    return f"{hits.mean():.0%}" if len(hits) else "n/a"


def main():
    starter, acts = open_starter(), rows_of("eu_acts")
    for report in (print_rankings, print_members, print_chapters, print_review, print_evidence):
        report(starter, acts)
    print_languages(starter)
    targets("test")


if __name__ == "__main__":
    main()
