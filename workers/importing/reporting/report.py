"""An import's output. Control characters from files are escaped."""

import io
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from rankdeck.runtime.printable import printable as printable
from workers.importing.formats.input_file import InputFile
from workers.importing.rows.files import CheckedFile

SECONDS_PER_PROGRESS_LINE = 10
MAX_NAMED = 12


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def with_location(file: CheckedFile, line: int, text: str) -> str:
    return f"{file.source.name}, {file.layout.unit} {line}: {text}"


def _some(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more


class Report(logging.Handler):
    """Prints problems and progress to standard error, and the rest too if standard output is reserved for JSON."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")

    def say(self, text: str) -> None:
        print(printable(text), file=sys.stderr if self._as_json else sys.stdout, flush=True)

    def warn(self, text: str) -> None:
        print(printable(text), file=sys.stderr)

    def emit(self, record: logging.LogRecord) -> None:
        self.warn(record.getMessage())

    def rejected(self, file: CheckedFile, line: int, reason: str) -> None:
        self.warn(with_location(file, line, reason))

    def mappings(self, files: list[CheckedFile]) -> None:
        """Prints each file's mapping. Files with the same mapping are described once."""
        alike: dict[tuple[str, ...], list[str]] = {}
        for file in files:
            origins = file.mapping | {field: f"{value!r} (--set)" for field, value in file.constants.items()}
            lines = [f"{field:<15} <- {origin}" for field, origin in origins.items()]
            lines += [f"skipped: {_some(file.skipped_columns)}"] if file.skipped_columns else []
            alike.setdefault((file.description, *lines, *file.notes), []).append(file.source.name)
        for (description, *lines), names in alike.items():
            others = f" and {counted(len(names) - 1, 'more file')}" if len(names) > 1 else ""
            self.say(f"{names[0]}{others} ({description})")
            for line in lines:
                self.say(f"  {line}")

    @contextmanager
    def bar(self, verb: str, total: int) -> Iterator[Callable[[float], None]]:
        """Yields a callback for the amount done.

        Progress shows as a bar on a terminal, or else as an occasional line.
        """
        if sys.stderr.isatty():
            parts = TextColumn(verb), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
            with Progress(*parts, console=Console(stderr=True, soft_wrap=True), transient=True) as bar:
                task = bar.add_task(verb, total=total)
                yield lambda done: bar.update(task, completed=done)
            return
        last_line = time.monotonic()

        def show(done: float) -> None:
            nonlocal last_line
            if time.monotonic() - last_line > SECONDS_PER_PROGRESS_LINE:
                last_line = time.monotonic()
                self.warn(f"{verb}: {done / total:.0%}")

        yield show

    @contextmanager
    def progress(self, verb: str, sources: list[InputFile]) -> Iterator[Callable[[float], None]]:
        """Shows progress through the sources, and yields a callback that sets the fraction directly."""
        with self.bar(verb, total := sum(source.size for source in sources)) as show:

            def moved(start: int, size: int, fraction: float) -> None:
                show(start + fraction * size)

            start = 0
            for source in sources:
                source.on_progress = partial(moved, start, source.size)
                start += source.size
            yield partial(moved, 0, total)
