"""The accuracy of `eurovoc`, and its recipe beside `linear` and Annif, trained on the same rows.

    python -m benchmarks.eurovoc_accuracy [--annif PATH] [--work DIR] [--model DIR] [--only PART]

Annif's projects are English, so for that comparison give --model a bundle trained without the Dutch rows.
The mix of Annif's ensemble is chosen on the validation acts.

Without --annif it installs Annif into a virtual environment of its own. Annif's trained projects and their
suggestions stay in the work folder, and serve for as long as the rows and the settings are the same.
"""

import argparse
import gzip
import json
from pathlib import Path

import numpy as np

from benchmarks.annif_baseline import BONSAI, URI, Annif, add_annif_options
from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.evaluation.evaluate import evaluate
from lexstream.pipelines.metrics.ranking import best_paths, r_precision, ranking_scores
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.models.inputs import label_support
from lexstream.pipelines.training.starter import INDEXED
from tests.support.environment import shared
from tests.support.starter import rows_of

PROJECTS = {"omikuji": BONSAI | {"ngram": 2, "min_df": 2}, "mllm": {"backend": "mllm"}}
SKOS = "http://www.w3.org/2004/02/skos/core#"
TYPE = "<http://www.w3.org/1999/02/22-rdf-syntax-ns#type>"
CONCEPTS = 3  # their level
SHARES = np.linspace(0, 1, 21)  # tried on validation, wherever two scores are mixed
RARE = {"1 to 4 examples": range(1, 5), "no example": range(1)}


def skos(concepts, uris):
    """The thesaurus as N-Triples, with all that MLLM can use: synonyms, links and microthesauri."""
    for id_, concept in concepts.items():
        uri = uris[id_]
        yield f"{uri} {TYPE} <{SKOS}Concept> .\n"
        for kind, names in {"pref": [concept["pref"]["en"]], "alt": concept["alt"].get("en", [])}.items():
            yield from (
                f"{uri} <{SKOS}{kind}Label> {json.dumps(name, ensure_ascii=False)}@en .\n" for name in names
            )
        for other in (uris[other] for other in concept["broader"] if other in uris):
            yield f"{uri} <{SKOS}broader> {other} .\n{other} <{SKOS}narrower> {uri} .\n"
        yield from (
            f"{uri} <{SKOS}related> {uris[other]} .\n" for other in concept["related"] if other in uris
        )
        yield from (
            f"<urn:microthesaurus:{group}> <{SKOS}member> {uri} .\n" for group in concept["microthesauri"]
        )


def trained_annif(arguments, taxonomy, train):
    annif = Annif(arguments.annif, arguments.work, taxonomy, PROJECTS)
    thesaurus = json.loads(gzip.decompress(shared("data/taxonomies/eurovoc_thesaurus.json.gz").read_bytes()))
    uris = {node.id: f"<{URI}{number}>" for number, node in enumerate(taxonomy.nodes)}
    annif.load_vocabulary("labels.nt", "".join(skos(thesaurus["concepts"], uris)))
    for project in PROJECTS:
        annif.train(project, train, taxonomy.levels[-1])
    return annif


def precision_at_five(taxonomy, scores, rows):
    return ranking_scores(taxonomy, scores, rows)[-1].precision_at[5]


def best_mix(taxonomy, pairs, splits):
    """The test scores of the weighted mean of two that is best on validation, and the second's share."""

    def mixed(split, share):
        first, second = pairs[split]
        return (1 - share) * first + share * second

    share = max(
        SHARES, key=lambda s: precision_at_five(taxonomy, mixed("validation", s), splits["validation"])
    )
    return mixed("test", share), share


def rivals(arguments, bundle, train, splits):
    taxonomy, annif = bundle.manifest.taxonomy, trained_annif(arguments, bundle.manifest.taxonomy, train)
    pairs = {split: [annif.suggest(name, split, rows) for name in PROJECTS] for split, rows in splits.items()}
    ensemble, share = best_mix(taxonomy, pairs, splits)  # as Annif's `ensemble` backend averages
    omikuji, mllm = pairs["test"]
    # The bundle holds a whole `linear` model. Its calibration would add some of the parent's score.
    linear = Bundle(bundle.folder, bundle.manifest.model_copy(update={"family": "linear"}))
    is_learnt = bundle.predictor.reader.examples > 0  # `linear` would not have the other labels
    own = {split: np.where(is_learnt, linear.raw_scores(rows), -100) for split, rows in splits.items()}
    with_parents = {split: (scores, scores[:, taxonomy.parents]) for split, scores in own.items()}
    return {
        "`linear`": best_mix(taxonomy, with_parents, splits)[0],
        "Annif, Omikuji": omikuji,
        "Annif, MLLM": mllm,
        f"Annif, ensemble with {share:.0%} MLLM": ensemble,
    }


def print_comparison(arguments, bundle):
    train = [row for name in INDEXED for row in rows_of(name, "train", "en")]
    if bundle.manifest.trained_on != sorted({row.id for row in train}):
        print("Annif's projects are English, so the comparison needs a --model from the English rows alone.")
        return
    splits = {split: rows_of("eurovoc_acts", split) for split in ("validation", "test")}
    taxonomy, acts, support = bundle.manifest.taxonomy, splits["test"], label_support(train)
    models = {"`eurovoc`": Classifier(bundle).rank(acts), **rivals(arguments, bundle, train, splits)}
    rare = {
        name: [
            (number, path)
            for number, row in enumerate(acts)
            for path in row.labels
            if support[path] in counts
        ]
        for name, counts in RARE.items()
    }
    print(f"{len(train)} training rows, {len(acts)} test acts. Rare concepts: the share among the ten best.")
    print(
        "| | P@1 | P@5 | nDCG@10 | R-precision |", *(f"{name} ({len(own)}) |" for name, own in rare.items())
    )
    for name, scores in models.items():
        ranking = ranking_scores(taxonomy, scores, acts)[-1]
        best = [best_paths(taxonomy, own, CONCEPTS, 10) for own in scores]
        found = [100 * np.mean([path in best[number] for number, path in own]) for own in rare.values()]
        cells = (
            *(ranking.precision_at[k] for k in (1, 5)),
            ranking.ndcg_at[10],
            r_precision(taxonomy, scores, acts)[-1],
        )
        print(f"| {name} |", *(f"{cell:.1f} |" for cell in (*cells, *found)), flush=True)


def print_levels(arguments, bundle):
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


def print_languages(arguments, bundle):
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


PARTS = {"comparison": print_comparison, "levels": print_levels, "languages": print_languages}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_annif_options(parser, "build/annif-eurovoc")
    parser.add_argument("--model", type=Path, default=BUILT_IN / "eurovoc")
    parser.add_argument("--only", choices=PARTS, action="append")
    arguments = parser.parse_args()
    bundle = Bundle.open(arguments.model)
    for part in arguments.only or PARTS:
        PARTS[part](arguments, bundle)


if __name__ == "__main__":
    main()
