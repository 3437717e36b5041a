"""What storefronts read."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from zlib import crc32

from flask import Response, request
from msgspec import Raw
from werkzeug.exceptions import BadRequest, NotFound

from admin.routes.items import BoardMeta, Item, board_meta, items
from admin.services.api import api
from admin.services.computed import NotReady
from admin.web.envelope import JSON, Answer, answers, encode, enveloped, respond
from admin.web.fields import BoardSchema, PagingSchema
from admin.web.page_cache import Headers
from admin.web.parsing import Blueprint, parse_query
from rankdeck.boards.reader import Entry, Extract
from rankdeck.errors import StoreDown
from rankdeck.ledger import metrics
from rankdeck.rules.boards import Board

CACHING = "public, max-age=1"

routes = Blueprint("Rankings", __name__, url_prefix="/api/v1", description="What storefronts read. No token.")


class RankingsSchema(BoardSchema, PagingSchema):
    pass


RANKINGS = RankingsSchema()


class Label(Answer):
    name: str
    products: int


class Segments(Answer):
    categories: list[Label]
    brands: list[Label]


@routes.get("/rankings")
@routes.parses_itself(RANKINGS)
@answers(list[Item], BoardMeta)
@routes.doc(responses={"304": {"description": "The page still has the ETag in If-None-Match"}})
def rankings() -> Response:
    """A page of a board

    503 with Retry-After while a board that takes over 2 s is computed.
    """
    body, headers = render_page(request.environ.get("QUERY_STRING", ""), api.boards.page)
    return Response(body, headers=headers)


def published_rankings(query_string: str) -> tuple[bytes, Headers] | None:
    """The same without a Flask request, which costs as much again. None unless it is good, and Redis has the page."""
    try:
        return render_page(query_string, api.boards.published_page)
    except (BadRequest, NotReady):
        return None


def render_page(query_string: str, fetch: Callable[[Board, int, int], Extract]) -> tuple[bytes, Headers]:
    """From the request's parameters to the answer, for both ways in."""
    query = parse_query(RANKINGS, query_string)
    board, page, size = api.board(query), query["page"], query["size"]
    extract = fetch(board, (page - 1) * size, size)
    data, meta = encode(items(extract)), board_meta(board, extract, page=page, size=size)
    body = enveloped(Raw(data), meta)
    # Weak, and without asOf: a page that shows the same is the same.
    etag = f'W/"{crc32(data):x}-{len(data):x}-{meta.total:x}-{meta.start}-{meta.stale:d}"'
    headers = [("Content-Type", JSON), ("Content-Length", str(len(body))), ("ETag", etag), ("Cache-Control", CACHING)]
    return body, [*headers, ("Vary", "Origin")] if api.settings.cors_origins else headers


def locate(board: Board, product: str) -> tuple[Item, BoardMeta]:
    """A product's place on a board; none if the board can't be had. 404 for a product that nothing is known of."""
    extract = None
    with suppress(NotReady, StoreDown):
        extract = api.boards.places(board, [product])
    found = extract or Extract([Entry(product, None, None)], 0, None, api.boards.details([product]))
    with suppress(StoreDown):
        if not (found.entries[0].rank or found.details or metrics.ever_counted(api.quick_ledger, product)):
            raise NotFound(f"product {product[:64]!r} is neither catalogued nor counted")
    return items(found)[0], board_meta(board, extract)


@routes.get("/products/<text:product_id>")
@routes.arguments(BoardSchema, location="query")
@answers(Item, BoardMeta)
def product(query: dict[str, Any], product_id: str) -> Response:
    """One product's place on a board"""
    return respond(*locate(api.board(query), product_id.strip()))


@routes.get("/segments")
@answers(Segments)
def segments() -> Response:
    """The categories and brands, each with its number of listed products"""
    labels = ([Label(name, count) for name, count in sorted(sizes.items()) if name] for sizes in api.segments.get())
    response = respond(Segments(*labels))
    response.headers["Cache-Control"] = "public, max-age=60"
    return response
