import json

import httpx
import pytest

from admin.web import visitors
from loadtest.installation import eventually
from rankdeck.ledger.ingest import event_packing
from rankdeck.rules.vocabulary import KIND_NAMES

ORIGIN = "https://shop.example"
BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
MUG = {"eventType": "view", "productId": "MUG"}


def stored_events(shop):
    return [event for (blob,) in shop.sql("SELECT events FROM event_batch") for event in event_packing.unpack(blob)]


@pytest.mark.parametrize("server", ["process", "thread"])
def test_a_browser_can_report_what_it_does_and_nothing_more(new_shop, server):
    shop = new_shop(cors_origins=ORIGIN, country_header="CF-IPCountry", event_types="like=order")
    shop.start("api") if server == "process" else shop.serve("api")
    shop.serve("worker").catalogue({"productId": "MUG"})
    shop.api.call("PUT", "/admin/v1/shelves/home", {})
    shop.record([shop.act("view", "only-counted")])
    http = httpx.Client(base_url=shop.settings.client_url, headers={"Origin": ORIGIN, "User-Agent": BROWSER})

    def post(body, address="192.0.2.1", **headers):
        content = body if isinstance(body, bytes) else json.dumps(body)
        return http.post("/api/v1/collect", content=content, headers={"X-Forwarded-For": address, **headers})

    bad = [[MUG | {"eventType": kind}] for kind in ("order", "refund", "cancel", "unlike", "like", "")]
    bad += [[MUG] * 51, MUG, [MUG | {"productId": ""}], [{"eventType": "view"}], [MUG | {"eventType": "click"}]]
    bad += [b"", b"\xff", b'[{"eventType":"view","productId":"\\ud800"}]', b'[{"x":' + b"[" * 9000]
    assert [post(body).status_code for body in bad] == [400] * len(bad)
    assert post(b" " * 16385).status_code == 413
    assert post([MUG], Origin="https://shop.example.evil.example").status_code == 403

    forged = MUG | {"userId": "ann", "eventId": "1", "occurredAt": "2001-01-01T00:00:00Z", "country": "FR", "price": 9}
    answers = [
        post([forged, MUG | {"productId": "invented"}], "198.51.100.7, 192.0.2.1", **{"CF-IPCountry": "DE"}),
        post([MUG | {"productId": "only-counted"}], "192.0.2.1:5123, 127.0.0.1"),
        post([MUG | {"eventType": "cart"}], "2001:db8:0:1::1"),
        post([MUG | {"eventType": "click", "shelf": "home", "slot": 2}], "2001:db8:0:1:ffff::2"),
        post([MUG], **{"User-Agent": "Googlebot/2.1 (+http://www.google.com/bot.html)"}),
    ]
    assert [(answer.status_code, answer.json()["data"]["accepted"]) for answer in answers] == [(202, 1)] * 4 + [
        (202, 0)
    ]
    assert answers[0].headers["Access-Control-Allow-Origin"] == ORIGIN
    shop.counts(applied=5, rejected=0)
    events = {(KIND_NAMES[each.kind], each.lines[0][0]): each for each in stored_events(shop) if each.topic}
    first, same_address, cart, click = (
        events[key] for key in [("view", "MUG"), ("view", "only-counted"), ("cart", "MUG"), ("click", "MUG")]
    )
    assert first.user == same_address.user != cart.user == click.user and "192" not in first.user.split(".")
    assert (first.country, same_address.country, click.shelf, click.slot) == ("DE", None, "home", 2)
    assert first.id != "1" and first.user != "ann" and abs(first.at / 1e6 - shop.clock()) < 600

    flood = [post([MUG] * 50, f"198.51.100.{n}, 192.0.2.66").status_code for n in range(13)]
    assert flood == [202] * 12 + [429] and post([MUG], "192.0.2.67").status_code == 202


def test_only_trusted_proxies_are_believed(new_shop):
    shop = new_shop(trusted_proxies="10.0.0.0/8").serve("api")
    services = shop.app.extensions["rankdeck"]
    for peer, forwarded, expected in [
        ("127.0.0.1", "192.0.2.1", "127.0.0.1"),
        ("10.0.0.1", "198.51.100.1, 192.0.2.1, 10.2.2.2", "192.0.2.1"),
        ("::ffff:10.0.0.1", "[2001:db8::1]:443", "[2001:db8::1]:443"),
        ("10.0.0.1", "192.0.2.1, unknown", "10.0.0.1"),
    ]:
        assert visitors.address_behind(peer, forwarded, services) == expected


def test_origins_set_in_the_admin_apply_without_a_restart(shop):
    http = shop.serve("api").app.test_client()

    def answers():
        headers = {"Origin": ORIGIN}
        allowed = http.get("/api/v1/segments", headers=headers).headers.get("Access-Control-Allow-Origin")
        return http.post("/api/v1/collect", data="[]", headers=headers).status_code, allowed

    assert answers() == (403, None)
    shop.app.extensions["rankdeck"].integrations.put("cors_origins", f"https://m.shop.example,{ORIGIN}", "test")
    assert eventually(answers) == (202, ORIGIN)
