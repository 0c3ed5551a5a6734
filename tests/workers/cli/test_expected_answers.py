"""Files of the kinds that users have, against the answers that stand beside them in expected.tsv."""

import re

import pytest

from lexstream.pipelines.corpora.taxonomies import read_topics
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.ocr import tesseract
from lexstream.workers.serving.local_files import classify_paths
from tests.support.environment import SHARED, program, shared

DOCUMENTS = ["files/more", "files/small", "reported/real", "reported/small"]
VOCABULARIES = ["reported/vocabularies"]
NEEDS_A_PROGRAM = {"tesseract": re.compile("^scan")}


def rows(folders):
    for folder in folders:
        table = SHARED / "data" / folder / "expected.tsv"
        for line in table.read_text().splitlines()[1:] if table.exists() else []:
            name, answers = line.split("\t")
            pairs = [answer.split("=", 1) for answer in answers.split(" | ")]
            yield pytest.param(table.with_name(name), pairs, id=name)


@pytest.mark.parametrize("folder", DOCUMENTS + VOCABULARIES)
def test_every_file_has_an_answer(folder):
    files = set(shared(f"data/{folder}").iterdir())
    assert {file.name for file in files - {row.values[0] for row in rows([folder])}} == {"expected.tsv"}


@pytest.mark.parametrize(("file", "answers"), list(rows(DOCUMENTS)))
def test_a_file_gives_its_right_answer(file, answers, new_system):
    for name, files in NEEDS_A_PROGRAM.items():
        if files.search(file.name):
            program(name)
    of_text = [(key, value) for key, value in answers if key in ("has", "lacks", "articles", "in_article")]
    of_result = [(key, value) for key, value in answers if (key, value) not in of_text]
    if of_text:
        check_text(read_document(file.read_bytes(), ocr=tesseract), of_text)
    if of_result:
        services = new_system().services
        (result,) = classify_paths([file], services.router, services.settings.limits, services.settings.work)
        check_result(result.model_dump(mode="json"), of_result)


@pytest.mark.parametrize(("file", "answers"), list(rows(VOCABULARIES)))
def test_a_vocabulary_gives_its_right_topics(file, answers):
    paths = [" > ".join(topic.path) for topic in read_topics(file)]
    for key, value in answers:
        assert value in {"topics": [str(len(paths))], "path": paths}[key], paths


def check_text(document, answers):
    articles = [piece for piece in document.outline.pieces if piece.kind == "article"]
    text = " ".join(document.text.split())
    for key, value in answers:
        if key == "articles":
            assert len(articles) == int(value), [article.number for article in articles]
        elif key == "in_article":
            number, words = value.split(":", 1)
            article = next(article for article in articles if article.number == number)
            assert words in " ".join(document.text[article.start : article.end].split())
        else:
            is_found = value in text
            assert is_found == (key == "has"), f"{key} {value}"


def check_result(result, answers):
    document = result["document"]
    fields = {
        "title_has": document["title"],
        "language": document["language"],
        "celex": document["celex"],
        "published": document["published"],
        "type": result["type"],
        "error": (result.get("error") or {}).get("code"),
        "needs_review": str(result.get("needs_review")).lower(),
    }
    for key, value in answers:
        assert value in fields[key] if key == "title_has" else value == fields[key]
