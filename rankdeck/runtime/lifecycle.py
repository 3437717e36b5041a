"""How long-running processes wait for their stores, and stop."""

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

GRACE_SECONDS = 3
RETRY_SECONDS = 1
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def stop_on_signal() -> threading.Event:
    """SIGTERM or Ctrl-C sets the event. Work that then hangs on a store is cut off, as is safe at any point."""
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


def silence_output() -> None:
    """For when the terminal has closed, and writing to it would break off a shutdown."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(nowhere, stream.fileno())


def tune_interpreter() -> None:
    """For processes that churn through events on several threads."""
    # A thread gives up the interpreter at each call to a store, and waits this long to get it back from a busy one.
    sys.setswitchinterval(0.0002)
    # Batches are many small objects without cycles, which the collector would walk again and again.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    # Left alone, glibc raises these, and each thread then keeps the largest tables that it ever made. Lower, every
    # batch would fault its buffers in anew.
    if platform.libc_ver()[0] == "glibc":
        for option, size in {M_MMAP_THRESHOLD: 8 << 20, M_TRIM_THRESHOLD: 16 << 20}.items():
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
    """Runs `step` once, waiting for the stores that it needs."""
    while not stop.is_set():
        try:
            step()
            return
        except StoreDown:
            stop.wait(RETRY_SECONDS)


def repeat(step: Callable[[], object], stop: threading.Event, pause: float = 0) -> None:
    """Runs `step` until `stop`. Only a mistake in the settings ends it early."""
    while not stop.is_set():
        try:
            until_done(step, stop)
        except RankdeckError:
            raise
        except Exception:
            log.exception("unexpected error; trying again")
            stop.wait(RETRY_SECONDS)
        stop.wait(pause)
