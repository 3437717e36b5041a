import os
import random
import re
import select
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import httpx
import msgspec
import psutil
import pytest

from console.client import Client
from loadtest.installation import eventually
from rankdeck.demo import history
from rankdeck.demo.shop import BOT_PRODUCT, BOT_USER, RISER, generate
from rankdeck.demo.traffic import Traffic
from rankdeck.rules.events import Rejected
from rankdeck.rules.reading import EventReader, parse_message
from rankdeck.rules.scoring.periods import Span
from rankdeck.rules.scoring.presets import PRESETS
from rankdeck.rules.scoring.scorer import Scorer
from rankdeck.rules.scoring.weights import Weights
from rankdeck.rules.vocabulary import VIEW
from rankdeck.stack import NAMES, Stack

DEMO = [sys.executable, "-m", "rankdeck", "demo"]
SEOUL = ZoneInfo("Asia/Seoul")
MONDAY = datetime(2026, 4, 13, tzinfo=SEOUL)


def running_in(folder):
    return [p for p in psutil.process_iter(["cwd"]) if (p.info["cwd"] or "").startswith(str(folder))]


def test_the_shop_has_distinct_named_products_some_in_korean():
    articles = generate().articles
    assert len({article.id for article in articles}) == len({article.name for article in articles}) > 200
    assert 0.2 < sum(not article.name.isascii() for article in articles) / len(articles) < 0.4


def test_history_is_busier_in_the_evening_and_on_sunday():
    by_hour, by_weekday, end = Counter(), Counter(), MONDAY + timedelta(days=14)
    for event in history.activity(generate(), MONDAY, end, end):
        moment = datetime.fromtimestamp(event.at / 10**6, SEOUL)
        assert MONDAY <= moment <= end
        by_hour[moment.hour] += len(event.lines) * (event.kind == VIEW)
        by_weekday[moment.weekday()] += len(event.lines) * (event.kind == VIEW)
    assert by_hour[21] > 5 * by_hour[4]
    assert by_weekday[6] > 1.2 * by_weekday[4]


def generated_board(counts, span, weights):
    scoring, totals = Scorer.of(span, msgspec.convert(weights, Weights), {}), Counter()
    for hour, products in counts.items():
        factor = scoring.window.hours.get(hour, 0) + scoring.window.days.get(hour // 24, 0)
        for product, points in scoring.weigh(products).items():
            totals[int(product.partition("-")[0])] += factor * points
    return sorted(filter(totals.get, totals), key=lambda product: -scoring.score(totals[product]))


@pytest.mark.parametrize("moment", ["2026-12-31 14:30", "2027-01-15 00:01", "2027-01-30 23:59"])
def test_the_history_tells_the_story_at_any_time(moment):
    shop, now = generate(), datetime.fromisoformat(moment).replace(tzinfo=SEOUL)
    midnight = now.replace(hour=0, minute=0)
    bundles = [*history.activity(shop, midnight - timedelta(history.DAYS), midnight, now)]
    counts = history._counts([*bundles, *history.activity(shop, midnight, now, now)])

    def board(period, preset):
        return generated_board(counts, Span.containing(period, now.date(), now.hour), PRESETS[preset].weights)

    assert shop.bot_product.id not in board("daily", "popular")[:200]
    assert board("trending", "popular")[0] == shop.riser.id
    assert set(board("30d", "best-sellers")) >= {each.id for each in shop.articles if each is not shop.bot_product}


def test_traffic_has_all_three_shapes_and_only_a_few_faults():
    start, reader = MONDAY.timestamp(), EventReader(SEOUL)
    traffic = Traffic(generate(), start, random.Random(1))
    messages = traffic.opening() + [message for second in range(300) for message in traffic.until(start + second)]
    shapes, causes, ids = set(), Counter(), Counter()
    for message in messages:
        try:
            fields = parse_message(message.value)
            if event := reader.read(fields, start + 300, int(start * 10**6)):
                shapes.add(frozenset(fields.keys() & {"memberId", "aggregateId", "type"}))
                ids[event.id] += 1
        except Rejected as error:
            causes[str(error).partition(":")[0]] += 1
    assert len(shapes) == 3
    assert len(causes) == 6
    assert causes.total() < 0.01 * len(messages)
    assert 0 < ids.total() - len(ids) < 0.03 * len(messages)


@pytest.mark.servers
def test_without_a_terminal_it_prints_the_boards_ignoring_the_users_servers_and_stops_its_own(tmp_path):
    home = tmp_path / "my home"
    with socket.create_server(("127.0.0.1", 0)) as shops_server:
        address = f"127.0.0.1:{shops_server.getsockname()[1]}"
        dotenv = f'RANKDECK_HOME="{home}"\nRANKDECK_REDIS_URL=redis://{address}\nRANKDECK_TIMEZONE=Nowhere\n'
        (tmp_path / ".env").write_text(dotenv)
        theirs = {
            "RANKDECK_MYSQL_URL": f"mysql://shop:secret@{address}/shop",
            "rankdeck_kafka_servers": address,
            "RANKDECK_API_URL": f"http://{address}",
        }
        try:
            done = subprocess.run(DEMO, env=os.environ | theirs, capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, done.stderr
            assert not select.select([shops_server], [], [], 0)[0]
            eventually(lambda: assert_none(running_in(home)), 5)
        finally:
            Stack(home).down()
    assert "generated shop" in done.stdout
    assert re.findall(r"^(Daily|Weekly|Monthly) · ", done.stdout, re.MULTILINE) == ["Daily", "Weekly", "Monthly"]
    assert len(re.findall(r"^ +\d+  ", done.stdout, re.MULTILINE)) == 30


def assert_none(found):
    assert not found


@pytest.fixture
def start_demo(stack, monkeypatch):
    monkeypatch.setenv("RANKDECK_HOME", str(stack.home))
    # The story is of today, in processes whose clock can't be set, so the day must not end in the middle of it.
    if (left := 86400 - (datetime.now(SEOUL) - MONDAY).seconds) < 180:
        time.sleep(left)
    on_hang_up = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # or tests under nohup would start demos that ignore it
    demos = []

    def start():
        demos.append(subprocess.Popen([*DEMO, "--no-console"], stdout=subprocess.PIPE, text=True))
        line = next(line for line in demos[-1].stdout if "export" in line)
        return demos[-1], Client(*re.findall(r"=(\S+)", line))

    yield start
    signal.signal(signal.SIGHUP, on_hang_up)
    for demo in demos:
        demo.terminate()
        demo.communicate()


def names(api, **board):
    return [item["productName"] for item in eventually(lambda: api.get("/api/v1/rankings", **board)).data]


def assert_the_story(api):
    assert names(api)[0] == BOT_PRODUCT
    assert httpx.get(f"http://{api.address}/api/v1/rankings", trust_env=False).json()["data"][0]["score"] > 0
    assert BOT_PRODUCT not in names(api, formula="popular", size=100)
    assert [suspect["userId"] for suspect in api.get("/admin/v1/suspects").data] == [str(BOT_USER)]
    assert names(api, period="trending")[0] == RISER
    tops = names(api, formula="best-sellers", period="30d", category="Fashion > Tops", size=100)
    assert sorted(tops) == sorted(each.name for each in generate().articles if each.category == "Fashion > Tops")
    home = eventually(lambda: api.get("/api/v1/shelves/home")).data
    assert [item["reason"] for item in home] == ["ranked"] * 2 + ["pinned"] + ["ranked"] * 9
    assert max(Counter(item["brandName"] for item in home).values()) == 2


def test_the_story_holds_the_bot_can_be_caught_and_the_next_demo_starts_clean_even_after_a_kill(stack, start_demo):
    def leaders():
        return names(api, size=15)

    servers = [stack.pid(name) for name in NAMES]
    first, api = start_demo()
    second = subprocess.run(DEMO, capture_output=True, text=True)
    assert (second.returncode, "already running" in second.stderr) == (2, True)
    assert_the_story(api)
    api.call("POST", "/admin/v1/jobs", {"kind": "void", "where": {"userId": BOT_USER}})
    eventually(lambda: assert_none(BOT_PRODUCT in leaders()))

    first.kill()
    first.wait()
    orphans = running_in(stack.home / "demo")
    again, api = start_demo()
    assert BOT_PRODUCT in leaders()
    assert api.get("/admin/v1/jobs", kind="void").data == []
    assert orphans and not set(orphans) & set(running_in(stack.home / "demo"))

    again.send_signal(signal.SIGHUP)
    assert again.wait(60) == 0
    eventually(lambda: assert_none(running_in(stack.home / "demo")), 5)
    assert [stack.pid(name) for name in NAMES] == servers
