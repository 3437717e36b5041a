"""Unpacks the Parquet file on standard input: `python -m … columns POSITION…`, or `python -m … json`.

It writes pickles to standard output, each a row count and the rows' contents. Those are, for each column, its distinct
texts, each row's index into them and an upper bound on their length; or, for each row, its JSON (empty if over the
limit). A pickled ValueError reports a failure.
"""

import math
import pickle
import sys
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rankdeck.rules.parsing.json_text import MAX_MESSAGE_BYTES

ROWS_PER_BLOCK, ROWS_PER_JSON_BLOCK = 4096, 256
BUFFER_BYTES = 1 << 20
WHOLE_FLOATS = 2**53

_encode = msgspec.json.Encoder(decimal_format="number").encode


def _retyped(kind: Any, leaf: Callable[[Any], Any]) -> Any:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_retyped(field.type, leaf)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _retyped(kind.item_type, leaf))
    if pa.types.is_nested(kind):
        return pa.large_list(_retyped(kind.value_type, leaf))
    return leaf(kind.value_type if pa.types.is_dictionary(kind) else kind)


def _plain(column: Any, in_utc: bool) -> Any:
    """Casts times to text in microseconds, and float32 so that 12.99 does not become 12.98999977."""

    def first(kind: Any) -> Any:
        if pa.types.is_timestamp(kind):
            return pa.timestamp("us", "UTC" if kind.tz or in_utc else None)
        return pa.string() if pa.types.is_float32(kind) else kind

    def second(kind: Any) -> Any:
        is_text = pa.types.is_temporal(kind) or pa.types.is_binary(kind) or pa.types.is_null(kind)
        return pa.float64() if pa.types.is_float32(kind) else pa.string() if is_text else first(kind)

    if isinstance(column, pa.ExtensionArray):  # such as UUIDs and JSON
        return pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())
    return column.cast(_retyped(column.type, first), safe=False).cast(_retyped(column.type, second))


def _text(value: Any) -> str:
    if type(value) is str:
        return value[: MAX_MESSAGE_BYTES + 1]
    if value is None or (type(value) is float and math.isnan(value)):
        return ""
    if type(value) is float:
        return str(int(value)) if value.is_integer() and abs(value) < WHOLE_FLOATS else f"{value:.15G}"
    if type(value) is Decimal:
        return str(int(value)) if value == int(value) else f"{value:f}"
    return value.hex() if type(value) is bytes else str(value).lower()


def _encoded(column: Any, in_utc: bool) -> tuple[list[str], Any, int]:
    if pa.types.is_timestamp(column.type):  # each is written out only once
        encoded = column.dictionary_encode(null_encoding="encode")
        distinct = _plain(encoded.dictionary, in_utc)
    else:
        encoded = _plain(column, in_utc).dictionary_encode(null_encoding="encode")
        distinct = encoded.dictionary
    if pa.types.is_integer(distinct.type):
        distinct = distinct.cast(pa.string())
    if pa.types.is_string(distinct.type) and distinct.nbytes < MAX_MESSAGE_BYTES:
        texts, longest = distinct.fill_null("").to_numpy(zero_copy_only=False).tolist(), distinct.nbytes
    else:
        texts = list(map(_text, distinct.to_pylist()))
        longest = max(map(len, texts))
    return texts, encoded.indices.to_numpy().astype(np.uint16), longest


def unpacked(contents: IO[bytes], positions: list[int] | None) -> Iterator[tuple[int, list[Any]]]:
    file = pq.ParquetFile(contents, buffer_size=BUFFER_BYTES, pre_buffer=False, coerce_int96_timestamp_unit="us")
    in_utc = any(column.physical_type == "INT96" for column in file.schema)  # Spark's instants, which name no zone
    if positions is None:
        for batch in file.iter_batches(ROWS_PER_JSON_BLOCK, use_threads=False):
            plain = pa.record_batch([_plain(column, in_utc) for column in batch.columns], batch.schema.names)
            texts = map(_encode, plain.to_pylist(maps_as_pydicts="lossy"))
            yield len(batch), [text if len(text) <= MAX_MESSAGE_BYTES else b"" for text in texts]
        return
    names = [file.schema_arrow.names[position] for position in positions]
    for batch in file.iter_batches(ROWS_PER_BLOCK, columns=names, use_threads=False):
        yield len(batch), [_encoded(batch.column(name), in_utc) for name in names]


if __name__ == "__main__":
    try:
        for item in unpacked(sys.stdin.buffer, list(map(int, sys.argv[2:])) if sys.argv[1] == "columns" else None):
            pickle.dump(item, sys.stdout.buffer)
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError, OverflowError) as error:
        pickle.dump(ValueError(str(error).strip()[:200]), sys.stdout.buffer)
