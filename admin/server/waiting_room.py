"""Where the readers of category and brand pages wait, when many of those are being made at once.

Each would otherwise wait on a thread, until none was left for the requests that can be answered.
"""

import re
import threading
import time

from admin.server.batches import Batches
from admin.server.page_cache import Page

PAUSE_SECONDS = 0.2  # for each batch of readers, which bounds what their asking costs
PATIENCE_SECONDS = 5  # after which a reader queues for a thread like any other request
WAITED = "rankdeck.waited"  # in the environ: for how many seconds

is_narrowed = re.compile(r"(?:^|[?&])(?:category|brand)=[^&]").search


def _pause(readers: list[None]) -> list[None]:
    time.sleep(PAUSE_SECONDS)
    return readers


class WaitingRoom:
    def __init__(self, seats: int) -> None:
        """So many readers at a time get a seat, which is leave to wait on a thread."""
        self.seats = threading.Semaphore(seats)
        self._pauses = Batches[None, None](_pause)

    async def wait(self, published: Batches[str, Page], address: str) -> Page | bool:
        """The page, if it is published before a seat is free. Else whether it has a seat, which must be released."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.seats.acquire(blocking=False):
            if time.monotonic() > deadline:
                return False
            await self._pauses.ask(None)
            if page := await published.ask(address):
                return page
        return True
