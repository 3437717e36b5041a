"""Remembered ids equal a plain set's, through compactions, voids, expiry and other writers."""

import random

import numpy as np
import pytest

from rankdeck.ledger import recording
from rankdeck.ledger.dedupe import compaction, layout, lookup, lsm_runs, seen_ids
from rankdeck.ledger.ingest import event_expiry, event_store
from rankdeck.ledger.mysql.models import EventBatch
from rankdeck.ledger.ops import imports
from rankdeck.rules.events import Event, event_key
from rankdeck.runtime.host import Host
from rankdeck.runtime.limits import Limits
from rankdeck.stores import Stores
from tests.shop import Clock


def events(*names):
    return [Event(event_key(str(name)), str(name), 0, 10**15, 17_000_000, (("1", 1, 0),)) for name in names]


def take_back(ledger, names):
    with ledger.change():
        recording.take_back(ledger, EventBatch.select().execute(ledger), lambda event: event.id in names)


def merge_all(ledger):
    while compaction.step(ledger, rewrite=True):
        pass


SMALL = Limits(
    runs_to_compact=3, min_runs_per_compaction=2, pages_per_compaction_step=2, small_run_keys=20, min_events_to_plan=30
)


def test_runs_keep_their_format():
    keys = [event_key(str(n)) for n in range(200)]
    page_range = layout.lay_out(layout.entries_of(keys, 7), 3)
    assert [len(page) // 20 for page in page_range.pages] == [57, 71, 72] and page_range.pages[0][16:20] == b"\7\0\0\0"
    assert int(np.bitwise_xor.reduce(page_range.words)) == 0xFA547063BB3B2638


@pytest.mark.parametrize("prefix", [b"", bytes(4)], ids=["streamed", "beginning with an hour"])
def test_a_filter_passes_all_that_it_holds_and_few_others(prefix):
    rng = random.Random(1)
    held, others = ([prefix + rng.randbytes(16 - len(prefix)) for _ in range(100_000)] for _ in range(2))
    page_range = layout.lay_out(layout.entries_of(held), layout.pages_for(len(held), Limits()))
    passed = [len(layout.hashed(layout.as_array(keys)).maybe_in(page_range.words)) for keys in (held, others)]
    assert passed[0] == len(held) and passed[1] < 30 and max(map(len, page_range.pages)) < 2 * layout.PAGE_BYTES


def test_a_filters_hit_alone_makes_no_duplicate(shop):
    ledger = shop.stores.ledger
    recording.record(ledger, events(*range(500)))
    for words in lookup.filters_of(ledger).words.values():
        words[:] = 2**64 - 1
    assert recording.record(ledger, events(*range(490, 990))).duplicate == 10


@pytest.mark.parametrize("seed", range(3))
def test_ids_equal_a_sets_whatever_happens_between_a_plan_and_its_commit(new_shop, seed):
    clock, rng = Clock("2026-05-01T12:00:00Z"), random.Random(seed)
    shop = new_shop(clock, limits=SMALL)
    writers = [Stores(shop.settings, clock, Host(random=rng, limits=SMALL)).ledger for _ in range(2)]
    import_id, plans, written = imports.start(writers[0], ["a.csv"]), [], []
    kept, for_good = {}, set()  # when each streamed event came, or None; the ids that never expire
    for _ in range(150):
        ledger, action = rng.choice(writers), rng.random()
        clock.ahead += 100
        if action < 0.3:
            source = import_id if rng.random() < 0.3 else None
            plans.append(
                (ledger, recording.Plan(ledger, events(*rng.choices(range(4000), k=rng.randint(1, 150))), source))
            )
        elif action < 0.6 and plans:
            ledger, plan = plans.pop(rng.randrange(len(plans)))
            checkpoint = recording.Checkpoint(save=lambda writes, _: written.append(writes))
            recording.record(ledger, plan.events, plan=plan, checkpoint=checkpoint)
            fresh = written.pop().fresh
            names = {event.id for event in plan.events}
            assert sorted(event.id for event in fresh) == sorted(names - kept.keys() - for_good)
            kept |= {event.id: None if plan.import_id else clock() for event in fresh}
            for_good |= names if plan.import_id else set()
        elif action < 0.67:
            names = {name for name in kept if rng.random() < 0.3}
            take_back(ledger, names)
            kept, for_good = {name: at for name, at in kept.items() if name not in names}, for_good - names
        elif action < 0.72:
            before = clock() - 3050
            while event_expiry.purge_step(ledger, before):
                pass
            kept = {name: at for name, at in kept.items() if at is None or at >= before}
        else:
            for _ in range(3):
                compaction.step(ledger, rewrite=rng.random() < 0.5)
    for _ in range(2):
        everything = {event.key: event.id for event in events(*range(4000))}
        assert {
            everything[key] for key in seen_ids.known(shop.stores.ledger, list(everything))
        } == kept.keys() | for_good
        merge_all(ledger)
    assert all(event_store.find(ledger, name)[0].id == name for name in rng.sample(sorted(kept), 10))
    assert len(lsm_runs.all_runs(ledger)) < 15


def test_what_is_voided_or_expired_frees_its_space(new_shop):
    shop = new_shop(limits=SMALL)
    ledger = shop.stores.ledger
    for first in range(0, 1800, 200):
        recording.record(ledger, events(*range(first, first + 200)))
    merge_all(ledger)
    take_back(ledger, {str(n) for n in range(1800) if n % 9})
    merge_all(ledger)
    of_ids = "id_page JOIN id_run ON id = run_id AND lifetime = 0"
    assert shop.sql(f"SELECT SUM(LENGTH(entries)), (SELECT COUNT(*) FROM id_forgotten) FROM {of_ids}") == ((4000, 0),)
    while event_expiry.purge_step(ledger, shop.clock() + 1):
        pass
    merge_all(ledger)
    shop.counts(0, remembered=0)
    assert not shop.sql("SELECT 1 FROM id_page UNION SELECT 1 FROM id_filter UNION SELECT 1 FROM id_run")


def test_an_import_whose_streamed_duplicates_have_expired_adds_nothing_when_run_again(shop):
    ledger = shop.stores.ledger
    recording.record(ledger, events("a", "b"))
    first = recording.record(ledger, events("b", "c"), import_id=imports.start(ledger, ["a.csv"]))
    event_expiry.purge_step(ledger, shop.clock() + 1)
    again = recording.record(ledger, events("b", "c"), import_id=imports.start(ledger, ["a.csv"]))
    assert (first.applied, again.applied) == (1, 0)
    shop.counts(0, remembered=2)


def test_a_process_that_looks_up_one_id_reads_no_large_filter(shop):
    recording.record(shop.stores.ledger, events(*range(5000)))
    ledger = shop.stores.new_ledger()
    assert event_store.find(ledger, "77")[0].id == "77" and not lookup.filters_of(ledger).words
    assert len(seen_ids.known(ledger, [event.key for event in events(*range(4900, 5100))])) == 100
    assert lookup.filters_of(ledger).words
