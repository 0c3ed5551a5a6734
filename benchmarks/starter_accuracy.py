"""Every accuracy figure of docs/starter.md, on the test splits: python -m benchmarks.starter_accuracy"""

import numpy as np

from pipelines.evaluation.evaluate import evaluate
from tests.support.starter import agreement_with_english, classify_rows, open_starter, rows_of, score_drops

HEADING_CHARACTERS = 1_000  # cut from an act that has no "Having regard"


def without_title(row):
    """The text repeats the title in its heading, so everything before the preamble goes."""
    preamble = row.text.find("Having regard", 0, 5 * HEADING_CHARACTERS)
    return row.model_copy(
        update={"title": None, "text": row.text[preamble if preamble >= 0 else HEADING_CHARACTERS :]}
    )


def print_rankings(starter, acts):
    sets = {
        "eu_acts": acts,
        "eu_acts, no title field": [row.model_copy(update={"title": None}) for row in acts],
        "eu_acts, no title or heading": [without_title(row) for row in acts],
        "eu_titles": rows_of("eu_titles"),
        "eu_summaries": rows_of("eu_summaries"),
        **{
            f"eu_parallel_directory, {code}": rows_of("eu_parallel_directory", language=code)
            for code in ("en", "de", "el")
        },
    }
    print("| Test set | Documents | R-precision by level | Calibration error by level | Needs review |")
    print("|---|---|---|---|---|")
    for name, rows in sets.items():
        found = evaluate(starter.bundle, rows)
        levels = " / ".join(map(str, found.r_precision))
        error = " / ".join(f"{error:.3f}" for error in found.calibration_error if error is not None)
        review = np.mean([result.needs_review for result in classify_rows(starter, rows)])
        print(f"| {name} | {len(rows)} | {levels} | {error} | {review:.0%} |")


def print_chapters(starter, acts):
    chapters = starter.taxonomy.nodes[starter.taxonomy.levels[0]]
    given = [{label.path[0] for label in result.labels} for result in classify_rows(starter, acts)]
    true = [{path[0] for path in row.labels} for row in acts]
    print("\n| Chapter | Support | Recall | Precision |\n|---|---|---|---|")
    for (name,) in (chapter.path for chapter in chapters):
        found, wanted = (np.array([name in labels for labels in side]) for side in (given, true))
        print(f"| {name} | {wanted.sum()} | {_share(found[wanted])} | {_share(wanted[found])} |")


def print_review(starter, acts):
    results = classify_rows(starter, acts)
    flagged = np.array([result.needs_review for result in results])
    right = np.array(
        [
            any(path[0] == result.ranking[0][0].path[0] for path in row.labels)
            for row, result in zip(acts, results, strict=True)
        ]
    )
    print(f"\nTop chapter right: {_share(right[~flagged])} unflagged, {_share(right[flagged])} flagged")
    wrong = np.array(
        [
            {label.path[0] for label in result.labels} != {path[0] for path in row.labels}
            for row, result in zip(acts, results, strict=True)
        ]
    )
    print(f"Acts with a wrong or missing chapter: {wrong.sum()}, of which {flagged[wrong].sum()} are flagged")


def print_evidence(starter, acts):
    evidence, *others = score_drops(starter, acts).T
    print(f"Without its evidence the first label's score falls by {evidence.mean():.3f}")
    for name, other in zip(("random text", "the opening"), others, strict=True):
        less, same = np.mean(other < evidence), np.mean(other == evidence)
        print(f"Without {name}, by {other.mean():.3f}: less in {less:.1%} of acts, the same in {same:.1%}")


def print_languages(starter):
    for split in ("all", "test"):
        count = len(rows_of("eu_parallel_domains", split, "en"))
        shares = (f"{code} {agreement_with_english(starter, code, split):.1%}" for code in ("de", "el"))
        print(f"Same top chapter as in English, {count} acts ({split}): {', '.join(shares)}")
    tuned_on = {row.id for row in rows_of("eu_parallel_domains", "all") if row.split != "test"}
    tested = {row.id for row in rows_of("eu_parallel_directory")}
    print(f"The glossaries were tuned on {len(tested & tuned_on)} of the {len(tested)} parallel test acts")


def _share(hits):
    return f"{hits.mean():.0%}" if len(hits) else "n/a"


def main():
    starter, acts = open_starter(), rows_of("eu_acts")
    for report in (print_rankings, print_chapters, print_review, print_evidence):
        report(starter, acts)
    print_languages(starter)


if __name__ == "__main__":
    main()
