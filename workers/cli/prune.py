"""`lexstream models prune`."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from lexstream.workers.cli.context import with_mounted_store
from lexstream.workers.cli.output import print_table

if TYPE_CHECKING:
    from lexstream.workers.serving.pruning import StoredVersion
    from lexstream.workers.serving.registry import Registry


def prune(
    model: Annotated[
        str | None, typer.Argument(help="A name, or NAME@VERSION for just that one. [default: all models]")
    ] = None,
    keep: Annotated[
        int, typer.Option(min=0, metavar="N", help="So many earlier versions stay, and so many candidates.")
    ] = 3,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete old versions from the store. The current one and those that the settings name always stay."""
    services = with_mounted_store()
    named = [
        *services.settings.routed_models,
        *services.settings.shadows,
        *services.subscriptions.named_models,
    ]
    versions = list(_versions(services.registry, named, model, keep))
    rows = [
        (*each[:2], _size(each.size), f"stays: {each.kept_as}" if each.kept_as else "goes")
        for each in versions
    ]
    if rows:
        print_table(["Model", "Version", "Size", "Verdict"], rows)
    if not (doomed := [each for each in versions if not each.kept_as]):
        print("There is nothing to remove.")
        raise typer.Exit(int("@" in (model or "")))
    if dry_run:
        print(f"Would remove {_amount(doomed)}.")
        return
    if not yes and not sys.stdin.isatty():
        raise typer.BadParameter(f"Add --yes to remove {_amount(doomed)}.")
    if not yes:
        typer.confirm(f"Remove {_amount(doomed)} for good?", abort=True)
    print(f"Removed {_amount([each for each in doomed if _remove(services.registry, each)])}.")


def _remove(registry: "Registry", stored: "StoredVersion") -> bool:
    from lexstream.schemas.results import ModelInfo
    from lexstream.workers.comparing.shadow_records import ShadowRecords

    if is_removed := registry.remove(stored.name, stored.version):
        ShadowRecords(registry.store, ModelInfo(name=stored.name, version=stored.version)).remove()
    return is_removed


def _versions(
    registry: "Registry", named: list[str], model: str | None, keep: int
) -> Iterator["StoredVersion"]:
    from lexstream.workers.retraining.runs import RetrainingQueue
    from lexstream.workers.serving.pruning import survey
    from lexstream.workers.serving.registry import split_version

    wanted, only = split_version(model) if model else (None, None)
    if wanted:
        registry.current(wanted)
    retraining = RetrainingQueue(registry.store).read()
    for name in [wanted] if wanted else registry.versions():
        in_use = [version for other, version in map(split_version, named) if version and other == name]
        is_busy = retraining.activity(name) == "running"
        for each in survey(registry, name, keep, in_use, only):
            yield each._replace(kept_as=each.kept_as or "a retraining is running") if is_busy else each


def _amount(versions: list["StoredVersion"]) -> str:
    count = f"{len(versions)} version{'' if len(versions) == 1 else 's'}"
    return f"{count} ({_size(sum(each.size for each in versions))})"


def _size(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)
