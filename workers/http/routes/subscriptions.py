"""The subscriptions, for admins."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field, create_model

from lexstream.workers.http.access import ADMINS
from lexstream.workers.http.backend import Served
from lexstream.workers.settings.section import Section
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.subscriptions.managing import SubscriptionView

router = APIRouter(prefix="/subscriptions", tags=["Subscriptions"], dependencies=ADMINS)

# The manager checks a subscription as a whole, once it has made the secret or laid the changes over it.
SETTINGS: dict[str, Any] = {
    key: (field.annotation, field.default)
    for key, field in Subscription.model_fields.items()
    if key != "name"
}
SubscriptionSettings: Any = create_model("SubscriptionSettings", __base__=Section, **SETTINGS)


class NewSubscription(SubscriptionSettings):
    """The keys of a subscription in the settings. A webhook without a `secret` is given one."""

    name: str
    since: datetime | None = Field(None, description="It also gets the current results from then on")


class SubscriptionEdit(SubscriptionSettings):
    """Keys that are left out stay as they are, within `filter` too."""

    renew_secret: bool = Field(False, description="Make a webhook a new secret. The one before signs too.")


@router.get("")
def list_subscriptions(backend: Served) -> dict[str, list[SubscriptionView]]:
    """Those of the settings first."""
    return {"subscriptions": [SubscriptionView.of(each) for each in backend.services.subscriptions]}


@router.post("", status_code=201)
def add_subscription(asked: NewSubscription, backend: Served) -> SubscriptionView:
    """It misses nothing that is published after the reply."""
    options = asked.model_dump(exclude_unset=True, exclude={"since"})
    return backend.services.subscription_manager.add(options, "api", asked.since)


@router.get("/{name}")
def show_subscription(name: str, backend: Served) -> SubscriptionView:
    return SubscriptionView.of(backend.services.subscriptions.named(name))


@router.patch("/{name}")
def edit_subscription(
    name: str,
    asked: SubscriptionEdit,
    backend: Served,
    revision: Annotated[int | None, Query(description="Refuse with 409 if it has another by now")] = None,
) -> SubscriptionView:
    """It keeps its place in the results."""
    changes = asked.model_dump(exclude_unset=True, exclude={"renew_secret"})
    manager = backend.services.subscription_manager
    return manager.edit(name, changes, "api", renew_secret=asked.renew_secret, revision=revision)


@router.delete("/{name}", status_code=204)
def remove_subscription(name: str, backend: Served) -> None:
    """With its queue, and the results that wait there."""
    backend.services.subscription_manager.remove(name)


@router.post("/{name}/pause", status_code=204)
def pause_subscription(name: str, backend: Served) -> None:
    """Nothing is lost: it catches up when it is resumed."""
    backend.services.subscription_manager.pause(name)


@router.post("/{name}/resume", status_code=204)
def resume_subscription(name: str, backend: Served) -> None:
    """A webhook that rests after failures is tried at once."""
    backend.services.subscription_manager.resume(name)
