"""What storefronts read."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast
from zlib import crc32

from flask import Response, request
from msgspec import Raw
from werkzeug.exceptions import BadRequest, NotFound

from admin.routes.items import BoardMeta, Item, board_meta, items
from admin.services.api import Services, api
from admin.services.computed import NotReady
from admin.web.envelope import JSON, Answer, answers, encode, enveloped, respond
from admin.web.fields import BoardSchema, PagingSchema
from admin.web.page_cache import Rendered
from admin.web.parsing import Blueprint, parse_query
from rankdeck.boards.reader import Entry, Extract, PageKey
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
    query_string = request.environ.get("QUERY_STRING", "")
    (rendered,) = render_pages([query_string], lambda wanted: [api.boards.page(*wanted[0])])
    body, headers = cast(Rendered, rendered)
    return Response(body, headers=headers)


def published_rankings(query_string: str, services: Services = api) -> Rendered | None:
    """The same without Flask, which costs as much again. None unless it is good, and Redis has the page."""
    return published_pages([query_string], services)[0]


def published_pages(query_strings: list[str], services: Services = api) -> list[Rendered | None]:
    try:
        return render_pages(query_strings, services.boards.pages_if_published, services)
    except BadRequest:
        return [published_rankings(each, services) for each in query_strings] if len(query_strings) > 1 else [None]


def render_pages(
    query_strings: list[str], fetch: Callable[[list[PageKey]], Sequence[Extract | None]], services: Services = api
) -> list[Rendered | None]:
    """From requests' parameters to their answers, for both ways in."""
    queries = [parse_query(RANKINGS, query_string) for query_string in query_strings]
    wanted = [(services.board(query), (query["page"] - 1) * query["size"], query["size"]) for query in queries]
    return [
        _render(board, extract, query["page"], size, services) if extract else None
        for query, (board, _, size), extract in zip(queries, wanted, fetch(wanted), strict=True)
    ]


def _render(board: Board, extract: Extract, page: int, size: int, services: Services) -> Rendered:
    data, meta = encode(items(extract, services)), board_meta(board, extract, services, page=page, size=size)
    body = enveloped(Raw(data), meta)
    # Weak, and without asOf: a page that shows the same is the same.
    etag = f'W/"{crc32(data):x}-{len(data):x}-{meta.total:x}-{meta.start}-{meta.stale:d}{meta.previous_ready:d}"'
    headers = [("Content-Type", JSON), ("Content-Length", str(len(body))), ("ETag", etag), ("Cache-Control", CACHING)]
    return body, [*headers, ("Vary", "Origin")] if services.settings.cors_origins else headers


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
