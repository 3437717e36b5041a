"""Made `ledger.sql`. Run it from a checkout of commit 6f6b2db, with that release's Python: `python - < this file`."""

import tempfile
import threading
from datetime import datetime, timedelta
from pathlib import Path

from rankdeck.ledger.presence import Lease

from loadtest.recount import Act
from loadtest.servers import own_stack
from rankdeck.ledger import catalogue, folding, formulas, imports, jobs, offsets, recording
from rankdeck.rules.reading import parse_message
from rankdeck.rules.scoring import Weights
from tests.shop import Shop
from workers.consumer.batch import Batch
from workers.jobs.runner import LANES, JobRunner

NOW = datetime.fromisoformat("2026-05-30T12:00:00+09:00")


def stream(shop, *messages):
    start = offsets.stored(shop.stores.ledger)
    batch = Batch(shop.stores.stream_reader(), start)
    for offset, message in enumerate(messages, start["old-topic", 0].next):
        batch.add(("old-topic", 0), offset, message, int(NOW.timestamp() * 10**6), shop.clock())
    batch.commit(shop.stores.ledger)


def fill(shop):
    ledger, yesterday = shop.stores.ledger, NOW - timedelta(1)
    offsets.save(ledger, {("old-topic", 0): offsets.Offset("old-id", 0)})
    catalogue.update(ledger, [{"id": "1", "name": "린넨 셔츠", "brand": "Aro"}, {"id": "9", "hidden": True}], "ann")
    formulas.put(ledger, "units", Weights(unit=1), "ann")
    sale = Act("imported", "order", "1", yesterday, 2, 1_250_000)
    event = shop.stores.stream_reader().read(parse_message(sale.message()), shop.clock())
    recording.record(ledger, [event], import_id=imports.start(ledger, ["orders.csv"]))
    stream(shop, *(Act(f"like-{n}", "like", "2", NOW).message() for n in range(3)), b'{"type":"WISHED","productId":5}')
    stream(shop, *(Act(f"bot-{n}", "view", "3", NOW, user="bot").message() for n in range(40)))
    lease = Lease(ledger)
    lease.hold()
    jobs.submit(ledger, "void", {"where": {"userId": "bot"}}, "ann")
    JobRunner(shop.stores, lease.token, LANES[2], None, threading.Event()).run_waiting()
    folding.fold_all(ledger)
    stream(shop, Act("unfolded", "order", "4", NOW, 3, 1_000_000).message(), Act("hidden", "like", "9", NOW).message())
    jobs.submit(ledger, "carry-over", {"date": "2026-05-30", "rate": 0.5}, "ann")


def dump(shop):
    quote = shop.stores.ledger.connection().escape
    for (table,) in shop.sql("SHOW TABLES"):
        yield " ".join(shop.sql(f"SHOW CREATE TABLE {table}")[0][1].split())
        for row in shop.sql(f"SELECT * FROM {table}"):
            values = (f"x'{value.hex()}'" if isinstance(value, bytes) else quote(value) for value in row)
            yield f"INSERT INTO {table} VALUES ({', '.join(values)})"


with own_stack() as (stack, _), Shop(stack, Path(tempfile.mkdtemp()), NOW.timestamp, timezone="Asia/Seoul") as shop:
    fill(shop.prepare(topics=False))
    print(*dump(shop), sep=";\n", end=";\n")
