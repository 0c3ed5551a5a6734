"""Bounds what no route can see: a request's head, and a reply that the client does not take."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from lexstream.workers.http.bounds import SILENT_SECONDS

HEAD_BYTES = 1_000_000


class BoundedConnection(HttpToolsProtocol):
    """Uvicorn's connection, which by itself would wait for ever and take a head of any size."""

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
