"""Both sides of the off-topic test, the subjects of long texts, and review targets, on validation rows.

python -m benchmarks.believed_labels [off-topic] [small-models] [long-texts] [omnibus] [targets]
"""

import gzip
import random
import sys
import sysconfig
import tempfile
import time
from functools import cache
from itertools import permutations
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from lexstream.pipelines.classification import stretches
from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.evaluation.evaluate import evaluate
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.starter import SITE_MENU
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.documents import Document
from tests.support.environment import shared
from tests.support.greek_acts import validation_acts
from tests.support.starter import is_off_topic, rows_of, written_texts

SAMPLE, PAIRS = 200, 40
EXCERPT_CHARACTERS = 200
LONG_CHARACTERS = 45_000


@cache
def built_in(name):
    return Classifier(Bundle.open(BUILT_IN / name))


def sample(items, count=SAMPLE):
    return random.Random(0).sample(items, min(count, len(items)))


@cache
def law(corpus):
    rows = [row for row, _ in validation_acts()] if corpus == "greek" else rows_of(corpus, "validation")
    rows = sample([row for row in rows if SITE_MENU not in row.text])
    return [Document(text=row.full_text[:20_000], language=row.language) for row in rows]


def cut(documents, share):
    """Excerpts that begin so far into each text."""
    texts = (each.text[int(share * len(each.text)) :][:EXCERPT_CHARACTERS] for each in documents)
    return [each.model_copy(update={"text": text}) for each, text in zip(documents, texts, strict=True)]


@cache
def annexes():
    acts = [read_document(row.full_text.encode()) for row in rows_of("eu_acts", "validation")]
    pieces = [(act, piece) for act in acts for piece in act.outline.pieces if piece.kind == "annex"]
    return [Document(text=act.text[piece.start : piece.end], language="en") for act, piece in pieces]


def no_law():
    modules = sample(sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")), 30)
    return {
        "Model-written, in view": written_texts("off_topic") + written_texts("less_plain"),
        "Model-written, held out": written_texts("held_out"),
        "Short, in view": written_texts("short"),
        "Short, held out": written_texts("short_held_out"),
        "Python's own modules": [Document(text=file.read_text("utf-8"), language="en") for file in modules],
    }


def print_both_sides(name, classifier, sets):
    for kind, documents in (sets | no_law()).items():
        results = classifier.classify([each for each in documents if classifier.covers(each.language)])
        if results:
            off_topic, labelled = fmean(map(is_off_topic, results)), fmean(bool(r.labels) for r in results)
            flagged = fmean(result.needs_review for result in results)
            shares = f"off topic {off_topic:.1%} | labelled {labelled:.1%} | to review {flagged:.1%}"
            print(f"| {name} | {kind} | {len(results)} | {shares} |")


def off_topic():
    corpora = ("eu_acts", "eu_titles", "eu_acts_nl", "eurovoc_parallel")
    sets = {corpus: law(corpus) for corpus in corpora} | {
        "Openings in 22 languages": cut(law("eurovoc_parallel"), 0),
        "Excerpts in 22 languages": cut(law("eurovoc_parallel"), 0.5),
        "Annexes": annexes(),
        "Model-written law": written_texts("on_topic"),
    }
    for name in ("eu-directory", "eurovoc"):
        print_both_sides(name, built_in(name), sets)
    greek = {"Acts": law("greek"), "Openings": cut(law("greek"), 0), "Articles": law("greek_articles")}
    print_both_sides("greek-topics", built_in("greek-topics"), greek)


def small_models():
    """As a user would train them: on 100 rows, or on their texts and the names of their labels."""
    for corpus in ("swiss_acts", "norwegian_acts", "greek_decrees", "eu_titles"):
        with tempfile.TemporaryDirectory() as folder:
            rows = sample(rows_of(corpus, "train"), 100)
            topics = Path(folder, "topics.csv")
            names = sorted({row.labels[0][0] for row in rows})
            header = f"name_{rows[0].language}"
            topics.write_text("".join(f'"{name}"\n' for name in (header, *names)), encoding="utf-8")
            keys = {"taxonomy": str(topics), "speed": "fast"}
            unlabelled = [row.model_copy(update={"labels": []}) for row in rows]
            linear = train_bundle(load_recipe("linear"), rows, Path(folder, "linear"))
            named = train_bundle(load_recipe("topics", keys), [], Path(folder, "topics"), None, unlabelled)
            sets = {"Validation rows": law(corpus), "Their openings": cut(law(corpus), 0)}
            for bundle in (linear, named):
                print_both_sides(f"{bundle.manifest.family}, {corpus}", Classifier(bundle), sets)


def long_acts():
    """The latest English text of each act in `versions` that is in no test split, the AI Act and the GDPR."""
    tested = {row.id for corpus in ("eu_acts", "eu_titles", "eurovoc_acts") for row in rows_of(corpus)}
    latest = {file.name[:10]: file for file in sorted(shared("data/versions").glob("*_en.html.gz"))}
    files = [gzip.decompress(file.read_bytes()) for act, file in latest.items() if act not in tested]
    for name in ("more/oj2024_32024R1689_en.xhtml", "eu/akn_32016R0679_en.xml"):
        files.append(shared(f"data/files/{name}").read_bytes())
    return [act.text for act in map(read_document, files) if len(act.text) > LONG_CHARACTERS]


def is_on_one_subject(model, text, language):
    """Whether that of its opening recurs in two of four places. Many a Greek law is an omnibus already."""
    opening = top_labels(model, text[:20_000], language)[:1]
    later = [top_labels(model, text[len(text) * n // 5 :][:5_000], language) for n in range(1, 5)]
    return bool(opening) and sum(opening[0] in labels for labels in later) > 1


def top_labels(classifier, text, language):
    (result,) = classifier.classify([Document(text=text, language=language)])
    return [label.path[0] for label in result.labels if label.score >= 0.5]


def print_long_texts(name, acts, language):
    """An act's later subjects are those that its first 20,000 characters, as a text of their own, lack."""
    model = built_in(name)
    alone = {text: top_labels(model, text, language) for text in acts}
    gained = [bool({*alone[text]} - {*top_labels(model, text[:20_000], language)}) for text in acts]
    pairs = [(a, b) for a in acts for b in acts if 0.5 < len(b) / len(a) < 2 and alone[a] and alone[b]]
    pairs = sample([(a, b) for a, b in pairs if alone[b][0] not in alone[a]], PAIRS)
    found = [alone[b][0] in top_labels(model, f"{a}\n{b}", language) for a, b in pairs]
    print(f"| {name} | {sum(gained)} of {len(acts)} gain a top label | {sum(found)} of {len(found)} found |")


def long_texts():
    acts = long_acts()
    for name in ("eu-directory", "eurovoc"):
        print_long_texts(name, acts, "en")
    by_act, greek = {}, built_in("greek-topics")
    for row in rows_of("greek_articles", "train"):
        by_act.setdefault(row.labels[0][0], [row.labels[0][0]]).append(row.full_text)
    laws = ["\n".join(articles) for articles in by_act.values()]
    laws = [text for text in laws if len(text) > LONG_CHARACTERS and is_on_one_subject(greek, text, "el")]
    print_long_texts("greek-topics", sample(laws, 12), "el")


def sent_top_labels(model, texts, language):
    results = model.classify([Document(text=text, language=language) for text in texts])
    return [{label.path[0] for label in result.labels} for result in results]


def print_ordinary_acts(name, rows):
    """F1 of the top labels that are sent, and the least processor time of three runs, with and without."""
    texts, right = [row.full_text for row in rows], [{path[0] for path in row.labels} for row in rows]
    seconds, sent = {}, {}
    for shortest in (sys.maxsize, stretches.SCREENED_FROM) * 3:
        with patch.object(stretches, "SCREENED_FROM", shortest):
            began = time.process_time()
            sent[shortest] = sent_top_labels(built_in(name), texts, rows[0].language)
            seconds.setdefault(shortest, []).append(time.process_time() - began)
    for kind, shortest in zip(("not screened", "screened"), sent, strict=True):
        hits = sum(map(len, map(set.intersection, sent[shortest], right)))
        f1 = 2 * hits / sum(map(len, sent[shortest] + right))
        print(f"| {name} | {len(rows)} acts, {kind} | F1 {f1:.1%} | {min(seconds[shortest]):.2f} s |")


def print_joined_acts(name, rows, length, share):
    """How often the subject of the second act is found, where it fills this share of the text."""
    model, language, second = built_in(name), rows[0].language, int(share * length)
    texts = [row.full_text for row in sample([row for row in rows if len(row.full_text) >= second], 20)]
    alone = sent_top_labels(model, [text[:second] for text in texts], language)
    acts = list(zip(texts, alone, strict=True))
    pairs = sample([(a, b) for a, b in permutations(acts, 2) if b[1] and not a[1] & b[1]], 30)
    joined = [f"{a[: length - second]}\n\n{b[:second]}" for (a, _), (b, _) in pairs]
    sent = sent_top_labels(model, joined, language)
    found = sum(bool(labels & subjects) for labels, (_, (_, subjects)) in zip(sent, pairs, strict=True))
    print(f"| {name} | {length:,} characters | the last {share:.0%} | {found} of {len(pairs)} found |")


def omnibus():
    """Texts too short to be scored in stretches as a rule. Greek validation acts end at 7,000 characters."""
    acts = rows_of("eu_acts", "validation")
    for name, rows, lengths in (
        ("eu-directory", acts, (6_000, 12_000, 24_000, 40_000)),
        ("eurovoc", rows_of("eurovoc_acts", "validation"), (6_000, 12_000, 24_000)),
        ("greek-topics", sample([row for row, _ in validation_acts()], 80), (6_000, 8_000)),
    ):
        print_ordinary_acts(name, rows)
        for length in lengths:
            for share in (0.75, 0.5):
                print_joined_acts(name, rows, length, share)


def targets(split="validation"):
    """The built-in estimate was fitted on validation acts, and on no title or summary."""
    for corpus in ("eu_acts", "eu_acts_fr", "eu_acts_nl", "eu_titles", "eu_summaries"):
        goals = evaluate(built_in("eu-directory").bundle, rows_of(corpus, split), split).review.goals
        cells = [f"{g.goal.review_target}: {g.right}% at {g.flagged}%" for g in goals if g.goal.review_target]
        print(f"| {corpus} |", " | ".join(cells))


if __name__ == "__main__":
    reports = {
        "off-topic": off_topic,
        "small-models": small_models,
        "long-texts": long_texts,
        "omnibus": omnibus,
        "targets": targets,
    }
    for chosen in sys.argv[1:] or reports:
        reports[chosen]()
