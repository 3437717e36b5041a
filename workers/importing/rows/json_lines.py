"""Messages in JSON, one a line or otherwise, and which of their keys holds which field."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import Any

from rankdeck.rules import vocabulary
from rankdeck.rules.events import Rejected
from rankdeck.rules.parsing.fields import FAULT, LINES, VISITORS, FieldFinder, at_path
from rankdeck.rules.parsing.json_text import Fields, parse_message, unquoted
from workers.importing.formats.input_file import InputFile
from workers.importing.formats.json_texts import JsonTexts, Lines
from workers.importing.formats.row_readers import CUT_OFF
from workers.importing.mapping.columns import Columns, MappingError, name_key, only
from workers.importing.mapping.conversion import IDS, MONEY, Converters, currency_in, text_of
from workers.importing.mapping.filters import EVERY_ROW, FILTER_CELLS, RowFilter
from workers.importing.mapping.lookalikes import field_resembled
from workers.importing.mapping.profile import Profile
from workers.importing.rows.tables import Record

ENVELOPES = ("data", "payload")
MESSAGE_NAMES = (*vocabulary.FIELDS, *vocabulary.FIELD_SYNONYMS)  # in order of precedence
MESSAGES_PER_BLOCK = 500
MAX_CACHED = 1000  # sets of keys, and keys that are skipped


class Messages:
    """Parses a file's messages, without mapping their fields."""

    assume_point_for = ".,"
    parse = staticmethod(parse_message)

    def __init__(self, texts: JsonTexts, row_filter: RowFilter) -> None:
        self.texts, self.row_filter = texts, row_filter
        self.description, self.unit = texts.description, texts.unit
        self.line = 0
        self._unmet = set(row_filter.columns)

    def parsed(self) -> Iterator[Record]:
        for line, text in self.texts.texts():
            self.line = line
            try:
                yield self.line, text if isinstance(text, Rejected) else self.parse(text)
            except Rejected as reason:
                cut = "not JSON" in str(reason) and isinstance(text, bytes) and self.texts.is_cut_off(text)
                yield self.line, Rejected(CUT_OFF) if cut else reason

    def exclusion(self, message: Fields) -> Rejected | None:
        return self.row_filter.exclusion(self._filter_cells(message))

    def _filter_cells(self, message: Fields) -> list[Any]:
        if self._unmet:
            self._unmet -= {column for column in self._unmet if _has(message, column)}
        return [_value_at(message, column) for column in self.row_filter.columns]

    def check_filter(self) -> None:
        """Raises MappingError if no message has a --where key. Call it after `exclusion` has seen every message."""
        if self._unmet:
            raise MappingError(f"--where {min(self._unmet)}: no {self.unit} has that key")


def _value_at(message: Fields, path: str) -> Any:
    """Returns the value at a path which, like a field's, may begin inside `payload` or `data`."""
    places = ([path], path, *(f"{name}.{path}" for name in reversed(ENVELOPES)))
    return next((value for place in places if (value := at_path(message, place)) is not None), None)


def _has(message: Fields, path: str) -> bool:
    """Returns whether the path exists, even if its value is null."""
    within, _, last = path.rpartition(".")
    holders = [_value_at(message, within)] if within else [message, *(at_path(message, name) for name in ENVELOPES)]
    keys = {name_key(key) for holder in holders if type(holder) is dict for key in holder}
    return name_key(last) in keys or _value_at(message, path) is not None


def _watching(observer: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: observer(value) or value


def _texts(rows: list[Fields], field: str) -> list[str]:
    return [
        "" if (value := row.get(field)) is None else value if type(value) is str else text_of(value) for row in rows
    ]


class JsonLines(Messages):
    profile: Profile | None = None  # which `observe` fills

    def __init__(
        self, source: InputFile, columns: Columns, texts: JsonTexts | None = None, row_filter: RowFilter = EVERY_ROW
    ) -> None:
        super().__init__(texts or Lines(source), row_filter)
        self.source, self.columns = source, columns
        self.paths = columns.paths()
        self._plans: dict[tuple[str, ...], list[tuple[str, str]]] = {}
        self._used: dict[str, dict[str, None]] = {}  # each field's keys, in the order met
        self._unused: dict[str, None] = {}
        self._lookalikes: set[str] = set()  # unused keys that are named like a field, while they are being observed

    def mapping(self) -> tuple[dict[str, str], list[str]]:
        """Returns each field's keys, and the keys that are skipped. Call it after the file has been read."""
        keys = [*(key for some in self._used.values() for key in some), *self._unused]
        if not keys:
            raise MappingError(f"no {self.unit} holds a JSON object with fields; JSON Lines has a whole one a line")
        for field, key in self.columns.chosen.items():
            if key and field not in self._used:
                raise MappingError(f"--column {field}={key}: no {self.unit} has that key")
        self.check_filter()
        self.columns.require(set(self._used), keys)
        steps = {step for key in keys if key in self.paths for step in key.split(".")}
        unused = [key for key in self._unused if key not in steps]
        return {field: " or ".join(some) for field, some in self._used.items()}, unused

    def observe(self, observers: Converters) -> None:
        watchers = {field: _watching(observer) for field, observer in observers.items()}
        rows = (fields for _, fields in self.records(watchers, filtering=False) if not isinstance(fields, Rejected))
        while block := list(islice(rows, MESSAGES_PER_BLOCK)):
            if self.profile:
                self.profile.observe(cache(partial(_texts, block)))
        self.profile = None
        self._lookalikes.clear()

    def records(self, converters: Converters, filtering: bool = True) -> Iterator[Record]:
        """Yields each message's line and fields. Unless `filtering`, the caller applies --where."""
        # Ids stay as they are, so that they are the same here and on Kafka.
        converters = {field: convert for field, convert in converters.items() if field not in (*IDS, *VISITORS)}
        for line, message in self.parsed():
            if isinstance(message, Rejected):
                yield line, message
            elif self.row_filter and filtering and (exclusion := self.exclusion(message)):
                yield line, exclusion
            else:
                try:
                    filter_cells = (
                        {FILTER_CELLS: self._filter_cells(message)} if self.row_filter and not filtering else None
                    )
                    fields = self._read(message, converters)
                    yield line, fields | filter_cells if filter_cells else fields
                except Rejected as reason:
                    yield line, reason

    def _read(self, message: Fields, converters: Converters) -> Fields:
        return self._fields(message, converters, self.paths)

    def _fields(self, message: Fields, converters: Converters, paths: dict[str, str], trail: str = "") -> Fields:
        """Returns the fields of the object at `trail`. An envelope's fields are nested under its name."""
        keys = tuple(message)
        found = [(key, field, message[key]) for key, field in self._plans.get(keys) or self._plan(keys)]
        if self._lookalikes:
            self._observe_unmapped(message, self._lookalikes.intersection(keys), trail)
        fields: Fields = {}
        marks = {}
        for key, field, value in [*self._along(paths, message, trail), *found] if paths else found:
            if value is None or field in fields:
                continue
            if field == LINES and type(value) is list:
                within = f"{trail}{key}."
                value = [self._fields(v, converters, paths, within) if type(v) is dict else v for v in value]
            elif type(value) is str and field in converters:
                if field in MONEY:
                    marks[field] = value
                value = converters[field](value)
            elif field in VISITORS and type(value) not in (str, int):  # the event still counts
                continue
            fields[field] = value
        if marks and fields.get("currency") is None and (mark := currency_in([marks.get(name) for name in MONEY])):
            fields["currency"] = mark
        for name in () if trail else ENVELOPES:
            if name in message and type(inner := unquoted(message[name], name)) is dict:
                fields[name] = self._fields(inner, converters, paths, f"{name}.")
        return fields

    def _along(self, paths: dict[str, str], message: Fields, trail: str) -> Iterator[tuple[str, str, Any]]:
        """Yields the values at dotted paths, which may begin at this object or at any enclosing one."""
        for path, field in paths.items():
            starts = (trail, trail.partition(".")[2])
            rest = next((path.removeprefix(start) for start in starts if start and path.startswith(start)), path)
            if (value := at_path(message, rest)) is not None:
                self._used.setdefault(field, {})[path] = None
                if self.profile and "." in rest and type(holder := at_path(message, rest.rpartition(".")[0])) is dict:
                    self._observe_unmapped(holder, filter(field_resembled, holder), f"{path.rpartition('.')[0]}.")
                yield rest, field, value

    def _observe_unmapped(self, holder: Fields, keys: Iterable[str], trail: str) -> None:
        for key in keys:
            if self.profile and type(holder[key]) not in (dict, list):
                self.profile.observe_unmapped(trail + key, [holder[key]])

    def _plan(self, keys: tuple[str, ...]) -> list[tuple[str, str]]:
        """Returns the keys with their fields. If two keys map to one field, the first that has a value wins."""
        chosen = self.columns.chosen.items()
        plan = [(key, field) for field, name in chosen for key in keys if name and name_key(key) == name_key(name)]
        taken = {keys.index(key) for key, _ in plan}
        for field, positions in self.columns.candidates(keys, taken).items():
            matching = [keys[position] for position in positions]
            exact = [name for name in (field, *MESSAGE_NAMES) if name in matching]
            plan += [(key, field) for key in exact or _best(field, matching) or [keys[only(field, positions, keys)]]]

        for key, field in plan:
            self._used.setdefault(field, {})[key] = None
        if len(self._plans) < MAX_CACHED:
            self._plans[keys] = plan
        if len(self._unused) < MAX_CACHED:
            used = {*ENVELOPES, *(key for key, _ in plan)}
            self._unused |= dict.fromkeys(key for key in keys if key not in used)
            if self.profile:
                self._lookalikes.update(key for key in keys if key not in used and field_resembled(key))
        return plan


def _best(field: str, names: list[str]) -> list[str]:
    """Ranks alternative spellings of a field as the stream reader does. Returns nothing if they can't be ranked."""
    ranked: list[str] = []
    with suppress(KeyError):
        while len(rest := [name for name in names if name not in ranked]) > 1:
            winners = FieldFinder().find({name: name for name in rest})
            if FAULT in winners:
                return []
            ranked.append(winners[field])
        return ranked + rest
    return []
