import os
from datetime import timedelta

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from console.client import Refused, path_part
from loadtest.installation import eventually
from loadtest.recount import recount
from loadtest.workload import Workload


def test_posted_events_are_counted_once_and_can_be_looked_up(shop):
    shop.serve()
    sale = {"eventId": "a/b 한", "type": "order", "productId": 1, "price": 0.1, "quantity": 3, "userId": 7}
    for body in (sale, [sale, sale | {"eventId": 2}]):
        shop.client("ingest").call("POST", "/api/v1/events", body)
    shop.counts(applied=2, duplicate=1)
    event = shop.api.get(f"/admin/v1/events/{path_part(sale['eventId'])}").data
    assert event["lines"] == [{"productId": "1", "quantity": 3, "amount": 0.3}]
    assert (event["topic"], event["userId"]) == (f"{shop.name}-events", "7")
    assert shop.status()["dedupe"]["recentDuplicates"][0]["eventId"] == sale["eventId"]
    with pytest.raises(Refused, match="no such event"):
        shop.api.get("/admin/v1/events/other")


def test_formulas_are_versioned_limited_and_audited(shop):
    acts = shop.record(Workload(7, 30).acts(300, shop.now, days=12))
    shop.serve("aggregator", "api")
    past = shop.today - timedelta(9)
    for weights in ({"view": 1}, {"like": 2, "carryOver": 0.5}):
        shop.api.call("PUT", "/admin/v1/formulas/default", weights)
        for day in (shop.today, past):
            shop.shows(recount(acts, "daily", day, weights=weights), date=day)
    assert [row["version"] for row in shop.api.get("/admin/v1/formulas/default/versions").data] == [3, 2, 1]
    change = shop.api.get("/admin/v1/audit").data[0]
    assert (change["before"]["view"], change["after"]["like"], change["actor"].split()[0]) == (1, 2, "operator")

    for number in range(7):
        shop.api.call("PUT", f"/admin/v1/formulas/f{number}", {"view": 1})
    with pytest.raises(Refused, match="at most 8"):
        shop.api.call("PUT", "/admin/v1/formulas/ninth", {"view": 1})
    shop.shows(recount(acts, "daily", shop.today, weights={"view": 1}), formula="f0")
    shop.api.call("DELETE", "/admin/v1/formulas/f0")

    def gone():
        assert shop.app.test_client().get("/api/v1/rankings?formula=f0").status_code == 404

    eventually(gone)


def test_explain_and_history_show_where_a_score_comes_from(shop):
    now = shop.now
    acts = [shop.act("view", "1", now) for _ in range(10)] + [shop.act("order", "1", now, quantity=2, cents=12500_00)]
    shop.record([*acts, shop.act("like", "1", now - timedelta(1))])
    shop.serve("aggregator", "api")
    why = shop.api.get("/admin/v1/explain", productId=1).data
    assert (why["rank"], why["score"]) == (1, 2.77)
    assert [tuple(part.values()) for part in why["parts"]] == [
        ("view", 10, 0.1, 1.0),
        ("like", 0, 0.2, 0),
        ("amount", 25000, 0.00007, 1.75),
        ("carryOver", 0.2, 0.1, 0.02),
    ]
    hours = shop.api.get("/admin/v1/history", productId=1, hours=25, hour=now.hour).data
    assert [hour["score"] for hour in hours] == [0.2, *[0] * 23, 2.75]


def test_a_preview_ranks_under_other_weights_and_changes_nothing(shop):
    shop.record([shop.act("view", "seen") for _ in range(5)] + [shop.act("like", "liked"), shop.act("cart", "wanted")])
    shop.serve("aggregator", "api")
    body = {"weights": {"like": 1, "cart": 3}}
    preview = eventually(lambda: shop.client("viewer").call("POST", "/admin/v1/preview", body).data)
    assert [(item["productId"], item["score"], item["currentRank"]) for item in preview] == [
        ("wanted", 3, None),
        ("liked", 1, 2),
    ]
    shop.shows([("seen", 0.5), ("liked", 0.2)])


def test_search_finds_hidden_and_uncatalogued_products(shop):
    shop.record([shop.act("view", "1"), shop.act("view", "loose")])
    shop.serve("api").catalogue(
        {"productId": 1, "productName": "100% Linen"}, {"productId": 2, "productName": "LINEN 셔츠", "hidden": True}
    )

    def found(**query):
        return [(item["productId"], item["rank"]) for item in shop.api.get("/admin/v1/products", **query).data]

    assert found(q="linen") == [("1", 2), ("2", None)]
    assert found(q="%") == [("1", 2)]
    assert found(q="셔츠") == found(hidden=True) == [("2", None)]
    assert found(q="loose") == [("loose", 1)]


def test_dead_letters_are_grouped_paged_and_discarded(shop):
    shop.serve("worker", "api").send([b'{"type":"A"}', b'{"type":"B"}', b'{"type":"C"}', b"\xff" * 9000])
    shop.counts(rejected=4)
    types, junk = shop.api.get("/admin/v1/dead-letters/causes").data
    assert (types["letters"], junk["letters"]) == (3, 1)
    (letter,) = shop.api.get("/admin/v1/dead-letters", cause=junk["cause"]).data
    assert (letter["bytes"], shop.api.get(f"/admin/v1/dead-letters/{letter['id']}").data["payload"]) == (
        9000,
        "\\xff" * 9000,
    )
    assert len(shop.api.get("/admin/v1/dead-letters", page=2, size=3).data) == 1
    assert shop.api.call("DELETE", "/admin/v1/dead-letters", cause=types["cause"]).data == {"discarded": 3}
    assert shop.api.call("DELETE", f"/admin/v1/dead-letters/{letter['id']}").data == {"discarded": 1}
    assert (shop.status()["deadLetters"], shop.status()["events"]["rejected"]) == (0, 4)


@pytest.mark.parametrize(("setting", "lowered_by"), [({}, 5), ({"api_nice": "0"}, 0)])
def test_request_threads_have_a_lower_priority_than_the_publisher_on_a_shared_host(shop, setting, lowered_by):
    shop.configure(**setting)
    serving = psutil.Process(shop.start("api").pid).children()
    threads = [thread.id for process in serving for thread in process.threads()]
    usual = os.nice(0)
    assert {process.nice() for process in serving} == {usual}
    assert max(os.getpriority(os.PRIO_PROCESS, thread) for thread in threads) == min(usual + lowered_by, 19)


def test_metrics_count_requests_over_all_processes(shop):
    shop.configure(api_workers="2")
    shop.start("api")
    shop.record([shop.act("view", "1")])
    shop.emit([shop.act("view", "1")])
    for _ in range(20):
        client = shop.client("viewer")  # a new connection, which either process may get
        eventually(lambda client=client: client.get("/api/v1/rankings"))
    families = text_string_to_metric_families(client._http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]

    def total(name, **labels):
        return sum(s.value for s in samples if s.name == f"rankdeck_{name}" and labels.items() <= s.labels.items())

    assert total("request_seconds_count", route="/api/v1/rankings", status="200") == 20
    assert (total("messages_total", outcome="applied"), total("lag_messages"), total("stale")) == (1, 1, 1)


def test_status_names_a_full_disk_first(shop, monkeypatch):
    assert "disk-full" not in shop.serve("api").status()["problemCodes"]
    monkeypatch.setattr("admin.services.disks.MIN_FREE_BYTES", 1 << 80)
    status = shop.status()
    assert status["problemCodes"][0] == "disk-full" and str(shop.stack.home) in status["problems"][0]
