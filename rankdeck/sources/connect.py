"""Kafka Connect's and Debezium's encodings of a database's values."""

from base64 import b64decode
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from rankdeck.rules.events import Rejected
from rankdeck.rules.parsing import values

MAX_DECIMAL_LENGTH = 64  # bytes; turning a longer number into digits takes quadratic time
DAY = 86_400 * 10**6
DECIMAL = "org.apache.kafka.connect.data.Decimal"
# Times without a zone, which are written as if they were UTC. Each has the microseconds in 1,000 of its units.
WALL_CLOCK = {
    "io.debezium.time.Date": DAY * 1000,
    "io.debezium.time.Timestamp": 10**6,
    "io.debezium.time.MicroTimestamp": 1000,
    "io.debezium.time.NanoTimestamp": 1,
    "org.apache.kafka.connect.data.Date": DAY * 1000,
    "org.apache.kafka.connect.data.Timestamp": 10**6,
}
WALL_CLOCK_AS_TEXT = ("io.debezium.time.IsoTimestamp", "io.debezium.time.IsoDate")


def unscaled(digits: bytes, scale: int) -> Decimal:
    if len(digits) > MAX_DECIMAL_LENGTH or abs(scale) > 1000:
        raise Rejected("a decimal has too many digits")
    return values.EXACT.scaleb(int.from_bytes(digits, signed=True), -scale)


def _local_time_text(microseconds: int) -> str:
    return (datetime(1970, 1, 1) + timedelta(microseconds=microseconds)).isoformat()


def wall_clock(time: Any) -> Any:
    """Converts an epoch time that encodes a local time into ISO text without a zone. Text is returned unchanged."""
    return _local_time_text(values.instant(time, UTC)) if type(time) is int else time


def decoded_row(row: Any, columns: Any) -> Any:
    """Decodes a row's decimals and times. `columns` are the row's fields in the message's schema, if it has one."""
    if type(row) is not dict:
        return None
    decoded = dict(row)
    for name, value in row.items():
        if type(value) is dict and value.keys() == {"scale", "value"}:  # a NUMERIC of no fixed scale
            decoded[name] = unscaled(b64decode(value["value"]), value["scale"])
    for column in columns or ():
        if (meaning := column.get("name")) and (value := decoded.get(name := column.get("field"))) is not None:
            if meaning == DECIMAL and type(value) is str:
                decoded[name] = unscaled(b64decode(value), int(str(column["parameters"]["scale"])))
            elif meaning in WALL_CLOCK and type(value) is int and abs(value * WALL_CLOCK[meaning]) < 6 * 10**19:
                decoded[name] = _local_time_text(value * WALL_CLOCK[meaning] // 1000)
            elif meaning in WALL_CLOCK_AS_TEXT and type(value) is str:
                decoded[name] = value.removesuffix("Z")
    return decoded
