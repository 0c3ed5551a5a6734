"""`lexstream subscriptions`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from lexstream.workers.cli.context import with_mounted_store
from lexstream.workers.cli.digests import feed, print_preview
from lexstream.workers.cli.output import plain, print_table

if TYPE_CHECKING:
    from lexstream.workers.subscriptions.managing import SubscriptionView

app = typer.Typer(help="Add, edit and remove subscriptions, with no restart.", no_args_is_help=True)
app.command()(feed)


def _repeated(flag: str, metavar: str, meaning: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{meaning} May be repeated.")


def _switch(flag: str, meaning: str) -> Any:
    return typer.Option(f"--{flag}/--no-{flag}", help=meaning, show_default=False)


# The parameters of `add` and `edit` are named for the settings that they give.
Words = list[str] | None
Name = Annotated[str, typer.Argument(help="The subscription's name.")]
Labels = Annotated[Words, _repeated("--label", "ID", "An id or MODEL:ID, with all below it.")]
Acts = Annotated[Words, _repeated("--act", "ACT", "An act's id or citation.")]
Changes = Annotated[Words, _repeated("--change", "KIND", "Such as first, amendment or repeal.")]
Jurisdictions = Annotated[Words, _repeated("--jurisdiction", "CODE", "EU, or a country such as GR.")]
Languages = Annotated[Words, _repeated("--language", "CODE", "The document's language.")]
Models = Annotated[Words, _repeated("--model", "NAME", "Only this model's results.")]
Causes = Annotated[Words, _repeated("--cause", "CAUSE", "Such as new or changed.")]
Types = Annotated[Words, _repeated("--type", "TYPE", "classified, rejected or withdrawn.")]
MinScore = Annotated[float | None, typer.Option(metavar="SCORE", help="The least score of a label, up to 1.")]
NeedsReview = Annotated[bool | None, _switch("needs-review", "Only results that do, or do not, need review.")]
Unmatched = Annotated[bool | None, _switch("unmatched", "Get what no filter took.")]
LabelChangesOnly = Annotated[bool | None, _switch("label-changes-only", "Leave out unchanged labels.")]
Reasons = Annotated[bool | None, _switch("reasons", "Include editors' reasons.")]
Url = Annotated[str | None, typer.Option("--url", metavar="URL", help="A webhook's endpoint, or a broker.")]
Cap = Annotated[int | None, typer.Option(metavar="N", help="How many results may wait.")]
Preview = Annotated[
    bool, typer.Option("--preview", help="Save nothing, and show what it takes of the last 30 days.")
]
AsJson = Annotated[bool, typer.Option("--json", help="One JSON object a subscription.")]


@app.command()
def add(
    context: typer.Context,
    name: Name,
    labels: Labels = None,
    acts: Acts = None,
    changes: Changes = None,
    jurisdictions: Jurisdictions = None,
    languages: Languages = None,
    models: Models = None,
    causes: Causes = None,
    types: Types = None,
    min_score: MinScore = None,
    needs_review: NeedsReview = None,
    unmatched: Unmatched = None,
    label_changes_only: LabelChangesOnly = None,
    reasons: Reasons = None,
    transport: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="stream, kombu, webhook, or digest for no queue. [default: as --url suggests, or stream]",
        ),
    ] = None,
    url: Url = None,
    cap: Cap = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Start from a date (UTC), or such as 7d. [default: now]"),
    ] = None,
    preview: Preview = False,
    as_json: AsJson = False,
) -> None:
    """Add a subscription. By default it is the stream lexstream.NAME, and gets every result from now on.

    It takes a result that has one of its labels or concerns one of its acts, and meets its other conditions.
    A webhook's secret is made here, and shown only once.
    """
    from lexstream.workers.subscriptions.managing import moment_of

    if preview:
        print_preview(name, _options(context), since, as_json, is_edit=False)
        return
    start = None if since is None else moment_of(since)
    added = with_mounted_store().subscription_manager.add(_options(context), "command", start)
    _show(added, as_json, f"Added {name}.")


@app.command()
def edit(
    context: typer.Context,
    name: Name,
    labels: Labels = None,
    acts: Acts = None,
    changes: Changes = None,
    jurisdictions: Jurisdictions = None,
    languages: Languages = None,
    models: Models = None,
    causes: Causes = None,
    types: Types = None,
    min_score: MinScore = None,
    needs_review: NeedsReview = None,
    unmatched: Unmatched = None,
    label_changes_only: LabelChangesOnly = None,
    reasons: Reasons = None,
    transport: Annotated[
        str | None, typer.Option(metavar="KIND", help="Switch between stream and digest.")
    ] = None,
    url: Url = None,
    cap: Cap = None,
    clear: Annotated[Words, _repeated("--clear", "KEY", "Drop a condition, such as labels or acts.")] = None,
    renew_secret: Annotated[
        bool, typer.Option("--renew-secret", help="Make a webhook a new secret. The one before signs too.")
    ] = False,
    preview: Preview = False,
    as_json: AsJson = False,
) -> None:
    """Change a subscription, which keeps its place in the results.

    Each option replaces that setting, so name all the labels that are to stay. The other settings are kept.
    """
    from lexstream.workers.settings.subscriptions import Filter

    options = _options(context)
    for key in clear or []:
        if key not in Filter.model_fields:
            context.fail(f"--clear takes one of {', '.join(Filter.model_fields)}.")
        options.setdefault("filter", {}).setdefault(key, Filter.model_fields[key].default)
    if preview:
        print_preview(name, options, None, as_json, is_edit=True)
        return
    if options.keys() == {"name"} and not renew_secret:
        context.fail("Give an option that says what to change.")
    edited = with_mounted_store().subscription_manager.edit(
        name, options, "command", renew_secret=renew_secret
    )
    _show(edited, as_json, f"Edited {name}.")


@app.command()
def remove(name: Name) -> None:
    """Remove a subscription, with its queue and the results that wait there."""
    with_mounted_store().subscription_manager.remove(name)
    print(f"Removed {name}.")


@app.command("list")
def list_subscriptions(as_json: AsJson = False) -> None:
    """List the subscriptions. Those of the settings are read-only."""
    from lexstream.workers.subscriptions.managing import SubscriptionView

    views = [SubscriptionView.of(each) for each in with_mounted_store().subscriptions]
    if as_json:
        for view in views:
            print(view.model_dump_json())
        return
    rows = [(each.name, _destination(each), _takes(each), _origin(each)) for each in views]
    print_table(["Name", "Goes to", "Takes", "From"], rows)


@app.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """Show a subscription's settings, without its secrets."""
    from lexstream.workers.subscriptions.managing import SubscriptionView

    _show(SubscriptionView.of(with_mounted_store().subscriptions.named(name)), as_json)


def _options(context: typer.Context) -> dict[str, Any]:
    """Those that were given, as a table of the settings."""
    from lexstream.workers.settings.subscriptions import Filter, Subscription

    given = {key: value for key, value in context.params.items() if value not in (None, (), [])}
    options = {key: value for key, value in given.items() if key in Subscription.model_fields}
    conditions = {key: value for key, value in given.items() if key in Filter.model_fields}
    return options | ({"filter": conditions} if conditions else {})


def _show(view: "SubscriptionView", as_json: bool, done: str | None = None) -> None:
    if as_json:
        print(view.model_dump_json())
        return
    switches = [key for key in ("label_changes_only", "reasons") if getattr(view, key)]
    lines = {
        "Goes to": _destination(view),
        "Takes": _takes(view),
        "Since": view.since and f"{view.since:%Y-%m-%d %H:%M:%S} UTC",
        "Options": ", ".join([f"cap {view.cap}", *switches]),
        "From": _origin(view),
        "Secret": view.secret and f"{view.secret}  (Keep it now. It is not shown again.)",
    }
    print(plain([done or view.name, *(f"  {key + ':':<9}{value}" for key, value in lines.items() if value)]))


def _destination(view: "SubscriptionView") -> str:
    if view.transport == "webhook":
        return f"a webhook at {view.host}"
    if view.transport == "digest":
        return "digests and its feed"
    kind = "stream" if view.transport == "stream" else "queue"
    return f"the {kind} {view.address}" + (f" at {view.host}" if view.host else "")


def _takes(view: "SubscriptionView") -> str:
    if view.filter is None:
        return "what no filter took" if view.unmatched else "everything"
    given = view.filter.model_dump(exclude_defaults=True).items()
    worded = {key: f"{key} {', '.join(value) if isinstance(value, list) else value}" for key, value in given}
    followed = " or ".join(worded.pop(key) for key in ("labels", "acts") if key in worded)
    return "; ".join(filter(None, [followed, *worded.values()])) or "everything"


def _origin(view: "SubscriptionView") -> str:
    return "the settings (read-only)" if view.read_only else f"the store (revision {view.revision})"
