"""`lexstream models`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workers.cli.context import load_services
from workers.cli.output import print_table

if TYPE_CHECKING:
    from schemas.manifest import Manifest

app = typer.Typer(help="The registry of models.", no_args_is_help=True, rich_markup_mode=None)

Name = Annotated[str, typer.Argument(help="A model's name.")]


@app.command("list")
def list_models(as_json: Annotated[bool, typer.Option("--json", help="One version a line.")] = False) -> None:
    """List every version of every model."""
    registry = load_services().registry
    rows = [
        {"name": name, "version": version, "current": registry.promoted(name)[-1:] == [version]}
        for name, versions in registry.versions().items()
        for version in versions
    ]
    if as_json:
        print(*map(json.dumps, rows), sep="\n")
    else:
        table = [(row["name"], row["version"], "current" if row["current"] else "") for row in rows]
        print_table(["Model", "Version", "State"], table)


@app.command()
def show(
    name: Name,
    version: Annotated[str | None, typer.Argument(help="[default: the current one]")] = None,
    labels: Annotated[bool, typer.Option("--labels", help="List its labels and their ids.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object.")] = False,
) -> None:
    """Describe a version of a model."""
    services = load_services()
    manifest = (
        services.registry.manifest(name, version)
        if version
        else services.catalogue.current(name).bundle.manifest
    )
    if labels and as_json:
        print(*(node.model_dump_json() for node in manifest.taxonomy.nodes), sep="\n")
    elif labels:
        nodes = sorted(manifest.taxonomy.nodes, key=lambda node: node.path)
        print_table(["Id", "Label"], [(node.id, " > ".join(node.path)) for node in nodes])
    elif as_json:
        print(json.dumps(_facts(manifest)))
    else:
        print_table(["Model", manifest.name], _facts(manifest).items())


@app.command()
def add(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A bundle, as `lexstream train` writes it.")],
    promote: Annotated[bool, typer.Option("--promote", help="Make it the current version.")] = False,
) -> None:
    """Copy a bundle into the registry. The first version of a new name serves at once."""
    from pipelines.models.bundle import Bundle

    registry, bundle = load_services().registry, Bundle.open(folder)
    name, version = bundle.manifest.name, bundle.manifest.version
    registry.add(bundle)
    if promote or not registry.promoted(name):
        registry.promote(name, version)
        print(f"Added {name} {version}, which is now current.")
    else:
        print(f"Added {name} {version}. `lexstream models promote {name} {version}` makes it current.")


@app.command()
def promote(name: Name, version: Annotated[str, typer.Argument(help="See `models list`.")]) -> None:
    """Make a version the current one. Running workers switch within seconds."""
    load_services().registry.promote(name, version)
    print(f"{name} {version} is now current.")


@app.command()
def rollback(name: Name) -> None:
    """Go back to the version that was current before."""
    print(f"{name} {load_services().registry.rollback(name)} is current again.")


def _facts(manifest: "Manifest") -> dict[str, Any]:
    return manifest.model_dump(
        mode="json", include={"name", "version", "family", "created", "languages", "metrics"}
    )
