"""The list of shelves, and a shelf's snippet."""

import math
from functools import partial
from typing import NamedTuple

from flask import Blueprint, render_template, request

from admin.pages.connect import snippets
from admin.pages.shared import backend
from admin.pages.shared.backend import Refused
from admin.pages.shared.loading import STILL_WORKING, gather
from admin.pages.shelves import lookups, showing
from admin.pages.shelves.lookups import SHELVES, Json
from admin.services.api import api
from admin.web.visitors import is_https

PAGE_SIZE = 8

routes = Blueprint("overview", __name__)


class Row(NamedTuple):
    shown: showing.Showing | None
    problems: list[str]


def _row(shelf: Json) -> Row:
    rules = shelf["rules"]
    try:
        shown = showing.published(shelf["name"], rules)
    except Refused as refusal:
        if refusal.status != 404:
            raise
        raise Refused(503, STILL_WORKING) from None  # it was created or deleted a moment ago
    pinned = lookups.products(pin["productId"] for pin in rules["pins"])
    return Row(shown, list(showing.problems(rules, shown, pinned, api.now, {})))


@routes.get("")
def index() -> str:
    shelves = backend.get(SHELVES).data
    page = max(1, min(request.args.get("page", 1, int), math.ceil(len(shelves) / PAGE_SIZE)))
    listed = shelves[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    rows = {shelf["name"]: partial(_row, shelf) for shelf in listed}
    parts = gather(_results=lambda: backend.get("/admin/v1/results").data, **rows)  # no shelf's name starts so
    total = parts["_results"]
    return render_template(
        "shelves/index.html",
        rows=[(shelf, *(parts[shelf["name"]] or Row(None, []))) for shelf in listed],
        paging={"page": page, "size": PAGE_SIZE, "total": len(shelves)},
        total=total,
        earned={each["shelf"]: each for each in total["shelves"]} if total else {},
    )


@routes.get("/<name>/snippet")
def snippet(name: str) -> str:
    origin = f"{'https' if is_https() else 'http'}://{request.host}"
    return render_template(
        "shelves/snippet.html",
        shelf=lookups.current(name),
        origin=origin,
        element=snippets.shelf,
        shopify_cart=snippets.SHOPIFY_CART,
    )
