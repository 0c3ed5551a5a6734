"""The accuracy of the built-in models on the test splits: python -m benchmarks.accuracy [MODEL]...

eu-directory  Each test set, member, language and chapter, the review goals, and whether evidence matters more
              to a score than other text does. A level counts only the documents that are labelled that deep.
eurovoc       Each test set and language.
greek-topics  How often the first volume and chapter are accepted. The acts are model-labelled, and a guess is
              accepted if it is their best label or one of up to two others. The validation acts also fitted
              the blend's weights, so their figures are higher.
"""

import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.believed_labels import targets
from benchmarks.parts import parser_of, run_parts
from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.evaluation.evaluate import evaluate
from lexstream.pipelines.metrics.ranking import r_precision, ranking_scores
from lexstream.pipelines.models.blend.recipe import member_folder
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.training.starter import CODED, INDEXED
from tests.release.versions import LAST_RELEASE, released
from tests.support.greek_acts import accepted_shares, held_out_acts, validation_acts
from tests.support.starter import (
    agreement_with_english,
    classify_rows,
    is_off_topic,
    rows_of,
    score_drops,
)

STARTER = "pipelines/starter/eu-directory"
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


def eu_directory(_, options):
    starter, acts = Classifier(_open("eu-directory", options)), rows_of("eu_acts")
    for report in (print_rankings, print_members, print_chapters, print_review, print_evidence):
        report(starter, acts)
    print_languages(starter)
    targets("test")


def precision_at_five(taxonomy, scores, rows):
    return ranking_scores(taxonomy, scores, rows)[-1].precision_at[5]


def eurovoc(_, options):
    bundle = _open("eurovoc", options)
    print("| Test set | Documents | R-precision | Micro F1 | Calibration error | P@5 of concepts |")
    for name in INDEXED:
        found = evaluate(bundle, rows_of(name))
        f1 = [round(level.micro.f1, 1) for level in found.document_level]
        cells = (
            " / ".join(map(str, figures)) for figures in (found.r_precision, f1, found.calibration_error)
        )
        print(
            f"| {name} | {found.documents} | {' | '.join(cells)} | {found.ranking[-1].precision_at[5]} |",
            flush=True,
        )
    print_concepts_by_language(bundle)


def print_concepts_by_language(bundle):
    classifier, rows = Classifier(bundle), rows_of("eurovoc_parallel")
    assert {row.id for row in rows}.isdisjoint(bundle.manifest.trained_on)
    figures = {}
    for language in sorted({row.language for row in rows}):
        own = [row for row in rows if row.language == language]
        figures[language] = precision_at_five(classifier.taxonomy, classifier.rank(own), own)
    english = figures.pop("en")
    print(f"P@5 on eurovoc_parallel: en {english},", ", ".join(f"{code} {p}" for code, p in figures.items()))
    kept = np.array(list(figures.values())) / english
    print(f"Share of the English figure kept: {kept.mean():.1%} on average, {kept.min():.1%} at least")


def greek_topics(_, options):
    acts = validation_acts() if options.validation else held_out_acts()
    blend = _open("greek-topics", options)
    count = len(getattr(blend.recipe, "members", []))
    members = [Bundle.open(blend.folder / member_folder(number)) for number in range(count)]
    weights = [each["weights"] for each in blend.manifest.metrics.get("members", [])]
    print(f"| {len(acts)} acts | Volume | Chapter | Weight by level |\n|---|---|---|---|")
    for bundle, weight in zip([*members, blend], [*weights, []], strict=True):
        volume, chapter = accepted_shares(Classifier(bundle), acts)
        by_level = " / ".join(f"{share:.2f}" for share in weight)
        print(f"| {bundle.manifest.name} | {volume:.1f} | {chapter:.1f} | {by_level} |")


def _open(model, options):
    return Bundle.open(options.bundle or BUILT_IN / model)


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--bundle", type=Path, help="in place of the built-in model")
    parser.add_argument("--validation", action="store_true", help="for choosing greek-topics' settings")
    run_parts(parser, [eu_directory, eurovoc, greek_topics])


if __name__ == "__main__":
    main()
