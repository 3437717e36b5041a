import csv
import json
import shlex
import threading
from datetime import datetime, timedelta

import pytest
from click.testing import CliRunner

from console import export
from console.client import Refused, Reply
from console.commands.shared import base, job_runner
from console.equivalents import discard_command, formula_command, hide_command, job_command
from console.formatting import text
from loadtest.installation import eventually
from rankdeck.__main__ import rankdeck
from rankdeck.errors import RankdeckError
from rankdeck.ledger.accounts import users

AWKWARD_NAME = "[/bold] \x1b[2J\u202e:smile: 린넨"


@pytest.fixture
def run(shop):
    def invoke(line, status=0, **options):
        words = shlex.split(line.removeprefix("rankdeck "))
        result = CliRunner().invoke(rankdeck, words, env=shop.env, catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in words else result

    return invoke


@pytest.fixture
def stocked(shop):
    """Today: coat 3.0, shirt 2.0 and the uncatalogued `bot's` 0.5. Yesterday: shirt alone."""
    shop.serve("api")
    shop.catalogue(
        {"productId": "coat", "productName": "=1+1", "brandName": "Aro", "category": "Wear > Coats", "price": 12500},
        {"productId": "shirt", "productName": AWKWARD_NAME, "category": "Wear"},
    )
    views = {"coat": 30, "shirt": 19}
    shop.record([shop.act("view", product) for product, times in views.items() for _ in range(times)])
    shop.record([shop.act("view", "shirt", shop.now - timedelta(days=1)) for _ in range(10)])
    shop.bot_acts = shop.record([shop.act("view", "bot's", user="bot") for _ in range(5)])
    shop.serve("worker", "aggregator")
    shop.shows([("coat", 3.0), ("shirt", 2.0), ("bot's", 0.5)])
    shop.hold_schedule()
    return shop


def rows(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (text.printable("a\x1b[31m\n\x9b\u202e\ud800"), r"a\x1b[31m\n\x9b\u202e\ud800"),
        (text.printable("린넨 👩\u200d💻 [b]"), "린넨 👩\u200d💻 [b]"),
        ([text.score(value) for value in (4836.54, 0.000125, 0, None)], ["4,836.5", "0.000125", "0.0", "–"]),
        ([text.number(value) for value in (1200, 0.00007, 0)], ["1,200", "0.00007", "0"]),
        ([text.count(n, "entry", "entries") for n in (1, 1200)], ["1 entry", "1,200 entries"]),
        ([text.age(s) for s in (0.42, 40, 200, 18000, 200000)], ["0.4 s", "40 s", "3 min", "5 h", "2 d"]),
        ([text.movement(2, before) for before in (5, 1, 2, None)], ["▲3", "▼1", "=", "new"]),
        (
            text.board_title({"period": "weekly", "from": "2026-03-30", "to": "2026-04-05"}),
            "Weekly · 30 Mar–5 Apr 2026",
        ),
        (text.job_outcome({"state": "failed", "error": "no\nway"}), r"Failed: no\nway"),
        (text.job_outcome({"state": "failed", "error": "stopped", "cancelled": True}), "Cancelled"),
        (text.job_duration({"startedAt": None, "finishedAt": "2026-04-15T10:00:00+09:00"}), None),
        (job_command({"kind": "purge", "beforeUpgrade": True}), "rankdeck jobs --purge --before-upgrade"),
    ],
)
def test_values_read_as_plain_words(shown, expected):
    assert shown == expected


def test_boards_are_shown_with_users_text_as_text(stocked, run):
    eventually(lambda: assert_equal(run("top --json")["data"][1]["previousRank"], 1))
    assert rows(run("top"))[2:] == [
        "1 new coat =1+1 Aro 3.0",
        r"2 ▼1 shirt [/bold] \x1b[2J\u202e:smile: 린넨 2.0",
        "3 new bot's 0.5",
    ]
    assert run("top --size 1 --page 2 --json")["data"][0]["productName"] == AWKWARD_NAME
    assert [item["productId"] for item in run("top --period 7D --category 'Wear>Coats' --json")["data"]] == ["coat"]
    assert "rankdeck segments" in run("top --brand Nobody").stdout
    assert {"views 19 0.1 1.9", "carry-over 1 0.1 0.1", "score 2"} <= set(rows(run("explain shirt")))
    assert sum(hour["views"] for hour in run("history shirt --hours 30 --json")) == 29
    assert any(row.endswith("30 0 0 0 0 3.0 " + "█" * 20) for row in rows(run("history coat")))
    assert rows(run("find ARO"))[1:] == ["1 coat =1+1 Aro Wear > Coats 3.0"]
    assert {"Wear 2", "Wear > Coats 1", "Aro 1"} <= set(rows(run("segments")))
    assert "User bot" in rows(run(f"event {stocked.bot_acts[0].id}"))
    assert run("imports").stdout == "No imports here.\n"


def assert_equal(found, expected):
    assert found == expected


def test_an_export_opens_safely_in_a_spreadsheet(stocked, run, tmp_path):
    assert run("top --csv board.csv --json")["products"] == 3
    assert (tmp_path / "board.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    table = list(csv.DictReader((tmp_path / "board.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["rank"], row["productName"], row["price"], row["score"]) for row in table] == [
        ("1", "'=1+1", "12500", "3"),
        ("2", text.printable(AWKWARD_NAME), "", "2"),
        ("3", "", "", "0.5"),
    ]
    with pytest.raises(RankdeckError, match=r"cannot write nowhere/board\.csv"):
        run("top --csv nowhere/board.csv")


def test_an_export_has_each_product_once_though_the_board_moves_and_is_busy(monkeypatch):
    scores = {f"p{n}": 1000.0 - n for n in range(250)}

    class MovingBoard:
        calls = 0

        def get(self, _path, page, size, **_):
            self.calls += 1
            if self.calls == 2:
                scores["p200"] = 5000.0
                raise Refused(503, "the board is being computed")
            ranked = sorted(scores, key=scores.get, reverse=True)[(page - 1) * size : page * size]
            items = [{"productId": product, "score": scores[product], "previousRank": 1} for product in ranked]
            return Reply(items, {"to": "2026-04-15", "total": len(scores), "previousReady": True, "stale": False})

    monkeypatch.setattr("console.client.RETRY_SECONDS", 0)
    items = export.whole_board(MovingBoard(), {}).data
    assert [(item["rank"], item["productId"]) for item in items] == list(
        enumerate(sorted(scores, key=scores.get, reverse=True), 1)
    )


def test_the_equivalent_command_makes_the_same_request(shop, run):
    shop.serve("api")
    shop.api.call("PUT", "/admin/v1/formulas/other", {"view": 1})
    where = {
        "from": "2026-04-15 10:00",
        "to": "2026-04-16T00:00:00Z",
        "productId": "--it's $HOME",
        "userId": "사용자 1",
    }
    bodies = [
        {"kind": "rebuild"},
        {"kind": "rebuild", "period": "hourly", "date": "2026-04-15", "hour": 0, "formula": "other", "brand": None},
        {"kind": "rebuild", "period": "7d", "category": "Home > Lamps", "brand": "A & B"},
        {"kind": "carry-over", "date": "2026-04-15", "rate": 0},
        {"kind": "carry-over", "rate": 0.000001},
        {"kind": "aggregate", "period": "weekly", "date": "20260415"},
        {"kind": "drift-check"},
        {"kind": "drift-check", "repair": True},
        {"kind": "replay-dead-letters"},
        {"kind": "purge"},
        {"kind": "void", "where": where, "dryRun": True},
        {"kind": "void", "where": {"topic": "orders", "importId": 3}},
    ]
    for body in [*bodies, {"kind": "restore", "jobId": 2 * len(bodies)}]:
        direct = shop.api.call("POST", "/admin/v1/jobs", body).data
        typed = run(f"{job_command(body)} --no-wait --json")
        assert (typed["kind"], typed["params"]) == (direct["kind"], direct["params"])


def test_jobs_report_their_outcomes_and_drift_exits_1(stocked, run):
    assert run("rebuild --period daily").stdout.startswith(f"Rebuilt daily {stocked.today}: 3 products")
    assert "with carry-over rate 0.5: 3 products" in run("carry-over --rate 0.5").stdout
    assert run("aggregate --period monthly").stdout.startswith("Wrote 3 rows for monthly")
    assert run("drift").stdout.startswith("No drift in")
    assert run("jobs --purge").stdout.startswith("Nothing had expired")

    stocked.redis.zadd(stocked.daily_key(), {"coat": 99})
    found = run("drift", status=1)
    assert f"daily {stocked.today} coat =1+1 99 3" in rows(found)
    assert run("drift --repair --json", status=1)["result"]["repaired"]
    clean = run("drift --json")
    assert "Job rankdeck drift" in rows(run(f"jobs {clean['id']}"))
    assert len(run("jobs --requested --kind drift-check --json")) == 4
    assert "Drift in 1 of" in run("jobs").stdout


def test_a_void_asks_at_a_terminal_and_says_how_to_undo(stocked, run, monkeypatch):
    before = stocked.board()
    assert "5 bot" in rows(run('void --product "bot\'s" --dry-run'))
    monkeypatch.setattr(base, "at_terminal", lambda: True)
    with pytest.raises(RankdeckError, match="nothing was changed"):
        run("void --user bot", input="n\n")
    assert run("void --user nobody").stdout.startswith("No kept event matches")
    assert stocked.board() == before

    done = run("void --user bot", input="y\n")
    assert "Would void 5 events" in done.stdout
    stocked.shows(before[:2])
    assert run(done.stdout.partition("To undo: ")[2]).stdout.startswith("Restored 5 events")
    stocked.shows(before)

    voided = run("void --user bot --yes --json")["id"]
    stocked.sql("UPDATE operator_job SET started_at = started_at - INTERVAL 30 DAY WHERE id = %s", voided)
    assert run(f"restore {voided}", status=1).stdout.startswith("Failed: ")
    assert "Say which events" in run("void --yes", status=2).stderr


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("jobs --cancel", "needs a job's ID"),
        ("jobs --before-upgrade", "goes with --purge"),
        ("jobs 1 --purge", "takes no ID"),
    ],
)
def test_options_of_jobs_that_do_not_fit_together_are_refused(line, complaint):
    result = CliRunner().invoke(rankdeck, line)
    assert (result.exit_code, complaint in result.stderr) == (2, True)


def test_hiding_refuses_a_mistyped_id_and_can_be_undone(stocked, run):
    before = stocked.board()
    with pytest.raises(RankdeckError, match="'caot' is neither catalogued nor counted"):
        run("hide shirt caot")
    assert run("find --hidden --json") == []
    run(hide_command("bot's"))
    run("hide coat")
    stocked.shows([("shirt", 2.0)])
    assert "Rank none: it is hidden" in rows(run("explain coat"))
    run('unhide coat "bot\'s"')
    stocked.shows(before)
    assert '{"coat": {"hidden": false}} → {"coat": {"hidden": true}}' in run("audit").stdout


def test_formulas_are_previewed_set_and_reverted(stocked, run):
    assert rows(run("formula preview view=1 carry-over=1"))[2].startswith("1 1 = coat")
    assert [item["score"] for item in run("formula preview view=1 carryOver=1 --json")] == [30, 29, 5]
    usual = run("formula list --json")[0]["weights"]
    undo = run("formula set default view=2").stdout.partition("To undo: ")[2].strip()
    assert undo == formula_command("default", usual)
    stocked.shows([("coat", 60), ("shirt", 38), ("bot's", 10)])
    run(undo)
    assert [version["weights"]["view"] for version in run("formula history default --json")] == [0.1, 2, 0.1]
    run("formula set likes like=1")
    run(formula_command("likes", None))
    assert [row.split()[0] for row in rows(run("formula list"))[1:]] == ["default"]
    for wrong, complaint in [("x veiw=1", "with one of view"), ("x view=1 view=2", "twice"), ("view=1 like=2", "name")]:
        assert complaint in run(f"formula set {wrong}", status=2).stderr
    with pytest.raises(RankdeckError, match="view must be"):
        run("formula set default view=0,1")


def test_dead_letters_are_listed_replayed_and_discarded(shop, run, monkeypatch):
    shop.serve()
    shop.send([b"\x1b[2J\xff", b"{", b"[]", b'{"type": "wished", "productId": 1}', b'{"type": "view"}'])
    shop.counts(rejected=5)
    listed = run("dead-letters list")
    assert "2 the message is not JSON" in rows(listed)
    assert r"\x1b[2J\xff" in listed.stdout
    assert run("dead-letters replay").stdout.startswith("Replayed 5 dead letters: 5 still rejected")
    assert "Give one of" in run("dead-letters discard", status=2).stderr
    with pytest.raises(RankdeckError, match="could be any of"):
        run("dead-letters discard --cause json")

    assert run(f"{discard_command(cause='the message is not JSON')} --json") == {"discarded": 2}
    [wished] = run("dead-letters list --cause unknown --json")
    assert '{"type": "wished", "productId": 1}' in rows(run(f"dead-letters list {wished['id']}"))
    assert run(discard_command(wished["id"])).stdout == "Discarded 1 dead letter.\n"
    monkeypatch.setattr(base, "at_terminal", lambda: True)
    assert "Permanently discard 2 dead letters?" in run(discard_command(), input="y\n").stderr
    assert run("dead-letters list --json") == []


def test_a_missing_aggregator_is_reported_and_status_exits_1(shop, run, monkeypatch):
    shop.serve("api", "worker")
    assert "Problem: No aggregator is running" in run("status", status=1).stdout
    assert "stale" in run("top").stderr
    assert "No aggregator is running" in run("rebuild --no-wait").stderr
    with pytest.raises(RankdeckError, match=r"still queued after 0\.3 s, because no aggregator is running; job 2"):
        run("rebuild --timeout 0.3")

    monkeypatch.setattr(job_runner, "STALL_SECONDS", 0)
    remark_made, asking = threading.Event(), job_runner._no_aggregator
    monkeypatch.setattr(job_runner, "_no_aggregator", lambda: (asking(), remark_made.set())[0])
    threading.Thread(target=lambda: remark_made.wait(30) and shop.serve("aggregator")).start()
    followed = run("jobs 2 --wait")
    assert "Job 2 waits, because no aggregator is running" in followed.stderr
    assert "Rebuilt" in followed.stdout
    eventually(lambda: assert_equal(run("status --json")["problems"], []))


def test_waiting_for_a_job_survives_a_restart_of_the_api(shop, run, monkeypatch):
    shop.start("api")
    looking, answers = job_runner._poll_job, []

    def restarting(*arguments):
        if not answers:
            shop.end(shop.processes[0])
        elif answers == [None]:
            shop.serve("api", "aggregator")
        answers.append(looking(*arguments))
        return answers[-1]

    monkeypatch.setattr(job_runner, "_poll_job", restarting)
    assert run("rebuild --json")["state"] == "succeeded"
    assert answers[0] is None


def test_what_cannot_be_done_exits_2_with_one_line_and_no_output(shop):
    unreachable = shop.run("drift", "--json")
    shop.serve("api")
    shop.values["token"] = shop.values["viewer_token"]
    refused = shop.run("rebuild", "--json")
    for result, cause in [(unreachable, "is unreachable"), (refused, "viewer")]:
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        assert cause in result.stderr


def test_a_pin_or_a_boost_that_has_already_ended_is_pointed_out_once(shop, run):
    shop.serve("api").catalogue({"productId": "mug"})
    run("shelf set home size=4")
    assert "This pin ended" in run("shelf pin home mug --until 2020-11-30T00:00").stderr
    assert run("shelf boost home brand=Aro --factor 2 --until 2020-11-30T00:00").stderr.count("ended") == 1
    assert not run("shelf pin home mug --until 2090-11-30T00:00").stderr


def test_a_block_whose_void_is_refused_says_that_it_stands(shop, run, monkeypatch):
    def refuse(*_):
        raise Refused(403, "this takes the operator role")

    shop.serve("api")
    monkeypatch.setattr("console.commands.operations.users.run", refuse)
    with pytest.raises(RankdeckError, match="x1 is blocked, but their earlier events may still count: this takes"):
        run("block x1 --yes")
    assert [each["userId"] for each in run("blocks --json")] == ["x1"]


def test_a_job_is_cancelled_once_and_a_purge_can_reach_before_the_upgrade(shop, run):
    shop.serve("api")
    queued = run("jobs --purge --before-upgrade --no-wait --json")
    assert queued["params"] == {"beforeUpgrade": True}
    cancelled = rows(run(f"jobs {queued['id']} --cancel"))
    assert {"Job rankdeck jobs --purge --before-upgrade", f"Cancelled (job {queued['id']})"} <= set(cancelled)
    assert run(f"jobs {queued['id']} --json", status=1)["cancelled"]
    with pytest.raises(RankdeckError, match="has already ended"):
        run(f"jobs {queued['id']} --cancel")


def test_a_preset_gives_weights_that_typed_ones_replace(shop, run):
    shop.serve("api")
    assert "version 1: carryOver=0.9 visitor=0.1 liker=0.2 carter=0.2 buyer=0.7" in (
        run("formula set home --preset popular").stdout
    )
    weights = run("formula set home --preset Popular buyer=2 liker=0 --json")["weights"]
    assert (weights["visitor"], weights["buyer"], "liker" in weights) == (0.1, 2, False)
    shop.record([shop.act("order", "1", quantity=3)])
    assert [item["score"] for item in run("formula preview --preset best-sellers --json")] == [3]
    assert "--preset" in run("formula set home", status=2).stderr


def test_every_suspect_can_be_blocked_by_the_command_that_is_printed(shop, run):
    users = ["bot\u200b%41", "-y\u202e\x00\n", "/a//../b/", " --", "long" * 50_000]
    lookalikes = ["bot%41", "long" * 250]

    def send(times, *senders):
        shop.record([shop.act("view", f"p{n}", user=user) for n, user in enumerate(senders) for _ in range(times)])

    send(100, *users)
    send(1, *lookalikes)
    shop.serve("aggregator").start("api")
    printed = eventually(lambda: run("suspects").stdout)
    lines = [line.partition("To block and void: ")[2] for line in printed.split("\n") if "To block" in line]
    assert len(lines) == len(users) and all(map(str.isprintable, lines))
    undoing = [run(line).stdout.split("\n")[0].partition("To undo: ")[2] for line in lines]
    send(1, *users)
    shop.shows([("p1", 0.1), ("p0", 0.1)])
    for line in undoing:
        run(line)
    assert run("blocks --json") == []


@pytest.mark.parametrize("name", ["ann@corp", "Ann O'Neil", "김민아", "100%41", "eve\u202e"])
def test_the_audit_trail_keeps_a_name_as_it_was_given(shop, run, monkeypatch, name):
    monkeypatch.setattr("getpass.getuser", lambda: name)
    shop.serve("api")
    run("block bot --no-void")
    assert run("audit --json")[0]["actor"] == f"operator {name}@127.0.0.1"
    assert text.printable(name) in run("audit").stdout


def test_a_void_reads_dates_as_other_commands_do_and_refuses_mistyped_ones(shop, run):
    days = [datetime(2026, 4, day, 0, 30, tzinfo=shop.settings.zone) for day in (14, 15)]
    shop.record([shop.act("view", "1", at) for at in days])
    shop.serve("api", "aggregator")
    for start in ("20260415", "2026-04-15", int(days[1].timestamp())):
        assert run(f"void --from {start} --dry-run --json")["result"]["events"] == 1
    for start in ("20261345", "2026041", "2026", "202604151000"):
        with pytest.raises(RankdeckError, match="from must be a date"):
            run(f"void --from {start}")


def test_a_board_is_not_shown_without_its_scores(shop, run):
    shop.record([shop.act("view", "1")])
    shop.configure(public_scores="false", token="wrong")
    shop.serve("api")
    with pytest.raises(RankdeckError, match="set RANKDECK_TOKEN"):
        run("top --csv -")


def test_a_personal_token_is_created_listed_and_revoked(shop, run):
    users.add(shop.serve("api").stores.ledger, "ana+shop@x", "viewer", "four plain words", "test")
    assert "no tokens" in run("token list ana+shop@x").stdout
    secret = run("token create ana+shop@x 'my laptop'").stdout.strip()
    hers = {"Authorization": f"Bearer {secret}"}
    assert shop.app.test_client().get("/admin/v1/shelves", headers=hers).status_code == 200
    (listed,) = run("token list ana+shop@x --json")
    assert listed["name"] == "my laptop" and listed["id"] in run("token list ana+shop@x").stdout
    assert "my laptop" in run(f"token revoke ana+shop@x {listed['id']}").stdout
    assert shop.app.test_client().get("/admin/v1/shelves", headers=hers).status_code == 401


def test_a_receiver_is_added_listed_and_removed(shop, run):
    shop.serve("api")
    run("receiver add -", input=f"json://{shop.settings.bind}/hush\n")
    (listed,) = run("receiver list --json")["receivers"]
    assert listed["service"] == "JSON" and "hush" not in run("receiver list").stdout
    run(f"receiver remove {listed['id']}")
    assert "No receiver" in run("receiver list").stdout
