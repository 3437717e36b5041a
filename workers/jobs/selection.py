"""Finds the stored events that a job applies to."""

from collections.abc import Iterator
from datetime import tzinfo
from typing import Any

from peewee import Expression

from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.dedupe import seen_ids
from rankdeck.ledger.ingest import event_packing, event_store, orders
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import EventBatch
from rankdeck.rules.events import Event, event_key
from rankdeck.rules.parsing.user_ids import is_user
from rankdeck.rules.parsing.values import HUGE, instant
from rankdeck.rules.vocabulary import CANCEL, IMPRESSION
from workers.jobs.context import Context

REPORT_SECONDS = 0.5


class Selection:
    """The filter given in a void's `where`."""

    def __init__(self, where: dict[str, Any], zone: tzinfo, by_either_id: bool = False) -> None:
        """With `by_either_id`, an order also matches by its anonymousId, as impressions and clicks always do."""
        self.by_either_id = by_either_id
        self.start = instant(where["from"], zone) if "from" in where else 0
        self.end = instant(where["to"], zone) if "to" in where else HUGE
        self.product, self.user, self.topic = (where.get(name) for name in ("productId", "userId", "topic"))
        self.order, self.anonymous = where.get("orderId"), where.get("anonymous", False)
        self.event_id = where.get("eventId")  # the further lines of an imported event have keys of their own
        self.key = None if self.event_id is None else event_key(self.event_id)
        self.products = {self.product}
        self.batches = (EventBatch.last_at >= self.start) & (EventBatch.first_at < self.end)
        if "importId" in where:
            self.batches &= EventBatch.import_id == where["importId"]

    def candidates(self, ledger: Ledger) -> Expression:
        """Returns the condition on batches that may contain a match. It also loads the product's current variants."""
        if self.product is not None and (family := product_store.family(ledger, self.product))[0] == self.product:
            self.products = set(family)
        if key := self.key or (self.order is not None and orders.order_key(self.order)):
            return self.batches & EventBatch.position.in_(seen_ids.positions_of(ledger, key))
        return self.batches

    def matches(self, event: Event) -> bool:
        """Tests an event. An order matches whole if any line has the product, so that it can be resent under its id.

        A cancel never matches by product or as anonymous traffic, because voiding it would bring a sale back. Nor
        does an impression match by product, since it showed others too.
        """
        return (
            (
                self.user is None
                or is_user(event.user, self.user)
                or (event.anonymous is not None and self._is_second_id(event))
            )
            and self.start <= event.at < self.end
            and self.topic in (None, event.topic)
            and self.order in (None, event.order)
            and (self.key in (None, event.key) or self.event_id == event.id)
            and (not self.anonymous or (event.user is None and event.kind != CANCEL))
            and (
                self.product is None
                or (event.kind not in (CANCEL, IMPRESSION) and any(p in self.products for p, _, _ in event.lines))
            )
        )

    def _is_second_id(self, event: Event) -> bool:
        return (self.by_either_id or event.shelf is not None) and is_user(event.anonymous, self.user or "")


def search(context: Context, selection: Selection, up_to: int) -> Iterator[tuple[list[int], list[Event]]]:
    """Yields the ids of batches with matches and the matching events, a few batches at a time. It takes no lock."""
    ledger, after, done = context.ledger, 0, 0
    candidates = selection.candidates(ledger) & (EventBatch.position <= up_to)
    total = EventBatch.select().where(candidates).count(ledger)
    reported_at = ledger.host.monotonic()
    while batches := event_store.some_batches(ledger, candidates & (EventBatch.id > after)):
        matching = {batch.id: list(filter(selection.matches, event_packing.unpack(batch.events))) for batch in batches}
        yield [key for key, events in matching.items() if events], [e for events in matching.values() for e in events]
        after, done = batches[-1].id, done + len(batches)
        if ledger.host.monotonic() - reported_at > REPORT_SECONDS:
            context.report(min(done / total, 1))
            reported_at = ledger.host.monotonic()
