"""Between Granian and Flask. Clients are waited for on an event loop, so that no slow one holds a thread.

Granian's own WSGI mode reads a body on the request's thread, with no deadline and no way to break off.
"""

import asyncio
import io
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any
from wsgiref.types import WSGIApplication, WSGIEnvironment

from granian.rsgi import HTTPProtocol, ProtocolClosed, Scope
from werkzeug.exceptions import ClientDisconnected, HTTPException, RequestTimeout, ServiceUnavailable

from admin.server.batches import Batches
from admin.server.event_loop import on_a_thread
from admin.server.page_cache import LOOKED, Page, PageCache
from admin.server.waiting_room import WAITED, WaitingRoom, is_narrowed
from admin.web.parsing import MAX_BODY_BYTES


class _BodyWanted(BaseException):
    """No Exception, which Flask would turn into an answer."""


class _AbsentBody(io.RawIOBase):
    def __init__(self, reason: type[BaseException] | BaseException) -> None:
        self.reason = reason

    def readinto(self, _: Any) -> int:
        raise self.reason


class Gateway:
    def __init__(
        self, app: WSGIApplication, pages: PageCache, threads: int, body_seconds: float, nice: int = 0
    ) -> None:
        self.app, self.pages, self.body_seconds = app, pages, body_seconds
        # On Linux a priority is a thread's own, so pages from memory and from Redis keep theirs.
        give_way = partial(os.setpriority, os.PRIO_PROCESS, 0, os.getpriority(os.PRIO_PROCESS, 0) + nice)
        self._threads = ThreadPoolExecutor(threads, initializer=give_way if nice else None)
        self._caches = [(cache, Batches(cache.published)) for cache in pages.layers()]
        self._room = threads * MAX_BODY_BYTES  # for all the bodies that are in memory
        self._waiting = WaitingRoom(seats=max(threads * 3 // 4, 1))

    async def __rsgi__(self, scope: Scope, protocol: HTTPProtocol) -> None:
        """The app first runs without the body, so that none is taken from a client that it refuses anyway.

        A view that reads its body therefore starts twice, and must change nothing before it has read it.
        """
        is_seated, waited = False, 0.0
        for cache, published in self._caches if scope.method == "GET" else ():
            if (address := cache.address(scope.path, _as_in_wsgi(scope.query_string))) is not None:
                headers = scope.headers
                if (authorization := headers.get("authorization")) and cache.role_of(authorization):
                    break
                page = cache.fresh(address, origin := headers.get("origin"))
                if not page and origin is None:
                    page = await published.ask(address)
                if not page and is_narrowed(address):
                    came = time.monotonic()
                    outcome = await self._waiting.wait(published, address)
                    is_seated, waited = outcome is True, time.monotonic() - came
                    page = outcome if isinstance(outcome, Page) and origin is None else None
                if page:
                    protocol.response_bytes(*page.answer(headers.get("if-none-match")))
                    return
        environ = _environ(scope) | {LOOKED: True, WAITED: waited}
        try:
            with suppress(_BodyWanted):
                await on_a_thread(self._threads, self._answer, protocol, environ, _AbsentBody(_BodyWanted))
                return
        finally:
            if is_seated:
                self._waiting.seats.release()
        await asyncio.sleep(0)  # on to the loop
        await self._answer_with_body(protocol, environ)

    async def _answer_with_body(self, protocol: HTTPProtocol, environ: WSGIEnvironment) -> None:
        body, stream = bytearray(), io.IOBase()
        try:
            try:
                await self._receive(protocol, body)
                stream = io.BytesIO(body)
            except HTTPException as refusal:
                stream = _AbsentBody(refusal)
            await on_a_thread(self._threads, self._answer, protocol, environ, stream)
        finally:
            self._room += len(body)

    async def _receive(self, protocol: HTTPProtocol, body: bytearray) -> None:
        try:
            async with asyncio.timeout(self.body_seconds):
                async for chunk in protocol:
                    if len(chunk) > self._room:
                        raise ServiceUnavailable("too many large requests are under way", retry_after=1)
                    self._room -= len(chunk)
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:  # enough for the app to refuse it
                        return
        except TimeoutError:
            raise RequestTimeout(f"the request body did not arrive within {self.body_seconds:g} s") from None
        except ProtocolClosed:
            raise ClientDisconnected from None

    def _answer(self, protocol: HTTPProtocol, environ: WSGIEnvironment, stream: io.IOBase) -> None:
        """The whole answer at once: Granian then waits for a slow reader without us."""
        started: list[Any] = []
        start_response: Any = lambda *status_and_headers: started.append(status_and_headers)  # noqa: E731
        chunks = self.app(environ | {"wsgi.input": stream}, start_response)
        try:
            body = b"".join(chunks)
        finally:
            if hasattr(chunks, "close"):
                chunks.close()
        status, headers, *_ = started[-1]
        protocol.response_bytes(int(status[:3]), headers, body)


def _as_in_wsgi(text: str) -> str:
    return text if text.isascii() else text.encode().decode("latin-1")


def _environ(scope: Scope) -> WSGIEnvironment:
    host, _, port = scope.server.rpartition(":")
    environ: WSGIEnvironment = {
        "REQUEST_METHOD": scope.method,
        "SCRIPT_NAME": "",
        "PATH_INFO": _as_in_wsgi(scope.path),
        "QUERY_STRING": _as_in_wsgi(scope.query_string),
        "SERVER_NAME": host.strip("[]"),
        "SERVER_PORT": port,
        "SERVER_PROTOCOL": f"HTTP/{scope.http_version}",
        "REMOTE_ADDR": scope.client.rpartition(":")[0].strip("[]"),
        "wsgi.url_scheme": scope.scheme,
        "wsgi.errors": sys.stderr,
        "wsgi.input_terminated": True,
    }
    for name, value in scope.headers.items():
        key = name.upper().replace("-", "_")
        key = key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"
        environ[key] = f"{environ[key]},{value}" if key in environ else value
    if scope.authority:
        environ["HTTP_HOST"] = scope.authority
    if "CONTENT_LENGTH" in environ:  # Werkzeug then notices a body that was cut short
        del environ["wsgi.input_terminated"]
    return environ
