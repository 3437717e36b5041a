"""Removes the parts of a message that its source does not read, such as an address, without changing its events."""

from base64 import b64decode, b64encode
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from rankdeck.rules.parsing.fields import ENVELOPES, LINES, FieldFinder
from rankdeck.rules.parsing.json_text import unquoted
from rankdeck.rules.vocabulary import name_key
from rankdeck.sources.expressions import EVALUATION_ERRORS
from rankdeck.sources.functions import encode_json
from rankdeck.sources.paths import EACH, ITSELF, NAMES, USUAL, WHOLE, Items, Paths, Step, under

OMITTED = "omitted"  # a null placeholder for removed fields, since an expression may test that there were any
NOTHING: Paths = frozenset()


class _AnySpelling(NamedTuple):
    """A step of a dotted path in RANKDECK_FIELDS."""

    key: str


@lru_cache(maxsize=2000)
def _by_first_step(paths: Paths) -> dict[Any, Paths]:
    steps = defaultdict(set)
    for path in filter(None, paths):
        steps[path[0]].add(path[1:])
    return {step: frozenset(rest) for step, rest in steps.items()}


def _applies(items: Items, item: Any) -> bool:
    with suppress(*EVALUATION_ERRORS):
        return not items.only_if or items.only_if(item)
    return True


class Trimmer:
    def __init__(self, finder: FieldFinder) -> None:
        self.finder = finder
        dotted = [name.split(".") for name in finder.renames if "." in name]
        self._renamed = frozenset((*(_AnySpelling(name_key(step)) for step in steps), Step.WHOLE) for steps in dotted)

    def trimmed(self, value: Any, paths: Paths) -> Any:
        if paths >= WHOLE:
            return value
        if self._renamed and paths >= USUAL:
            paths |= self._renamed
        if type(value) is dict:
            return self._object(value, paths)
        if type(value) is list:
            return self._list(value, paths)
        return self._text(value, paths) if type(value) is str and paths != ITSELF else value

    def _object(self, fields: dict[str, Any], paths: Paths) -> dict[str, Any]:
        steps, kept, has_lost = _by_first_step(paths), {}, False
        of_all, is_usual = steps.get(Step.VALUES, NOTHING), paths >= USUAL
        for name, value in fields.items():
            inner = steps.get(name, NOTHING) | of_all if of_all else steps.get(name, NOTHING)
            if self._renamed:
                inner |= steps.get(_AnySpelling(name_key(name)), NOTHING)
            if is_usual:
                inner |= self._usual(name)
            if inner:
                kept[name] = self.trimmed(value, inner)
            elif paths >= NAMES or name.startswith("_"):
                kept[name] = None
            else:
                has_lost = True
        return {**kept, OMITTED: kept.get(OMITTED)} if has_lost else kept

    def _usual(self, name: str) -> Paths:
        if (field := self.finder.field_named(name)) == LINES:
            return under(EACH, USUAL)
        return WHOLE if field else USUAL if name in ENVELOPES else NOTHING

    def _list(self, items: list[Any], paths: Paths) -> list[Any]:
        """Trims each item, keeping the items' positions."""
        steps, of_all = _by_first_step(paths), NOTHING
        for step, rest in steps.items():
            if type(step) is _AnySpelling:
                of_all |= rest if step.key.isdecimal() else under(step, rest)
        chosen = [(step, rest) for step, rest in steps.items() if type(step) is Items]
        each = (of_all.union(*(rest for step, rest in chosen if _applies(step, item))) for item in items)
        return [self.trimmed(item, inner) if inner else None for item, inner in zip(items, each, strict=True)]

    def _text(self, text: str, paths: Paths) -> str:
        """Trims a string that holds an event's data as JSON, or as base64 of JSON."""
        with suppress(ValueError):
            if inner := _by_first_step(paths).get(Step.DECODED):
                decoded = b64decode(text, validate=True).decode()
                return b64encode(self.trimmed(decoded, inner).encode()).decode()
            if paths >= USUAL and type(fields := unquoted(text, "the data")) is dict:
                return encode_json(self._object(fields, paths)).decode()
        return text
