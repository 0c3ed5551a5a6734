"""The built-in models beside Annif, trained on the same rows: python -m benchmarks.beside_annif [MODEL]...

eu-directory  Time and accuracy on the test acts of eu_acts. Annif has Omikuji's Bonsai settings on single
              words. It learns from the rows that have directory codes, and not from the model-labelled acts
              that our network also saw. Its training takes no seed, so its accuracy varies.
eurovoc       Annif's projects are English, so give a --bundle that was trained without the Dutch rows. The
              mix of Annif's ensemble is chosen on the validation acts.

Without --annif it installs Annif into a virtual environment of its own. Annif's trained projects stay in the
work folder, and serve for as long as the rows and the settings are the same.
"""

import gzip
import json
import subprocess
from pathlib import Path

import numpy as np

from benchmarks.accuracy import precision_at_five
from benchmarks.annif_baseline import BONSAI, URI, Annif, add_annif_options, write_texts
from benchmarks.parts import cost, parser_of, run_parts
from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.metrics.ranking import best_paths, r_precision, ranking_scores
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.models.inputs import label_support
from lexstream.pipelines.training.starter import CODED, INDEXED
from lexstream.schemas.taxonomy import Taxonomy
from tests.support.environment import LEXSTREAM, shared
from tests.support.starter import open_starter, rows_of

ROUNDS = 3
EUROVOC_PROJECTS = {"omikuji": BONSAI | {"ngram": 2, "min_df": 2}, "mllm": {"backend": "mllm"}}
SKOS = "http://www.w3.org/2004/02/skos/core#"
TYPE = "<http://www.w3.org/1999/02/22-rdf-syntax-ns#type>"
CONCEPTS = 3  # their level
SHARES = np.linspace(0, 1, 21)  # tried on validation, wherever two scores are mixed
RARE = {"1 to 4 examples": range(1, 5), "no example": range(1)}


def trained_annif(program, work):
    rows = [row for name in CODED for row in rows_of(name, "train")]
    taxonomy = Taxonomy.from_paths(path for row in rows for path in row.labels)
    annif = Annif(program, work, taxonomy, {"omikuji": BONSAI})
    names = (f"<{URI}{number}>\t{node.path[-1]}\n" for number, node in enumerate(annif.taxonomy.nodes))
    annif.load_vocabulary("labels.tsv", "".join(names))
    annif.train("omikuji", rows)
    print(f"Annif is trained on {len(rows)} rows")
    return annif


def classify(folder, count):
    command = [LEXSTREAM, "classify", folder, "--json", "--model=eu-directory"]
    lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines()
    assert [json.loads(line)["type"] for line in lines] == ["classified"] * count


def print_row(name, costs, accuracy):
    clock, processor = np.median(costs, axis=0)
    print(f"| {name} | {clock:.1f} | {processor:.1f} | {' / '.join(map(str, accuracy))} |", flush=True)


def eu_directory(folder, options):
    annif, starter, acts = trained_annif(options.annif, options.work), open_starter(), rows_of("eu_acts")
    print("| Whole process | Seconds | Processor seconds | R-precision by level |\n|---|---|---|---|")
    write_texts(acts, folder)
    costs = [cost(classify, folder, len(acts)) for _ in range(ROUNDS)]
    print_row("lexstream classify", costs, r_precision(starter.taxonomy, starter.rank(acts), acts))
    costs = [cost(annif.index, "omikuji", folder) for _ in range(ROUNDS)]
    print_row("annif index", costs, r_precision(annif.taxonomy, annif.scores(folder, len(acts)), acts))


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


def annif_for_eurovoc(options, taxonomy, train):
    annif = Annif(options.annif, options.work / "eurovoc", taxonomy, EUROVOC_PROJECTS)
    thesaurus = json.loads(gzip.decompress(shared("data/taxonomies/eurovoc_thesaurus.json.gz").read_bytes()))
    uris = {node.id: f"<{URI}{number}>" for number, node in enumerate(taxonomy.nodes)}
    annif.load_vocabulary("labels.nt", "".join(skos(thesaurus["concepts"], uris)))
    for project in EUROVOC_PROJECTS:
        annif.train(project, train, taxonomy.levels[-1])
    return annif


def best_mix(taxonomy, pairs, splits):
    """The test scores of the weighted mean of two that is best on validation, and the second's share."""

    def mixed(split, share):
        first, second = pairs[split]
        return (1 - share) * first + share * second

    share = max(
        SHARES, key=lambda s: precision_at_five(taxonomy, mixed("validation", s), splits["validation"])
    )
    return mixed("test", share), share


def rivals(options, bundle, train, splits):
    taxonomy, annif = bundle.manifest.taxonomy, annif_for_eurovoc(options, bundle.manifest.taxonomy, train)
    pairs = {
        split: [annif.suggest(name, split, rows) for name in EUROVOC_PROJECTS]
        for split, rows in splits.items()
    }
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


def eurovoc(_, options):
    bundle = Bundle.open(options.bundle)
    train = [row for name in INDEXED for row in rows_of(name, "train", "en")]
    if bundle.manifest.trained_on != sorted({row.id for row in train}):
        print("Annif's projects are English, so the comparison needs a --bundle from the English rows alone.")
        return
    splits = {split: rows_of("eurovoc_acts", split) for split in ("validation", "test")}
    taxonomy, acts, support = bundle.manifest.taxonomy, splits["test"], label_support(train)
    models = {"`eurovoc`": Classifier(bundle).rank(acts), **rivals(options, bundle, train, splits)}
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


def main():
    parser = parser_of(__doc__)
    add_annif_options(parser, "build/annif")
    parser.add_argument("--bundle", type=Path, default=BUILT_IN / "eurovoc")
    run_parts(parser, [eu_directory, eurovoc])


if __name__ == "__main__":
    main()
