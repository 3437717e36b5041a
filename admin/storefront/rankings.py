"""What storefronts read."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast
from zlib import crc32

from flask import Response, request
from msgspec import UNSET, Raw
from werkzeug.exceptions import BadRequest, NotFound

from admin.server.page_cache import Rendered
from admin.services.api import Services, api
from admin.services.computed import NotReady
from admin.services.scrolls import START
from admin.storefront.items import BoardMeta, Item, board_meta, items
from admin.web.envelope import JSON, Answer, answers, encode, enveloped, respond
from admin.web.fields import BoardSchema, PagingSchema, product_ids, text
from admin.web.parsing import Blueprint, parameters, parse_query, repetitions
from admin.web.tokens import is_staff
from rankdeck.boards.reader import Entry, Extract, PageKey
from rankdeck.errors import StoreDown
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.counts import metrics
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.catalogue.products import Product, placements
from rankdeck.rules.catalogue.variants import listed_as
from rankdeck.rules.scoring.boards import Board

CACHING = "public, max-age=1"
PUBLIC = "What storefronts read. Without a token, `score` is null unless the shop has `publicScores`."

routes = Blueprint("Rankings", __name__, url_prefix="/api/v1", description=PUBLIC)


class RankingsSchema(BoardSchema, PagingSchema):
    pass


class ScrollSchema(RankingsSchema):
    cursor = text(
        200, least=1, about="`start` begins a scroll through a snapshot of the first 1,000. Then pass each `meta.next`."
    )


class ProductsSchema(BoardSchema):
    ids = product_ids(100, required=True)


RANKINGS, SCROLL = RankingsSchema(), ScrollSchema()


class Label(Answer):
    name: str
    products: int


class Segments(Answer):
    categories: list[Label]
    brands: list[Label]


@routes.get("/rankings")
@routes.parses_itself(SCROLL)
@answers(list[Item], BoardMeta)
@routes.doc(responses={"304": {"description": "The page still has the ETag in If-None-Match"}})
@routes.doc(responses={"410": "GONE"})
def rankings() -> Response:
    """A page of a board

    503 with Retry-After while a board that takes over 2 s is computed.
    """
    query_string = request.environ.get("QUERY_STRING", "")
    if "cursor" in (given := parameters(query_string)):
        return _scroll(parse_query(SCROLL, query_string), "size" in given)
    (rendered,) = render_pages([query_string], lambda wanted: [api.boards.page(*wanted[0])])
    body, headers = cast(Rendered, rendered)
    return Response(body, headers=headers)


def _scroll(query: dict[str, Any], has_size: bool) -> Response:
    if query["page"] > 1:
        raise BadRequest("page can't be given with cursor: pass meta.next as the cursor")
    if query["cursor"] == START:
        page = api.scrolls.first_page(api.board(query), query["size"])
    else:
        page = api.scrolls.next_page(query["cursor"], query["size"] if has_size else None)
    meta = board_meta(page.board, page.extract, size=page.size, next=page.next)
    response = respond(items(page.extract), meta)
    response.headers["Cache-Control"] = CACHING
    return response


def published_pages(query_strings: list[str], services: Services = api) -> list[Rendered | None]:
    """The same without Flask, which costs as much again. None for each unless it is good, and Redis has the page."""
    if any(scrolls := ["cursor=" in each for each in query_strings]):  # which Flask answers
        others = [each for each, is_scroll in zip(query_strings, scrolls, strict=True) if not is_scroll]
        pages = iter(published_pages(others, services) if others else ())
        return [None if is_scroll else next(pages) for is_scroll in scrolls]
    try:
        return render_pages(query_strings, services.boards.pages_if_published, services)
    except BadRequest:
        return [published_pages([each], services)[0] for each in query_strings] if len(query_strings) > 1 else [None]


def render_pages(
    query_strings: list[str], fetch: Callable[[list[PageKey]], Sequence[Extract | None]], services: Services = api
) -> list[Rendered | None]:
    """From requests' parameters to their answers, for both ways in."""
    queries = [parse_query(RANKINGS, query_string) for query_string in query_strings]
    wanted = [(services.board(query), (query["page"] - 1) * query["size"], query["size"]) for query in queries]
    return [
        _render(board, extract, query["page"], size, repetitions(given), services) if extract else None
        for given, query, (board, _, size), extract in zip(query_strings, queries, wanted, fetch(wanted), strict=True)
    ]


def _render(board: Board, extract: Extract, page: int, size: int, warning: str | None, services: Services) -> Rendered:
    data, meta = encode(items(extract, services)), board_meta(board, extract, services, page=page, size=size)
    meta.warning = warning or UNSET
    body = enveloped(Raw(data), meta)
    tag = f"{crc32(data):x}-{len(data):x}-{meta.total:x}-{meta.start}-{meta.stale:d}{meta.previous_ready:d}"
    return cacheable(body, tag, services)


def cacheable(body: bytes, tag: str, services: Services) -> Rendered:
    """The ETag is weak, and `tag` leaves out asOf: a page that shows the same is the same."""
    etag = f'W/"{tag}"'
    headers = [("Content-Type", JSON), ("Content-Length", str(len(body))), ("ETag", etag), ("Cache-Control", CACHING)]
    return body, [*headers, ("Vary", "Authorization, Origin" if services.settings.cors_origins else "Authorization")]


def _is_withheld(product: str, known: Mapping[str, Product]) -> bool:
    """Whether this reader must take it for unknown. `known` has its parent too, who decides for a variant."""
    own, (listed,) = known.get(product), listed_as([product], known)
    is_public = placements(known.get(listed), api.settings.catalogue_only) and not (own and own.hidden)
    return not (is_public or is_staff())


def _places(board: Board, products: list[str]) -> tuple[Extract, BoardMeta]:
    """A variant's place is its parent's. They have none if the board can't be had."""
    try:
        extract = api.boards.places_as_listed(board, products)
        known, entries, meta = extract.details or {}, extract.entries, board_meta(board, extract)
    except (NotReady, StoreDown):
        listed = listed_as(products, known := api.boards.details(products))
        known |= api.boards.details(listed)
        entries, meta = [Entry(product, None, None) for product in listed], board_meta(board, None)
    withheld = {product for product in products if _is_withheld(product, known)}
    entries = [Entry(key, None, None) if key in withheld else each for key, each in zip(products, entries, strict=True)]
    return Extract(entries, 0, None, {key: each for key, each in known.items() if key not in withheld}), meta


def locate(board: Board, product: str) -> tuple[Item, BoardMeta]:
    """A product's place on a board. 404 for a product that nothing is known of, or that is withheld."""
    found, meta = _places(board, [product])
    with suppress(StoreDown):
        if not (found.entries[0].rank or product in (found.details or {}) or _is_in_ledger(product)):
            raise NotFound(f"product {product[:64]!r} is neither catalogued nor counted")
    return items(found)[0], meta


def _is_in_ledger(product: str) -> bool:
    ledger = api.quick_ledger
    known = product_store.get(ledger, [product, product_store.family(ledger, product)[0]])
    return not _is_withheld(product, known) and (product in known or is_mentioned(ledger, product))


def is_mentioned(ledger: Ledger, product: str) -> bool:
    """Whether a product that may not be catalogued is a parent, or was counted."""
    return len(product_store.family(ledger, product)) > 1 or metrics.ever_counted(ledger, product)


@routes.get("/products")
@routes.arguments(ProductsSchema, location="query")
@answers(list[Item], BoardMeta)
def products(query: dict[str, Any]) -> Response:
    """Several products' places on a board

    One item for each id, in their order. A variant's is its parent's, and an unknown id has a null rank.
    Without a token, a product that may not be listed is answered as an unknown id is.
    """
    found, meta = _places(api.board(query), query["ids"])
    return respond(items(found), meta)


@routes.get("/products/<text:product_id>")
@routes.arguments(BoardSchema, location="query")
@answers(Item, BoardMeta)
def product(query: dict[str, Any], product_id: str) -> Response:
    """One product's place on a board

    For a variant, its parent's. Without a token, 404 for a product that may not be listed.
    """
    return respond(*locate(api.board(query), product_id.strip()))


@routes.get("/segments")
@answers(Segments)
def segments() -> Response:
    """The categories and brands, each with its number of listed products"""
    labels = ([Label(name, count) for name, count in sorted(sizes.items()) if name] for sizes in api.segments.get())
    response = respond(Segments(*labels))
    response.headers["Cache-Control"] = "public, max-age=60"
    return response
