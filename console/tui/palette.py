"""Product search for the command palette."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from textual.command import Hit, Hits, Provider
from textual.content import Content
from textual.widgets import Input

from console.formatting import text
from console.tui.frame import Frame
from console.tui.remote import Json
from console.tui.view import TYPING_DEBOUNCE
from rankdeck.errors import RankdeckError

MAX_MATCHES = 8
BEST_SCORE = 0.01  # below every command that matches


class Products(Provider):
    """Finds products. The palette shows nothing until every provider is done, so this one never waits.

    It fetches in the background, and then triggers the search again.
    """

    _answered = ""
    _matches: Sequence[Json] = ()

    async def _look_up(self, frame: Frame, query: str) -> None:
        await asyncio.sleep(TYPING_DEBOUNCE)
        with suppress(RankdeckError):  # the header says why
            matches = (await frame.remote.get("/admin/v1/products", q=query, size=MAX_MATCHES)).data
            self._answered, self._matches = query, matches
            for field in self.app.screen.query(Input) if matches else ():
                field.post_message(Input.Changed(field, field.value))

    async def search(self, query: str) -> Hits:
        if not isinstance(frame := self.screen, Frame):
            return
        if query != self._answered:
            self.app.screen.run_worker(partial(self._look_up, frame, query), group="products", exclusive=True)  # type: ignore[arg-type]
            return
        for place, match in enumerate(self._matches, 1):
            known = dict.fromkeys((match["productName"], match["productId"], match["brandName"]))
            words = text.printable(" · ".join(str(fact) for fact in known if fact))
            standing = f"Product, #{match['rank']:,} today" if match["rank"] else "Product, not on today's board"
            yield Hit(BEST_SCORE / place, Content(words), partial(frame.show_product, match), words, standing)
