"""Puts documents into the inbox, and deletes them. The producer and the workers do the rest."""

import hashlib
import os
import unicodedata
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from lexstream.schemas.work import DocumentHint
from lexstream.workers.archive.results import NO_MODEL
from lexstream.workers.decisions.deciding import check_signature
from lexstream.workers.errors import OutageError
from lexstream.workers.http.access import EDITORS, Editor
from lexstream.workers.http.backend import Backend, Served
from lexstream.workers.http.forms import read_body
from lexstream.workers.search.index import ShortText
from lexstream.workers.storage.folder import FolderStore
from lexstream.workers.storage.sources import is_document
from lexstream.workers.storage.store import Put, Store

router = APIRouter(tags=["Inbox"], dependencies=EDITORS)

STEP_BYTES, KEY_BYTES = 255, 900  # S3 takes 1,024 with the inbox's prefix
BODY = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


class Submitted(BaseModel):
    """How to know the result of a submitted file."""

    document: str = Field(description="Its id in results")
    sha256: str = Field(description="Its result will have the same, unless the file is never read")
    sequence: int = Field(description="The highest among the results of a file that it replaced, or 0")


def _signer(caller: Editor, by: ShortText | None = None) -> str:
    name = caller.signature(by)
    check_signature(name, None)
    return name.strip()


Signer = Annotated[str, Depends(_signer)]


@router.put("/inbox/{key:path}", status_code=202, openapi_extra={"requestBody": BODY})
async def submit(
    key: str,
    request: Request,
    backend: Served,
    by: Signer,
    if_none_match: Annotated[str | None, Header()] = None,
) -> Submitted:
    """The body is the file. It replaces any of that key, unless `If-None-Match: *` is sent."""
    _, data, parts = await read_body(request)
    if parts:
        if len(parts.files) != 1:
            raise HTTPException(422, "Send one file for each key.")
        data = parts.files[0][1]
    elif not data:
        raise HTTPException(422, "The file is empty.")
    return await run_in_threadpool(_put, backend, key, data, by, if_none_match == "*")


@router.delete("/inbox/{key:path}", status_code=204)
def delete(key: str, backend: Served, by: Signer) -> None:
    """Its results are then withdrawn."""
    store, key = _writable(backend, key)
    if store.listed(key) is None:
        raise HTTPException(404, f"The inbox has no {key}.")
    store.delete(key)
    document_id = backend.services.inbox.id_of(key)
    backend.services.history.note_file(document_id, "deleted", by)
    _hint(backend, DocumentHint(id=document_id, gone=True))


def _put(backend: Backend, key: str, data: bytes, by: str, only_if_new: bool) -> Submitted:
    store, key = _writable(backend, key)
    document_id = backend.services.inbox.id_of(key)
    replaces = not only_if_new and store.listed(key) is not None
    slots = [NO_MODEL, *backend.services.router.names_of()] if replaces else []
    earlier = backend.services.history.current(document_id, slots)
    if not only_if_new:
        store.put(key, data)
    elif not store.put_if([Put(key, data, None)])[0]:
        raise HTTPException(412, f"The inbox already has {key}.")
    backend.services.history.note_file(document_id, "replaced" if replaces else "uploaded", by)
    if not isinstance(store, FolderStore):  # a folder is watched, and its files must settle first
        _hint(backend, DocumentHint(id=document_id, size=len(data)))
    sequence = max((result.sequence for result in earlier), default=0)
    return Submitted(document=document_id, sha256=hashlib.sha256(data).hexdigest(), sequence=sequence)


def _writable(backend: Backend, sent: str) -> tuple[Store, str]:
    """The inbox, and the key in it. A Mac sends ά as two characters, and other systems as one."""
    key = unicodedata.normalize("NFC", sent)
    if backend.settings.inbox and not backend.settings.http.write_inbox:
        raise HTTPException(409, "An inbox outside the store is only read, unless http.write_inbox is set.")
    steps = key.split("/")
    is_plain = all(step and step[0] != "." and step != "lost+found" for step in steps) and is_document(key)
    if not is_plain or any(letter < " " or letter in "\\\x7f\ufffd" for letter in key):
        raise HTTPException(
            422,
            "That name would not be read as a document. No part may be empty or start with a dot or ~$, "
            "end as a temporary file's does, or hold a backslash or a control character.",
        )
    if not _is_short_enough(key):
        raise HTTPException(422, "That name is too long. Give the file or its folders shorter names.")
    store = backend.services.inbox.store
    spellings = list(filter(_is_short_enough, dict.fromkeys([sent, key, unicodedata.normalize("NFD", key)])))
    for each in spellings:
        if isinstance(store, FolderStore):
            _check_folders(store, each.split("/"))
        if len(spellings) > 1 and store.listed(each):
            return store, each
    return store, key


def _is_short_enough(key: str) -> bool:
    return len(key.encode()) <= KEY_BYTES and all(len(step.encode()) <= STEP_BYTES for step in key.split("/"))


def _check_folders(store: FolderStore, steps: list[str]) -> None:
    """A link to a folder leads out of the inbox."""
    *folders, file = (store.root.joinpath(*steps[: depth + 1]) for depth in range(len(steps)))
    if file.is_dir() or any(
        os.path.lexists(each) and (each.is_symlink() or not each.is_dir()) for each in folders
    ):
        raise HTTPException(
            409, "The inbox has a folder of that name, or a file or link in place of its folder."
        )


def _hint(backend: Backend, hint: DocumentHint) -> None:
    with suppress(OutageError):  # the next listing finds it
        backend.services.intake.submit([hint])
