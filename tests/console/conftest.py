import asyncio
import time
from contextlib import asynccontextmanager

import pytest
from textual import events

from console.tui.app import Console
from console.tui.capture import capture
from console.tui.remote import Poller
from console.tui.telemetry import Telemetry
from tests.console.canned import CannedApi

WIDE, NARROW = (140, 40), (80, 24)
# The bound keys, by their names in Textual.
KEY_NAMES = {"/": "slash", "?": "question_mark", ":": "colon", "[": "left_square_bracket", "]": "right_square_bracket"}
KEY_NAMES["!"] = "exclamation_mark"


class Operator:
    """Drives the console as a user would, through only its keys and what the screen shows."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in capture(self.app.screen))

    @property
    def cursor_row(self):
        return next((line.partition("▌")[2].partition("│")[0] for line in self.screen.split("\n") if "▌" in line), "")

    async def press(self, *keys):
        """Sends the keys in one burst. Pilot.press waits for an idle process, which the servers' threads prevent."""
        for key in keys:
            character = key if len(key) == 1 else None
            self.app.post_message(events.Key(KEY_NAMES.get(key, key), character))
        await self.pilot.pause(0.05)
        # Until a picker has its answer, later keys would go into its field, and the view behind it is what shows.
        await self.until(lambda: not getattr(self.app.screen, "enter_pending", False), "the picker has no answer")

    async def until(self, holds, what, seconds=20):
        """Waits for a condition. `what` is the failure message, or a function that returns it."""
        deadline = time.monotonic() + seconds
        while not holds():
            assert time.monotonic() < deadline, f"{what() if callable(what) else what}:\n{self.screen}"
            await asyncio.sleep(0.1)

    async def sees(self, *texts, without=()):
        def holds():
            screen = self.screen
            return all(text in screen for text in texts) and not any(text in screen for text in without)

        await self.until(holds, f"no {texts} without {without}")

    async def is_on(self, *texts):
        await self.until(lambda: all(text in self.cursor_row for text in texts), f"the cursor is not on {texts}")

    async def confirm(self, command, outcome):
        await self.sees(f"$ {command}")
        await self.press("y")
        await self.sees(outcome)

    async def click(self, text, times=1):
        await self.sees(text)
        y, line = next((y, line) for y, line in enumerate(self.screen.split("\n")) if text in line)
        await self.pilot.click(offset=(line.index(text), y), times=times)


@pytest.fixture
def console(shop, monkeypatch):
    """Opens the console on the shop, and lets it poll twice as often."""
    monkeypatch.setattr(Poller, "interval_scale", 0.5)

    @asynccontextmanager
    async def opened(size=WIDE, role="operator", client=None):
        async with Console(client or shop.client(role)).run_test(size=size, notifications=True) as pilot:
            yield Operator(pilot)

    return opened


@pytest.fixture
def canned():
    return CannedApi()


@pytest.fixture
def canned_console(canned, monkeypatch):
    """Opens the console on canned answers. Its clock stands still, at the time that the status gives."""
    monkeypatch.setattr(Telemetry, "seconds_since_response", 0)
    monkeypatch.delenv("NO_COLOR", raising=False)

    @asynccontextmanager
    async def opened(size=WIDE, light=False):
        async with Console(canned, light=light).run_test(size=size, notifications=True) as pilot:
            yield Operator(pilot)

    return opened


@pytest.fixture
def stocked(shop):
    """A running shop: Coat 0.6, Shirt 0.4 and Tote 0.2."""
    shop.serve()
    shop.catalogue(
        {"productId": "1", "productName": "Coat", "brandName": "Aro", "category": "Outerwear"},
        {"productId": "2", "productName": "Shirt", "brandName": "Aro", "category": "Tops"},
        {"productId": "3", "productName": "Tote", "brandName": "Tolda", "category": "Bags"},
    )
    shop.record([shop.act("like", product, user="ann") for product in "111223"])
    shop.shows([("1", 0.6), ("2", 0.4), ("3", 0.2)])
    shop.hold_schedule()
    return shop


def asked_jobs(shop):
    """Returns the jobs that operators requested, oldest first."""
    return [(job["kind"], job["params"]) for job in shop.api.get("/admin/v1/jobs", scheduled=False).data[::-1]]
