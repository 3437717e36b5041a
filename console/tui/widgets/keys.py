"""Key bindings, and the bar that shows the currently available keys."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual.binding import Binding
from textual.dom import DOMNode
from textual.widgets import Input

from console.tui.widgets.canvas import Canvas
from console.tui.widgets.lines import Line, Span, first_fitting, gap, joined, span, spread, width_of

SHOWN_AS = {"escape": "Esc", "enter": "Enter", "slash": "/", "question_mark": "?", "tab": "Tab"}
ALWAYS = ("question_mark", "q")


def key(keys: str, action: str, label: str = "", about: str = "", shown_as: str | None = None) -> Binding:
    """Returns a priority binding. `label` is for the key bar, and `about` for the help and the palette.

    Priority bindings act before the next key is read, so text typed right after `/` lands in the field that it opens.
    """
    return Binding(keys, action, label, bool(label), shown_as, priority=True, tooltip=about)


def key_name(binding: Binding) -> str:
    return binding.key_display or SHOWN_AS.get(binding.key, binding.key)


class Hint(NamedTuple):
    key: str
    label: str
    shown_as: str = ""
    locked: bool = False

    def line(self) -> Line:
        name = self.shown_as or SHOWN_AS.get(self.key, self.key)
        styles = ("muted strike", "muted strike") if self.locked else ("bold gold", "")
        return [Span(name, styles[0], self.key), Span(f" {self.label}", styles[1], self.key)]


def hints_of(node: DOMNode, read_only: bool) -> list[Hint]:
    """Returns the hints for a node's bindings, without character keys while a text field has the focus."""
    typing = isinstance(node.screen.focused, Input)
    return [
        Hint(binding.key, binding.description, key_name(binding), read_only and _changes(node, binding))
        for binding in Binding.make_bindings(node.BINDINGS)
        if binding.show and not (typing and binding.key not in ("enter", "escape"))
    ]


def _changes(node: DOMNode, binding: Binding) -> bool:
    return hasattr(getattr(node, f"action_{binding.action}", None), "needs_operator")


class KeyBar(Canvas):
    """The row of key hints. Hints that don't fit are dropped from the end, and remain in the help."""

    def __init__(self, hints: Callable[[], list[Hint]]) -> None:
        super().__init__()
        self.hints = hints

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.redraw())

    def paint(self, width: int, height: int) -> list[Line]:
        hints = self.hints()
        last = joined((hint.line() for hint in hints if hint.key in ALWAYS), gap(2))
        others = [hint.line() for hint in hints if hint.key not in ALWAYS]
        choices = (joined(others[:count], gap(2)) for count in range(len(others), -1, -1))
        return [spread(first_fitting(choices, width - width_of(last) - 2 * bool(last)), last, width)]


class Choice(NamedTuple):
    """A setting that a key changes, such as the date."""

    key: str
    label: str
    chosen: str | None
    usual: str


def choices_line(choices: Sequence[Choice], width: int) -> Line:
    def line(with_defaults: bool, apart: int) -> Line:
        chips = []
        for letter, label, chosen, usual in choices:
            named = [span(f"{label} ", "muted", letter)] if with_defaults or not chosen else []
            value = [span(f" {chosen} ", "bold paper on-violet", letter)] if chosen else [span(usual, "", letter)]
            chips.append([span(f"{letter} ", "bold gold", letter), *named, *(value if with_defaults or chosen else [])])
        reset = [span("Esc ", "bold gold", "escape"), span("Reset", "muted", "escape")]
        return joined([*chips, reset * any(choice.chosen for choice in choices)], gap(apart))

    return first_fitting((line(True, 4), line(True, 2), line(False, 2), line(False, 1)), width)
