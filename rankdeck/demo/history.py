"""Six weeks of the generated shop's past, written straight into the ledger.

Three million views, one event each, would take minutes. So an event here bundles what one product got in one hour, as
lines, and the quieter products of older days get theirs in fewer and larger bundles.
"""

import math
import random
from collections.abc import Iterator
from datetime import datetime, timedelta

from peewee import chunked

from rankdeck.demo.shop import BOT_USER, SECOND_SHELF, SEED, Article, Shop, views_in_hour
from rankdeck.ledger import catalogue, event_store, formulas, imports, metrics
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.recording import record
from rankdeck.rules.events import AMOUNT_SCALE, Event, event_key
from rankdeck.rules.periods import DAY, Span, hour_number
from rankdeck.rules.scoring import Scorer
from rankdeck.rules.vocabulary import CART, LIKE, ORDER, VIEW
from rankdeck.rules.weights import DEFAULT_WEIGHTS

ACTOR = "demo"
DAYS = 42
HOUR = timedelta(hours=1)
EVENTS_PER_BATCH = 5000
LIKES_PER_VIEW, CARTS_PER_VIEW = 0.03, 0.05
RECENT = timedelta(hours=30)
RECENT_BUNDLE, OLD_BUNDLE = 8, 250  # the fewest views in a bundle, on average
TAKE_OFF, TAKE_OFF_FACTOR = timedelta(hours=4), 9
BOT_RANK, BOT_RUN = 4, timedelta(minutes=50)
BOT_EVENT = "view-0"


def _event(event_id: str, kind: int, moment: datetime, article: Article, times: int = 1) -> Event:
    line = str(article.id), 1, article.price * AMOUNT_SCALE if kind == ORDER else 0
    at, hour = int(moment.timestamp() * 10**6), hour_number(moment.date(), moment.hour)
    return Event(event_key(event_id), event_id, kind, at, hour, (line,) * times)


def _hour_of_trade(shop: Shop, start: datetime, now: datetime, chance: random.Random) -> Iterator[Event]:
    length, day = min(now - start, HOUR), start.date()
    views = views_in_hour(start) * (length / HOUR)
    bundle = RECENT_BUNDLE if now - start < RECENT else OLD_BUNDLE
    for article in shop.articles:
        expected = views * article.appeal_on(day)
        if article is shop.riser:
            expected *= 1 + TAKE_OFF_FACTOR * max(0, 1 - (now - start - length) / TAKE_OFF)
        if chance.random() * bundle < expected:
            seen, moment = max(expected, bundle) * chance.uniform(0.7, 1.3), start + length * chance.random()
            rates = {VIEW: 1, LIKE: LIKES_PER_VIEW, CART: CARTS_PER_VIEW, ORDER: article.orders_per_view}
            for kind, rate in rates.items():
                if times := int(seen * rate + chance.random()):
                    yield _event(f"past-{start:%Y%m%d%H}-{article.id}-{kind}", kind, moment, article, times)


def trade(shop: Shop, start: datetime, end: datetime, now: datetime) -> Iterator[Event]:
    """`start` is on the hour."""
    while start < end:
        yield from _hour_of_trade(shop, start, now, random.Random(f"{SEED} {start}"))
        start += HOUR


def _midnight(moment: datetime) -> datetime:
    return moment.replace(hour=0, minute=0, second=0, microsecond=0)


def _forget_events(ledger: Ledger) -> None:
    """Leaves only the counts, as purging does in time. Every void would otherwise read millions of lines."""
    while event_store.purge_step(ledger, ledger.clock() + 1):
        pass


def _bot_views(ledger: Ledger, shop: Shop, now: datetime) -> list[Event]:
    """As many as put its product high on today's board, whatever the hour."""
    scoring = Scorer.of(Span("daily", now.date()), DEFAULT_WEIGHTS, {})
    with ledger.snapshot():
        totals = sorted(metrics.totals(ledger, scoring).values(), reverse=True)
    views = math.ceil(scoring.score(totals[BOT_RANK - 1]) / DEFAULT_WEIGHTS.view)
    run = min(BOT_RUN, now - _midnight(now))
    events = [_event(f"view-{n}", VIEW, now - run * n / views, shop.bot_product) for n in range(views)]
    for event in events:
        event.user = str(BOT_USER)
    return events


def write(ledger: Ledger, shop: Shop, now: datetime) -> None:
    catalogue.update(ledger, [article.entry for article in shop.articles], ACTOR)
    formulas.put(ledger, *SECOND_SHELF, ACTOR)
    yesterday = _midnight(now) - DAY
    for events in chunked(trade(shop, _midnight(now) - DAY * DAYS, yesterday, now), EVENTS_PER_BATCH):
        record(ledger, events)
    _forget_events(ledger)
    import_id = imports.start(ledger, ["generated history since yesterday"])
    for events in chunked(trade(shop, yesterday, now, now), EVENTS_PER_BATCH):
        record(ledger, events, import_id=import_id)
    imports.finish(ledger, import_id)
    record(ledger, _bot_views(ledger, shop, now))
