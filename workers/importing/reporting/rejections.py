"""Rejected rows: a few of each cause for the report, and all of them for `--rejects`."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from rankdeck.errors import RankdeckError
from workers.importing.reporting.report import Report, counted, printable, with_location
from workers.importing.rows.files import CheckedFile

MAX_CAUSES, ROWS_PER_CAUSE = 12, 3
MAX_VALUES, VALUES_SHOWN = 1000, 5
PARTICULARS = re.compile(r"'[^']*'|\d+")


@dataclass
class Cause:
    rows: list[tuple[CheckedFile, int, str]] = field(default_factory=list)
    values: Counter[str] = field(default_factory=Counter)
    count: int = 0

    def add(self, file: CheckedFile, line: int, reason: str, value: str) -> None:
        self.count += 1
        if len(self.rows) < ROWS_PER_CAUSE:
            self.rows.append((file, line, reason))
        if value and (value in self.values or len(self.values) < MAX_VALUES):
            self.values[value] += 1

    def rest(self) -> str:
        """Summarises the rows not shown. If a few values account for them, as with unknown types, it names those."""
        more = f"  and {counted(self.count - len(self.rows), 'more row')} with this cause"
        if not self.values or len(self.values) >= min(self.count / 2, MAX_VALUES):
            return more
        common = ", ".join(f"{n:,} {value}" for value, n in self.values.most_common(VALUES_SHOWN))
        return f"{more}; in all {common}{', …' * (len(self.values) > VALUES_SHOWN)}"


class Rejections:
    def __init__(self, listing: IO[str] | None = None) -> None:
        self._listing = listing
        self._causes: dict[str, Cause] = {}
        self._others = 0

    def add(self, file: CheckedFile, line: int, reason: str) -> None:
        if self._listing:
            with _translated_errors(self._listing.name):
                print(printable(with_location(file, line, reason)), file=self._listing)
        cause, _, value = reason.partition(": ")
        cause = PARTICULARS.sub("", cause)
        if cause not in self._causes and len(self._causes) < MAX_CAUSES:
            self._causes[cause] = Cause()
        if cause in self._causes:
            self._causes[cause].add(file, line, reason, value)
        else:
            self._others += 1

    def print_to(self, report: Report) -> None:
        for cause in self._causes.values():
            for row in cause.rows:
                report.rejected(*row)
            if cause.count > len(cause.rows):
                report.warn(cause.rest())
        if self._others:
            report.warn(f"{counted(self._others, 'more row')} had other causes")
        if self._listing and self._causes:
            report.warn(f"All rejected rows are listed in {self._listing.name}")
        elif self._others or any(cause.count > len(cause.rows) for cause in self._causes.values()):
            report.warn("To list all rejected rows, add --rejects FILE")


@contextmanager
def _translated_errors(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RankdeckError(f"--rejects {path}: {error.strerror}") from None


@contextmanager
def collect_rejections(report: Report, path: str | None) -> Iterator[Rejections]:
    """Collects rejections and reports them at the end, even if the import stops part-way."""
    listing = None
    if path:
        with _translated_errors(path):
            listing = Path(path).open("w", encoding="utf-8", errors="backslashreplace", buffering=1)  # noqa: SIM115
    rejections = Rejections(listing)
    try:
        yield rejections
    finally:
        rejections.print_to(report)
        if listing:
            with suppress(OSError):  # each line was written at once, or has raised
                listing.close()
