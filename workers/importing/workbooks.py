"""A workbook's rows, read within bounds.

The library lays a sheet out in memory as the rectangle around its cells, and inflates whatever is compressed, so a tiny
file can ask for any amount. It therefore runs in a process of its own, which is ended if it takes more than a real
workbook of that size could.
"""

import pickle
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, Any

import psutil

from workers.importing.source import Source

MEGABYTE = 1 << 20
LEAST_MEMORY, MEMORY_PER_BYTE, MOST_MEMORY = 200 * MEGABYTE, 100, 4096 * MEGABYTE
LEAST_SECONDS, SECONDS_PER_MEGABYTE = 10, 10  # of processor time
WATCH_SECONDS = 0.01
ADVICE = "delete any stray cell far from the table, or save the table as CSV"


class Workbook:
    def __init__(self, source: Source, wanted: str | None) -> None:
        """Unpacks the wanted sheet, or else the visible ones, into a file that lasts as long as the source."""
        self.source = source
        self.sheets: dict[str, list[int]] = {}  # where in the file each one's lists of rows begin
        self._faults: dict[str, str] = {}
        self._memory = min(LEAST_MEMORY + MEMORY_PER_BYTE * source.size, MOST_MEMORY)
        self._seconds = LEAST_SECONDS + SECONDS_PER_MEGABYTE * source.size / MEGABYTE
        try:
            self._unpacked = source.cleanup.enter_context(TemporaryFile())  # noqa: SIM115
            with TemporaryFile() as packed:
                failure = self._copy(packed) or self._unpack(packed, wanted)
        except OSError as error:
            raise source.unusable(f"it can't be unpacked in the temporary folder ({error.strerror})") from None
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

    @property
    def _too_large(self) -> str:
        return f"needs over {self._memory // MEGABYTE:,} MB of memory, too much for a file of this size"

    def _copy(self, packed: IO[bytes]) -> str | None:
        for piece in self.source.pieces():
            packed.write(piece)
            if packed.tell() > self._memory:
                return self._too_large
        packed.seek(0)
        return None

    def _unpack(self, packed: IO[bytes], wanted: str | None) -> str | None:
        """Returns why it failed, if it did."""
        command = [sys.executable, "-P", "-m", "workers.importing.unpacking", *filter(None, [wanted])]
        child = psutil.Popen(command, stdin=packed, stdout=self._unpacked, stderr=subprocess.DEVNULL)
        try:
            while child.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    if child.memory_info().rss > self._memory:
                        return self._too_large
                    if sum(child.cpu_times()[:2]) > self._seconds:
                        return f"takes over {self._seconds:.0f} s to unpack, too long for a file of this size"
                time.sleep(WATCH_SECONDS)
            # The library aborts when it is refused memory.
            return "is damaged, or too large to read" if child.returncode else None
        finally:
            if child.poll() is None:
                child.kill()
                child.wait()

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
