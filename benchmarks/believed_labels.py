"""Both sides of the off-topic test, the subjects of long texts, and review targets, on validation rows.

python -m benchmarks.believed_labels [off-topic] [small-models] [long-texts] [targets]
"""

import gzip
import random
import sys
import sysconfig
import tempfile
from functools import cache
from pathlib import Path
from statistics import fmean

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
        "Python's own modules": [Document(text=file.read_text("utf-8"), language="en") for file in modules],
    }


def print_both_sides(name, classifier, sets):
    for kind, documents in (sets | no_law()).items():
        results = classifier.classify([each for each in documents if classifier.covers(each.language)])
        if results:
            off_topic, labelled = fmean(map(is_off_topic, results)), fmean(bool(r.labels) for r in results)
            print(
                f"| {name} | {kind} | {len(results)} | off topic {off_topic:.1%} | labelled {labelled:.1%} |"
            )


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
        "targets": targets,
    }
    for chosen in sys.argv[1:] or reports:
        reports[chosen]()
