"""Turns decoded views, likes, carts and impressions into columns."""

from collections.abc import Sequence
from datetime import tzinfo
from itertools import compress, repeat
from typing import Any

import numpy as np
from msgspec.structs import replace

from rankdeck.rules.counting.arrays import column, group_by, objects
from rankdeck.rules.counting.event_columns import NO_COLUMNS, EventColumns, event_keys
from rankdeck.rules.fast_path.decoding import PRICES, UNREADABLE, Plain, shown_in
from rankdeck.rules.parsing.countries import country_code
from rankdeck.rules.parsing.values import instant, product_id
from rankdeck.rules.reading import MINUTE, EventReader
from rankdeck.rules.vocabulary import IMPRESSION, ORDER, VIEW


def _instant(text: Any, zone: tzinfo) -> int:
    """Returns the time, or else one that is out of range."""
    try:
        return at if 0 < (at := instant(text, zone)) < 2**63 else 0
    except UNREADABLE:
        return 0


def _product(value: Any) -> str | None:
    try:
        return product_id(value)
    except UNREADABLE:
        return None


def _shelves(plain: list[Plain], is_impression: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the columns `shelf` and `shown`. An impression that names its person twice gets no `shown`."""
    shelf, shown = np.full((2, len(plain)), None)
    some = list(compress(plain, is_impression.tobytes()))
    shelf[is_impression] = objects([each.shelf and each.shelf.strip() for each in some], len(some))
    shown[is_impression] = objects(
        [None if each.anonymousId and not each.userId is each.memberId is None else shown_in(each) for each in some],
        len(some),
    )
    return shelf, shown


def in_columns(
    reader: EventReader, decoded: list[Plain], times: range, origin: tuple[str, int], offsets: Sequence[int]
) -> tuple[EventColumns, np.ndarray]:
    """Returns the valid views, likes, carts and impressions that have no order, and their indexes."""
    kind_of = {name: kind for name, kind in reader.kinds_as_spelled.items() if VIEW <= kind < ORDER}.get
    with_items = {name: kind for name, kind in reader.kinds_as_spelled.items() if kind == IMPRESSION}.get
    kinds = [
        (with_items if each.items else kind_of)(each.eventType, -1)
        if each.orderId is None and type(each.price) in PRICES
        else -1
        for each in decoded
    ]
    kind = column(kinds, len(kinds))
    if not (size := len(rows := np.flatnonzero(kind >= 0))):
        return NO_COLUMNS, rows
    plain = list(compress(decoded, (kind >= 0).tobytes()))
    at = column([t * 1000 if type(t := each.occurredAt) is int else _instant(t, reader.zone) for each in plain], size)
    products = [f"{sent}" if type(sent := each.productId) is int else sent and _product(sent) for each in plain]
    shelf, shown = _shelves(plain, is_impression := kind[rows] == IMPRESSION)
    ids = [f"{each.eventId}" for each in plain]
    users = [
        ((user := each.memberId if each.userId is None else each.userId) is not None and f"{user}")
        or each.anonymousId
        or None
        for each in plain
    ]
    countries = [each.country for each in plain]
    codes = {name: country_code(name) for name in set(countries)}
    columns = EventColumns(
        key=event_keys(ids),
        kind=kind[rows],
        at=at,
        hour=at,  # set below, as is `place`, once the invalid rows are gone
        partition=np.full(size, origin[1]),
        offset=column(offsets, len(offsets))[rows],
        place=rows,
        id=objects(ids, size),
        product=objects(products, size),
        user=objects(users, size),
        topic=objects(repeat(origin[0]), size),
        country=objects(map(codes.get, countries), size),
        parents=np.full(size, None),
        shelf=shelf,
        shown=shown,
    )
    has_products = np.where(is_impression, shown, columns.product).astype(bool)
    if not (is_valid := (at >= times.start) & (at < times.stop) & has_products).all():
        columns, rows = columns[is_valid], rows[is_valid]
    (minutes,), among = group_by(columns.at // MINUTE)
    hours = [reader.hours_by_minute.get(minute) or reader.hour_of(minute) for minute in minutes.tolist()]
    return replace(columns, hour=column(hours, len(hours))[among], place=rows - np.arange(len(rows))), rows
