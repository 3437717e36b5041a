"""The public route for shelves."""

from datetime import datetime
from typing import Any
from zlib import crc32

from flask import Response, request
from msgspec import UNSET, Raw
from msgspec.structs import asdict
from werkzeug.exceptions import BadRequest

from admin.server.page_cache import Rendered
from admin.server.waiting_room import WAITED
from admin.services.api import Services, api
from admin.services.shelves import ShelfContents, unknown_shelf
from admin.storefront.items import Item, items
from admin.storefront.rankings import PUBLIC, cacheable
from admin.web.envelope import Meta, encode, encode_envelope, responds_with
from admin.web.fields import FORMULA_NAME
from admin.web.parsing import Blueprint, parse_query, repeated_parameter_warning
from admin.web.shelf_fields import NarrowingSchema
from rankdeck.boards.reader import BoardSlice
from rankdeck.rules.scoring.boards import Segment
from rankdeck.rules.shelves.arrangement import Reason
from rankdeck.rules.shelves.definition import ShelfKey

NARROWING = NarrowingSchema()

routes = Blueprint("Storefront shelves", __name__, url_prefix="/api/v1", description=PUBLIC)


class ShelfItem(Item):
    slot: int
    reason: Reason
    label: str | None


class ShelfMeta(Meta, kw_only=True):
    period: str
    formula: str
    as_of: datetime | None
    stale: bool
    previous_ready: bool


def segment_of(query: dict[str, Any]) -> Segment:
    return query.get("category", ""), query.get("brand", "")


def present(shown: ShelfContents, services: Services = api) -> tuple[list[ShelfItem], ShelfMeta]:
    copy = shown.copy
    plain = items(BoardSlice(list(copy.slots), 0, None, shown.details), services)
    shelf_items = [
        ShelfItem(**asdict(item), slot=number, reason=slot.reason, label=slot.label)
        for number, (item, slot) in enumerate(zip(plain, copy.slots, strict=True), 1)
    ]
    return shelf_items, ShelfMeta(
        period=copy.period,
        formula=copy.formula,
        as_of=services.local(copy.as_of),
        stale=services.is_stale(copy.as_of),
        previous_ready=copy.previous_ready,
    )


@routes.get("/shelves/<name>")
@routes.parses_itself(NARROWING)
@responds_with(list[ShelfItem], ShelfMeta)
@routes.doc(responses={"304": {"description": "The shelf still has the ETag in If-None-Match"}})
def shelf(name: str) -> Response:
    """A shelf's products, slot by slot

    `rank` and `score` are those of the board that an item was taken from. Never 503 because something is being built.
    """
    query_string = request.environ.get("QUERY_STRING", "")
    if (view := _view(name, query_string)) is None:
        raise unknown_shelf(name)
    shown = api.shelves.get(view, request.environ.get(WAITED, 0))
    body, headers = _render(shown, api, repeated_parameter_warning(query_string))
    return Response(body, headers=headers)


def published_shelves(addresses: list[str], services: Services = api) -> list[Rendered | None]:
    """Renders shelves without Flask, from addresses of the form `name?query`. A shelf is None if it needs Flask."""
    views: list[ShelfKey | None] = []
    for name, _, query_string in (address.partition("?") for address in addresses):
        try:
            views.append(None if repeated_parameter_warning(query_string) else _view(name, query_string))
        except BadRequest:
            views.append(None)
    if not (wanted := list(set(filter(None, views)))):
        return [None] * len(views)
    current = zip(wanted, services.shelves.if_current(wanted), strict=True)
    rendered: dict[ShelfKey | None, Rendered] = {view: _render(shown, services) for view, shown in current if shown}
    return list(map(rendered.get, views))


def _view(name: str, query_string: str) -> ShelfKey | None:
    return ShelfKey(name, segment_of(parse_query(NARROWING, query_string))) if FORMULA_NAME.fullmatch(name) else None


def _render(shown: ShelfContents, services: Services, warning: str | None = None) -> Rendered:
    shelf_items, meta = present(shown, services)
    data, meta.warning = encode(shelf_items), warning or UNSET
    tag = f"{crc32(data):x}-{len(data):x}-{meta.period}-{meta.formula}-{meta.stale:d}{meta.previous_ready:d}"
    return cacheable(encode_envelope(Raw(data), meta), tag, services)
