"""Answers for pages of rankings before Flask is entered, which is most of what a request costs."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.test import run_wsgi_app

from admin.services.latency import Latency

PATH = "/api/v1/rankings"
FRESH_SECONDS = 0.1
MAX_PAGES = 1000

Headers = list[tuple[str, str]]
Shortcut = Callable[[str], tuple[bytes, Headers] | None]  # from a query string, if the answer is simple


class Page(NamedTuple):
    expires: float
    status: str
    headers: Headers
    body: list[bytes]
    etag: str
    extended: bool = False  # once, for others to use while one thread fetches the next


class PageCache:
    def __init__(self, app: WSGIApplication, shortcut: Shortcut, latency: Latency) -> None:
        self.app, self.shortcut = app, shortcut
        self._observe = latency.observer("GET", PATH, 200)
        self._pages: dict[tuple[str, str | None], Page] = {}

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] != PATH or environ["REQUEST_METHOD"] != "GET":
            return self.app(environ, start_response)
        key, now = (environ.get("QUERY_STRING", ""), environ.get("HTTP_ORIGIN")), time.monotonic()
        page = self._pages.get(key)
        if page is None or page.expires < now:
            if page and not page.extended and now < page.expires + FRESH_SECONDS:
                self._pages[key] = page._replace(expires=now + FRESH_SECONDS, extended=True)
            page = self._fetch(environ, key, now)
        else:
            self._observe(time.monotonic() - now)
        if page.etag and page.etag in environ.get("HTTP_IF_NONE_MATCH", ""):
            start_response(
                "304 Not Modified", [header for header in page.headers if not header[0].startswith("Content-")]
            )
            return []
        start_response(page.status, page.headers)
        return page.body

    def _fetch(self, environ: WSGIEnvironment, key: tuple[str, str | None], now: float) -> Page:
        query_string, origin = key
        if origin is None and (rendered := self.shortcut(query_string)):
            status, headers, body = "200 OK", rendered[1], [rendered[0]]
            self._observe(time.monotonic() - now)
        else:
            chunks, status, sent = run_wsgi_app(self.app, environ, buffered=True)
            headers, body = sent.to_wsgi_list(), list(chunks)
        etag = dict(headers).get("ETag", "").removeprefix("W/")
        page = Page(now + FRESH_SECONDS, status, headers, body, etag)
        if etag:
            if len(self._pages) >= MAX_PAGES:
                self._pages.clear()
            self._pages[key] = page
        else:
            self._pages.pop(key, None)
        return page
