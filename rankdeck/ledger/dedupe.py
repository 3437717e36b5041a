"""The ids that the ledger remembers. An event whose key is among them is a duplicate."""

import re
from collections.abc import Iterator

from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import EventHandled, Head
from rankdeck.rules.events import Event

KEYS_PER_STATEMENT = 4000
QUOTED_KEY = re.compile(r"'(.*)' for key")
ESCAPED_BYTE = re.compile(r"\\x([0-9A-F]{2})|.")


def _hex_chunks(keys: list[bytes]) -> Iterator[list[str]]:
    """In key order, so that MySQL visits each page once."""
    ordered = sorted(map(bytes.hex, keys))
    for first in range(0, len(ordered), KEYS_PER_STATEMENT):
        yield ordered[first : first + KEYS_PER_STATEMENT]


def _is_among(chunk: list[str]) -> str:
    return "event_key IN (x'" + "',x'".join(chunk) + "')"


def known(ledger: Ledger, keys: list[bytes]) -> set[bytes]:
    queries = (f"SELECT event_key FROM event_handled WHERE {_is_among(chunk)}" for chunk in _hex_chunks(keys))
    return {key for query in queries for (key,) in ledger.execute_sql(query)}


def remember(ledger: Ledger, keys: list[bytes], position: int) -> set[bytes]:
    """Adds distinct keys, and returns those that were there already."""
    seen: set[bytes] = set()
    for chunk in _hex_chunks(keys):
        rows = f"',{position}),(x'".join(chunk)
        insert = "INSERT IGNORE INTO event_handled (event_key, position) VALUES"
        added = ledger.execute_sql(f"{insert} (x'{rows}',{position})").rowcount
        if added < len(chunk):
            skipped = _named_in_warnings(ledger).intersection(chunk) if added else set(chunk)
            if added + len(skipped) < len(chunk):
                earlier = f"SELECT event_key FROM event_handled WHERE {_is_among(chunk)} AND position <> {position}"
                skipped = {key.hex() for (key,) in ledger.execute_sql(earlier)}
            seen.update(map(bytes.fromhex, skipped))
    return seen


def _named_in_warnings(ledger: Ledger) -> set[str]:
    """The keys that the last insert skipped, as far as its warnings tell. Looking them up costs half as much again."""
    quoted = (found[1] for _, _, text in ledger.execute_sql("SHOW WARNINGS") if (found := QUOTED_KEY.search(text)))
    return {
        ESCAPED_BYTE.sub(lambda byte: byte[1] or byte[0].encode().hex(), key).lower().ljust(32, "0") for key in quoted
    }


def forget(ledger: Ledger, events: list[Event]) -> None:
    for chunk in _hex_chunks([event.key for event in events]):
        ledger.execute_sql(f"DELETE FROM event_handled WHERE {_is_among(chunk)}")
    Head.update(remembered=Head.remembered - len(events)).execute(ledger)


def position_of(ledger: Ledger, key: bytes) -> int | None:
    """Of the journal entry that counted it."""
    return EventHandled.select(EventHandled.position).where(EventHandled.event_key == key).scalar(ledger)
