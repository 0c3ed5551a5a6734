import sys
from importlib.metadata import version

import pytest

from tests.support.environment import LEXSTREAM


@pytest.mark.parametrize("command", [[LEXSTREAM], [sys.executable, "-m", "lexstream"]])
def test_both_spellings_of_the_command_print_the_version(new_system, command):
    assert new_system(command=command).run("--version").stdout == f"lexstream {version('lexstream')}\n"
