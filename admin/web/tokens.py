"""Authorization by bearer token, and the client's identity for the audit trail."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import unquote

from flask import Response, g, has_request_context, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from admin.services.api import api
from admin.web.parsing import Blueprint

USER_HEADER = "X-Rankdeck-User"
SECURITY_SCHEME = "token"
MAX_NAME = 150  # characters, which leaves room in the ledger for the role and the address


def _role() -> str | None:
    if "role" not in g:
        g.role = api.role_of(request.headers.get("Authorization", ""))
    return g.role


def is_staff() -> bool:
    """Whether the request has an operator's or a viewer's token. A request on the fast path has neither."""
    return has_request_context() and _role() in ("operator", "viewer")


def keep_private(response: Response) -> Response:
    """Stops shared caches from storing a response to a token, or from serving the public response to a token."""
    if _role():
        response.headers["Cache-Control"] = "private, no-cache"
    response.vary.add("Authorization")
    return response


def _allow(*roles: str) -> Callable:
    def authorize() -> None:
        if _role() is None:
            raise Unauthorized(
                "send a valid token as `Authorization: Bearer <token>`", www_authenticate=WWWAuthenticate("bearer")
            )
        if g.role not in roles:
            raise Forbidden(f"this takes the {' or '.join(roles)} token, not the {g.role} token")

    def decorate(view: Callable) -> Callable:
        @wraps(view)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            authorize()
            return view(*args, **kwargs)

        guarded.authorize = authorize  # type: ignore[attr-defined]  # `admit_body` calls it before the body is read
        return Blueprint.doc(security=[{SECURITY_SCHEME: []}])(guarded)

    return decorate


for_operators = _allow("operator")
for_viewers = _allow("viewer", "operator")
for_producers = _allow("ingest", "operator")


def actor() -> str:
    """Returns who to record in the audit trail. Tokens are shared, so the name is only what the client claims."""
    user = unquote(request.headers.get(USER_HEADER, "").encode("latin-1"))[:MAX_NAME]
    return f"{g.role} {user + '@' if user else ''}{request.remote_addr}"
