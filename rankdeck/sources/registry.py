"""Decodes Avro with schemas from a Schema Registry. This module needs the extra `avro`."""

import json
import time
from contextlib import suppress
from http import HTTPStatus
from io import BytesIO
from typing import Any
from uuid import UUID

import fastavro
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from fastavro import _read_py

from rankdeck.errors import Health, StoreDown
from rankdeck.rules.events import Rejected
from rankdeck.rules.parsing.json_text import MAX_DEPTH
from rankdeck.sources import connect
from rankdeck.sources.functions import encode_json

TIMEOUT = 3
BACKOFF_SECONDS = 4  # backoff after a failure
MAX_SCHEMAS = 1000
VALUES_PER_BYTE = 16
NO_SUCH_SCHEMA = 40403

# Times stay numbers, as they are in JSON, and a decimal's length is limited.
_readers: dict[str, Any] = fastavro.read.LOGICAL_READERS
_readers["long-timestamp-millis"] = _readers["long-timestamp-micros"] = lambda value, *_: value
_readers["bytes-decimal"] = lambda value, schema, _: connect.unscaled(value, schema.get("scale", 0))
_readers["fixed-decimal"] = _readers["bytes-decimal"]


class Registry:
    def __init__(self, url: str) -> None:
        self.health = Health("The Schema Registry")
        self._client = SchemaRegistryClient({"url": url, "timeout": TIMEOUT, "max.retries": 0})
        self._deserialize = AvroDeserializer(self._client)
        self._schemas: dict[bytes, _CheckedSchema | str] = {}  # by frame; text says why a schema can't be used
        self._failure: tuple[float, StoreDown] | None = None

    def as_json(self, frame: bytes, body: bytes) -> bytes:
        """Converts a message to JSON.

        `frame` is the magic byte and schema id. Raises Rejected, or StoreDown to retry.
        """
        shape = self._schemas.get(frame) or self._fetch(frame)
        if isinstance(shape, str):
            raise Rejected(shape)
        try:
            if shape.is_recursive:  # in Python first: too deep a value would overflow the compiled reader's stack
                _read_py.schemaless_reader(BytesIO(body), shape.schema)
            return encode_json(self._deserialize(frame + body))
        except RecursionError:
            raise Rejected(f"the message is nested over {MAX_DEPTH} deep") from None
        except Exception as error:  # bad bytes raise nearly any kind
            if isinstance(error, SchemaRegistryError) or type(error).__module__.startswith("httpx"):
                raise self.health.failed(error) from None
            raise Rejected(f"the message is not Avro of its schema: {str(error)[:100] or 'it ends early'}") from None

    def check(self) -> None:
        """Raises StoreDown unless the registry responds."""
        try:
            self._client.get_schema_types()
        except Exception as error:
            raise self.health.failed(error) from None

    def _fetch(self, frame: bytes) -> "_CheckedSchema | str":
        if self._failure and time.monotonic() < self._failure[0]:
            raise self._failure[1].with_traceback(None)
        name = int.from_bytes(frame[1:]) if frame[0] == 0 else str(UUID(bytes=frame[1:]))
        try:
            schema = self._client.get_schema(name) if type(name) is int else self._client.get_schema_by_guid(str(name))
            texts = self._with_references(schema, {})
        except Exception as error:
            if isinstance(error, SchemaRegistryError) and self._has_no_such_schema(error):
                return f"the Schema Registry has no schema of the message's id: {name}"
            self._failure = time.monotonic() + BACKOFF_SECONDS, self.health.failed(error)
            raise self._failure[1] from None
        self.health.worked()
        if len(self._schemas) >= MAX_SCHEMAS:
            self._schemas.clear()
        self._schemas[frame] = shape = _checked_schema(schema.schema_type or "AVRO", texts)
        return shape

    def _has_no_such_schema(self, error: SchemaRegistryError) -> bool:
        """Returns whether the schema is missing.

        An older registry without GUIDs responds as to a wrong URL, so another endpoint is probed.
        """
        if error.error_code != NO_SUCH_SCHEMA and error.http_status_code == HTTPStatus.NOT_FOUND:
            with suppress(Exception):
                return bool(self._client.get_schema_types())
        return error.error_code == NO_SUCH_SCHEMA

    def _with_references(self, schema: Schema, seen: dict[Any, None]) -> list[str]:
        """Returns the texts of the schema's references, followed by its own."""
        texts = []
        for reference in schema.references or ():
            if (version := (reference.subject, reference.version)) not in seen:
                seen[version] = None
                texts += self._with_references(self._client.get_version(*version, True).schema, seen)  # type: ignore[arg-type]
        return [*texts, schema.schema_str or ""]


def _checked_schema(kind: str, texts: list[str]) -> "_CheckedSchema | str":
    if kind != "AVRO":
        return (
            "the message is not JSON, as its schema says" if kind == "JSON" else f"only Avro and JSON are read: {kind}"
        )
    try:
        return _CheckedSchema(texts)
    except Exception as error:
        return f"the message's schema can't be used: {str(error)[:200]}"


class _CheckedSchema:
    """An Avro schema, checked so that a few bytes can't expand to very many values, as in an array of nulls."""

    def __init__(self, texts: list[str]) -> None:
        self._named: dict[str, Any] = {}
        self.schema = [fastavro.parse_schema(json.loads(text), self._named) for text in texts][-1]
        self.is_recursive = False
        self._measured: dict[str, tuple[int, int] | None] = {}
        self._measure(self.schema)

    def _measure(self, schema: Any) -> tuple[int, int]:
        """Returns a value's minimum size in bytes, and the number of values that those bytes decode to."""
        if isinstance(schema, list):
            for branch in schema:
                self._measure(branch)
            return 1, 1
        if isinstance(schema, str):
            return self._measure(self._named[schema]) if schema in self._named else (int(schema != "null"), 1)
        kind = schema["type"]
        if kind in ("array", "map"):
            size, _ = self._measure(schema["items" if kind == "array" else "values"])
            if not size and kind == "array":
                raise ValueError("it has an array of items that take no bytes")
            return 1, 1
        if kind in ("record", "error"):
            return self._measure_record(schema)
        return (min(schema["size"], 1), 1) if kind == "fixed" else self._measure(kind)

    def _measure_record(self, schema: dict[str, Any]) -> tuple[int, int]:
        if (name := schema["name"]) not in self._measured:
            self._measured[name] = None
            parts = [self._measure(field["type"]) for field in schema["fields"]]
            size, count = sum(size for size, _ in parts), 1 + sum(count for _, count in parts)
            if count > VALUES_PER_BYTE * max(size, 1):
                raise ValueError(f"its record {name} has many fields that take no bytes")
            self._measured[name] = size, count
        self.is_recursive |= self._measured[name] is None
        return self._measured[name] or (1, 1)
