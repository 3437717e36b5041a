"""A workbook's rows. The library allocates the whole rectangle around a sheet's cells, so it runs under limits."""

import pickle
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from workers.importing.formats.bounded import LimitExceeded, Unpacker
from workers.importing.formats.input_file import InputFile

ADVICE = "delete any stray cell far from the table, or save the table as CSV"


class Workbook:
    def __init__(self, source: InputFile, wanted: str | None) -> None:
        """Unpacks the wanted sheet, or else the visible ones, into a file that lasts as long as the source."""
        self.source = source
        self.sheets: dict[str, list[int]] = {}  # the file offsets of each sheet's lists of rows
        self._faults: dict[str, str] = {}
        unpacker, failure = Unpacker(source), None
        self._unpacked = unpacker.output
        try:
            with unpacker.contents() as contents:
                unpacker.run("workbook_unpacking", [wanted] if wanted else [], contents)
        except LimitExceeded as exceeded:
            failure = exceeded
        self._index()
        if failure:
            subject = f"sheet {list(self.sheets)[-1]!r}" if self.sheets else "the workbook"
            other = "" if wanted or not self.sheets else ", or name another sheet with --sheet"
            raise source.unusable(f"{subject} {failure}; {ADVICE}{other}")

    def rows(self, name: str) -> Iterator[tuple[int, list[Any]]]:
        if name in self._faults:
            raise self.source.unusable(self._faults[name])
        for done, start in enumerate(starts := self.sheets[name]):
            self.source.on_progress(done / len(starts))
            self._unpacked.seek(start)
            yield from pickle.load(self._unpacked)

    def _index(self) -> None:
        self._unpacked.seek(0)
        name = None
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                start, item = self._unpacked.tell(), pickle.load(self._unpacked)
                if isinstance(item, str):
                    self.sheets[name := item] = []
                elif name is None:
                    raise self.source.unusable(str(item))
                elif isinstance(item, ValueError):
                    self._faults[name] = f"{item}; {ADVICE}" if "limit exceeded" in str(item) else str(item)
                else:
                    self.sheets[name].append(start)
