"""Bounds what requests hold of the server: bytes while they travel, and a place while they are worked on.

A body is read whole before its request takes a place, and the place is given up before the reply is sent. So
a slow client holds only the bytes that are on their way.
"""

import asyncio
import re
from collections import deque
from itertools import islice

from fastapi import HTTPException
from more_itertools import ilen, sliced
from rich import filesize
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from lexstream.workers.http.problems import problem
from lexstream.workers.settings.http import Http

SIGN_IN, SIGN_IN_BYTES = ("POST", "/v1/session"), 4096
WITH_DOCUMENTS = re.compile(r"/v1/(classify|diff|import|projects/.*/suggest.*|inbox/.*)", re.DOTALL)
# These have places of their own.
IN_LANES = re.compile(r"/v1/(classify|diff|projects/.*/suggest.*|models/.*/diff|export|import)")
COMMAND_BYTES = 10_000_000  # of a body without documents, which is parsed while all other requests wait

PIECE_BYTES = 65_536  # every connection may buffer this much, so a body or reply of this size always passes
MODEST_BYTES, RESERVE_BYTES = 2_000_000, 50_000_000  # large ones cannot use up the reserve
SILENT_SECONDS, LEAST_BYTES_A_SECOND = 60, 1000

JSON_ITEM = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[,\[{]', re.DOTALL)
MOST_JSON_ITEMS = 200_000  # the largest export has 70,000

HEAD_BYTES = 1_000_000


class Budget:
    """The bytes of all the bodies and replies that are in memory."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.used = 0


class Share:
    """What one request holds of the budget."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._held = 0

    def resize(self, size: int) -> None:
        budget = self._budget
        counted = size if size > PIECE_BYTES else 0
        others = budget.used - self._held
        most = budget.most + (RESERVE_BYTES if size <= MODEST_BYTES else 0)
        if counted and others and others + counted > most:
            raise HTTPException(429, "The server is at http.max_bytes_in_flight. Try again in a moment.")
        budget.used = others + counted
        self._held = counted


class RequestPlaces:
    """Counts the requests of one kind, and refuses those past `max_concurrent`."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.taken = 0

    def __enter__(self) -> None:
        if self.taken >= self.most:
            raise HTTPException(429, "The server is at http.max_concurrent. Try again in a moment.")
        self.taken += 1

    def __exit__(self, *_: object) -> None:
        self.taken -= 1


class Bounds:
    """Limits the size and number of requests, between the guard and the API's routes."""

    def __init__(self, app: ASGIApp, settings: Http) -> None:
        self.app, self.settings = app, settings
        self.budget = Budget(settings.max_bytes_in_flight)
        self.places = RequestPlaces(settings.max_concurrent)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["path"].startswith("/v1"):
            return await self.app(scope, receive, send)
        share = Share(self.budget)
        try:
            reply = await self._answer(scope, receive, share)
            share.resize(sum(len(message.get("body", b"")) for message in reply))
            await _send_in_pieces(reply, send)
        except HTTPException as refusal:
            share.resize(0)
            await problem(refusal.status_code, refusal.detail, scope["path"])(scope, receive, send)
        except ClientDisconnect:
            pass
        finally:
            share.resize(0)

    async def _answer(self, scope: Scope, receive: Receive, share: Share) -> list[Message]:
        body = await self._read_body(scope, receive, share)
        reply: list[Message] = []

        async def replay() -> Message:
            if not body:
                return await receive()  # which tells when the client goes
            await asyncio.sleep(0)  # a form is parsed piece by piece, and other requests go in between
            return body.popleft()

        async def keep(message: Message) -> None:
            reply.append(message)

        if not WITH_DOCUMENTS.fullmatch(scope["path"]):
            check_json_items(b"".join(message["body"] for message in body))
        # Signing in takes no place, or those without a token could take them all.
        if IN_LANES.fullmatch(scope["path"]) or is_signing_in(scope):
            await self.app(scope, replay, keep)
        else:
            with self.places:
                await self.app(scope, replay, keep)
        return reply

    async def _read_body(self, scope: Scope, receive: Receive, share: Share) -> deque[Message]:
        """Bytes count as they arrive, since a client that only announces them must not keep others out."""
        self._check_size(scope, int(Headers(scope=scope).get("content-length", 0)))
        body, size = deque[Message](), 0
        clock = asyncio.get_running_loop().time
        deadline = clock() + SILENT_SECONDS
        while not body or body[-1]["more_body"]:
            message = await _receive_by(deadline, receive)
            arrived = len(message["body"])
            size += arrived
            self._check_size(scope, size)
            share.resize(size)
            if body and len(body[-1]["body"]) < PIECE_BYTES:  # a message for each byte would cost far more
                message["body"] = body.pop()["body"] + message["body"]
            body.append(message)
            deadline = min(deadline + arrived / LEAST_BYTES_A_SECOND, clock() + SILENT_SECONDS)
        return body

    def _check_size(self, scope: Scope, size: int) -> None:
        most, which = self.settings.max_body_bytes, "(http.max_body_bytes)"
        if is_signing_in(scope):
            most, which = SIGN_IN_BYTES, "for signing in"
        elif most > COMMAND_BYTES and not WITH_DOCUMENTS.fullmatch(scope["path"]):
            most, which = COMMAND_BYTES, "for a request without documents"
        if size > most:
            raise HTTPException(413, f"The request is past the limit of {filesize.decimal(most)} {which}.")


def check_json_items(body: bytes) -> None:
    """Before parsing, since an item of two bytes takes a hundred once parsed, and a thousand if invalid."""
    if ilen(islice(JSON_ITEM.finditer(body), MOST_JSON_ITEMS + 1)) > MOST_JSON_ITEMS:
        raise HTTPException(
            413, f"The JSON is past the limit of {MOST_JSON_ITEMS:,} strings, commas and brackets."
        )


def is_signing_in(scope: Scope) -> bool:
    return (scope["method"], scope["path"]) == SIGN_IN


async def _receive_by(deadline: float, receive: Receive) -> Message:
    try:
        async with asyncio.timeout_at(deadline):
            message = await receive()
    except TimeoutError:
        raise HTTPException(408, "The upload stalled, or was too slow. Try again.") from None
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    return message


async def _send_in_pieces(reply: list[Message], send: Send) -> None:
    """Each piece waits until the client has taken the last, so the reply counts for as long as it is held."""
    for message in reply:
        if len(message.get("body", b"")) <= PIECE_BYTES:
            await send(message)
            continue
        for piece in sliced(message["body"], PIECE_BYTES):
            await send({"type": "http.response.body", "body": piece, "more_body": True})
        await send({**message, "body": b""})


class BoundedConnection(HttpToolsProtocol):
    """Bounds a request's head, and a reply that the client does not take. Uvicorn bounds neither."""

    _head_bytes: int | None = None  # while a head is arriving
    _head_timer: asyncio.TimerHandle | None = None
    _reply_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(0)  # so that any unsent byte pauses writing
        self._head_timer = self._drop_after(self.timeout_keep_alive)

    def connection_lost(self, exc: Exception | None) -> None:
        _cancel(self._head_timer)
        _cancel(self._reply_timer)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > HEAD_BYTES:
                self.send_400_response(f"The request's headers are past the limit of {HEAD_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        _cancel(self._head_timer)
        self._head_bytes = 0
        self._head_timer = self._drop_after(SILENT_SECONDS)

    def on_headers_complete(self) -> None:
        _cancel(self._head_timer)
        self._head_bytes = None
        super().on_headers_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._reply_timer = self._drop_after(SILENT_SECONDS)

    def resume_writing(self) -> None:
        _cancel(self._reply_timer)
        super().resume_writing()

    def _drop_after(self, seconds: float) -> asyncio.TimerHandle:
        return self.loop.call_later(seconds, self.transport.abort)


def _cancel(timer: asyncio.TimerHandle | None) -> None:
    if timer:
        timer.cancel()
