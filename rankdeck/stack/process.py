"""A detached server process, found again through its pid file."""

import json
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from rankdeck.runtime.lifecycle import wait_until
from rankdeck.stack.files import write_private

START_TIME_TOLERANCE = 0.005  # seconds; start times come in steps of 0.01


class Daemon:
    def __init__(self, pid_file: Path) -> None:
        self.pid_file = pid_file

    def start(self, command: list[str], log: Path) -> None:
        """Runs `command` beside the pid file, in its own session, holding none of the caller's pipes."""
        folder = self.pid_file.parent
        with log.open("ab") as output:
            child = subprocess.Popen(
                command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        try:
            created = psutil.Process(child.pid).create_time()
            record = {"pid": child.pid, "created": created, "boot": psutil.boot_time(), "folder": str(folder)}
            write_private(self.pid_file, json.dumps(record))
        except BaseException:
            child.kill()  # nothing could find it again
            raise
        finally:
            threading.Thread(target=child.wait, daemon=True).start()  # reaps the child, so that it leaves no zombie

    def find(self) -> psutil.Process | None:
        """Returns the process that was started here: never a zombie, a reuse of its pid, or a copied home's process."""
        with suppress(FileNotFoundError, ValueError, KeyError, psutil.Error):
            record = json.loads(self.pid_file.read_bytes())
            process = psutil.Process(record["pid"])
            shift = process.create_time() - record["created"]
            clock_step = psutil.boot_time() - record["boot"]  # on Linux, setting the clock moves every start time
            same = min(abs(shift), abs(shift - clock_step)) < START_TIME_TOLERANCE
            if same and record["folder"] == str(self.pid_file.parent) and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def ask_to_stop(self) -> None:
        if process := self.find():
            with suppress(psutil.NoSuchProcess):
                process.terminate()
                process.resume()  # a suspended process can't handle the signal

    def wait_or_kill(self, seconds: float) -> None:
        if not wait_until(lambda: not self.find(), seconds) and (process := self.find()):
            with suppress(psutil.NoSuchProcess):
                process.kill()
            wait_until(lambda: not self.find(), seconds)
        self.pid_file.unlink(missing_ok=True)
