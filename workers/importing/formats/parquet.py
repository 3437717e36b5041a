"""A Parquet file's columns as text or, where they nest, its rows as JSON."""

import pickle
import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from rankdeck.rules.events import Rejected
from rankdeck.rules.reading import MAX_MESSAGE_BYTES
from workers.importing.formats.bounded import MEGABYTE, LimitExceeded, Unpacker
from workers.importing.formats.input_file import InputFile
from workers.importing.formats.row_readers import Block, UniformRows

SIGNATURE = re.compile(rb"PAR1[^\t -~]")  # text may begin with those letters too
MEMORY = 500 * MEGABYTE  # it is read a page at a time, so a larger file needs no more
MAX_FOOTER_BYTES, MAX_FOOTER_ENTRIES = 16 * MEGABYTE, 200_000
TOO_LONG = "the row is over 1 MiB"


def is_parquet(source: InputFile) -> bool:
    return bool(SIGNATURE.match(source.read(5)))


class ColumnRows(UniformRows):
    """Dictionary-encoded rows: each column's distinct texts and indexes into them. Unread columns are empty."""

    def __init__(self, columns: dict[int, tuple[list[str], np.ndarray]], width: int, size: int) -> None:
        self._columns, self.width, self._size = columns, width, size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, place: Any) -> Any:
        row, place = [""] * self.width, range(self._size)[place]
        for position, (texts, places) in self._columns.items():
            row[position] = texts[places[place]]
        return row

    def column(self, position: int) -> list[str]:
        texts, places = self._columns[position]
        return np.array(texts, object)[places].tolist()


class Parquet:
    description, unit = "Parquet", "row"
    assume_point_for = ".,"
    unfinished = False

    def __init__(self, source: InputFile) -> None:
        """Reads only the columns' names and types."""
        try:
            import pyarrow as pa
            import pyarrow.parquet as pq
        except ImportError:
            raise source.unusable("reading Parquet needs pyarrow: pip install 'rankdeck[parquet]'") from None
        self.source, self._unpacker, self._is_unpacked = source, Unpacker(source, MEMORY), False
        try:
            self._contents = self._unpacker.contents()
            limits = {"thrift_string_size_limit": MAX_FOOTER_BYTES, "thrift_container_size_limit": MAX_FOOTER_ENTRIES}
            file = pq.ParquetFile(self._contents, **limits)
            schema, self._size = file.schema_arrow, file.metadata.num_rows
            self.names: list[str] = schema.names
        except (pa.ArrowException, OSError, ValueError, LimitExceeded) as error:
            raise source.unusable(f"this is no readable Parquet file ({str(error).strip()})") from None
        is_number = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
        self.nested = {field.name for field in schema if pa.types.is_nested(field.type)}
        self.numeric = {n for n, field in enumerate(schema) if any(test(field.type) for test in is_number)}

    def rows(self) -> Iterator[tuple[int, list[Any] | Rejected]]:
        """Yields only the header. The data rows come from `blocks`."""
        yield 0, list(self.names)

    def blocks(self, positions: Collection[int]) -> Iterator[Block]:
        """Yields blocks with only these columns. Every call must ask for the same ones."""
        wanted = sorted(positions)
        for lines, encoded in self._unpacked(["columns", *map(str, wanted)]):
            columns = [(texts, places) for texts, places, _ in encoded]
            rows = ColumnRows(dict(zip(wanted, columns, strict=True)), len(self.names), len(lines))
            if sum(longest for *_, longest in encoded) > MAX_MESSAGE_BYTES:
                yield Block(lines, [Rejected(TOO_LONG) if sum(map(len, r)) > MAX_MESSAGE_BYTES else r for r in rows])
            else:
                yield Block(lines, rows)

    def texts(self) -> Iterator[tuple[int, bytes | Rejected]]:
        for lines, texts in self._unpacked(["json"]):
            yield from zip(lines, (text or Rejected(TOO_LONG) for text in texts), strict=True)

    def is_cut_off(self, text: bytes) -> bool:
        return False

    def _unpacked(self, arguments: list[str]) -> Iterator[tuple[range, list[Any]]]:
        output, done, start = self._unpacker.output, 0, 0
        if not self._is_unpacked:
            try:
                self._unpacker.run("parquet_unpacking", arguments, self._contents)
            except LimitExceeded as exceeded:
                raise self.source.unusable(f"the Parquet file {exceeded}") from None
            self._is_unpacked = True
        while done < self._size:
            output.seek(start)
            try:
                item, start = pickle.load(output), output.tell()
            except EOFError:
                item = ValueError(f"it ends after {done:,} of its {self._size:,} rows")
            if isinstance(item, ValueError):
                raise self.source.unusable(f"the Parquet file can't be read ({item})")
            size, contents = item
            yield range(done + 1, done + size + 1), contents
            done += size
            self.source.on_progress(done / self._size)
