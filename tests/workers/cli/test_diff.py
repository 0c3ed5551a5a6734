import json

import pytest
from typer.testing import CliRunner

import lexstream
from lexstream.workers.cli.app import app
from tests.support.amended_act import ACT, AMENDED, NOTICE


@pytest.fixture
def diff(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(old, new, *options, **variables):
        (tmp_path / "old.txt").write_text(old)
        (tmp_path / "new.txt").write_text(new)
        return CliRunner().invoke(app, ["diff", "old.txt", "new.txt", *options], env=variables)

    return run


def test_the_command_and_the_library_give_one_change_with_the_labels_of_its_passages(diff):
    printed = json.loads(diff(ACT, AMENDED, "--json").stdout)
    found = lexstream.diff("old.txt", AMENDED.encode())
    assert printed == found.model_dump(mode="json", exclude={"redline", "warnings"})
    assert (printed["previous_version_date"], printed["version_date"]) == ("2019-05-30", "2021-03-01")
    assert [segment.labels[0].path_ids[0] for segment in found.segments[:2]] == ["04", "09"]
    evidence = found.segments[1].labels[0].evidence[0]
    assert lexstream.extract("new.txt")[evidence.start : evidence.end] == evidence.text
    assert evidence.location == "Article 2a"


def test_a_redline_is_marked_in_a_pipe_and_coloured_in_a_terminal(diff):
    piped = diff(ACT, AMENDED)
    assert (piped.exit_code, piped.stderr) == (0, "")
    assert "Amended by Regulation (EU) 2021/77" in piped.stdout
    assert "exceed [-1 000-]{+750+} tonnes" in piped.stdout
    assert "== Article 3: Landing of catches (deleted)" in piped.stdout
    assert "\x1b[4;32m750" in diff(ACT, AMENDED, FORCE_COLOR="1", TERM="xterm", NO_COLOR=None).stdout


def test_no_change_and_a_repeal_are_said_in_words(diff):
    assert diff(ACT, ACT.replace("‘", '"')).stdout == "No change in the wording.\n"
    assert "Repealed by Regulation (EU) 2023/55." in diff(ACT, NOTICE).stdout


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (ACT, ACT.replace("2019/124", "2019/125"), "different_acts"),
        (
            ACT,
            "Le présent règlement s'applique aux navires de pêche dans la mer du Nord.",
            "different_languages",
        ),
        (AMENDED, ACT, "older_version"),
    ],
)
def test_files_that_do_not_follow_each_other_are_compared_with_a_warning(diff, old, new, code):
    run = diff(old, new, "--json")
    assert f"Warning ({code})" in run.stderr
    assert "segments" in json.loads(run.stdout)


def test_a_file_that_cannot_be_read_is_named():
    with pytest.raises(lexstream.RejectedError, match=r"the new file.*empty"):
        lexstream.diff(ACT.encode(), b"")
