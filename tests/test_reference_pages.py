from typing import Annotated

import pytest
import typer
from pydantic import BaseModel, PositiveInt
from typer.main import get_command

from scripts.reference_pages import UndescribedError, pages, settings_sections, subcommand_sections


class Described(BaseModel):
    """A table."""

    # Said
    # above.
    first: PositiveInt = 10_000
    second: str  # Said beside.


class HalfDescribed(Described):
    """Another."""

    third: bool = False


def test_the_pages_say_what_the_code_says():
    for page, text in pages().items():
        assert page.read_text(encoding="utf-8") == text, f"{page.name} is stale. Run `make docs`."


def test_a_setting_is_described_by_its_comment():
    *_, table = settings_sections(Described, "table")
    assert table.splitlines()[2:] == [
        "| `second` | text | required | Said beside. |",
        "| `first` | integer > 0 | `10_000` | Said above. |",
    ]


def test_a_setting_without_a_description_is_refused():
    with pytest.raises(UndescribedError, match=r"table\.third"):
        list(settings_sections(HalfDescribed, "table"))


def test_an_option_with_only_a_default_for_help_is_refused():
    app = typer.Typer()

    @app.command("one")
    @app.command("two")
    def command(size: Annotated[int | None, typer.Option(help="[default: any]")] = None):
        """Does something."""

    with pytest.raises(UndescribedError, match="tool one --size"):
        list(subcommand_sections("tool", get_command(app)))
