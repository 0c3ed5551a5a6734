"""`lexstream digest` and `subscriptions feed`, and the preview of a subscription."""

import sys
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from lexstream.workers.cli.context import with_mounted_store

if TYPE_CHECKING:
    from lexstream.workers.digests.entries import Digest

Name = Annotated[str, typer.Argument(help="The subscription's name.")]
Signed = Annotated[bool, typer.Option("--signed", help="Leave out what no editor has signed.")]


def digest(
    name: Name,
    since: Annotated[
        str, typer.Option(metavar="TIME", help="A date (UTC), or such as 12h, 7d or 2w.")
    ] = "7d",
    wanted: Annotated[
        Literal["html", "markdown", "json", "atom"],
        typer.Option("--format", help="HTML is fit for mail. JSON has one line an act."),
    ] = "markdown",
    signed: Signed = False,
) -> None:
    """Print what a subscription has matched, with one entry an act."""
    from lexstream.workers.subscriptions.managing import moment_of

    services, start = with_mounted_store(), moment_of(since)
    compiled = services.digests.of(services.subscriptions.named(name), start, signed=signed)
    _print(compiled, wanted)
    if compiled.since > start and not compiled.entries:
        advice = f"`lexstream subscriptions edit {name} --preview` looks further back."
        print(f"{name} began on {compiled.since:%Y-%m-%d %H:%M} UTC. {advice}", file=sys.stderr)


def feed(
    name: Name,
    signed: Signed = False,
    close: Annotated[bool, typer.Option("--close", help="End the feed instead.")] = False,
) -> None:
    """Print a new secret address for a subscription's Atom feed. An earlier one stops working."""
    from lexstream.workers.settings.http import local_url

    services = with_mounted_store()
    entry, http = services.subscriptions.named(name), services.settings.http
    if close:
        services.feeds.close(entry)
        print(f"Closed the feed of {name}.")
        return
    server = http.public_url or local_url(http.host, http.port)
    print(server + services.feeds.open(entry, signed=signed))
    print("Keep this address now. It is not shown again.", file=sys.stderr)


def print_preview(
    name: str, options: dict[str, Any], since: str | None, as_json: bool, *, is_edit: bool
) -> None:
    from lexstream.workers.subscriptions.managing import draft, moment_of

    services = with_mounted_store()
    subscription = draft(name, options, services.subscriptions.named(name) if is_edit else None)
    _print(
        services.digests.preview(subscription, moment_of(since or "30d")), "json" if as_json else "markdown"
    )
    print("This is a preview. Nothing was saved.", file=sys.stderr)


def _print(compiled: "Digest", wanted: str) -> None:
    """In UTF-8, as HTML and Atom declare, whatever the locale of the job that mails it."""
    from lexstream.workers.digests.formats import render

    sys.stdout.buffer.write(render(compiled, wanted).encode())
    sys.stdout.flush()
