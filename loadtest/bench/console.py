"""The console's start-up time, idle CPU and memory, in a pseudo-terminal on a demo shop of its own."""

import os
import pty
import statistics
import subprocess
import sys
import tempfile
import termios
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click
import psutil

from rankdeck.demo.running import Demo, running_demo
from rankdeck.runtime.lifecycle import RANKDECK

ROWS, COLUMNS = 40, 140
MARKS = {"first screen": b"Boards", "boards filled": b"products"}
VIEWS = {"1": "Boards", "2": "Pipeline", "7": "Jobs"}
TIMEOUT_SECONDS = 60
# Runs the console with almost no wait between polls, and records how often the daily board was refreshed.
ACCELERATED = """
import sys
from pathlib import Path
from console.client import Client
from console.tui.app import Console
from console.tui.remote import Poller
from rankdeck.settings import load_settings

async def note_refreshes(pilot):
    app.set_interval(1, lambda: Path(sys.argv[1]).write_text(str(app.frame.view.tables[0].poller.rounds)))

Poller.interval_scale = 0.02
app = Console(Client.of(load_settings()))
app.run(auto_pilot=note_refreshes)
"""


class Terminal:
    def __init__(self, process: subprocess.Popen, keyboard: int, started: float) -> None:
        self.process, self.keyboard, self.started = psutil.Process(process.pid), keyboard, started
        self.seen: dict[str, float] = {}
        self.filled = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        tail = b""
        with suppress(OSError):
            while chunk := os.read(self.keyboard, 1 << 16):
                tail = tail[-16:] + chunk
                for name, mark in MARKS.items():
                    if name not in self.seen and mark in tail:
                        self.seen[name] = time.monotonic() - self.started
                if len(self.seen) == len(MARKS):
                    self.filled.set()

    def press(self, key: str) -> None:
        os.write(self.keyboard, key.encode())


@contextmanager
def opened(demo: Demo, *command: str) -> Iterator[Terminal]:
    ours, its = pty.openpty()
    termios.tcsetwinsize(its, (ROWS, COLUMNS))
    size = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "COLUMNS": str(COLUMNS), "LINES": str(ROWS)}
    started = time.monotonic()
    process = subprocess.Popen(command, env=demo.client_environment | size, stdin=its, stdout=its, stderr=its)
    os.close(its)
    try:
        terminal = Terminal(process, ours, started)
        if not terminal.filled.wait(TIMEOUT_SECONDS):
            raise click.ClickException("the console showed no board")
        yield terminal
    finally:
        process.kill()
        process.wait()
        os.close(ours)


def start_up(demo: Demo, runs: int) -> None:
    times, cpu = [], []
    for _ in range(runs):
        with opened(demo, *RANKDECK, "console") as terminal:
            times.append(terminal.seen)
            cpu.append(sum(terminal.process.cpu_times()[:2]))
    for name in MARKS:
        seconds = [seen[name] for seen in times]
        click.echo(
            f"{name}: median {statistics.median(seconds):.2f} s of {runs}, {min(seconds):.2f} to {max(seconds):.2f}"
        )
    click.echo(f"CPU time until then: median {statistics.median(cpu):.2f} s")


def idle(demo: Demo, seconds: int) -> None:
    with opened(demo, *RANKDECK, "console") as terminal:
        for key, view in VIEWS.items():
            terminal.press(key)
            time.sleep(2)
            click.echo(f"idle on {view}: {terminal.process.cpu_percent(seconds):.1f}% of a core over {seconds} s")


def memory(demo: Demo, refreshes: int, tally: Path) -> None:
    """Prints memory use over many refreshes. The cursor keeps moving, as accelerated refreshes change little."""
    marks = [refreshes * sixth // 6 for sixth in range(1, 7)]
    with opened(demo, sys.executable, "-c", ACCELERATED, str(tally)) as terminal:
        while marks:
            for key in "j" * 10 + "k" * 10:
                terminal.press(key)
                time.sleep(0.1)
            done = int(tally.read_text() or 0) if tally.exists() else 0
            while marks and done >= marks[0]:
                marks.pop(0)
                click.echo(f"after {done:,} refreshes, accelerated: {terminal.process.memory_info().rss / 1e6:.1f} MB")


@click.command()
@click.option("--runs", default=5, show_default=True, help="Starts to time.")
@click.option("--idle-seconds", default=20, show_default=True, help="For each view.")
@click.option("--refreshes", default=3600, show_default=True, help="An hour has 3,600.")
def main(runs: int, idle_seconds: int, refreshes: int) -> None:
    with tempfile.TemporaryDirectory() as home, running_demo(Path(home)) as demo:
        click.echo(f"{COLUMNS}x{ROWS}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
        start_up(demo, runs)
        idle(demo, idle_seconds)
        memory(demo, refreshes, Path(home) / "refreshes")


if __name__ == "__main__":
    main()
