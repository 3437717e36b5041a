"""A fast path for the commonest messages: views, likes, carts, orders, impressions and clicks with the usual fields.

It gives what `EventReader.read` would, or leaves a message to that method. It limits the throughput.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from rankdeck.rules.counting.event_columns import EventColumns
from rankdeck.rules.events import Event
from rankdeck.rules.fast_path.columns import in_columns
from rankdeck.rules.fast_path.decoding import decode_all
from rankdeck.rules.fast_path.objects import as_events
from rankdeck.rules.reading import CLOCK_TOLERANCE, YEAR_2000, EventReader


class Parsed(NamedTuple):
    """Consecutive messages of a partition. `columns.place` counts the `others` that came before each row."""

    columns: EventColumns
    others: list[tuple[int, Event | None]]  # each other message's index, and its event unless it needs the full reader


def read_fast_path(
    reader: EventReader, messages: Sequence[bytes | None], now: float, origin: tuple[str, int], offsets: Sequence[int]
) -> Parsed:
    decoded = decode_all([] if reader.renames else messages)
    times = range(max(reader.since, YEAR_2000), min(reader.until, int((now + CLOCK_TOLERANCE) * 10**6) + 1))
    columns, rows = in_columns(reader, decoded, times, origin, offsets)
    others = np.delete(np.arange(len(messages)), rows).tolist()
    events = as_events(reader, [(decoded[n], offsets[n]) for n in others if n < len(decoded)], times, origin)
    return Parsed(columns, list(zip_longest(others, events)))
