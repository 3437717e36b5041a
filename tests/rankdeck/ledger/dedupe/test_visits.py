"""People and cancels equal a plain recount in any order of arrival, through voids, expiry and compaction."""

import random
import threading
from collections import Counter
from copy import copy
from datetime import date
from types import SimpleNamespace

import numpy as np
import pytest

from rankdeck.ledger import recording
from rankdeck.ledger.abuse import blocks, suspects
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.counts import folding
from rankdeck.ledger.dedupe import compaction, lsm_runs, visit_layout
from rankdeck.ledger.ingest import event_expiry
from rankdeck.ledger.mysql.models import EventBatch, Job
from rankdeck.ledger.ops import imports
from rankdeck.rules.counting import people
from rankdeck.rules.counting.orders import Arrival, counted_lines, settled
from rankdeck.rules.events import Event, event_key
from rankdeck.rules.scoring.periods import hour_number
from rankdeck.rules.vocabulary import CANCEL, CART, LIKE, ORDER, REFUND, UNLIKE, VIEW
from rankdeck.runtime.host import Host
from rankdeck.runtime.limits import Limits
from rankdeck.stores import Stores
from tests.shop import Clock
from workers.jobs import recounting

MIDNIGHT = hour_number(date(2026, 5, 1), 0)
ROLES = {VIEW: "v", LIKE: "vl", UNLIKE: "u", CART: "vc", ORDER: "vb", REFUND: "", CANCEL: ""}
COUNTED_IN = {"v": ("visitors", 1), "l": ("likers", 1), "u": ("likers", -1), "c": ("carters", 1), "b": ("buyers", 1)}
COLUMNS = "units", "visitors", "likers", "carters", "buyers"


def event(name, kind, products="a", hour=0, user=None, order=None, **more):
    quantity = {REFUND: -1, CANCEL: 0}.get(kind, 1)
    lines = tuple((product, quantity, 0) for product in products)
    return Event(event_key(str(name)), str(name), kind, 10**15, MIDNIGHT + hour, lines, user, order, **more)


def random_event(rng, name):
    kind = rng.choices(list(ROLES), [8, 2, 1, 2, 5, 2, 1])[0]
    order = f"o{rng.randrange(40)}" if kind >= ORDER or rng.random() < 0.05 else None
    state_at = name if kind in (ORDER, CANCEL) and order < "o2" and rng.random() < 0.8 else None
    products = "" if kind == CANCEL and rng.random() < 0.5 else rng.choices("abc", k=rng.choice([1, 1, 3]))
    user, hour = rng.choice(["ann", "bo", "cy", None]), rng.randrange(-3, 4)
    return event(name, kind, products, hour, user, order, state_at=state_at, route="s:" if state_at else ":x")


def recount(events, withdrawn=(), parents=None):
    """Recounts the events. It uses the product's order rules, which have tests of their own."""
    counted = [each for each in events if each.kind < ORDER]
    for order in {each.order for each in events}:
        arrivals = [Arrival(each) for each in events if each.order == order and each.kind >= ORDER]
        counted += settled(arrivals, [sale.at for sale in withdrawn if sale.order == order])
    counts, seen = Counter(), set()
    for each in sorted(counted, key=lambda each: each.hour):
        for product, quantity, _ in (*counted_lines(each), *(each.deductions or ())):
            counts[each.hour, product, "units"] += quantity * (each.kind >= ORDER)
            parent = (parents or {}).get(product, product)
            for role in ROLES[each.kind] if quantity > 0 else "":
                if (visit := (role, each.user or each.order, parent, each.hour // 24)) not in seen:
                    seen.add(visit)
                    counts[each.hour, parent, COUNTED_IN[role][0]] += COUNTED_IN[role][1]
    return {key: n for key, n in counts.items() if n}


def counted(shop):
    folding.fold_all(shop.stores.ledger)
    rows = shop.sql(f"SELECT metric_hour, product_id, {', '.join(COLUMNS)} FROM product_metric_hourly")
    return {
        (hour_number(hour.date(), hour.hour), product.decode(), column): n
        for hour, product, *counts in rows
        for column, n in zip(COLUMNS, counts, strict=True)
        if n
    }


def take_back(ledger, names):
    with ledger.change():
        recording.take_back(ledger, EventBatch.select().execute(ledger), lambda event: event.id in names)


def recount_people(shop):
    job = Job(id=0, checkpoint=None, progress=0)
    recounting.recount_people(SimpleNamespace(ledger=shop.stores.ledger, job=job, report=lambda *_: None))


@pytest.mark.parametrize("seed", range(3))
def test_counts_equal_a_recount_whatever_happens_between_a_plan_and_its_commit(shop, monkeypatch, seed):
    limits = Limits(
        runs_to_compact=3,
        min_runs_per_compaction=2,
        pages_per_compaction_step=1,
        small_run_keys=20,
        min_events_to_plan=5,
        order_events_per_row=4,
        min_visits_to_cache_run=10,
        visit_run_cache_bytes=[0, 1000, 10**6][seed],
        visit_filter_cache_bytes=[10**6, 1000, 10**6][seed],
    )
    monkeypatch.setattr(visit_layout, "MAX_EVENTS_PER_ENTRY", 2)
    rng = random.Random(seed)
    writers = [Stores(shop.settings, host=Host(random=rng, limits=limits)).ledger for _ in range(2)]
    pool, import_id = [random_event(rng, name) for name in range(1, 400)], imports.start(writers[0], ["a.csv"])
    plans, kept, withdrawn, parents = [], {}, [], {}
    for step in range(1, 101):
        ledger, action = rng.choice(writers), rng.random()
        if action < 0.35:
            imported = rng.random() < 0.3  # an order has one route beside its states, so arrival changes nothing
            some = rng.choices(pool, k=rng.randint(1, 25))
            events = [copy(e) for e in some if e.kind < ORDER or e.state_at or imported == (e.order[-1] in "123")]
            plans.append((ledger, recording.Plan(ledger, events, import_id if imported else None)))
        elif action < 0.7 and plans:
            ledger, plan = plans.pop(rng.randrange(len(plans)))
            recording.record(ledger, plan.events, plan=plan)
            kept |= {each.id: each for each in plan.events}
        elif action < 0.78 and (names := {name for name in kept if rng.random() < 0.3}):
            take_back(ledger, names)
            withdrawn += [kept[name] for name in names if kept[name].kind == ORDER]
            kept = {name: each for name, each in kept.items() if name not in names}
        elif action < 0.84:
            parents = {variant: parent for variant in "ab" if (parent := rng.choice(["c", "d", None]))}
            product_store.update(
                ledger, [{"id": variant, "parent_id": parents.get(variant)} for variant in "ab"], "test"
            )
        else:
            for _ in range(4):
                compaction.step(ledger)
        if not step % 10:
            recount_people(shop)
            assert counted(shop) == recount(list(kept.values()), withdrawn, parents)
    take_back(writers[0], set(kept))
    assert counted(shop) == {}


def test_a_late_cancel_leaves_the_visitor_whose_view_has_expired(new_shop):
    clock = Clock("2026-05-01T12:00:00Z")
    shop = new_shop(clock)
    ledger, view = shop.stores.ledger, event(1, VIEW, hour=5, user="ann")
    recording.record(ledger, [view, event(2, VIEW, user="bo")])
    recording.record(ledger, [event(3, ORDER, hour=3, user="ann", order="o")])
    clock.set("2026-06-01T12:00:00Z")
    while event_expiry.purge_step(ledger, clock() - 7 * 86400, clock() - 90 * 86400):
        pass
    shop.counts(0, remembered=1)
    recording.record(ledger, [event(4, CANCEL, "", order="o")])
    assert counted(shop) == recount([view, event(2, VIEW, user="bo")])

    while event_expiry.purge_step(ledger, clock() + 1, clock() + 1) or compaction.step(ledger):
        pass
    assert not shop.sql("SELECT 1 FROM id_page UNION SELECT 1 FROM id_run UNION SELECT 1 FROM event_batch")
    shop.counts(0, remembered=0)


def test_an_imported_sale_is_taken_out_once_though_its_cancel_has_expired(shop):
    ledger = shop.stores.ledger
    recording.record(ledger, [event(1, ORDER, "ab", order="o")], import_id=imports.start(ledger, ["a.csv"]))
    recording.record(ledger, [event(2, CANCEL, "a", order="o")])
    event_expiry.purge_step(ledger, shop.clock() + 1, shop.clock() + 1)
    recording.record(ledger, [event(3, CANCEL, "a", order="o")])
    assert counted(shop) == recount([event(1, ORDER, "b", order="o")])
    take_back(ledger, {"1"})
    assert counted(shop) == {}


def test_a_message_of_several_events_has_one_outcome(shop):
    ledger = shop.stores.ledger
    recording.record(ledger, [event(1, VIEW), event(2, VIEW)])
    blocks.block(ledger, "bot", "test")
    messages = [[(1, None), (3, None)], [(1, None), (2, None)], [(4, "bot"), (5, "bot")], [(6, None), (7, None)]]
    events = [event(name, VIEW, user=user, continues=n > 0) for m in messages for n, (name, user) in enumerate(m)]
    assert recording.record(ledger, events) == recording.Outcome(applied=2, duplicate=1, ignored=1)


def test_a_block_holds_for_a_batch_that_was_planned_before_it(new_shop):
    shop = new_shop(limits=Limits(min_events_to_plan=1))
    ledger, events = shop.stores.ledger, [event(n, VIEW, user="bot" if n else "ann") for n in range(400)]
    plan = recording.Plan(ledger, events)
    blocks.block(shop.stores.new_ledger(), "bot", "test")
    assert recording.record(ledger, events, plan=plan) == recording.Outcome(applied=1, ignored=399)


def test_visits_keep_their_keys():
    keys = people.visit_keys(people.digests([b"ann"]), people.product_digests(["101"]), np.array([739_737]))
    assert keys.tobytes().hex() == "b03a1da2b78349c7bfeeb08c"


def test_keys_that_begin_alike_stay_apart():
    order, begins = people.grouped(np.array([[1, 2, low] for low in (3, 4, 3, 4)], "<u4"))
    assert sorted(order[:2]) == [0, 2] and begins.tolist() == [True, False, True, False]
    keys = np.random.default_rng(1).integers([300, 2, 2], size=(600, 3)).astype("<u4")
    order, begins = people.grouped(keys)
    assert keys[order].tolist() == sorted(keys.tolist())
    assert keys[order[begins]].tolist() == np.unique(keys, axis=0).tolist()


def test_a_busy_crowd_leaves_no_signals_and_hides_no_bot(shop):
    sent = {f"u{n}": 8 + n for n in range(10)} | {f"bot{n}": 100 for n in range(3)}
    shop.record([shop.act("view", "1", user=user) for user, times in sent.items() for _ in range(times)])
    assert dict(shop.sql("SELECT user_id, events FROM busy_visit")) == {"bot0": 100, "bot1": 100, "bot2": 100}
    assert [each.user for each in suspects.find(shop.stores.ledger, lambda count: ["1"])] == []
    shop.record([shop.act("view", "1", user="bot1") for _ in range(400)])
    assert [each.user for each in suspects.find(shop.stores.ledger, lambda count: ["1"])] == ["bot1"]


def test_a_frequent_visitor_is_looked_up_only_in_the_newest_run_that_has_them(new_shop, monkeypatch):
    shop = new_shop(limits=Limits(min_visits_to_cache_run=1, min_events_to_plan=1))
    for name in range(5):
        recording.record(shop.stores.ledger, [event(name, VIEW, user="ann")])
    searched, find = [], visit_layout.find
    monkeypatch.setattr(visit_layout, "find", lambda words, keys: searched.append(len(keys)) or find(words, keys))
    recording.record(shop.stores.ledger, [event(5, VIEW, user="ann")])
    assert searched == [1]


@pytest.mark.parametrize("compacted_meanwhile", [False, True])
def test_visits_are_found_in_runs_that_other_connections_load(new_shop, monkeypatch, compacted_meanwhile):
    sizes = {"min_visits_to_cache_run": 1, "min_visits_to_load_on_thread": 1, "min_events_to_plan": 1}
    shop = new_shop(limits=Limits(**sizes))
    for name in range(10):
        recording.record(shop.stores.ledger, [event(name, VIEW, user=f"u{name}")])
    loaded, read_whole, compacting = [], lsm_runs.read_whole, threading.Lock()

    def read(ledger, run):
        with compacting:
            while compacted_meanwhile and compaction.step(ledger):
                pass
        loaded.append(entries := read_whole(ledger, run))
        return entries

    monkeypatch.setattr(lsm_runs, "read_whole", read)
    restarted = Stores(shop.settings, shop.clock, shop.host).ledger
    recording.record(restarted, [event(name, VIEW, user=f"u{name - 10}") for name in range(10, 21)])
    assert [entries is None for entries in loaded] == [compacted_meanwhile] * 10
    folding.fold_all(restarted)
    assert list(shop.sql("SELECT views, visitors FROM product_metrics_daily")) == [(21, 11)]
