"""The fast path: serves pages of rankings and shelves without entering Flask, which is most of a request's cost.

Only public responses are cached. A request with a token neither reads the cache nor adds to it. All origins share
a page, and their CORS headers are added to it as it is sent.
"""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote_plus
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.test import run_wsgi_app

from admin.services.api import Services
from admin.services.latency import Latency
from admin.web import cors
from admin.web.visitors import address_behind, visitor_id
from rankdeck.errors import StoreDown
from rankdeck.rules.results.arms import ARMS, Arm, arm_of
from rankdeck.runtime.caches import Cache

PATH = "/api/v1/rankings"
SHELVES = "/api/v1/shelves/"
FRESH_SECONDS = 0.1
MAX_BYTES = 16 << 20
CACHE_CHECKED = "rankdeck.cache_checked"  # set in the environ if `fresh` and `published` have been tried

Headers = list[tuple[str, str]]
Rendered = tuple[bytes, Headers]
FastPath = Callable[[list[str]], list[Rendered | None]]  # renders each query string's response, or gives None
RoleOf = Callable[[str], str | None]  # from an Authorization header
Caller = Callable[[], tuple[str, str]]  # gives a request's peer address, and its X-Forwarded-For


class Page(NamedTuple):
    expires: float
    status: str
    headers: Headers
    body: bytes
    etag: str
    extended: bool = False  # its expiry is extended once, to serve others while one request refreshes it


def _page(asked_at: float, status: str, body: bytes, headers: Headers) -> Page:
    return Page(asked_at + FRESH_SECONDS, status, headers, body, dict(headers).get("ETag", "").removeprefix("W/"))


def _caller(environ: WSGIEnvironment) -> tuple[str, str]:
    return environ.get("REMOTE_ADDR", ""), environ.get("HTTP_X_FORWARDED_FOR", "")


class PageCache:
    route = PATH

    def __init__(
        self,
        app: WSGIApplication,
        fast_path: FastPath,
        latency: Latency,
        role_of: RoleOf = lambda _: None,
        services: Services | None = None,
    ) -> None:
        """Without `services`, no origin is allowed and no visitor's arm is known."""
        self.app, self.fast_path, self.role_of, self.services = app, fast_path, role_of, services
        self._observe = latency.observer("GET", self.route, 200)
        self._count_hit = latency.cache_hit_counter("GET", self.route, 200)
        self._pages = Cache[str, Page](MAX_BYTES, lambda page: len(page.body))

    def address(self, path: str, query_string: str, caller: Caller) -> str | None:
        """Returns the request's key in the cache, or None if the path is not its own."""
        return query_string if path == PATH else None

    def layers(self) -> Iterator["PageCache"]:
        """Yields this cache, and the caches that it wraps."""
        yield self
        if isinstance(self.app, PageCache):
            yield from self.app.layers()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        address = self.address(environ["PATH_INFO"], environ.get("QUERY_STRING", ""), lambda: _caller(environ))
        if address is None or environ["REQUEST_METHOD"] != "GET":
            return self.app(environ, start_response)
        origin = environ.get("HTTP_ORIGIN")
        environ = {name: value for name, value in environ.items() if name != "HTTP_ORIGIN"}
        if self.role_of(environ.get("HTTP_AUTHORIZATION", "")):
            page: Page | None = self._from_app(environ)
        elif environ.get(CACHE_CHECKED):
            page = None
        else:
            page = self.fresh(address) or self.published([address])[0]
        page = page or self._store(address, self._from_app(environ))
        status, headers, body = self.response(page, environ.get("HTTP_IF_NONE_MATCH"), origin)
        start_response("304 Not Modified" if status == 304 else page.status, headers)
        return [body]

    def response(self, page: Page, known_etags: str | None, origin: str | None) -> tuple[int, Headers, bytes]:
        headers = page.headers + cors.headers_for(origin, self.services) if origin and self.services else page.headers
        if known_etags and page.etag and page.etag in known_etags:
            return 304, [header for header in headers if not header[0].startswith("Content-")], b""
        return int(page.status[:3]), headers, page.body

    def fresh(self, key: str) -> Page | None:
        """Returns the cached page if it is fresh, without blocking. A caller that gets None must fetch the page."""
        now = time.monotonic()
        if (page := self._pages.get(key)) is None:
            return None
        if page.expires < now:
            if not page.extended and now < page.expires + FRESH_SECONDS:
                self._pages.put(key, page._replace(expires=now + FRESH_SECONDS, extended=True))
            return None
        self._count_hit()
        return page

    def published(self, query_strings: list[str]) -> list[Page | None]:
        """Renders and caches the pages that Redis has. It blocks only on Redis.

        Each is rendered once: under overload a hot page expires before it is stored, and then all its readers are here.
        """
        now, distinct = time.monotonic(), list(dict.fromkeys(query_strings))
        pages = {
            query_string: self._store(query_string, _page(now, "200 OK", *rendered))
            for query_string, rendered in zip(distinct, self.fast_path(distinct), strict=True)
            if rendered
        }
        for _ in filter(pages.__contains__, query_strings):
            self._observe(time.monotonic() - now)
        return list(map(pages.get, query_strings))

    def _from_app(self, environ: WSGIEnvironment) -> Page:
        now = time.monotonic()
        chunks, status, sent = run_wsgi_app(self.app, environ, buffered=True)
        return _page(now, status, b"".join(chunks), sent.to_wsgi_list())

    def _store(self, key: str, page: Page) -> Page:
        if page.etag:
            self._pages.put(key, page)
        else:
            self._pages.discard(key)
        return page


def arm_token(experiment: int | None, arm: Arm | None) -> str:
    """Returns what stands for a visitor in a shelf's address and at the end of its ETag, such as `7B`."""
    return f"{experiment}{arm}" if arm else "-"


class ShelfAddress(NamedTuple):
    """The parts of a key of the shelves' cache, `name/token?query`. The token is empty without a visitor."""

    name: str
    token: str
    query_string: str

    @classmethod
    def of(cls, address: str) -> "ShelfAddress":
        path, _, query_string = address.partition("?")
        name, _, token = path.partition("/")
        return cls(name, token, query_string)

    @property
    def arm(self) -> Arm | None:
        return next((arm for arm in ARMS if self.token.endswith(arm)), None)

    @property
    def experiment(self) -> int | None:
        return int(self.token[:-1]) if self.arm else None


_split_at_visitor = re.compile(r"(?:^|&)visitor=([^&]+)").split


class ShelfCache(PageCache):
    """A separate cache for shelves, so that a crawler of shelves neither evicts nor delays pages of rankings.

    All the visitors in one arm of an experiment share a page.
    """

    route = f"{SHELVES}<name>"

    def address(self, path: str, query_string: str, caller: Caller) -> str | None:
        name = path[len(SHELVES) :]
        if not path.startswith(SHELVES) or "?" in name or "/" in name:
            return None
        if "visitor=" not in query_string:
            return f"{name}?{query_string}"
        if len(parts := _split_at_visitor(query_string)) != 3 or not query_string.isascii() or not self.services:
            return None
        before, visitor, after = parts
        token = self._token(self.services, name, unquote_plus(visitor), caller)
        return f"{name}/{token}?{(before + after).lstrip('&')}"

    def _token(self, services: Services, name: str, visitor: str, caller: Caller) -> str:
        if (experiment := services.shelves.experiments.get(name)) is not None:
            with suppress(StoreDown):
                person = visitor_id(address_behind(*caller(), services), services) if visitor == "auto" else visitor
                return arm_token(experiment, arm_of(experiment, person) if person else None)
        return arm_token(None, None)

    def _store(self, key: str, page: Page) -> Page:
        """Keeps no page for another arm than its address's, as when an experiment has just started or ended."""
        is_misplaced = page.etag and not page.etag.endswith(f'/{ShelfAddress.of(key).token}"')
        return page if is_misplaced else super()._store(key, page)
