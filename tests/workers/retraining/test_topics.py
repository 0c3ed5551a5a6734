"""A topics model through the registry, and the help that leads to a better one."""

import openpyxl
import pytest
from typer.testing import CliRunner

from lexstream.pipelines.models.bundle import Bundle
from lexstream.workers.cli.app import app
from tests.support.retraining import install, put_rows, retrain_in_process
from tests.support.toy_topics import SHEET, WORDS, rows_on, train_topics


@pytest.fixture
def system(new_system, monkeypatch):
    system = new_system()
    monkeypatch.chdir(system.folder)
    return system


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def ids_in(folder):
    return {node.path[-1]: node.id for node in Bundle.open(folder).manifest.taxonomy.nodes}


def test_a_few_examples_retrain_it_once_its_unlabelled_documents_are_there(
    system, tmp_path, sentence_encoder
):
    services, others = system.services, rows_on(30, labelled=False, subjects=["none"])
    install(services, train_topics(tmp_path, sentence_encoder, unlabelled=others))
    examples = [
        row.model_copy(update={"labels": [(row.labels[0][0].lower(),)]})
        for row in rows_on(2) + rows_on(20, "test")
    ]
    put_rows(services, examples, model="topics")
    assert "needs 15 unlabelled documents" in retrain_in_process(services, "topics").reasons[0]
    for number, row in enumerate(others):
        services.store.put(f"training/topics/unlabelled/{number}.txt", row.text.encode())
    assert retrain_in_process(services, "topics").outcome == "promoted"
    assert "2 examples" in run("topics", "check", "topics")
    assert retrain_in_process(services, "topics").outcome == "skipped"


def test_the_sheet_to_label_comes_back_as_a_corpus_and_a_rename_keeps_the_id(system, sentence_encoder):
    folder, train = (
        system.folder,
        [
            "train",
            "topics",
            "--taxonomy=topics.csv",
            f"--set=encoder={sentence_encoder}",
            "--set=max_tokens=32",
        ],
    )
    (folder / "laws").mkdir()
    for number, row in enumerate(rows_on(15)):
        (folder / "laws" / f"{number}.txt").write_text(f"={row.text}")
    (folder / "topics.csv").write_text(SHEET)
    run(*train)
    run("topics", "to-label", "./topics", "--unlabelled=laws", "--count=6")
    book = openpyxl.load_workbook("to-label.xlsx")
    for labels, *_, text in list(book.active)[1:]:
        assert text.data_type == "s"
        labels.value = next(topic for topic, words in WORDS.items() if text.value.split()[1] in words)
    assert {row[0].value for row in list(book.active)[1:]} == {"Fisheries", "Taxation", "Education"}
    book.save("to-label.xlsx")
    put_rows(system.services, rows_on(1, subjects=["none"]), "corrections/a.jsonl", "topics")

    (folder / "topics.csv").write_text(SHEET.replace("Taxation", "Direct taxation"))
    told = run(*train, "--corpus=to-label.xlsx", "--corrections")
    assert "Documents: 7 (7 train" in told
    assert ids_in(folder / "topics-2")["Direct taxation"] == ids_in(folder / "topics")["Taxation"]
    assert "example" in next(
        line for line in told.splitlines() if "Direct taxation" in line and "1 name" in line
    )
