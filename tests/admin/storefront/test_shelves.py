import json
from datetime import timedelta

import pytest
from click.testing import CliRunner

from admin.services import shelves as serving
from console.client import Refused
from loadtest.installation import eventually
from rankdeck.__main__ import rankdeck
from rankdeck.boards.shelves import ShelfCopy, ShelfLookup
from rankdeck.errors import StoreDown
from rankdeck.ledger.merchandising import shelves
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.shelves.definition import ShelfKey

ADMIN, PUBLIC = "/admin/v1/shelves", "/api/v1/shelves"
MARKS = {"pinned": "*", "ranked": "", "fill": "+"}
RULES = {
    "size": 6,
    "where": {"maxPrice": 50},
    "except": {"category": ["Gift cards"]},
    "maxPerBrand": 2,
    "pins": [{"productId": "ad", "slot": 2, "label": "<b>[sponsored]"}],
    "fill": [{"period": "30d"}, {"category": "parent"}],
}
WHOLE, LAMPS = "a1 ad* a2 b1 old+", "a1 a3 old+ b1+"


def put(shop, name, rules, **query):
    return shop.api.call("PUT", f"{ADMIN}/{name}", rules, **query).data


def marked(items):
    assert [item["slot"] for item in items] == list(range(1, len(items) + 1))
    return " ".join(item["productId"] + MARKS[item["reason"]] for item in items)


def shows(shop, expected, stale=None, **query):
    """Any answer but 200 fails at once."""

    def check():
        answer = shop.app.test_client().get(f"{PUBLIC}/home", query_string=query)
        if answer.status_code != 200:
            pytest.fail(answer.text)
        assert marked(answer.json["data"]) == expected and stale in (None, answer.json["meta"]["stale"])
        return answer

    return eventually(check)


def refusal(call, *arguments, **query):
    with pytest.raises(Refused) as refused:
        call(*arguments, **query)
    return refused.value.status, str(refused.value)


@pytest.fixture
def stocked(shop):
    rows = [
        *[("a1", "A", "Home > Lamps", 50), ("a2", "A", "Home > Rugs", 50), ("a3", "A", "Home > Lamps", 50)],
        *[("b1", "B", "Home > Rugs", 50), ("dear", "B", "Home > Lamps", 900), ("card", None, "Gift cards", 50)],
        *[("old", "C", "Home > Lamps", 50), ("ad", "B", "Toys", 900)],
    ]
    shop.serve("api").catalogue(
        *(dict(zip(("productId", "brandName", "category", "price"), row, strict=True)) for row in rows)
    )
    today = {"card": 9, "dear": 8, "a1": 7, "a2": 6, "a3": 5, "b1": 4}
    shop.record([shop.act("view", product) for product, times in today.items() for _ in range(times)])
    shop.record([shop.act("view", "old", shop.now - timedelta(20)), shop.act("view", "a2", shop.now - timedelta(1))])
    put(shop, "home", RULES)
    return shop


def test_the_shelf_its_preview_and_its_explanation_agree(stocked):
    shop = stocked
    shows(shop, WHOLE, stale=True)  # from the ledger
    shop.serve("worker", "aggregator")
    shows(shop, WHOLE, stale=False)
    shows(shop, LAMPS, stale=False, category="Home>Lamps")
    shows(shop, "b1 ad*", brand="B")
    shows(shop, "a1+ a2+ b1+", category="Nowhere")  # whose parent is everything
    assert shows(shop, "b1 ad*", brand=["B", "A"]).json["meta"]["warning"].startswith("brand is given more than once")
    assert marked(shop.api.call("POST", f"{ADMIN}/preview", RULES, category="Home > Lamps").data) == LAMPS
    assert shop.api.get(f"{ADMIN}/home/explain", productId="a3", category="Home > Lamps").data["slot"] == 2
    assert shop.api.get(f"{ADMIN}/home/explain", productId="a3").data["slot"] is None

    def is_the_boards_item():
        on_board, on_shelf = shop.api.get("/api/v1/products/a2").data, shop.api.get(f"{PUBLIC}/home").data
        assert on_shelf[2] == on_board | {"slot": 3, "reason": "ranked", "label": None, "previousRank": 1}
        assert (on_shelf[1]["label"], on_shelf[1]["rank"], on_shelf[1]["brandName"]) == ("<b>[sponsored]", None, "B")
        etag = shop.app.test_client().get(f"{PUBLIC}/home").headers["ETag"]
        assert shop.app.test_client().get(f"{PUBLIC}/home", headers={"If-None-Match": etag}).status_code == 304

    eventually(is_the_boards_item)
    shop.catalogue({"productId": "a3-xl", "parentId": "a3"})
    put(shop, "home", {"period": "24h", "size": 2, "pins": [{"productId": "a3-xl", "slot": 1}]})
    shows(shop, "a3* card")
    people = [shop.act("view", "b1", user=f"u{number}") for number in range(4)]
    put(shop, "home", {"period": "trending", "size": 1, "fill": [{"period": "daily"}]})
    shop.record(people)
    eventually(lambda: shows(shop, "b1" if shop.board(period="trending") else "card+"))
    shop.api.call("DELETE", f"{ADMIN}/home")
    eventually(lambda: refused_as_unknown(shop))


def refused_as_unknown(shop):
    assert shop.app.test_client().get(f"{PUBLIC}/home").status_code == 404


def test_shelves_are_served_without_mysql_and_then_without_redis(stocked, monkeypatch):
    shop = stocked.serve("worker", "aggregator")
    shows(shop, WHOLE, stale=False)

    def unreachable(*_):
        raise StoreDown("it is unavailable")

    monkeypatch.setattr(Ledger, "_check_connection", unreachable)
    shows(shop, LAMPS, category="Home > Lamps")  # which nobody has asked for before
    assert refusal(shop.api.get, f"{PUBLIC}/nope")[0] == 404
    shop.halt("aggregator")
    monkeypatch.setattr(shop.app.extensions["rankdeck"].shelves.reader, "read", unreachable)
    shows(shop, WHOLE, stale=True)
    shows(shop, LAMPS, stale=True, category="Home > Lamps")
    assert refusal(shop.api.get, f"{PUBLIC}/home", brand="B")[0] == 503

    monkeypatch.undo()
    monkeypatch.setattr(shop.app.extensions["rankdeck"].shelves.reader, "read", unreachable)
    shop.catalogue({"productId": "ad", "hidden": True})
    shows(shop, "a1 a2 b1 old+", stale=True)


def test_an_old_copy_loses_a_pin_that_has_ended(stocked, monkeypatch):
    shop, until = stocked, stocked.now + timedelta(hours=1)
    put(shop, "home", {"size": 2, "pins": [{"productId": "ad", "slot": 1, "until": until.isoformat()}]})
    shows(shop, "ad* card")
    service = shop.app.extensions["rankdeck"].shelves
    monkeypatch.setattr(service, "_compute", lambda _: None)
    monkeypatch.setattr(service, "clock", until.timestamp)
    shows(shop, "card", stale=True)

    monkeypatch.setattr(serving, "FIRST_SECONDS", 0)
    shows(shop, "", stale=True, brand="A")  # rather than 503, while there is nothing to show yet


def test_shelves_are_versioned_audited_and_limited(shop, monkeypatch):
    shop.serve("api").api.call("PUT", "/admin/v1/formulas/likes", {"like": 1})
    pin = {"productId": 7, "slot": 1, "from": "20261127", "until": "2026-11-30T00:00", "label": None}
    first = put(shop, "home", {"fill": [{"formula": "likes"}], "pins": [pin], "where": {"minPrice": 19.99}})
    assert first["rules"]["pins"][0]["from"].startswith("2026-11-27T00:00:00") and first["rules"]["size"] == 12
    assert put(shop, "home", first["rules"]) == first == shop.api.get(f"{ADMIN}/home").data
    assert refusal(shop.api.call, "DELETE", "/admin/v1/formulas/likes") == (
        400,
        "the formula likes is in use: first change or delete the shelf home",
    )
    assert refusal(put, shop, "home", {}, ifVersion=0)[0] == 409
    assert put(shop, "home", {}, ifVersion=1)["version"] == 2
    shop.api.call("DELETE", "/admin/v1/formulas/likes")
    assert refusal(shop.client("viewer").call, "PUT", f"{ADMIN}/home", {})[0] == 403

    monkeypatch.setattr(shelves, "MAX_SHELVES", 2)
    put(shop, "preview", {})
    assert refusal(put, shop, "third", {}) == (400, "there can be at most 2 shelves: delete one first")
    assert shop.api.call("DELETE", f"{ADMIN}/home").data["rules"] is None
    assert [refusal(shop.api.call, method, f"{ADMIN}/home")[0] for method in ("GET", "DELETE")] == [404, 404]
    assert [each["name"] for each in shop.api.get(ADMIN).data] == ["preview"]
    assert [each["version"] for each in shop.api.get(f"{ADMIN}/home/versions").data] == [3, 2, 1]
    trail = [entry["action"] for entry in shop.api.get("/admin/v1/audit").data if entry["target"] == "home"]
    assert trail == ["delete-shelf", "set-shelf", "set-shelf"]


def test_bad_rules_are_refused_by_their_field(shop):
    shop.serve("api")
    a, b = {"productId": "a", "slot": 1}, {"productId": "b", "slot": 1}
    cases = {
        "formula must name a formula": {"formula": "nope"},
        "fill[1].formula must name a formula": {"fill": [{}, {"formula": "default "}]},
        "fill[0].category must be one of parent": {"fill": [{"category": "Home"}]},
        "period must be one of": {"period": "yearly"},
        "size must be 1 to 100": {"size": 101},
        "maxPerBrand must be 1 to 100": {"maxPerBrand": 0},
        "where.colour is unknown": {"where": {"colour": ["red"]}},
        "where.brand must be an array": {"where": {"brand": "Aro"}},
        "where.category[0] must be text": {"where": {"category": [" > "]}},
        "where.minPrice is above where.maxPrice": {"where": {"minPrice": 2, "maxPrice": 1}},
        "except.attributes.size[0] must be text": {"except": {"attributes": {"size": [42]}}},
        "where.attributes.gender must be an array": {"where": {"attributes": {"gender": "f"}}},
        "where.attributes has a name that must be text of 1": {"where": {"attributes": {" ": ["f"]}}},
        "fill[0] must be an object": {"fill": ["30d"]},
        "the body has the wrong shape": [],
        "except.productId must be an array of at most 1,000": {"except": {"productId": ["a"] * 1001}},
        "pins[1].slot is also that of pins[0]": {"pins": [a | {"until": "2027-01-02"}, b | {"from": "2027-01-01"}]},
        "pins[1].productId is also that of pins[0]": {"pins": [a, a | {"slot": 2}]},
        "pins[0].slot must be 1 to 12": {"pins": [a | {"slot": 13}]},
        "pins[0].slot is required": {"pins": [{"productId": "a"}]},
        "pins[0].until must be after": {"pins": [a | {"from": "2027-01-01", "until": "2027-01-01"}]},
        "pins[0].from must be a date": {"pins": [a | {"from": "Friday"}]},
        "where, except, pins and boosts may together": {"where": {"attributes": {"a": ["x" * 2000] * 200}}},
    }
    for message, rules in cases.items():
        for method, path in (("PUT", f"{ADMIN}/home"), ("POST", f"{ADMIN}/preview")):
            status, text = refusal(shop.api.call, method, path, rules)
            assert status == 400 and text.startswith(message), text
    assert refusal(put, shop, "a b", {})[1].startswith("name must be")
    assert put(shop, "home", {"pins": [a | {"until": "2027-01-01"}, b | {"from": "2027-01-01"}]})["version"] == 1
    assert refusal(shop.api.get, f"{PUBLIC}/home", period="daily") == (400, "period is unknown")
    assert refusal(shop.api.get, f"{PUBLIC}/home%20")[0] == 404


def test_the_commands(stocked):
    def run(*words, status=0, **options):
        result = CliRunner().invoke(rankdeck, ["shelf", *words], env=stocked.env, **options)
        assert result.exit_code == status, (result.output, result.exception)
        return str(result.exception) if status == 1 else result.stdout

    def rules():
        return json.loads(run("show", "home", "--rules"))

    original = rules()
    assert "<b>[sponsored]" in run("show", "home") and "where.maxPrice=50" in run("list")
    assert run("why", "home", "card").startswith("card is not on home. It is in Gift cards")
    previewed = run("set", "home", "size=2", "where.brand=A", "--preview", "--json")
    assert marked(json.loads(previewed)["data"]) == "a1 ad*" and rules() == original

    words = "where.brand=A", "where.brand=B", "where.max-price=", "except.attributes.fit=slim", "fill=7d,parent"
    assert "To undo: rankdeck shelf set home --version 1" in run("set", "home", *words)
    assert rules() == original | {
        "where": {"brand": ["A", "B"]},
        "except": {"category": ["Gift cards"], "attributes": {"fit": ["slim"]}},
        "fill": [{"period": "7d", "category": "parent"}],
    }
    assert "pins[1].slot is also" in run("pin", "home", "b1", "--slot", "2", status=1)
    run("pin", "home", "ad", "--slot", "3", "--until", "2030-01-01")
    assert [pin["slot"] for pin in rules()["pins"]] == [3]
    run("unpin", "home", "ad")
    assert "has no pin for ad" in run("unpin", "home", "ad", status=1)
    assert "--version 4" in run("delete", "home") and "deleted" in run("history", "home")
    run("set", "home", "--version", "1")
    stocked.catalogue({"productId": "b1", "hidden": True})
    for product, warning in {"b1": "b1 is hidden", "da": "da is not in the catalogue", "a1": ""}.items():
        said = CliRunner().invoke(rankdeck, ["shelf", "pin", "home", product], env=stocked.env).stderr
        assert said.partition(",")[0] == warning
        run("unpin", "home", product)
    assert "already has" in run("set", "home", "--file", "-", input=json.dumps(original).encode("utf-8-sig"))


@pytest.mark.parametrize(("age", "seconds"), [(30, serving.RENEWAL_SECONDS), (59, serving.FIRST_SECONDS)])
def test_a_reader_waits_longer_for_a_copy_that_is_about_to_be_stale(shop, age, seconds):
    service = serving.Shelves(None, shop.stores.ledger, None)
    found = ShelfLookup(True, True, False, True, ShelfCopy([], "daily", "default", shop.clock() - age), {})
    assert service._deadline(ShelfKey("home"), found, has_slot=True, arrived_at=0) == seconds
