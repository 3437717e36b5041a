"""The editor for a formula's weights."""

import re
from contextlib import suppress
from functools import partial

import msgspec
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from console.formatting import text
from console.tui.dialogs.dialog import Field, cycle_focus
from console.tui.remote import Json
from console.tui.widgets.canvas import Canvas, Prose, caption
from console.tui.widgets.keys import key
from console.tui.widgets.lines import Line, first_fitting, span, wrap
from rankdeck.rules.counting.counts import COUNTS
from rankdeck.rules.scoring.weights import FORMULA_FIELDS, Weights

_MEANING_OF = {c.weight: f"per {c.weight}, once a day" if c.of_people else c.per for c in COUNTS} | {
    "amountUnit": "of revenue",
    "carryOver": "of the day before's score",
}
MEANINGS = {name: _MEANING_OF[name] for name in FORMULA_FIELDS}
TERMS = {count.weight: count.term for count in COUNTS} | {"carryOver": "the day before, on daily boards"}
DIVISORS = {count.weight: count.divided_by for count in COUNTS if count.divided_by}
NAME_WIDTH = max(map(len, MEANINGS)) + 1
NUMBER = re.compile(r"(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+")


def written(weight: float) -> str:
    return text.number(weight).replace(",", "")


def read_weights(typed: dict[str, str]) -> Json:
    """Parses the fields into the API's format, with defaults for empty ones. Raises ValueError, naming the field."""
    given = {}
    for name, words in typed.items():
        if words := words.strip():
            if not NUMBER.fullmatch(words):
                raise ValueError(f"{name} must be a number, 0 or more, such as 0.25")
            given[name] = float(words.replace(",", ""))
    if not given.get("amountUnit", 1.0).is_integer():
        raise ValueError("amountUnit must be a whole number")
    try:
        return msgspec.to_builtins(msgspec.convert(given, Weights, strict=False))
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _without_a_field(weights: Json) -> Json:
    return {name: weight for name, weight in weights.items() if name not in MEANINGS}


class WeightsEditor(Vertical):
    BINDINGS = [key("down", "step(1)"), key("up", "step(-1)")]

    def __init__(self) -> None:
        super().__init__(id="weights", classes="panel")
        caption(self, "Weights")
        self.saved: Json = {}
        self.fields = {name: Field() for name in MEANINGS}
        self._unknown: Json = {}  # a newer API's weights, which an edit must not drop

    def compose(self) -> ComposeResult:
        for name, field in self.fields.items():
            note = Canvas(partial(self._note, name), classes="note")
            label = Prose([span(name)])
            label.styles.width = NAME_WIDTH
            yield Horizontal(label, field, note, classes="weight")

    def _note(self, name: str, width: int, _height: int) -> list[Line]:
        if self.saved and self.fields[name].value != (saved := written(self.saved.get(name, 0))):
            return [first_fitting(([span(f"was {saved}", "gold")], [span(saved, "gold strike")]), width)]
        return [first_fitting(([span(MEANINGS[name], "muted")], []), width if width > 16 else 0)]

    def fill(self, weights: Json) -> None:
        for name, field in self.fields.items():
            field.value = written(weights.get(name, 0))
        self._unknown = _without_a_field(weights)
        self.annotate()

    def rebase(self, saved: Json) -> bool:
        """Updates the saved weights, keeping a draft that differs from them. Returns whether the draft equals them."""
        edited, applied, self.saved = self.edited, False, saved
        self._unknown = _without_a_field(saved)
        with suppress(ValueError):
            applied = self.weights() == saved
        if applied or not edited:
            self.fill(saved)
        self.annotate()
        return applied

    def annotate(self) -> None:
        caption(self, subtitle="not applied" if self.edited else "")
        for note in self.query(".note").results(Canvas):
            note.redraw()

    @property
    def edited(self) -> bool:
        differing = (field.value != written(self.saved.get(name, 0)) for name, field in self.fields.items())
        return bool(self.saved) and any(differing)

    def weights(self) -> Json:
        return read_weights({name: field.value for name, field in self.fields.items()}) | self._unknown

    def equation(self, width: int) -> list[Line]:
        try:
            weights = self.weights()
        except ValueError as error:
            return wrap([span(str(error), "muted")], width) if self.saved else []
        units = {name: f" / {text.number(weights[by])}" for name, by in DIVISORS.items() if weights[by] != 1}
        named = TERMS | {name: name for name in self._unknown}
        terms = [(name, words + units.get(name, "")) for name, words in named.items() if weights.get(name)]
        figures = max(len(text.number(weights[name])) for name, _ in terms)
        return [
            [
                span("+ " if n else "= ", "muted"),
                span(f"{text.number(weights[name]):>{figures}}", "bold gold"),
                span(f" × {words}"),
            ]
            for n, (name, words) in enumerate(terms)
        ]

    def action_step(self, step: int) -> None:
        cycle_focus(list(self.fields.values()), step)
