"""Signal handling, retry loops and interpreter tuning for long-running processes."""

import ctypes
import gc
import os
import platform
import signal
import sys
import threading
import time
from collections.abc import Callable

from rankdeck.errors import RankdeckError, StoreDown, log

# Runs this installation. -P stops a folder named `admin` or `workers` in the working directory from shadowing ours.
RANKDECK = (sys.executable, "-P", "-m", "rankdeck")
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GRACE_SECONDS = 3
RETRY_SECONDS = 1
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def stop_on_signal() -> threading.Event:
    """Returns an event that SIGTERM or Ctrl-C sets. After a grace period the process exits, which is always safe."""
    stop = threading.Event()

    def enforce() -> None:
        os.read(woken, 1)
        stop.set()
        time.sleep(GRACE_SECONDS)
        os._exit(0)

    # Python runs its handlers only between bytecodes of the main thread, which may be blocked in a library.
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    in_background(enforce)
    return stop


def raise_on_signal(exception: Callable[[int], BaseException]) -> None:
    """Makes the first stop signal raise in the main thread. `exception` is given the signal's number."""

    def end(number: int, frame: object) -> None:
        ignore_stop_signals()
        _ignore(number, frame)
        raise exception(number)

    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, end)


def ignore_stop_signals() -> None:
    """Ensures that neither a second Ctrl-C nor a closed terminal interrupts a clean-up."""
    for number in STOP_SIGNALS:
        signal.signal(number, _ignore)


def _ignore(number: int, _: object) -> None:
    if number == signal.SIGHUP:
        silence_output()


def silence_output() -> None:
    """Redirects output to /dev/null, since writing to a closed terminal would abort the shutdown."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(nowhere, stream.fileno())


def tune_interpreter() -> None:
    """Tunes the GIL, the garbage collector and malloc for processes that handle events on several threads."""
    # A thread releases the GIL on each call to a store, and waits this long to get it back from a busy thread.
    sys.setswitchinterval(0.0002)
    # Batches are many small objects without cycles, which the collector would walk again and again.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    # By default glibc raises these thresholds, and each thread then retains its largest allocations. With lower values,
    # every batch would page-fault its buffers in again.
    if platform.libc_ver()[0] == "glibc":
        for option, size in {M_MMAP_THRESHOLD: 8 << 20, M_TRIM_THRESHOLD: 64 << 20}.items():
            ctypes.CDLL(None).mallopt(option, size)


def in_background(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def until_done(step: Callable[[], object], stop: threading.Event) -> None:
    """Retries `step` while a store is down, until it succeeds or `stop` is set."""
    while not stop.is_set():
        try:
            step()
            return
        except StoreDown:
            stop.wait(RETRY_SECONDS)


def repeat(step: Callable[[], object], stop: threading.Event, pause: float = 0) -> None:
    """Runs `step` repeatedly until `stop` is set. Only a configuration error ends the loop early."""
    while not stop.is_set():
        try:
            until_done(step, stop)
        except RankdeckError:
            raise
        except Exception:
            log.exception("unexpected error; trying again")
            stop.wait(RETRY_SECONDS)
        stop.wait(pause)


def at_terminal() -> bool:
    """Returns whether a user is there to answer a prompt."""
    return sys.stdin.isatty() and sys.stderr.isatty()
