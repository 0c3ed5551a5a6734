"""`lexstream classify`."""

from pathlib import Path
from typing import Annotated

import typer

from workers.cli.output import print_table, summary


def classify(
    paths: Annotated[list[Path], typer.Argument(exists=True, readable=False, help="Files or folders.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME_OR_DIR", help="[default: the routes of the settings]")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One result a line.")] = False,
    articles: Annotated[bool, typer.Option("--articles", help="Label each article and annex too.")] = False,
) -> None:
    """Classify files here and now, with no server. Exits with 1 if any was rejected."""
    from pipelines.errors import LexstreamError
    from workers.services import Services
    from workers.serving.local_files import classify_paths
    from workers.settings import load_settings
    from workers.settings.work import Route

    settings = load_settings()
    routes = [Route(models=[model])] if model else settings.routes
    if articles:
        routes = [route.model_copy(update={"articles": True}) for route in routes]
    services = Services(settings.model_copy(update={"routes": routes}))
    rows, types = [], set()
    for result in classify_paths(paths, services.router, settings.limits, settings.work):
        types.add(result.type)
        if as_json:
            print(result.model_dump_json())
        else:
            rows.append((_shortened(result.document.id), result.model_name or "", "\n".join(summary(result))))
    if not types:
        raise LexstreamError(f"There are no documents in {', '.join(map(str, paths))}.")
    if rows:
        print_table(["Document", "Model", "Labels"], rows)
    raise typer.Exit(int("rejected" in types))


def _shortened(path: str) -> str:
    return path.removeprefix(f"{Path.cwd()}/")
