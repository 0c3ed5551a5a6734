"""Tells a store that is not mounted from a new one, since a command may come before the first start."""

from contextlib import suppress

from workers.errors import RedisOutageError, StoreOutageError
from workers.queueing.ledger import Ledger
from workers.storage.folder import FolderStore
from workers.storage.store import Store


def require_mounted(store: Store, ledger: Ledger) -> None:
    if isinstance(store, FolderStore) and not (results := store.root / "results").is_dir():
        with suppress(RedisOutageError):  # only the ledger knows
            if ledger.remembers_results():
                raise StoreOutageError(f"The folder {results} is missing. Is its volume mounted?")
