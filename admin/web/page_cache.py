"""Answers for pages of rankings, and for shelves, before Flask is entered, which is most of what a request costs."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.test import run_wsgi_app

from admin.services.latency import Latency

PATH = "/api/v1/rankings"
SHELVES = "/api/v1/shelves/"
FRESH_SECONDS = 0.1
MAX_PAGES = 1000
LOOKED = "rankdeck.looked"  # in the environ, if `fresh` and `published` have been tried

Headers = list[tuple[str, str]]
Rendered = tuple[bytes, Headers]
Shortcut = Callable[[str], Rendered | None]  # from a query string, if the answer is simple
Shortcuts = Callable[[list[str]], list[Rendered | None]]  # the same for several at once


class Page(NamedTuple):
    expires: float
    status: str
    headers: Headers
    body: list[bytes]
    etag: str
    extended: bool = False  # once, for others to use while one thread fetches the next

    def answer(self, known_etags: str | None) -> tuple[int, Headers, bytes]:
        if known_etags and self.etag and self.etag in known_etags:
            return 304, [header for header in self.headers if not header[0].startswith("Content-")], b""
        return int(self.status[:3]), self.headers, b"".join(self.body)


class PageCache:
    route = PATH

    def __init__(
        self, app: WSGIApplication, shortcut: Shortcut, latency: Latency, shortcuts: Shortcuts | None = None
    ) -> None:
        self.app, self.shortcut = app, shortcut
        self.shortcuts = shortcuts or (lambda query_strings: list(map(self.shortcut, query_strings)))
        self._observe = latency.observer("GET", self.route, 200)
        self._count_hit = latency.counter_of_instant("GET", self.route, 200)
        self._pages: dict[tuple[str, str | None], Page] = {}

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
        page = None
        if not environ.get(LOOKED):
            page = self.fresh(*key) or (self.published([query_string])[0] if origin is None else None)
        page = page or self._from_app(environ, key)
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
                self._pages[key] = page._replace(expires=now + FRESH_SECONDS, extended=True)
            return None
        self._count_hit()
        return page

    def published(self, query_strings: list[str]) -> list[Page | None]:
        """For requests without an origin. It waits for Redis alone."""
        now, pages = time.monotonic(), list[Page | None]()
        for query_string, rendered in zip(query_strings, self.shortcuts(query_strings), strict=True):
            pages.append(rendered and self._keep((query_string, None), now, "200 OK", rendered[1], [rendered[0]]))
            if rendered:
                self._observe(time.monotonic() - now)
        return pages

    def _from_app(self, environ: WSGIEnvironment, key: tuple[str, str | None]) -> Page:
        now = time.monotonic()
        chunks, status, sent = run_wsgi_app(self.app, environ, buffered=True)
        return self._keep(key, now, status, sent.to_wsgi_list(), list(chunks))

    def _keep(
        self, key: tuple[str, str | None], asked_at: float, status: str, headers: Headers, body: list[bytes]
    ) -> Page:
        etag = dict(headers).get("ETag", "").removeprefix("W/")
        page = Page(asked_at + FRESH_SECONDS, status, headers, body, etag)
        if etag:
            if len(self._pages) >= MAX_PAGES:
                self._pages.clear()
            self._pages[key] = page
        else:
            self._pages.pop(key, None)
        return page


class ShelfCache(PageCache):
    """Apart, so that a crawler of shelves neither pushes out nor waits with the pages of rankings."""

    route = f"{SHELVES}<name>"

    def __init__(self, app: WSGIApplication, shortcuts: Shortcuts, latency: Latency) -> None:
        super().__init__(app, lambda address: shortcuts([address])[0], latency, shortcuts)

    def address(self, path: str, query_string: str) -> str | None:
        return f"{path[len(SHELVES) :]}?{query_string}" if path.startswith(SHELVES) and "?" not in path else None
