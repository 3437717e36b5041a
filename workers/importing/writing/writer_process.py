"""Writes a large import in a subprocess, since in one process reading and writing contend for the GIL.

`python -m workers.importing.writing.writer_process IMPORT_ID` reads length-prefixed batches from standard input, and
prints their outcome or the error that stopped it.
"""

import logging
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress

from msgspec import msgpack

from rankdeck.errors import RankdeckError, log
from rankdeck.ledger.recording import Outcome
from rankdeck.settings import load_settings
from rankdeck.stores import Stores
from workers.importing.rows.batch import Batch, read_batches, write_batch
from workers.importing.writing.recorder import Recorder

MIN_BYTES = 1 << 20  # smaller files are done before a process has started

Written = tuple[Outcome, dict[str, int]]  # with the reasons for what the ledger rejected


class SubprocessRecorder(Recorder):
    def add_all(self, batches: Iterable[Batch]) -> None:
        command = [sys.executable, "-P", "-m", __name__, str(self.import_id)]
        writer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            with suppress(BrokenPipeError), writer.stdin as pipe:  # type: ignore[union-attr]
                for batch in batches:
                    write_batch(pipe, batch)
            with writer.stdout as pipe:  # type: ignore[union-attr]
                answer = pipe.read()
        finally:
            writer.kill()
            writer.wait()
        result = msgpack.decode(answer, type=Written | str) if answer else "the process that writes was ended"
        if isinstance(result, str):
            raise RankdeckError(result)
        self.outcome, refused = result
        self.refused.update(refused)


def _write(import_id: int) -> Written | str:
    try:
        recorder = Recorder(Stores(load_settings()).ledger, [], import_id=import_id)
        recorder.add_all(read_batches(sys.stdin.buffer))
    except RankdeckError as error:
        return str(error)
    return recorder.outcome, dict(recorder.refused)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the import too, which ends this
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    with suppress(BrokenPipeError), sys.stdout.buffer as output:
        output.write(msgpack.encode(_write(int(sys.argv[1]))))
