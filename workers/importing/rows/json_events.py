"""Events in JSON, in any of the shapes that Kafka's may have."""

from collections.abc import Collection
from functools import cached_property

from rankdeck.rules.parsing.fields import FAULT, HEADING, LINES, FieldFinder
from rankdeck.rules.parsing.json_text import Fields
from workers.importing.mapping.conversion import Converters
from workers.importing.outcomes import LEGACY_FIELDS
from workers.importing.rows.json_lines import ENVELOPES, JsonLines


class JsonEvents(JsonLines):
    """Reads each message's fields into one flat object.

    The first release read less: no id, type or time inside an envelope, and no dotted RANKDECK_FIELDS. Fields outside
    an envelope always won. If that matters anywhere in a file, its rows also carry what that release read, to match
    stored keys.
    """

    _finds_more = False

    @cached_property
    def _finder(self) -> FieldFinder:
        return FieldFinder(self.columns.renames)

    @cached_property
    def _former_paths(self) -> dict[str, str]:
        return {path: field for path, field in self.paths.items() if path in self.columns.chosen.values()}

    def _read(self, message: Fields, converters: Converters) -> Fields:
        fields = former = nested = self._fields(message, converters, self.paths)
        if "payload" in nested or "data" in nested:
            fields, former = _flattened(nested), _flattened(nested, HEADING)
            if contested := _contested(nested):
                fields |= self._as_streamed(message, contested, converters)
        if self.paths != self._former_paths:
            former = _flattened(self._fields(message, converters, self._former_paths), HEADING)
        self._finds_more = self._finds_more or (former is not fields and former != fields)
        return fields | {LEGACY_FIELDS: former} if self._finds_more else fields

    def _as_streamed(self, message: Fields, contested: set[str], converters: Converters) -> Fields:
        found = self._finder.find(message)
        settled = {
            field: found[field] for field in (contested | {FAULT}) & found.keys() - {*self.columns.chosen, LINES}
        }
        texts = {field: value for field, value in settled.items() if type(value) is str and field in converters}
        return settled | {field: converters[field](text) for field, text in texts.items()}


def _layers(nested: Fields) -> list[Fields]:
    """Returns the envelopes' fields and then the top level's, without nulls."""
    layers = (*(nested.get(name, {}) for name in ENVELOPES), nested)
    return [{name: v for name, v in layer.items() if v is not None and name not in ENVELOPES} for layer in layers]


def _flattened(nested: Fields, only_outside: Collection[str] = ()) -> Fields:
    data, payload, outside = _layers(nested)
    return {name: value for name, value in (data | payload).items() if name not in only_outside} | outside


def _contested(nested: Fields) -> set[str]:
    data, payload, outside = (layer.keys() for layer in _layers(nested))
    return (data & payload) | (outside & (data | payload))
