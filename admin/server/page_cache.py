"""Answers for pages of rankings, and for shelves, before Flask is entered, which is most of what a request costs.

They are the public's. A request with a token neither reads them nor adds to them.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.test import run_wsgi_app

from admin.services.latency import Latency
from rankdeck.runtime.caches import Cache

PATH = "/api/v1/rankings"
SHELVES = "/api/v1/shelves/"
FRESH_SECONDS = 0.1
MAX_BYTES = 16 << 20
LOOKED = "rankdeck.looked"  # in the environ, if `fresh` and `published` have been tried

Headers = list[tuple[str, str]]
Rendered = tuple[bytes, Headers]
Shortcuts = Callable[[list[str]], list[Rendered | None]]  # for each query string, its answer if that is simple
RoleOf = Callable[[str], str | None]  # from an Authorization header


class Page(NamedTuple):
    expires: float
    status: str
    headers: Headers
    body: bytes
    etag: str
    extended: bool = False  # once, for others to use while one thread fetches the next

    def answer(self, known_etags: str | None) -> tuple[int, Headers, bytes]:
        if known_etags and self.etag and self.etag in known_etags:
            return 304, [header for header in self.headers if not header[0].startswith("Content-")], b""
        return int(self.status[:3]), self.headers, self.body


def _page(asked_at: float, status: str, body: bytes, headers: Headers) -> Page:
    return Page(asked_at + FRESH_SECONDS, status, headers, body, dict(headers).get("ETag", "").removeprefix("W/"))


class PageCache:
    route = PATH

    def __init__(
        self, app: WSGIApplication, shortcuts: Shortcuts, latency: Latency, role_of: RoleOf = lambda _: None
    ) -> None:
        self.app, self.shortcuts, self.role_of = app, shortcuts, role_of
        self._observe = latency.observer("GET", self.route, 200)
        self._count_hit = latency.counter_of_instant("GET", self.route, 200)
        self._pages = Cache[tuple[str, str | None], Page](MAX_BYTES, lambda page: len(page.body))

    def address(self, path: str, query_string: str) -> str | None:
        """What its other methods take for a query string. None if the path is not this cache's."""
        return query_string if path == PATH else None

    def layers(self) -> Iterator["PageCache"]:
        """This one, and those that it stands in front of."""
        yield self
        if isinstance(self.app, PageCache):
            yield from self.app.layers()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        address = self.address(environ["PATH_INFO"], environ.get("QUERY_STRING", ""))
        if address is None or environ["REQUEST_METHOD"] != "GET":
            return self.app(environ, start_response)
        query_string, origin = key = address, environ.get("HTTP_ORIGIN")
        if self.role_of(environ.get("HTTP_AUTHORIZATION", "")):
            page: Page | None = self._from_app(environ)
        elif environ.get(LOOKED):
            page = None
        else:
            page = self.fresh(*key) or (self.published([query_string])[0] if origin is None else None)
        page = page or self._keep(key, self._from_app(environ))
        status, headers, body = page.answer(environ.get("HTTP_IF_NONE_MATCH"))
        start_response("304 Not Modified" if status == 304 else page.status, headers)
        return [body]

    def fresh(self, query_string: str, origin: str | None) -> Page | None:
        """Without waiting for anything. Whoever gets None must fetch the page."""
        key, now = (query_string, origin), time.monotonic()
        if (page := self._pages.get(key)) is None:
            return None
        if page.expires < now:
            if not page.extended and now < page.expires + FRESH_SECONDS:
                self._pages.put(key, page._replace(expires=now + FRESH_SECONDS, extended=True))
            return None
        self._count_hit()
        return page

    def published(self, query_strings: list[str]) -> list[Page | None]:
        """For requests without an origin. It waits for Redis alone."""
        now, pages = time.monotonic(), list[Page | None]()
        for query_string, rendered in zip(query_strings, self.shortcuts(query_strings), strict=True):
            pages.append(rendered and self._keep((query_string, None), _page(now, "200 OK", *rendered)))
            if rendered:
                self._observe(time.monotonic() - now)
        return pages

    def _from_app(self, environ: WSGIEnvironment) -> Page:
        now = time.monotonic()
        chunks, status, sent = run_wsgi_app(self.app, environ, buffered=True)
        return _page(now, status, b"".join(chunks), sent.to_wsgi_list())

    def _keep(self, key: tuple[str, str | None], page: Page) -> Page:
        if page.etag:
            self._pages.put(key, page)
        else:
            self._pages.discard(key)
        return page


class ShelfCache(PageCache):
    """Apart, so that a crawler of shelves neither pushes out nor waits with the pages of rankings."""

    route = f"{SHELVES}<name>"

    def address(self, path: str, query_string: str) -> str | None:
        return f"{path[len(SHELVES) :]}?{query_string}" if path.startswith(SHELVES) and "?" not in path else None
