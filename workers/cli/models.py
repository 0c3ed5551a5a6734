"""`lexstream models`: the registry's versions, and which of them serves."""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import filesize

from lexstream.pipelines.errors import BundleError, LexstreamError
from lexstream.workers.cli.changing_models import diff
from lexstream.workers.cli.context import load_services, with_mounted_store
from lexstream.workers.cli.output import describe_run, plain, print_table

if TYPE_CHECKING:
    from lexstream.schemas.manifest import Manifest
    from lexstream.workers.serving.pruning import StoredVersion
    from lexstream.workers.serving.registry import Registry


app = typer.Typer(help="The registry of models.", no_args_is_help=True)

RUNS_SHOWN = 5
Name = Annotated[str, typer.Argument(help="A model's name, or NAME@VERSION.")]
Force = Annotated[bool, typer.Option("--force", help="Even if a subscription's filter would lose a label.")]


@app.command("list")
def list_models(as_json: Annotated[bool, typer.Option("--json", help="One version a line.")] = False) -> None:
    """List every version of every model, as `current`, `previous` (a rollback leads to it) or `stored`."""
    registry = with_mounted_store().registry
    states = []
    for name, versions in registry.versions().items():
        try:
            promoted = registry.promoted(name)
        except BundleError as error:  # it must not hide the others
            print(plain(str(error)), file=sys.stderr)
            promoted = []
        states += [{"name": name, "version": each, "state": _state(each, promoted)} for each in versions]
    if as_json:
        print(*map(json.dumps, states), sep="\n")
    else:
        print_table(["Model", "Version", "State"], [list(state.values()) for state in states])


@app.command()
def show(
    name: Annotated[str, typer.Argument(help="A model's name, NAME@VERSION, or a bundle's folder.")],
    version: Annotated[str | None, typer.Argument(help="Its version. [default: the current]")] = None,
    labels: Annotated[bool, typer.Option("--labels", help="List its labels and their ids.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object, or one a label.")] = False,
) -> None:
    """Describe a version of a model, and the latest retrainings or the one that gave the version named."""
    services, (name, version) = load_services(), _name_and_version(name, version)
    if version:
        manifest = services.registry.manifest(name, version)
    else:
        manifest = services.models.current(name).bundle.manifest
    if labels:
        _show_labels(manifest, as_json)
    else:
        _show_model(services.registry, manifest, version, as_json)


@app.command()
def add(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A bundle, as `lexstream train` writes it.")],
    promote: Annotated[bool, typer.Option("--promote", help="Make it the current version.")] = False,
    force: Force = False,
) -> None:
    """Copy a bundle into the registry, under its manifest's name. A name's first version serves at once."""
    from lexstream.pipelines.models.bundle import Bundle

    registry, bundle = load_services().registry, Bundle.open(folder)
    name, version = bundle.manifest.name, bundle.manifest.version
    registry.add(bundle)
    if promote or not registry.promoted(name):
        _spare_filters(name, version, force)
        registry.promote(name, version)
        print(f"Added {name} {version}, which is now current.")
        _warn_of_settings(name, version)
    else:
        print(f"Added {name} {version}. `lexstream models promote {name} {version}` makes it current.")


@app.command()
def promote(
    name: Name,
    version: Annotated[str | None, typer.Argument(help="See `models list`.")] = None,
    force: Force = False,
) -> None:
    """Make a version the current one, with no gate. Running workers switch within seconds."""
    name, version = _name_and_version(name, version)
    if not version:
        raise typer.BadParameter(
            f"Say which version, as in {name}@VERSION. `lexstream models list` has them."
        )
    _spare_filters(name, version, force)
    load_services().registry.promote(name, version)
    print(f"{name} {version} is now current.")
    _warn_of_settings(name, version)


@app.command()
def rollback(name: Name, force: Force = False) -> None:
    """Go back one promotion, as far as the built-in starter, or at once to the earlier version named."""
    name, version = _name_and_version(name)
    version = load_services().registry.rollback(
        name, version, lambda earlier: _spare_filters(name, earlier, force)
    )
    print(f"{name} {version} is current again.")
    _warn_of_settings(name, version)


app.command()(diff)


@app.command()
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
        (*each[:2], filesize.decimal(each.size), f"stays: {each.kept_as}" if each.kept_as else "goes")
        for each in versions
    ]
    if rows:
        print_table(["Model", "Version", "Size", "Verdict"], rows)
    doomed = [each for each in versions if not each.kept_as]
    if not doomed:
        print("There is nothing to remove.")
        raise typer.Exit(int("@" in (model or "")))
    if dry_run:
        print(f"Would remove {_amount(doomed)}.")
        return
    if not yes and not sys.stdin.isatty():
        raise typer.BadParameter(f"Add --yes to remove {_amount(doomed)}.")
    if not yes:
        typer.confirm(f"Remove {_amount(doomed)} for good?", abort=True)
    removed = [each for each in doomed if _remove(services.registry, each)]
    print(f"Removed {_amount(removed)}.")


def _name_and_version(reference: str, version: str | None = None) -> tuple[str, str | None]:
    from lexstream.workers.serving.loaded_models import pin_of

    name, pinned = pin_of(reference)
    if pinned and version not in (None, pinned):
        raise typer.BadParameter(f"Two versions are named: {pinned} and {version}.")
    return name, pinned or version


def _spare_filters(name: str, version: str, force: bool) -> None:
    services = load_services()
    harm = services.subscriptions.harm_from(services.registry.manifest(name, version))
    if harm and not force:
        raise LexstreamError(
            f"{name} {version} was not made current. {' '.join(harm)} "
            "Change the filter first, or give --force to `lexstream models promote` or `rollback`."
        )


def _warn_of_settings(name: str, version: str) -> None:
    """Of a route that pins another version, and of filters that do not fit this one."""
    from lexstream.workers.errors import SettingsError

    services = load_services()
    for reference in set(services.settings.routed_models) - {f"{name}@{version}"}:
        if reference.startswith(f"{name}@"):
            print(f"Warning: a route names {reference}, which therefore keeps serving.", file=sys.stderr)
    try:
        with suppress(BundleError):  # another routed model may have yet to be added
            for warning in services.subscriptions.check():
                print(f"Warning: {warning}", file=sys.stderr)
    except SettingsError as error:
        print(f"Warning: {error} No process will start until that is mended.", file=sys.stderr)


def _state(version: str, promoted: list[str]) -> str:
    if promoted[-1:] == [version]:
        return "current"
    return "previous" if version in promoted else "stored"


def _show_labels(manifest: "Manifest", as_json: bool) -> None:
    nodes = sorted(manifest.taxonomy.nodes, key=lambda node: node.path)
    if as_json:
        print(*(node.model_dump_json() for node in nodes), sep="\n")
    else:
        print_table(["Id", "Label"], [(node.id, " > ".join(node.path)) for node in nodes])


def _show_model(registry: "Registry", manifest: "Manifest", version: str | None, as_json: bool) -> None:
    from lexstream.pipelines.models.bundle import recipe_of
    from lexstream.workers.retraining.runs import RetrainingQueue, RetrainingRuns

    recorded = RetrainingRuns(registry.store, manifest.name)
    runs = recorded.giving(version) if version else recorded.latest(RUNS_SHOWN)
    facts = manifest.model_dump(mode="json", include={"name", "version", "family", "created", "languages"})
    facts |= {
        "families": recipe_of(manifest).families,
        "state": _state(manifest.version, registry.promoted(manifest.name)),
        "labels": [level.stop - level.start for level in manifest.taxonomy.levels],
        "trained_on": len(manifest.trained_on),
        "retraining": RetrainingQueue(registry.store).read().activity(manifest.name),
    }
    learnt = manifest.learnt
    if learnt:
        facts |= {"base_version": learnt.base_version, "decisions_learnt": len(learnt.lessons)}
        facts["adjusted_labels"] = learnt.adjusted_labels
        facts["rules"] = [rule.model_dump(exclude={"bias", "in_translation"}) for rule in learnt.rules]
    if as_json:
        records = [run.model_dump(mode="json") for run in runs]
        print(json.dumps(facts | {"metrics": manifest.metrics, "runs": records}))
        return
    rows = [
        (key.replace("_", " ").capitalize(), ", ".join(map(str, value)) if isinstance(value, list) else value)
        for key, value in (facts | manifest.metrics).items()
        if key not in ("name", "rules") and not _is_nested(value)
    ]
    rows += [("House rule", str(rule)) for rule in (learnt.rules if learnt else ())]
    print_table(["Model", manifest.name], [*rows, *(("Run", describe_run(run)) for run in runs)])


def _is_nested(value: object) -> bool:
    """Such a metric is for the report's plots, and is left to --json."""
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, dict | list) for item in items)


def _remove(registry: "Registry", stored: "StoredVersion") -> bool:
    from lexstream.schemas.results import ModelInfo
    from lexstream.workers.comparing.scoring import ShadowRecords

    is_removed = registry.remove(stored.name, stored.version)
    if is_removed:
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
    return f"{count} ({filesize.decimal(sum(each.size for each in versions))})"
