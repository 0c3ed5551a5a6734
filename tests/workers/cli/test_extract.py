import os
import subprocess

from tests.pipelines.reading.builders import GREEK, html, paragraphs
from tests.support.environment import LEXSTREAM


def extract(folder, data, **variables):
    (folder / "act.pdf").write_bytes(data)
    command = [LEXSTREAM, "extract", "act.pdf"]
    return subprocess.run(
        command, cwd=folder, capture_output=True, encoding="utf-8", env=os.environ | variables
    )


def test_the_text_is_printed_in_utf8_whatever_the_name_and_the_locale(tmp_path):
    run = extract(tmp_path, html(paragraphs(GREEK)), PYTHONIOENCODING="ascii")
    assert (run.returncode, run.stdout, run.stderr) == (0, f"{GREEK}\n", "")


def test_warnings_stay_out_of_the_text(tmp_path):
    run = extract(tmp_path, html(paragraphs(GREEK)).removesuffix(b"</body></html>"))
    assert (run.returncode, run.stdout) == (0, f"{GREEK}\n")
    assert run.stderr.startswith("Warning (maybe_truncated)")


def test_a_file_past_a_limit_from_the_settings_exits_1_with_the_reason(tmp_path):
    (tmp_path / "lexstream.toml").write_text("[limits]\nobject_bytes = 20\n")
    run = extract(tmp_path, GREEK.encode())
    assert (run.returncode, run.stdout) == (1, "")
    assert run.stderr.startswith("Rejected (too_large)")
