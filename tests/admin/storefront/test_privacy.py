"""What the public and viewers are not shown."""

import json

import httpx
import pytest

from loadtest.installation import eventually, free_port
from rankdeck.boards.snapshots import name_of
from rankdeck.errors import StoreDown
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.ops import dead_letters

PUBLIC = ["rankings", "rankings?category=Home", "rankings?cursor=start", "products?ids=a,b", "products/a"]
PUBLIC += ["shelves/home", "shelves/home?category=Home"]
UNLISTED = {
    "draft": {"active": False},
    "banned": {"hidden": True},
    "sold-out": {"inStock": False},
    "draft-size": {"parentId": "draft"},
    "secret-size": {"parentId": "a", "hidden": True},
}


@pytest.fixture
def shop(new_shop):
    shop = new_shop(public_scores=None, cors_origins="https://shop.example")
    del shop.values["public_scores"]
    shop.record([shop.act("view", product) for product in ["a", "a", "b", *UNLISTED]])
    return shop


def stock(shop):
    listed = {"a": {"category": "Home"}, "a-size": {"parentId": "a"}}
    shop.catalogue(*({"productId": key, "productName": key} | rest for key, rest in (listed | UNLISTED).items()))
    shop.api.call("PUT", "/admin/v1/shelves/home", {})


def token(shop, role):
    return {"Authorization": f"Bearer {shop.values[f'{role}_token']}"}


def scores(answer):
    assert answer.status_code == 200
    data = json.loads(answer.text)["data"]
    assert data
    return {item["score"] for item in (data if isinstance(data, list) else [data])}


def test_the_real_server_gives_scores_only_to_staff_until_they_are_made_public(shop):
    shop.serve("aggregator").start("api")
    stock(shop)
    strangers = [{}, {"Origin": "https://shop.example"}, {"Authorization": "Bearer wrong"}]
    with httpx.Client(base_url=f"{shop.settings.client_url}/api/v1/", trust_env=False) as http:
        for path in PUBLIC:
            eventually(lambda path=path: scores(http.get(path)))
            for role, stranger in zip(("viewer", "operator", "viewer"), strangers, strict=True):
                own, public = http.get(path, headers=stranger | token(shop, role)), http.get(path, headers=stranger)
                assert None not in scores(own) and own.headers["Cache-Control"] == "private, no-cache"
                assert scores(public) == {None} and "Authorization" in public.headers["Vary"]
            assert scores(http.get(path, headers=token(shop, "ingest"))) == {None}
        tag = http.get("rankings", headers=token(shop, "viewer")).headers["ETag"]
        assert http.get("rankings", headers={"If-None-Match": tag}).status_code == 200
        first = http.get("rankings?cursor=start&size=1", headers=token(shop, "viewer"))
        assert scores(http.get("rankings", params={"cursor": first.json()["meta"]["next"]})) == {None}

        shop.api.call("PATCH", "/admin/v1/shop", {"publicScores": True})

        def all_are_public():
            assert not any(None in scores(http.get(path)) for path in PUBLIC)

        eventually(all_are_public)


def test_copies_from_mysql_and_last_good_ones_have_no_scores_for_the_public(shop, monkeypatch):
    def unreachable(*_):
        raise StoreDown("MySQL is unavailable")

    shop.configure(redis_url=f"redis://127.0.0.1:{free_port()}")
    stock(shop.serve("api"))
    http = shop.app.test_client()
    for path in PUBLIC:
        assert None not in scores(http.get(f"/api/v1/{path}", headers=token(shop, "viewer")))
        assert scores(http.get(f"/api/v1/{path}")) == {None}
    monkeypatch.setattr(Ledger, "_check_connection", unreachable)
    for path in ("rankings?_=again", "shelves/home?_=again"):
        assert None not in scores(http.get(f"/api/v1/{path}", headers=token(shop, "viewer")))
        assert scores(http.get(f"/api/v1/{path}")) == {None}


def test_a_cursor_does_not_confirm_a_guess_at_its_snapshot(shop):
    cursor = shop.serve("api").api.get("/api/v1/rankings", cursor="start", size=1).meta["next"]
    name = cursor.partition(".")[0]
    assert name_of(shop.app.extensions["rankdeck"].scrolls.store.get(name)) != name


@pytest.mark.parametrize("roles", [["api"], ["api", "aggregator"]])
def test_a_product_that_may_not_be_listed_is_answered_as_an_unknown_id(shop, roles):
    stock(shop.serve("api"))
    if "aggregator" in roles:
        shop.serve("aggregator").job("rebuild")
    http = shop.app.test_client()

    def answer(address, product):
        reply = http.get(f"/api/v1/{address}{product}")
        body = json.loads(reply.text.replace(product, "ID"))
        return reply.status_code, body["meta"] | {"asOf": None}, body.get("data")

    for product in UNLISTED:
        for address in ("products/", "products?ids=b,"):
            assert answer(address, product) == answer(address, "never-seen")
        assert http.get(f"/api/v1/products/{product}", headers=token(shop, "viewer")).json["data"]["productName"]
    assert answer("products/", "draft")[0] == 404
    assert [item["productName"] for item in http.get("/api/v1/products?ids=a-size,a").json["data"]] == ["a", "a"]


def test_with_catalogue_only_the_public_does_not_learn_which_other_ids_were_counted(shop):
    shop.configure(catalogue_only="true")
    http = shop.serve("api").app.test_client()
    assert http.get("/api/v1/products/b").status_code == 404
    assert http.get("/api/v1/products/b", headers=token(shop, "viewer")).status_code == 200


def test_a_viewer_sees_no_part_of_a_dead_letter(shop):
    email = "ann@mail.example"
    headers = json.dumps({"from": email})
    letter = dead_letters.Letter(f"quantity must be a number: '{email}'", email.encode(), "t", "id", 0, 0, 0, headers)
    with shop.stores.ledger.change():
        dead_letters.add(shop.stores.ledger, [letter])
    viewer = shop.serve("api").client("viewer")
    for path in ("/admin/v1/dead-letters", "/admin/v1/dead-letters/1"):
        assert str(shop.api.get(path)).count(email) == 2
        assert email not in str(viewer.get(path)) and "quantity must be a number" in str(viewer.get(path))
    shop.values["token"] = shop.values["viewer_token"]
    assert "only to an operator" in shop.run("dead-letters", "list", 1).stdout
