"""JSON Lines: a message a line, in any of the shapes that Kafka's may have."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from rankdeck.rules import vocabulary
from rankdeck.rules.events import Rejected
from rankdeck.rules.reading import MAX_DEPTH, Fields, parse_json, parse_message
from workers.importing.cells import IDS, Converters
from workers.importing.columns import Columns, MappingError, name_key, only
from workers.importing.row_readers import CUT_OFF
from workers.importing.source import LINE_ENDS, Source
from workers.importing.tables import Record

ENVELOPES = ("data", "payload")
MESSAGE_NAMES = (*vocabulary.FIELDS, *vocabulary.FIELD_SYNONYMS)  # in order of precedence
MOST_REMEMBERED = 1000  # sets of keys, and keys that are passed over


class JsonLines:
    description = "JSON Lines"
    point_explains = ".,"

    def __init__(self, source: Source, columns: Columns) -> None:
        self.source, self.columns = source, columns
        self.line = 0
        self._plans: dict[tuple[str, ...], list[tuple[str, str]]] = {}
        self._used: dict[str, dict[str, None]] = {}  # each field's keys, in the order met
        self._unused: dict[str, None] = {}

    def mapping(self) -> tuple[dict[str, str], list[str]]:
        """Each field's keys, and the keys that are passed over. Known only once the file has been read."""
        keys = [*(key for some in self._used.values() for key in some), *self._unused]
        if not keys:
            raise MappingError("no line holds a JSON object with fields; JSON Lines has one whole object a line")
        for field, key in self.columns.chosen.items():
            if key and field not in self._used:
                raise MappingError(f"--column {field}={key}: no line has that key")
        self.columns.require(set(self._used), keys)
        return {field: " or ".join(some) for field, some in self._used.items()}, list(self._unused)

    def observe(self, observers: Converters) -> None:
        deque(self.records(observers), maxlen=0)

    def records(self, converters: Converters) -> Iterator[Record]:
        # Ids stay as they are, so that they are the same here and on Kafka.
        converters = {field: convert for field, convert in converters.items() if field not in IDS}
        for line, text in enumerate(self.source.lines(), 1):
            self.line = line
            if text.isspace() or not text:
                continue
            try:
                yield line, self._fields(parse_message(text.encode(errors="surrogateescape")), converters)
            except Rejected as reason:
                cut = "not JSON" in str(reason) and not text.endswith(LINE_ENDS)
                yield line, Rejected(CUT_OFF) if cut else reason

    def _fields(self, message: dict[str, Any], converters: Converters, outermost: bool = True) -> Fields:
        keys = tuple(message)
        fields: Fields = {}
        for key, field in self._plans.get(keys) or self._plan(keys):
            value = message[key]
            if value is None or field in fields:
                continue
            if field == "orderedProducts" and type(value) is list:
                value = [self._fields(item, converters, False) if type(item) is dict else item for item in value]
            elif type(value) is str and field in converters:
                value = converters[field](value)
            fields[field] = value
        for name in ENVELOPES if outermost else ():
            inner = message.get(name)
            if type(inner) is str and inner.lstrip()[:1] in ("{", '"'):
                inner = parse_json(inner, name, MAX_DEPTH - 1)
            if type(inner) is dict:
                fields[name] = self._fields(inner, converters, False)
        return fields

    def _plan(self, keys: tuple[str, ...]) -> list[tuple[str, str]]:
        """Keys and their fields. Of two for one field, the first with a value counts."""
        chosen = self.columns.chosen.items()
        plan = [(key, field) for field, name in chosen for key in keys if name and name_key(key) == name_key(name)]
        taken = {keys.index(key) for key, _ in plan}
        for field, positions in self.columns.candidates(keys, taken).items():
            matching = [keys[position] for position in positions]
            exact = [name for name in (field, *MESSAGE_NAMES) if name in matching]
            plan += [(key, field) for key in exact or [keys[only(field, positions, keys)]]]

        for key, field in plan:
            self._used.setdefault(field, {})[key] = None
        if len(self._plans) < MOST_REMEMBERED:
            self._plans[keys] = plan
        if len(self._unused) < MOST_REMEMBERED:
            used = {*ENVELOPES, *(key for key, _ in plan)}
            self._unused |= dict.fromkeys(key for key in keys if key not in used)
        return plan
