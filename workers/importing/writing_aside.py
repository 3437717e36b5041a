"""A large import's writing, in a process of its own: under one interpreter, reading and writing take turns.

`python -m workers.importing.writing_aside IMPORT_ID` takes batches on standard input, each after its length, and
prints their outcome or why it stopped.
"""

import logging
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO

from msgspec import msgpack

from rankdeck.errors import RankdeckError, log
from rankdeck.ledger.recording import Outcome
from rankdeck.settings import load_settings
from rankdeck.stores import Stores
from workers.importing.events import Batch
from workers.importing.writing import Recorder, patiently, take_former_keys

LEAST_BYTES = 1 << 20  # smaller files are done before a process has started
LENGTH_BYTES = 8


class AsideRecorder(Recorder):
    def add_all(self, batches: Iterable[Batch]) -> None:
        command = [sys.executable, "-P", "-m", __name__, str(self.import_id)]
        writer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            with suppress(BrokenPipeError), writer.stdin as pipe:  # type: ignore[union-attr]
                for batch in batches:
                    patiently(partial(take_former_keys, self.ledger, batch))
                    packed = msgpack.encode(Batch(batch.events, batch.ignored, batch.rejected))
                    pipe.write(len(packed).to_bytes(LENGTH_BYTES) + packed)
            with writer.stdout as pipe:  # type: ignore[union-attr]
                answer = pipe.read()
        finally:
            writer.kill()
            writer.wait()
        result = msgpack.decode(answer, type=Outcome | str) if answer else "the process that writes was ended"
        if isinstance(result, str):
            raise RankdeckError(result)
        self.outcome = result


def _received(pipe: IO[bytes]) -> Iterator[Batch]:
    """A batch that is cut off, as when the import was killed, is dropped."""
    decode = msgpack.Decoder(Batch).decode
    while (length := int.from_bytes(pipe.read(LENGTH_BYTES))) and len(packed := pipe.read(length)) == length:
        yield decode(packed)


def _write(import_id: int) -> Outcome | str:
    try:
        recorder = Recorder(Stores(load_settings()).ledger, [], import_id=import_id)
        recorder.add_all(_received(sys.stdin.buffer))
    except RankdeckError as error:
        return str(error)
    return recorder.outcome


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the import too, which ends this
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    with suppress(BrokenPipeError), sys.stdout.buffer as output:
        output.write(msgpack.encode(_write(int(sys.argv[1]))))
