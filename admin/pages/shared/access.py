"""Who may open a page. Every page needs a signed-in account, unless it is `public`."""

from collections.abc import Callable
from typing import Any

from flask import current_app, redirect, request, url_for
from flask_login import current_user
from werkzeug import Response
from werkzeug.exceptions import Forbidden, Unauthorized

from rankdeck.rules.accounts import ROLES


def can(role: str) -> bool:
    return current_user.is_authenticated and ROLES.index(current_user.role) >= ROLES.index(role)


def is_from_script() -> bool:
    """Tells a page's fetch() from a navigation. Over plain HTTP, browsers send no Sec-Fetch headers."""
    headers = request.headers
    return headers.get("Sec-Fetch-Dest") == "empty" or (headers.get("Accept") == "*/*" and "Referer" in headers)


def public(view: Any) -> Any:
    view.is_public = True
    return view


def needs(role: str) -> Callable:
    """Guards a view that does more than call the API, which checks the role itself."""

    def authorize() -> None:
        if not can(role):
            raise Forbidden(f"this takes the role {role}")

    def decorate(view: Any) -> Any:
        view.authorize = authorize  # the server also calls it before it reads an upload
        return view

    return decorate


def check_access() -> Response | None:
    view = current_app.view_functions.get(request.endpoint or "")
    if request.endpoint == "static" or getattr(view, "is_public", False):
        return None
    if not current_user.is_authenticated:
        if is_from_script():  # which can't show the login form
            raise Unauthorized("you have been signed out: reload the page, and sign in again")
        wanted = request.full_path.rstrip("?") if request.method == "GET" else None
        return redirect(url_for("login.sign_in", next=None if wanted in ("/admin", "/admin/") else wanted))
    if authorize := getattr(view, "authorize", None):
        authorize()
    return None
