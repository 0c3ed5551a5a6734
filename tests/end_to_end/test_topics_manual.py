"""The walk of docs/training.md, with its own files and commands, and the encoder that it downloads."""

import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.support.environment import LEXSTREAM, ROOT


def blocks(language):
    walk = (ROOT / "docs/training.md").read_text().split("\n## ")[1]
    return re.findall(rf"```{language}\n(.*?)```", walk, re.DOTALL)


@pytest.mark.long
def test_from_a_spreadsheet_to_subscribed_results(new_system):
    system = new_system()
    system.configure(home=str(system.folder / ".lexstream"))
    variables = system.env | {"PATH": f"{Path(LEXSTREAM).parent}:{os.environ['PATH']}"}
    (system.folder / "topics.csv").write_text(*blocks("csv"))
    shutil.copytree(ROOT / "examples/acts", system.folder / "laws")
    train, subscribe = blocks("sh")

    def run(commands):
        done = subprocess.run(
            ["bash", "-ec", commands], cwd=system.folder, env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert re.search(r"vat-on-books.*Taxes", run(train))
    system.configure(**tomllib.loads(*blocks("toml")))
    system.up()

    assert re.search(r"cod-quota\.html.*\n.*Fishing", run(subscribe))
