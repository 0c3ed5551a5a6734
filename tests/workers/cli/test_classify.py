import json
import subprocess
import sys

from tests.support.acts import AIR, EXAMPLES, chapter
from tests.support.environment import ROOT, shared


def test_bad_files_are_rejected_and_their_neighbours_classified(new_system, tmp_path):
    (tmp_path / "laws").mkdir()
    for name, content in {
        "air.txt": AIR.encode(),
        "empty.txt": b"",
        "noise.bin": bytes(range(256)) * 9,
    }.items():
        (tmp_path / "laws" / name).write_bytes(content)
    system = new_system()
    air, *bad = map(
        json.loads, system.run("classify", tmp_path / "laws", "--json", status=1).stdout.splitlines()
    )
    assert (air["document"]["id"], chapter(air)) == (str(tmp_path / "laws" / "air.txt"), "07")
    assert [result["type"] for result in bad] == ["rejected", "rejected"]
    assert not system.services.settings.home.exists()


def test_it_gives_what_the_workers_give(bench):
    (queued,) = bench.put("air.txt", AIR)
    local = json.loads(bench.system.run("classify", queued["document"]["id"], "--json").stdout)
    assert queued.pop("arrival")["kind"] == "first"  # only the store knows what came before
    assert local | {"sequence": 0, "event_id": ""} == queued | {"sequence": 0, "event_id": ""}


def test_the_table_shows_names_as_text(new_system, tmp_path):
    (tmp_path / "[red]\x1b[2J.txt").write_text(AIR)
    table = new_system().run("classify", tmp_path / "[red]\x1b[2J.txt").stdout
    assert "[red]\ufffd[2J.txt" in table
    assert "07 TRANSPORT POLICY" in table


def test_a_language_that_no_model_covers_is_rejected_for_that_reason(new_system, second_model):
    german = shared("data/files/eu/pre2004-html_32002F0584_de.html")
    result = json.loads(
        new_system().run("classify", german, "--model", second_model, "--json", status=1).stdout
    )
    assert result["error"]["code"] == "unsupported_language"
    assert "language is de" in result["error"]["message"]


def test_an_unknown_model_or_path_is_named(new_system):
    system = new_system()
    assert "'eu-directori'" in system.run("classify", EXAMPLES, "--model", "eu-directori", status=2).stderr
    assert "nowhere" in system.run("classify", "nowhere", status=2).stderr


def test_help_imports_nothing_heavy():
    script = "import sys, lexstream.workers.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"boto3", "celery", "numpy", "pydantic", "redis", "torch"} & set(loaded.split())


def test_greek_labels_and_names_print_under_an_ascii_locale(new_system, tmp_path):
    system = new_system(variables={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    file = tmp_path / "δάση é.txt"
    file.write_bytes((ROOT / "examples/acts/greek-forest-fires.txt").read_bytes())
    printed = system.run("classify", file, "--json").stdout
    assert "ΔΑΣΗ" in printed
    assert file.name in printed
