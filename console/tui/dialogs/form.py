"""A dialog with text fields."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import Horizontal

from console.tui.dialogs.dialog import Dialog, Field
from console.tui.widgets.canvas import Prose
from console.tui.widgets.keys import Hint, key
from console.tui.widgets.lines import span, verdict

Step = Callable[[], Awaitable[object]]


class Question(NamedTuple):
    name: str
    label: str
    value: str = ""
    example: str = ""


class Form(Dialog):
    """A form whose `read` callback turns the answers into the next step, or raises ValueError if they are invalid."""

    BINDINGS = [key("enter", "submit"), key("down,tab", "app.focus_next"), key("up,shift+tab", "app.focus_previous")]

    def __init__(
        self, title: str, about: str, questions: Sequence[Question], read: Callable[[dict[str, str]], Step]
    ) -> None:
        super().__init__(title)
        self.about, self.questions, self.read = about, questions, read
        self.fields = {question.name: Field(question.value, question.example) for question in questions}
        self.error_text = Prose()

    def contents(self) -> ComposeResult:
        yield Prose([span(self.about)], [])
        for question in self.questions:
            label = Prose([span(question.label, "muted")])
            yield Horizontal(label, self.fields[question.name], classes="question")
        yield self.error_text

    def hints(self) -> list[Hint]:
        moving = [Hint("tab", "Next field")] if len(self.fields) > 1 else []
        return [Hint("enter", "Continue"), *moving, Hint("escape", "Cancel")]

    def action_submit(self) -> None:
        # Go through the field's message queue, so that pending keystrokes are handled first.
        (self.focused or self).call_later(self.app.call_later, self._submit)

    async def _submit(self) -> None:
        if not self.is_active:
            return
        try:
            step = self.read({name: field.value.strip() for name, field in self.fields.items()})
        except ValueError as error:
            self.error_text.set_text([], verdict(False, str(error)))
        else:
            self.action_close()
            await step()
