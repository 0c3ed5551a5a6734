"""What a model learns from simulated editors: python -m benchmarks.house_rules PART...

rules     Editors add, remove or move a label on acts whose title matches a pattern. They decide on acts of
          the training and validation splits, and a rule is measured on the test split (for Greek, also on the
          acts that the model was not trained on). The method was tuned on other rules.
noise     How often 30 random corrections pass the gate, for five ways of being random.
doubtful  A `linear` model of 500 titles gets the true labels of those it doubts most, 100 at a time.
cost      Learning from 5,000 decisions on whole acts, and the library's time for a text with the outcome.
baseline  Two of the rules, by retraining `linear` on the corpus and the decisions. Annif's `learn` needs its
          TensorFlow backend, which `annif_baseline` does not install.
"""

import argparse
import logging
import random
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from more_itertools import chunked
from threadpoolctl import threadpool_limits

import lexstream
from lexstream.pipelines.classification import review
from lexstream.pipelines.classification.classifier import Classifier, ScoredRows
from lexstream.pipelines.classification.verdict import chosen_nodes
from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.models.house_rules import heading_of
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.text.normalise import fold
from lexstream.pipelines.training.greek_topics import code_tree, labelled_acts
from lexstream.pipelines.training.learning import learn
from lexstream.pipelines.training.lessons import Lesson
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.corpus import with_ancestors
from tests.support.environment import shared

CORPORA = {"eu-directory": ("eu_acts", "eu_titles"), "eurovoc": ("eurovoc_acts", "eurovoc_titles")}
TRANSLATED = {"eu-directory": ("eu_acts_fr", "eu_acts_nl"), "eurovoc": ("eurovoc_acts_nl",)}
OTHERS, DRAWS = 400, 10


class Rule(NamedTuple):
    """Labels are given by id. With both, the label moves."""

    model: str
    kind: str  # a pattern for the title
    adds: str = ""
    removes: str = ""

    def applies(self, row):
        return bool(re.search(fold(self.kind), fold(heading_of(row.full_text))))

    def edited(self, paths):
        kept = [path for path in paths if self._path(self.removes) not in with_ancestors([path])]
        return [*kept, self._path(self.adds)] if self.adds else kept

    def is_followed(self, paths):
        return with_ancestors(paths) == with_ancestors(self.edited(paths))

    def _path(self, label):
        return paths_by_id(self.model)[label] if label else None


RULES = [
    Rule("eu-directory", "emission allowance|emissions? trading|allowance trading", adds="12.10.20"),
    Rule("eu-directory", "aviation|aircraft|air carrier|airport", adds="15.10.20.40"),
    Rule("eu-directory", r"\bwaste\b", adds="13.10.10", removes="15.10.30.30"),
    Rule("eu-directory", r"\brail", removes="07.20"),
    Rule("eu-directory", "asylum|visa", adds="05.10"),
    Rule("eurovoc", "anti-dumping", adds="2836"),
    Rule("eurovoc", "value added tax", adds="3299", removes="4585"),
    Rule("eurovoc", "protected (designation|geographical)", removes="3173"),
    Rule("eurovoc", "medicinal", adds="5181"),
    Rule("greek-topics", "πυροσβεστ", adds="34.Β"),
    Rule("greek-topics", "προξεν|πρεσβει", adds="4.ΑΑ", removes="40Α"),
    Rule("greek-topics", "αεροπορ", removes="38Α"),
]


class Remembering(Bundle):
    """A built-in model that scores each text once, however many times it learns."""

    def rank(self, rows):
        known = vars(self).setdefault("known", {})
        for batch in chunked((row for row in rows if row.full_text not in known), 256):
            known.update(zip((row.full_text for row in batch), super().rank(batch), strict=True))
        return np.array([known[row.full_text] for row in rows])


@cache
def built_in(model):
    return Remembering.open(BUILT_IN / model)


@cache
def paths_by_id(model):
    return {node.id: node.path for node in built_in(model).manifest.taxonomy.nodes}


@cache
def corpus(name):
    rows = read_corpus([shared(f"data/corpora/{name}.jsonl.gz")])
    return random.Random(0).sample(rows, len(rows))


@cache
def acts_of(model):
    """Those to decide on, and the unseen ones. Whole acts come before titles, and each act comes once."""
    if model in CORPORA:
        by_id = {row.id: row for name in CORPORA[model][::-1] for row in corpus(name)}
        rows = sorted(by_id.values(), key=lambda row: len(row.text) < 1500)
        return [row for row in rows if row.split != "test"], [row for row in rows if row.split == "test"]
    rows = labelled_acts(shared("data"), code_tree(shared("data")))
    random.Random(0).shuffle(rows)
    unseen = [row for row in rows if row.split != "train"]
    return [row for row in rows if row.split == "train"], [*corpus("greek_acts"), *unseen]


def labels(base, rows, candidate=None):
    """The paths that each row gets, read as a whole."""
    taxonomy, scores = base.manifest.taxonomy, base.rank(rows)
    if candidate and rows:
        terms = [base.term_reader.read(row.full_text, row.language).terms for row in rows]
        scores = candidate.house_rules.laid_over(scores, terms, [row.language for row in rows])
    least = candidate.house_rules.least_guess if candidate else 0
    chosen = chosen_nodes(taxonomy, scores, base.recipe.label_threshold, least) if rows else []
    return [[taxonomy.nodes[node].path for node, _ in nodes] for nodes in chosen]


def lesson(row, shown, signed):
    return Lesson(text=row.full_text, language=row.language, shown=shown, signed=signed, group=row.id)


def to_correct(rule, base, rows):
    """The acts of the rule's kind that do not follow it yet."""
    return [row for row, own in zip(rows, labels(base, rows), strict=True) if not rule.is_followed(own)]


def cases(rule, base):
    """The acts to decide on, the unseen ones of the kind, and others."""
    seen, unseen = acts_of(rule.model)
    decided = to_correct(rule, base, [row for row in seen if rule.applies(row)][:60])[:30]
    of_kind = to_correct(rule, base, [row for row in unseen if rule.applies(row)])
    return decided, of_kind, [row for row in unseen if not rule.applies(row)][:OTHERS]


def share_changed(before, after):
    return fmean(set(old) != set(new) for old, new in zip(before, after, strict=True))


def rules(out):
    totals = {10: [], 30: []}
    for rule in RULES:
        base = built_in(rule.model)
        decided, of_kind, others = cases(rule, base)
        ids = {row.id for row in of_kind}
        translated = [row for name in TRANSLATED.get(rule.model, ()) for row in corpus(name) if row.id in ids]
        translated = to_correct(rule, base, translated)
        shown = labels(base, decided)
        lessons = [lesson(row, own, rule.edited(own)) for row, own in zip(decided, shown, strict=True)]
        print(f"{rule.model}, {rule.kind}: {len(of_kind)} unseen acts, {len(translated)} translations")
        for count, total in totals.items():
            candidate, verdict = learn(base, lessons[:count], [], out / "rule")
            followed = fmean(map(rule.is_followed, labels(base, of_kind, candidate)))
            changed = share_changed(labels(base, others), labels(base, others, candidate))
            abroad = list(map(rule.is_followed, labels(base, translated, candidate)))
            total.append((followed, changed, abroad))
            print(
                f"  {len(lessons[:count])} decisions: {followed:.0%} follow, {changed:.1%} of others change"
            )
        print(" ", *verdict.findings, *verdict.reasons)
    for count, total in totals.items():
        followed, changed, abroad = zip(*total, strict=True)
        print(
            f"After {count}: {fmean(followed):.0%} follow (worst rule {min(followed):.0%}), and "
            f"{sum(map(sum, abroad))} of {sum(map(len, abroad))} French and Dutch texts; "
            f"{fmean(changed):.1%} of others change (worst rule {max(changed):.1%})"
        )


def random_edits(chance, taxonomy):
    paths = [node.path for node in taxonomy.nodes]
    one = chance.choice(paths)
    return {
        "add any": lambda shown: [*shown, chance.choice(paths)],
        "add the same": lambda shown: [*shown, one],
        "remove one": lambda shown: chance.sample(shown, len(shown) - 1),
        "replace": lambda _: [chance.choice(paths)],
        "replace by a top label": lambda _: [chance.choice(paths[taxonomy.levels[0]])],
    }


def noise(out):
    for model in ("eu-directory", "eurovoc", "greek-topics"):
        base, acts, passed = built_in(model), acts_of(model)[1][:300], {}
        for seed in range(DRAWS):
            chance = random.Random(seed)
            for name, edit in random_edits(chance, base.manifest.taxonomy).items():
                rows = chance.sample(acts, 30)
                pairs = zip(rows, labels(base, rows), strict=True)
                _, verdict = learn(
                    base, [lesson(row, own, edit(own)) for row, own in pairs], [], out / "noise"
                )
                passed[name] = passed.get(name, 0) + verdict.promote
        print(f"{model}: of {DRAWS} draws each, these pass: {passed}")


def doubtful(out):
    titles = corpus("eu_titles")
    train, validation, test = (
        [row for row in titles if row.split == s] for s in ("train", "validation", "test")
    )
    first, pool, lessons, taught = train[:500], train[500:], [], []

    def accuracy(bundle):
        scored = ScoredRows(Classifier(bundle), test)
        pairs = [
            (with_ancestors(own), with_ancestors(row.labels))
            for own, row in zip(scored.given, test, strict=True)
        ]
        levels = r_precision(bundle.manifest.taxonomy, scored, test)
        f1 = fmean(200 * len(own & true) / (len(own) + len(true)) for own, true in pairs)
        return np.array([levels[0], fmean(levels), f1])

    serving = base = train_bundle(load_recipe("linear"), first + validation, out / "first")
    start = accuracy(base)
    print("R-precision at the top level, its mean over levels, and F1:", start.round(1))
    for batch in range(1, 11):
        doubts = [doubt for doubt, _ in review.doubts(base.manifest, serving.rank(pool), 0.5)]
        pool = [pool[number] for number in np.argsort(doubts)[::-1]]
        rows, pool = pool[:100], pool[100:]
        taught += rows
        lessons += [
            lesson(row, own, row.labels) for row, own in zip(rows, labels(serving, rows), strict=True)
        ]
        serving = learn(serving, lessons, [], out / f"batch-{batch}").candidate or serving
        if batch in (1, 2, 3, 5, 10):
            retrained = train_bundle(load_recipe("linear"), first + taught + validation, out / "retrained")
            gain, full = accuracy(serving) - start, accuracy(retrained) - start
            shares = (100 * gain / full).round()
            print(f"  {len(taught)} decisions: +{gain.round(1)} of +{full.round(1)}, {shares}%")


def serving_cost(base, candidate, rows):
    """The median share of extra time. Both take each batch in turn, so that a busy machine slows both."""
    texts = [row.full_text for row in rows]
    models, ratios = [lexstream.Model(str(bundle.folder)) for bundle in (base, candidate)], []
    for turn, batch in enumerate(list(chunked(texts, len(texts) // 5)) * 12):
        seconds = {}
        for side in (turn % 2, 1 - turn % 2):
            started = time.process_time()
            list(models[side].classify_texts(batch))
            seconds[side] = time.process_time() - started
        ratios.append(seconds[1] / seconds[0])
    return median(ratios) - 1


def learning_cost(model, lessons, out):
    """Seconds, and the peak in megabytes. Call it in a new process, which holds no corpus."""
    with threadpool_limits(1):
        learn(Bundle.open(BUILT_IN / model), lessons, [], out)
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return time.process_time(), int(peak[1]) / 1024


def cost(out):
    for model, names in CORPORA.items():
        acts = [row for name in (names[0], *TRANSLATED[model]) for row in corpus(name) if row.split != "test"]
        acts = (acts * 2)[:5000]
        # Every label brings another with it, so that there is as much to learn and to serve as may be.
        paths = list(paths_by_id(model).values())
        added = (random.Random(str(row.labels[0])).choice(paths) for row in acts)
        lessons = [lesson(row, row.labels, [*row.labels, own]) for row, own in zip(acts, added, strict=True)]
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            seconds, megabytes = process.submit(learning_cost, model, lessons, out / "cost").result()
        base, candidate = Bundle.open(BUILT_IN / model), Bundle.open(out / "cost")
        learnt = candidate.manifest.learnt
        print(f"{model}: {seconds:.0f} s, {megabytes:.0f} MB")
        print(f"  {len(learnt.rules)} rules, {learnt.adjusted_labels} labels adjusted")
        rule = next(rule for rule in RULES if rule.model == model)
        decided = cases(rule, base)[0]
        pairs = zip(decided, labels(base, decided), strict=True)
        one, _ = learn(base, [lesson(row, own, rule.edited(own)) for row, own in pairs], [], out / "one")
        for name, count in zip(names, (150, 1000), strict=True):
            rows = corpus(name)[:count]
            many, single = (serving_cost(base, each, rows) for each in (candidate, one))
            print(f"  serving {name} costs {many:+.1%}, and with one rule {single:+.1%}")


def baseline(out):
    recipe, rows = load_recipe("linear"), acts_of("eu-directory")[0]
    plain = train_bundle(recipe, rows, out / "plain")
    for rule in RULES[:2]:
        decided, of_kind, others = cases(rule, built_in(rule.model))
        signed = {row.id: {"labels": rule.edited(row.labels), "split": "train"} for row in decided}
        retrained = train_bundle(
            recipe, [row.model_copy(update=signed.get(row.id)) for row in rows], out / "new"
        )
        followed = fmean(map(rule.is_followed, labels(retrained, of_kind)))
        changed = share_changed(labels(plain, others), labels(retrained, others))
        print(f"{rule.kind}: {followed:.0%} of {len(of_kind)} follow, {changed:.1%} of others change")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rules, noise, doubtful, cost, baseline)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    chosen = parser.parse_args().parts
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for name in chosen:
            parts[name](Path(folder))
