"""A file that is known to be usable, whatever its format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo
from itertools import islice

from rankdeck.errors import RankdeckError
from rankdeck.rules.events import Rejected
from workers.importing import tables
from workers.importing.cells import Converters, Notation
from workers.importing.columns import Columns, MappingError
from workers.importing.json_lines import JsonLines
from workers.importing.row_readers import WORKBOOK_SIGNATURES
from workers.importing.source import Source
from workers.importing.tables import Record, Table

LINES_THAT_TELL_THE_FORMAT = 2  # the first may be a title
JSON_ARRAY = re.compile(r"\[\s*(\{|\]?$)")
JSON_OBJECT = re.compile(r'\{\s*("[^"]|\}|$)|"\{\s*\\"')


@dataclass
class Reading:
    """What the settings and flags say about how to read every file."""

    columns: Columns
    zone: tzinfo
    has_header: bool = True
    date_format: str | None = None
    decimal: str | None = None
    sheet: str | None = None


class CheckedFile:
    def __init__(self, source: Source, reading: Reading) -> None:
        """Reads the whole file, and raises RankdeckError if it is unusable or ambiguous."""
        self.source, self.constants = source, reading.columns.constants
        self._notation = Notation(reading.zone, reading.date_format, reading.decimal)
        try:
            self.layout = layout = _layout(source, reading)
            observers = self._notation.observers(lambda: layout.line)
            for field in self.constants.keys() & observers.keys():
                observers[field](self.constants[field])
            layout.observe(observers)
            self.mapping, self.passed_over = layout.mapping()
            self.notes = self._notation.settle(layout.point_explains)
        except MappingError as error:
            raise source.unusable(str(error)) from None
        self.description = layout.description
        converters = self._notation.converters()
        try:
            self.constant_values = {field: converters[field](text) for field, text in self.constants.items()}
        except Rejected as reason:
            raise RankdeckError(f"--set {reason}") from None

    def converters(self) -> Converters:
        return self._notation.converters()

    def records(self) -> Iterator[Record]:
        """Each row's line, and its fields or why it can't be read. A field without a value may be there as None."""
        for line, fields in self.layout.records(self.converters()):
            if self.constant_values and not isinstance(fields, Rejected):
                fields |= self.constant_values
            yield line, fields


def _layout(source: Source, reading: Reading) -> Table | JsonLines:
    if source.read(4).startswith(WORKBOOK_SIGNATURES):
        return tables.in_workbook(source, reading.columns, reading.has_header, reading.sheet)
    head = list(islice(filter(None, map(str.strip, source.lines())), LINES_THAT_TELL_THE_FORMAT))
    if head and JSON_ARRAY.match(head[0]):
        raise MappingError("this is a JSON array; write one object a line, as `jq -c '.[]'` does")
    if any(map(JSON_OBJECT.match, head)):
        return JsonLines(source, reading.columns)
    return tables.in_text(source, reading.columns, reading.has_header)
