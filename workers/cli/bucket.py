"""`lexstream bucket`."""

from typing import Annotated

import typer

from lexstream.workers.cli.context import load_services

bucket_app = typer.Typer(help="The bucket that holds the inbox.", no_args_is_help=True, rich_markup_mode=None)


@bucket_app.command()
def wire(
    only_print: Annotated[
        bool, typer.Option("--print", help="Print what to apply, and change nothing.")
    ] = False,
    eventbridge: Annotated[
        bool, typer.Option("--eventbridge", help="Go through EventBridge, beside rules that would overlap.")
    ] = False,
) -> None:
    """Have the bucket send the inbox's events to the queue in the settings."""
    from lexstream.workers.producers.events.notifications import BucketNotifications
    from lexstream.workers.producers.events.queues import open_queue

    services = load_services()
    queue = open_queue(services.settings.events, services.redis_url)
    notifications = BucketNotifications(queue, services.inbox.store)
    if only_print:
        print(notifications.eventbridge_instructions() if eventbridge else notifications.instructions())
        return
    if eventbridge:
        notifications.apply_through_eventbridge()
    else:
        notifications.apply()
    print(f"Changes under {notifications.inbox.location} now send events.")
