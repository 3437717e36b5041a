"""Products, as the command palette finds them."""

import asyncio
from functools import partial

from textual.command import Hit, Hits, Provider
from textual.content import Content

from console import text
from console.tui.frame import Frame
from console.tui.view import TYPING_PAUSE
from rankdeck.errors import RankdeckError

MOST_MATCHES = 8
BEST_SCORE = 0.01  # below every command that matches


class Products(Provider):
    async def search(self, query: str) -> Hits:
        if not isinstance(frame := self.screen, Frame):
            return
        await asyncio.sleep(TYPING_PAUSE)
        try:
            matches = (await frame.remote.get("/admin/v1/products", q=query, size=MOST_MATCHES)).data
        except RankdeckError:
            return  # the header says why
        for place, match in enumerate(matches, 1):
            known = dict.fromkeys((match["productName"], match["productId"], match["brandName"]))
            words = text.printable(" · ".join(str(fact) for fact in known if fact))
            standing = f"Product, #{match['rank']:,} today" if match["rank"] else "Product, not on today's board"
            yield Hit(BEST_SCORE / place, Content(words), partial(frame.show_product, match), words, standing)
