"""Decodes a compressed format under limits on memory, time and output.

The libraries allocate whatever a file declares, so a tiny file can demand any amount. They therefore run in a
subprocess, which is killed if it uses more than a real file of that size could.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO

import psutil

from workers.importing.formats.input_file import InputFile

MEGABYTE = 1 << 20
MIN_MEMORY, MEMORY_PER_BYTE, MAX_MEMORY = 200 * MEGABYTE, 100, 4096 * MEGABYTE
MIN_SECONDS, SECONDS_PER_MEGABYTE = 10, 10  # of processor time
MIN_OUTPUT, OUTPUT_PER_BYTE = 500 * MEGABYTE, 200
WATCH_SECONDS = 0.01


class LimitExceeded(Exception):
    """A limit was exceeded. The message is a predicate, to follow the file's name in a sentence."""


class Unpacker:
    def __init__(self, source: InputFile, memory: int | None = None) -> None:
        """Without `memory`, the limit grows with the file's size. `output` stays open as long as the source."""
        self.source = source
        self._memory = memory or min(MIN_MEMORY + MEMORY_PER_BYTE * source.size, MAX_MEMORY)
        self._seconds = MIN_SECONDS + SECONDS_PER_MEGABYTE * source.size / MEGABYTE
        self._max_output = MIN_OUTPUT + OUTPUT_PER_BYTE * source.size
        self.output = self._temporary()

    def _temporary(self) -> IO[bytes]:
        try:
            return self.source.cleanup.enter_context(TemporaryFile())
        except OSError as error:
            raise self._no_space(error) from None

    def _no_space(self, error: OSError) -> Exception:
        return self.source.unusable(f"it can't be unpacked in the temporary folder ({error.strerror})")

    def _too_large(self) -> LimitExceeded:
        return LimitExceeded(f"needs over {self._memory // MEGABYTE:,} MB of memory, too much for a file of this size")

    def contents(self) -> IO[bytes]:
        """Returns the file, gunzipped if necessary, so that a library can seek in it."""
        if plain := self.source.unless_gzipped():
            return plain
        copy = self._temporary()
        try:
            for piece in self.source.pieces():
                copy.write(piece)
                if copy.tell() > min(MIN_MEMORY + MEMORY_PER_BYTE * self.source.size, self._max_output):
                    raise self._too_large()
            copy.seek(0)
        except OSError as error:
            raise self._no_space(error) from None
        return copy

    def run(self, module: str, arguments: list[str], contents: IO[bytes]) -> None:
        """Runs a module of this folder from `contents` to `output`. Raises Overrun."""
        command = [sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments]
        os.lseek(contents.fileno(), 0, os.SEEK_SET)
        child = psutil.Popen(command, stdin=contents, stdout=self.output, stderr=subprocess.DEVNULL)
        try:
            while child.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    self._watch(child)
                time.sleep(WATCH_SECONDS)
            if child.returncode:  # a library may abort when it is refused memory
                raise LimitExceeded("is damaged, or too large to read")
        finally:
            if child.poll() is None:
                child.kill()
                child.wait()

    def _watch(self, child: psutil.Process) -> None:
        if child.memory_info().rss > self._memory:
            raise self._too_large()
        if sum(child.cpu_times()[:2]) > self._seconds:
            raise LimitExceeded(f"takes over {self._seconds:.0f} s to unpack, too long for a file of this size")
        if os.fstat(self.output.fileno()).st_size > self._max_output:
            raise LimitExceeded(
                f"unpacks to over {self._max_output // MEGABYTE:,} MB, too much for a file of this size"
            )
