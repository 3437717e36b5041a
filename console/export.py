"""A whole board as a CSV file that is safe to open in a spreadsheet."""

import csv
import time
from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from console.client import Client, Refused, Reply
from console.text import number, printable
from rankdeck.errors import RankdeckError

COLUMNS = ("rank", "previousRank", "productId", "productName", "brandName", "category", "price", "score")
FORMULA_SIGNS = tuple("=+-@＝＋－＠")
PAGE_SIZE = 100
MAX_PASSES = 3
PATIENCE_SECONDS = 30
RETRY_SECONDS = 0.5
MOVEMENT_PAUSES = (0.2, 0.4)

Progress = Callable[[int, int], object]  # products so far, and the board's total


class Exported(NamedTuple):
    products: int
    meta: dict[str, Any]  # of the last page read


def patiently(request: Callable[[], Reply]) -> Reply:
    """Repeats a read for a while as long as the answer is 503, as it is while a board is computed."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return request()
        except Refused as refusal:
            if refusal.status != HTTPStatus.SERVICE_UNAVAILABLE or time.monotonic() > deadline:
                raise
        time.sleep(RETRY_SECONDS)


def board_page(client: Client, query: Mapping[str, Any]) -> Reply:
    """Gives the period before a moment to be computed too, since until then no product has a `previousRank`."""
    for pause in (*MOVEMENT_PAUSES, 0):
        reply = patiently(partial(client.get, "/api/v1/rankings", **query))
        if query.get("page", 1) > 1 or not reply.data or has_movement(reply.data):
            break
        time.sleep(pause)
    return reply


def has_movement(items: list[dict[str, Any]]) -> bool:
    return any(item["previousRank"] for item in items)


def whole_board(client: Client, query: Mapping[str, Any], progress: Progress | None = None) -> Reply:
    """Each product once, ranked by the score that it was last seen with.

    A product that climbs onto a page already read is missed, so a pass that comes up short is made again.
    """
    board = {name: value for name, value in query.items() if name not in ("page", "size")}
    seen: dict[str, dict[str, Any]] = {}
    for _ in range(MAX_PASSES):
        totals = []
        for page in count(1):
            items, meta = board_page(client, board | {"page": page, "size": PAGE_SIZE})
            board |= {"date": meta["to"], "hour": meta.get("hour")}  # the same board, should midnight pass
            seen |= {str(item["productId"]): item for item in items}
            totals.append(meta["total"])
            if progress:
                progress(len(seen), meta["total"])
            if page * PAGE_SIZE >= meta["total"]:
                break
        if len(seen) >= max(totals):
            break
    ranked = sorted(seen, key=lambda product: (seen[product]["score"], product.encode()), reverse=True)
    return Reply([seen[product] | {"rank": rank} for rank, product in enumerate(ranked, 1)], meta)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return number(value).replace(",", "")
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(FORMULA_SIGNS) else text


def export_board(client: Client, query: Mapping[str, Any], path: Path, progress: Progress | None = None) -> Exported:
    """`query` holds the board's parameters. The file is not touched until the whole board has been read."""
    items, meta = whole_board(client, query, progress)
    try:
        # Without the byte-order mark, Excel reads Hangul in the machine's own code page.
        with path.expanduser().open("w", encoding="utf-8-sig", newline="") as file:
            # Quoted throughout, so that a spreadsheet which splits at semicolons starts no cell inside a name.
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
                [COLUMNS, *([_cell(item[column]) for column in COLUMNS] for item in items)]
            )
    except OSError as error:
        raise RankdeckError(f"cannot write {printable(path)}: {error.strerror}") from None
    return Exported(len(items), meta)
