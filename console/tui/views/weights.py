"""The fields in which a formula's weights are typed."""

import re
from contextlib import suppress

import msgspec
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Label

from console import text
from console.tui.dialogs.dialog import Field
from console.tui.remote import Json
from console.tui.widgets.canvas import Canvas, caption
from console.tui.widgets.keys import key
from console.tui.widgets.lines import Line, first_fitting, span, wrap
from rankdeck.rules.weights import Weights

MEANINGS = {
    "view": "for each view",
    "like": "for each like",
    "cart": "for each add to cart",
    "order": "for each order line",
    "unit": "for each unit sold",
    "amount": "for each amountUnit sold",
    "amountUnit": "of revenue",
    "logAmount": "× ln(1 + a line's amount)",
    "carryOver": "of the day before's score",
}
TERMS = {
    "view": "views",
    "like": "likes, less unlikes",
    "cart": "adds to cart",
    "order": "order lines",
    "unit": "units sold",
    "amount": "revenue",
    "logAmount": "Σ ln(1 + line amount)",
    "carryOver": "the day before, on daily boards",
}
NUMBER = re.compile(r"(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+")


def written(weight: float) -> str:
    return text.number(weight).replace(",", "")


def read_weights(typed: dict[str, str]) -> Json:
    """Every weight, with an empty field left at its default. Raises ValueError, naming the field."""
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


class WeightsEditor(Vertical):
    BINDINGS = [key("down", "step(1)"), key("up", "step(-1)")]

    def __init__(self) -> None:
        super().__init__(id="weights", classes="panel")
        caption(self, "Weights")
        self.saved: Json = {}
        self.fields = {name: Field() for name in MEANINGS}

    def compose(self) -> ComposeResult:
        for name, field in self.fields.items():
            note = Canvas(lambda width, _, name=name: [self._note(name, width)])  # type: ignore[misc]
            yield Horizontal(Label(name), field, note, classes="weight")

    def _note(self, name: str, width: int) -> Line:
        if name in self.saved and self.fields[name].value != (saved := written(self.saved[name])):
            return [span(f"was {saved}", "gold")]
        return first_fitting(([span(MEANINGS[name], "muted")], []), width if width > 16 else 0)

    def fill(self, weights: Json) -> None:
        for name, field in self.fields.items():
            field.value = written(weights[name])
        self.annotate()

    def rebase(self, saved: Json) -> bool:
        """Takes note of new weights in force. A draft stays, unless it is what was saved; returns whether it is."""
        edited, applied, self.saved = self.edited, False, saved
        with suppress(ValueError):
            applied = self.weights() == saved
        if applied or not edited:
            self.fill(saved)
        self.annotate()
        return applied

    def annotate(self) -> None:
        caption(self, subtitle="not applied" if self.edited else "")
        for note in self.query(Canvas):
            note.redraw()

    @property
    def edited(self) -> bool:
        return any(self.fields[name].value != written(weight) for name, weight in self.saved.items())

    def weights(self) -> Json:
        return read_weights({name: field.value for name, field in self.fields.items()})

    def equation(self, width: int) -> list[Line]:
        try:
            weights = self.weights()
        except ValueError as error:
            return wrap([span(str(error), "muted")], width) if self.saved else []
        unit = f" / {text.number(weights['amountUnit'])}" * (weights["amountUnit"] != 1)
        terms = [(name, words + unit * (name == "amount")) for name, words in TERMS.items() if weights[name]]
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
        fields = list(self.fields.values())
        at = next(n for n, field in enumerate(fields) if field is self.screen.focused)
        self.screen.set_focus(fields[(at + step) % len(fields)])
