import json

from tests.console.conftest import NARROW, asked_jobs


def weights_of(shop):
    return {formula["name"]: formula["weights"] for formula in shop.api.get("/admin/v1/formulas").data}


async def test_an_edited_sorted_set_is_noticed_checked_and_repaired(stocked, console):
    async with console() as operator:
        await operator.press("4")
        await operator.sees("No drift in")
        stocked.redis.zadd(stocked.daily_key(), {"1": 999})
        await operator.press("1")
        await operator.sees("999.0", "is not the ledger's")
        await operator.press("4", "c")
        await operator.confirm("rankdeck drift", "not repaired")
        await operator.press("escape")
        await operator.sees("press 4, then r", "1 wrong", "Coat", "999", "too high")
        await operator.press("c")
        await operator.confirm("rankdeck drift", "not repaired")
        await operator.press("r")
        await operator.confirm("rankdeck drift --repair", ": repaired")
        await operator.press("escape", "a")
        await operator.confirm("rankdeck aggregate", "Wrote 6 rows")
        await operator.press("escape")
        await operator.sees("1 repaired", without=["press 4"])
    assert stocked.redis.zscore(stocked.daily_key(), "1") == 0.6


async def test_a_stopped_worker_shows_as_lag_with_what_to_do(stocked, console):
    async with console(NARROW) as operator:
        await operator.press("2")
        await operator.sees("Lag · 0 messages", "worker", "aggregator", "✓ Kafka up")
        stocked.halt("worker")
        stocked.emit([stocked.act("view", "1") for _ in range(30)])
        await operator.sees("Lag · 30 messages", "BEHIND", "start rankdeck worker", "✗ not running")
        stocked.serve("worker")
        await operator.sees("Lag · 0 messages", "LIVE", without=["start rankdeck worker"])


async def test_duplicates_are_counted_and_an_event_is_looked_up(stocked, console):
    act = stocked.act("order", "2", quantity=2, cents=150_000, user="bo")._replace(id="a/b?c")
    stocked.emit([act, act])
    async with console() as operator:
        await operator.press("3")
        await operator.sees("Applied · 7", "Duplicate · 1", "Ignored · 0", "7 ids", "a/b?c")
        await operator.press("enter")
        await operator.sees("Applied once", "2 × 2 for 3,000")
        await operator.press("escape", "/", *"q1", "enter")
        await operator.sees("q1", "no such event is remembered")


async def test_dead_letters_are_shown_by_cause_replayed_and_discarded(stocked, console):
    def wished(n):
        return json.dumps({"eventId": f"w{n}", "eventType": "WISHED", "productId": "3"}).encode()

    unnamed = [json.dumps({"eventId": n, "eventType": "VIEW"}).encode() for n in range(3)]
    stocked.send([*map(wished, range(5)), *unnamed, b"\xff not json"])
    async with console() as operator:
        await operator.sees("Dead letters (9)")
        await operator.press("5")
        await operator.sees("eventType is unknown", "productId is missing", '"eventType": "WISHED"')
        await operator.press("x")
        await operator.sees("the 5 dead letters")
        await operator.press("escape", "tab", "x")
        await operator.confirm("rankdeck dead-letters discard", "Discarded 1 dead letter")

        stocked.halt("aggregator")
        stocked.configure(event_types="WISHED=like")
        stocked.serve("aggregator")
        await operator.press("escape", "r")
        await operator.confirm("rankdeck dead-letters replay", "4 applied, 4 still rejected")
        await operator.press("escape", "shift+tab")
        await operator.is_on("productId is missing")
        await operator.press("x")
        await operator.confirm("rankdeck dead-letters discard --cause", "Discarded 3 dead letters")
        await operator.press("escape")
        await operator.sees(r"\xff not json")
        await operator.press("x", "a")
        await operator.confirm("rankdeck dead-letters discard --all", "Discarded 1 dead letter")
        await operator.press("escape")
        await operator.sees("No dead letters")
    stocked.shows([("3", 1.0), ("1", 0.6), ("2", 0.4)])


async def test_weights_are_previewed_applied_reverted_copied_and_deleted(stocked, console):
    stocked.record([stocked.act("view", "3")])
    usual = weights_of(stocked)["default"]
    async with console() as operator:
        await operator.press("6")
        await operator.sees("Weights · default", "edit a weight to compare")
        await operator.press("enter", "q")
        await operator.sees("view must be a number")
        await operator.press("backspace", "7")
        await operator.sees("was 0.1", "▲2", "7.2", "3 of the top 3 move")
        assert weights_of(stocked) == {"default": usual}

        await operator.press("enter")
        await operator.confirm("rankdeck formula set default view=7 like=0.2", "version 2")
        stocked.shows([("3", 7.2), ("1", 0.6), ("2", 0.4)])
        await operator.press("escape")
        await operator.is_on("default", "v2")
        await operator.press("n", *"viewed", "enter")
        await operator.confirm("rankdeck formula set viewed view=7", "viewed is now at version 1")
        await operator.press("escape")
        await operator.sees("Weights · viewed")
        await operator.press("p", *"weekly", "enter")
        await operator.sees("Proposed · Weekly")
        await operator.press("x")
        await operator.confirm("rankdeck formula delete viewed", "viewed is deleted")
        await operator.press("escape")
        await operator.sees("Weights · default")
        await operator.press("u", "enter")
        await operator.confirm("rankdeck formula set default view=0.1", "version 3")
    assert weights_of(stocked) == {"default": usual}


async def test_jobs_show_voids_after_a_dry_run_and_restore_them(stocked, console):
    async with console() as operator:
        await operator.press("7")
        await operator.sees("with scheduled runs", "daily at 23:50", "update-products")
        await operator.press("v", "enter")
        await operator.sees("Fill in at least one field")
        await operator.press("down", "down", *"soon", "enter")
        await operator.sees("from must be a date")
        await operator.press("escape", "v", *"nobody", "enter")
        await operator.sees("No kept event matches")
        await operator.press("e", *"ann", "enter")
        await operator.sees("Voids 6 events")
        await operator.confirm("rankdeck void --user ann", "Voided 6 events")
        await operator.press("escape")
        await operator.is_on("void", "Voided 6 events")
        await operator.sees("without scheduled runs", "userId=ann")
        await operator.press("u")
        await operator.confirm("rankdeck restore", "Restored 6 events")
        await operator.press("escape", "s")
        await operator.sees("with scheduled runs", "Nothing had expired")
    assert [kind for kind, params in asked_jobs(stocked) if not params.get("dryRun")] == ["void", "restore"]
    stocked.shows([("1", 0.6), ("2", 0.4), ("3", 0.2)])


async def test_a_waiting_job_is_cancelled(shop, console):
    shop.serve("api")
    number = shop.submit("rebuild")
    async with console(NARROW) as operator:
        await operator.press("7")
        await operator.is_on("rebuild", "Waiting")
        await operator.press("x")
        await operator.confirm(f"rankdeck jobs {number} --cancel", "is cancelled")
        await operator.press("escape")
        await operator.is_on("rebuild", "Cancelled")
        await operator.press("x")
        await operator.sees("Select a job that is")
