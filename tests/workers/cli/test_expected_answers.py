"""Files of the kinds that users have, against the answers that stand beside them in expected.tsv."""

import re

import pytest

from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.ocr import tesseract
from lexstream.workers.serving.local_files import classify_paths
from tests.support.environment import SHARED, program, shared

FOLDERS = ["more", "small"]
NEEDS_A_PROGRAM = {"tesseract": re.compile("^scan")}


def rows():
    for folder in FOLDERS:
        table = SHARED / "data/files" / folder / "expected.tsv"
        for line in table.read_text().splitlines()[1:] if table.exists() else []:
            name, answers = line.split("\t")
            yield pytest.param(table.with_name(name), answers.split(" | "), id=name)


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_file_has_an_answer(folder):
    files = set(shared(f"data/files/{folder}").iterdir())
    assert {file.name for file in files - {row.values[0] for row in rows()}} == {"expected.tsv"}


@pytest.mark.parametrize(("file", "answers"), list(rows()))
def test_a_file_gives_its_right_answer(file, answers, new_system):
    for name, files in NEEDS_A_PROGRAM.items():
        if files.search(file.name):
            program(name)
    for key, _, value in (answer.partition("=") for answer in answers):
        if key in ("has", "lacks"):
            text = " ".join(read_document(file.read_bytes(), ocr=tesseract).text.split())
            assert (value in text) == (key == "has"), f"{key} {value}"
        else:
            services = new_system().services
            (result,) = classify_paths(
                [file], services.router, services.settings.limits, services.settings.work
            )
            found = fields_of(result.model_dump(mode="json"))[key]
            assert value in found if key == "title_has" else value == found


def fields_of(result):
    return {
        "title_has": result["document"]["title"],
        "celex": result["document"]["celex"],
        "published": result["document"]["published"],
        "type": result["type"],
        "error": (result.get("error") or {}).get("code"),
        "needs_review": str(result.get("needs_review")).lower(),
    }
