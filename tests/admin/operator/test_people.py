"""Suspects, blocks, the wider voids and forgetting, as an operator meets them."""

import json

import pytest

from console.client import Refused
from loadtest.installation import eventually
from rankdeck.ledger.ingest import event_packing
from rankdeck.rules.parsing.user_mentions import names_user
from workers.jobs import forgetting

PEOPLE = {"visitor": 1, "buyer": 100}


@pytest.fixture
def served(shop):
    shop.serve()
    eventually(lambda: shop.api.call("PUT", "/admin/v1/formulas/people", PEOPLE))
    return shop


def send(shop, *events):
    shop.send(json.dumps({"eventId": f"e{id(event)}"} | event).encode() for event in events)


def views(shop, product, user, count):
    return [shop.act("view", product, user=user) for _ in range(count)]


def names(shop, *expected):
    def check():
        found = shop.api.get("/admin/v1/suspects").data
        assert {(s["kind"], s["productId"], s["userId"], s["events"], s["share"]) for s in found} == set(expected)

    eventually(check)


def test_a_bot_is_named_blocked_and_unblocked(served):
    shop, bot = served, "bot/ü 7"
    shop.catalogue({"productId": "shoe", "price": 10}, *({"productId": f"s{n}", "parentId": "shoe"} for n in range(4)))
    crowd = [shop.act("view", product, user=f"u{n}") for product in ("shoe", "bag") for n in range(119)]
    spread = [act for n in range(4) for act in views(shop, f"s{n}", bot, 45)]
    not_quite = views(shop, "bag", "fan", 119) + views(shop, "hat", "fan", 99)
    shop.emit(
        [*crowd, *spread, *not_quite, *views(shop, "cap", None, 100), shop.act("order", "s1", cents=10_000, user="di")]
    )
    names(shop, ("person", "shoe", bot, 180, 0.6), ("person", "cap", None, 100, 1), ("price", "shoe", "di", 1, 0.0033))
    status = shop.run("status")
    assert (
        status.stdout.count("Warning: ") == 3 and "sold today at 100, and the catalogue's price is 10" in status.stdout
    )
    assert "rankdeck block 'bot/ü 7'" in shop.run("suspects").stdout

    said = shop.run("block", bot).stdout
    assert "rankdeck unblock 'bot/ü 7'" in said and "Voided 180 events" in said and "rankdeck restore " in said
    shop.emit(views(shop, "shoe", bot, 5))
    shop.counts(ignored=5)
    assert shop.job("void", where={"anonymous": True})["result"]["anonymous"] == 100
    shop.catalogue({"productId": "s1", "price": 10.01})
    names(shop)
    shop.run("restore", said.split()[-1])
    assert [each["userId"] for each in shop.api.get("/admin/v1/blocks").data] == [bot]
    shop.run("unblock", bot)
    shop.emit(views(shop, "shoe", bot, 1))
    names(shop, ("person", "shoe", bot, 181, 0.6013))
    with pytest.raises(Refused, match="not blocked"):
        shop.api.call("DELETE", "/admin/v1/blocks/bot")


def test_a_shop_whose_views_name_nobody_is_warned_and_has_no_suspect(served):
    served.emit(views(served, "1", None, 150) + views(served, "2", "ann", 10))

    def check():
        status = served.api.get("/admin/v1/status").data
        assert "formula people counts people" in "".join(status["warnings"]) and len(status["warnings"]) == 1
        assert status["suspects"] == {"person": 0, "price": 0}

    served.counts(applied=160)
    eventually(check)
    assert "most views name none" in served.run("doctor").stdout


def test_a_void_by_order_or_event_and_a_cancel_that_is_voided(served):
    shop, sale = served, {"eventType": "order", "price": 1}
    send(
        shop,
        sale | {"orderId": "A", "productId": "a"},
        sale | {"orderId": "B", "productId": "b"},
        sale | {"orderId": "C", "productId": "c", "userId": "cy"},
        {"eventType": "ORDER_CANCELED", "orderId": "C", "eventId": "oops"},
    )
    shop.counts(applied=4)
    shop.shows([("b", 101), ("a", 101)], formula="people")
    shop.run("void", "--order=A")
    assert shop.job("void", where={"anonymous": True}, dryRun=True)["result"]["events"] == 1
    void = shop.job("void", where={"eventId": "oops"})
    shop.shows([("c", 101), ("b", 101)], formula="people")
    shop.job("restore", jobId=void["id"])
    shop.shows([("b", 101)], formula="people")
    for where in ({"anonymous": False}, {"anonymous": True, "userId": "cy"}):
        with pytest.raises(Refused, match="anonymous"):
            shop.job("void", where=where)


def test_a_forgotten_user_is_nowhere_and_their_counts_can_still_be_taken_back(served):
    shop, user = served, "ann@example.com"
    shop.emit(views(shop, "a", user, 20) + views(shop, "b", user, 1) + views(shop, "a", "bo", 1))
    send(shop, {"eventType": "order", "productId": "a", "price": 5, "userId": user, "orderId": "A"})
    send(shop, {"userId": user}, {"userId": "bo", "note": "x"})
    shop.counts(applied=23, rejected=2)
    void = shop.job("void", where={"productId": "b", "userId": user})
    shop.run("block", user, "--no-void")
    assert "22 events, and dropped 1 dead letter" in shop.run("forget", "--user", user).stdout

    for (table,) in shop.sql("SHOW TABLES"):
        assert user not in repr(shop.sql(f"SELECT * FROM {table}")), table
    blobs = shop.sql("SELECT events FROM event_batch UNION ALL SELECT events FROM voided_batch")
    (stand_in,) = {event.user for (blob,) in blobs for event in event_packing.unpack(blob)} - {"bo"}
    assert stand_in.startswith("forgotten-") and not shop.api.get("/admin/v1/blocks").data
    shop.shows([("a", 102)], formula="people")
    send(shop, {"eventType": "cancel", "orderId": "A", "eventId": "cancel"})
    shop.job("restore", jobId=void["id"])
    shop.shows([("a", 2), ("b", 1)], formula="people")
    shop.job("void", where={"userId": stand_in})
    shop.shows([("a", 1)], formula="people")


def test_a_forget_includes_the_events_that_arrive_while_it_searches(served, monkeypatch):
    shop, search = served, forgetting.search

    def search_while_ann_goes_on(context, *arguments):
        yield from search(context, *arguments)
        if not context.ledger.holds_lock:
            shop.record(views(shop, "a", "ann", 1))

    monkeypatch.setattr(forgetting, "search", search_while_ann_goes_on)
    shop.record(views(shop, "a", "ann", 1) + views(shop, "a", "bo", 1))
    result = shop.job("forget", userId="ann")["result"]
    assert result["events"] == 1 + forgetting.SEARCHES_WITHOUT_LOCK
    shop.job("void", where={"userId": result["standIn"]})
    shop.shows([("a", 1)], formula="people")


def test_a_user_who_comes_back_between_a_forgets_steps_is_still_one_person(served, monkeypatch):
    shop, rewrite = served, forgetting._Forgetting._rewrite
    returns = [views(shop, "a", "ann", 1) + views(shop, "b", "ann", 1)]

    def rewrite_while_ann_comes_back(job, batch_ids):
        rewrite(job, batch_ids)
        if returns:
            shop.record(returns.pop())

    monkeypatch.setattr(forgetting, "BATCHES_PER_STEP", 1)
    monkeypatch.setattr(forgetting._Forgetting, "_rewrite", rewrite_while_ann_comes_back)
    shop.record(views(shop, "a", "ann", 1) + views(shop, "a", "bo", 1))
    result = shop.job("forget", userId="ann")["result"]
    assert result["events"] == 3
    shop.shows([("a", 2), ("b", 1)], formula="people")
    shop.job("void", where={"userId": result["standIn"]})
    shop.shows([("a", 1)], formula="people")


@pytest.mark.parametrize(
    ("message", "user", "is_theirs"),
    [
        ('{"userId": 42}', "42", True),
        ('{"userId": 421, "productId": 42}', "42", False),
        ('{"Member_ID":"42","eventType', "42", True),
        ('{"userId": "ann-2", "note": "ann"}', "ann", False),
        ('{"payload": "{\\"userId\\": \\"zo\\\\u00eb\\"}"}', "zoë", True),
        ('{"customer": {"email": "x", "id": 7}, "id": 8}', "7", True),
        ('{"customer": {"id": 7}, "id": 8}', "8", False),
        ('{"context": {"who": "a.b"}}', "a.b", True),
        ('{"userId": "aXb"}', "a.b", False),
    ],
)
def test_a_dead_letter_is_a_users_only_by_a_user_field(message, user, is_theirs):
    assert names_user(message.encode(), user, {"context.who": "userId"}) == is_theirs
