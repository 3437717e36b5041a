"""The HTTP API, as the console and the commands call it."""

import getpass
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import httpx

from rankdeck.errors import RankdeckError
from rankdeck.settings import Settings

TIMEOUT_SECONDS = 10
RETRY_SECONDS = 0.5


class Unreachable(RankdeckError):
    """The API did not respond."""


class Refused(RankdeckError):
    """The API responded with an error. Status 503 means that the request can be retried shortly."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Reply(NamedTuple):
    data: Any
    meta: dict[str, Any]


def is_transient(error: RankdeckError) -> bool:
    """Returns whether the same request may succeed later."""
    return not isinstance(error, Refused) or error.status == httpx.codes.SERVICE_UNAVAILABLE


def with_retries(request: Callable[[], Reply], seconds: float = 30) -> Reply:
    """Retries a read for up to `seconds` while the API returns 503, as it does while a board is being computed."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return request()
        except Refused as error:
            if not is_transient(error) or time.monotonic() > deadline:
                raise
        time.sleep(RETRY_SECONDS)


def path_part(text: object) -> str:
    """Escapes an id for use in a URL path. Dots are escaped too, so that `..` is not read as the parent path."""
    return quote(str(text), safe="").replace(".", "%2E")


class Client:
    """A client of the HTTP API that is safe to share between threads."""

    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self.address = urlsplit(url).netloc.rpartition("@")[2]
        headers = {"Authorization": f"Bearer {token}"}
        with suppress(OSError, KeyError):
            headers["X-Rankdeck-User"] = quote(getpass.getuser(), safe="@", errors="replace")
        # Loading the certificate authorities is slow, and plain HTTP needs none.
        self._http = httpx.Client(
            base_url=url, headers=headers, timeout=TIMEOUT_SECONDS, verify=urlsplit(url).scheme != "http"
        )

    @classmethod
    def of(cls, settings: Settings) -> "Client":
        return cls(settings.client_url, settings.token or settings.effective_operator_token())

    def call(self, method: str, path: str, body: object = None, **query: Any) -> Reply:
        """Sends a request and returns its `data` and `meta`. Query values that are None are omitted."""
        params = {name: value for name, value in query.items() if value is not None}
        try:
            response = self._http.request(method, path, params=params, json=body)
        except httpx.HTTPError as error:
            raise Unreachable(f"the API at {self.address} is unreachable: {error}. Is `rankdeck up` running?") from None
        try:
            answer = response.json()
            meta = answer["meta"]
        except (ValueError, KeyError, TypeError):
            raise Unreachable(f"{self.address} answered {response.status_code}, but not as Rankdeck does") from None
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise Refused(response.status_code, "the API does not know this token: set RANKDECK_TOKEN")
        if response.is_error:
            raise Refused(response.status_code, meta["message"])
        return Reply(answer["data"], meta)

    def get(self, path: str, **query: Any) -> Reply:
        return self.call("GET", path, **query)

    def close(self) -> None:
        self._http.close()
