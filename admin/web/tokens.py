"""Who may do what."""

import re
from collections.abc import Callable
from functools import wraps
from hmac import compare_digest
from typing import Any

from flask import g, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from admin.services.api import api
from admin.web.parsing import Blueprint

USER_HEADER = "X-Rankdeck-User"
SECURITY_SCHEME = "token"


def _role() -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    for role, expected in api.tokens.items():
        if scheme.lower() == "bearer" and compare_digest(token.strip().encode(), expected.encode()):
            return role
    raise Unauthorized(
        "send a valid token as `Authorization: Bearer <token>`", www_authenticate=WWWAuthenticate("bearer")
    )


def _allow(*roles: str) -> Callable:
    def decorate(view: Callable) -> Callable:
        @wraps(view)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            g.role = _role()
            if g.role not in roles:
                raise Forbidden(f"this takes the {' or '.join(roles)} token, not the {g.role} token")
            return view(*args, **kwargs)

        return Blueprint.doc(security=[{SECURITY_SCHEME: []}])(guarded)

    return decorate


for_operators = _allow("operator")
for_viewers = _allow("viewer", "operator")
for_producers = _allow("ingest", "operator")


def actor() -> str:
    """For the audit trail. Tokens are shared, so the name is only what the client says it is."""
    user = re.sub(r"[^\w.@-]", "", request.headers.get(USER_HEADER, ""))[:64]
    return f"{g.role} {user + '@' if user else ''}{request.remote_addr}"
