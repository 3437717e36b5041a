"""Messages that a named source reads."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from rankdeck.rules.events import Rejected
from rankdeck.rules.reading import EventReader
from rankdeck.sources.definition import Source
from rankdeck.sources.reader import SourceReader, detect_source, parse_record, unwrapped
from workers.importing.formats.json_texts import JsonTexts
from workers.importing.mapping.columns import MappingError
from workers.importing.mapping.conversion import Converters
from workers.importing.mapping.filters import EVERY_ROW, RowFilter
from workers.importing.outcomes import NO_PRODUCT, Accepted, Ignored, RowOutcome
from workers.importing.rows.json_lines import Messages

SAMPLED = 50


def fitting(texts: JsonTexts, reader: EventReader) -> str | None:
    """Returns the built-in source that matches most of a file's first messages, or None."""
    messages = []
    for _, record in islice(Messages(texts, EVERY_ROW).parsed(), SAMPLED):
        with suppress(Rejected):
            if not isinstance(record, Rejected) and type((found := unwrapped(record))[0]) is dict:
                messages.append(found)
    return detect_source(messages, reader)


class NamedMessages(Messages):
    parse = staticmethod(parse_record)

    def __init__(self, texts: JsonTexts, row_filter: RowFilter, named: Source) -> None:
        super().__init__(texts, row_filter)
        self.named = named
        self._objects = 0

    def mapping(self) -> tuple[dict[str, str], list[str]]:
        if not self._objects:
            raise MappingError(f"no {self.unit} holds a JSON object")
        self.check_filter()
        return {}, []

    def observe(self, observers: Converters) -> None:
        """Only counts the messages and checks --where, since a source defines its own number and time formats."""
        for _, record in self.parsed():
            if not isinstance(record, Rejected):
                self._objects += 1
                with suppress(Rejected):
                    if self.row_filter:
                        self.exclusion(unwrapped(record)[0])

    def outcomes(self, reader: EventReader, now: float, remarks: Counter[str]) -> Iterator[tuple[int, RowOutcome]]:
        source = SourceReader(self.named, reader)
        for line, record in self.parsed():
            try:
                if isinstance(record, Rejected):
                    raise record
                message, headers = unwrapped(record)
                if self.row_filter and (exclusion := self.exclusion(message)):
                    yield line, exclusion
                elif events := source.read(message, now, headers=headers):
                    yield line, Accepted(events, events)
                else:
                    yield line, Ignored(f"of type {source.ignored_types.popitem()[0]!r}")
            except Rejected as reason:
                yield line, reason
        remarks[NO_PRODUCT] += source.lines_skipped
