"""Request and response bodies are buffered whole, large ones on disk, so that no thread waits for a slow client."""

import asyncio
import io
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from itertools import chain
from typing import IO, Any

from granian.rsgi import HTTPProtocol, ProtocolClosed
from werkzeug.exceptions import (
    ClientDisconnected,
    HTTPException,
    RequestEntityTooLarge,
    RequestTimeout,
    ServiceUnavailable,
)

from admin.web.bodies import MAX_BODY_BYTES
from rankdeck.errors import log

MAX_DISK_BYTES = 4 << 30  # for all of a process's uploads in progress


class UnreadableBody(io.RawIOBase):
    """Raises the reason when it is read, so that the app reports it like any other error."""

    def __init__(self, reason: Exception) -> None:
        self.reason = reason

    def readinto(self, _: Any) -> int:
        raise self.reason


Body = IO[bytes] | UnreadableBody


class RequestSpooler:
    """Receives request bodies. It must be used on the event loop."""

    def __init__(self, max_memory_bytes: int, seconds: float) -> None:
        """`seconds` is the timeout for each MAX_BODY_BYTES, and so for the whole of any body but an upload."""
        self._free_bytes, self._seconds = {"memory": max_memory_bytes, "disk": MAX_DISK_BYTES}, seconds

    @asynccontextmanager
    async def body(self, protocol: HTTPProtocol, limit: int) -> AsyncIterator[Body]:
        """Yields the whole body, which must be shorter than `limit`, and frees its capacity afterwards."""
        async with AsyncExitStack() as held:
            try:
                stream: Body = await held.enter_async_context(self._spool(protocol, limit))
            except HTTPException as refusal:
                stream = UnreadableBody(refusal)
            except ProtocolClosed:
                stream = UnreadableBody(ClientDisconnected())
            except TimeoutError:
                stream = UnreadableBody(RequestTimeout(f"the request body did not arrive within {self._seconds:g} s"))
            except OSError as error:
                log.error("an upload could not be written to disk: %s", error)
                stream = UnreadableBody(ServiceUnavailable("the upload could not be written to the server's disk"))
            yield stream

    @asynccontextmanager
    async def _spool(self, protocol: HTTPProtocol, limit: int) -> AsyncIterator[IO[bytes]]:
        store, size, renew_timeout_at = "disk" if limit > MAX_BODY_BYTES + 1 else "memory", 0, MAX_BODY_BYTES
        try:
            with tempfile.TemporaryFile() if store == "disk" else io.BytesIO() as spool:
                async with asyncio.timeout(self._seconds) as timeout:
                    async for chunk in protocol:
                        if size + len(chunk) >= limit:
                            raise RequestEntityTooLarge
                        if len(chunk) > self._free_bytes[store]:
                            raise ServiceUnavailable("too many large requests are in progress", retry_after=1)
                        self._free_bytes[store] -= len(chunk)
                        size += len(chunk)
                        spool.write(chunk)
                        if size > renew_timeout_at:
                            renew_timeout_at += MAX_BODY_BYTES
                            timeout.reschedule(asyncio.get_running_loop().time() + self._seconds)
                spool.seek(0)
                yield spool
        finally:
            self._free_bytes[store] += size


def spool_response(chunks: Iterable[bytes]) -> bytes | IO[bytes]:
    """Returns a response's body, or a temporary file that holds it if it is a stream of over MAX_BODY_BYTES."""
    head, size, rest = [], 0, iter(chunks)
    for chunk in rest:
        head.append(chunk)
        if size > MAX_BODY_BYTES:
            with ExitStack() as on_failure:
                file = on_failure.enter_context(tempfile.NamedTemporaryFile(prefix="rankdeck-response-"))
                file.writelines(chain(head, rest))
                file.flush()
                on_failure.pop_all()
            return file
        size += len(chunk)
    return b"".join(head)
