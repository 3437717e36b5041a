"""Column types of the ledger."""

from datetime import UTC, datetime
from typing import Any

import msgspec
import peewee


class InstantField(peewee.DateTimeField):
    """Epoch seconds in Python, UTC in MySQL."""

    def db_value(self, value: Any) -> Any:
        return None if value is None else datetime.fromtimestamp(value, UTC).replace(tzinfo=None)

    def python_value(self, value: Any) -> Any:
        return None if value is None else value.replace(tzinfo=UTC).timestamp()


class ProductIdField(peewee.BlobField):
    def db_value(self, value: Any) -> Any:
        return value.encode()

    def python_value(self, value: Any) -> Any:
        return value.decode()


class JsonField(peewee.TextField):
    _encoder = msgspec.json.Encoder(decimal_format="number")

    def db_value(self, value: Any) -> Any:
        return None if value is None else self._encoder.encode(value).decode()

    def python_value(self, value: Any) -> Any:
        return None if value is None else msgspec.json.decode(value)
