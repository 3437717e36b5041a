"""Made `ledger.sql`. Run it in a checkout of commit e7109fe, with its Python: `python - FOLDER < this file`."""

import json
import sys
import tempfile
import threading
from pathlib import Path

from rankdeck.ledger.presence import Lease

from loadtest.servers import own_stack
from rankdeck.ledger import catalogue, jobs, offsets
from tests.shop import Clock, Shop
from workers.consumer.batch import Batch
from workers.jobs.runner import LANES, JobRunner

MESSAGES = json.loads(Path(sys.argv[1], "messages.json").read_text())


def stream(shop, topic):
    offsets.save(shop.stores.ledger, start := {(topic, 0): offsets.Offset("old-id", 0)})
    batch = Batch(shop.stores.topic_readers, start)
    batch.add((topic, 0), 0, json.dumps(MESSAGES[topic]).encode(), int(shop.clock() * 10**6), shop.clock())
    batch.commit(shop.stores.ledger)


def fill(shop):
    ledger = shop.stores.ledger
    stream(shop, "clicks")
    shop.clock.set("2026-05-30T12:00:00Z")
    sizes = [{"id": f"shoe-{n}", "parent_id": "shoe", "brand": "Aro"} for n in range(3)]
    catalogue.update(ledger, sizes, "ann")
    shop.record([shop.act("view", size["id"], user="bo") for size in sizes])
    stream(shop, "shopify")
    stream(shop, "woocommerce")
    lease = Lease(ledger)
    lease.hold()
    jobs.submit(ledger, "purge", {}, "ann")
    JobRunner(shop.stores, lease.token, LANES[-1], None, threading.Event()).run_waiting()
    lease.release()


def dump(shop):
    quote = shop.stores.ledger.connection().escape
    for (table,) in shop.sql("SHOW TABLES"):
        yield " ".join(shop.sql(f"SHOW CREATE TABLE {table}")[0][1].split())
        for row in shop.sql(f"SELECT * FROM {table}"):
            values = (f"x'{value.hex()}'" if isinstance(value, bytes) else quote(value) for value in row)
            yield f"INSERT INTO {table} VALUES ({', '.join(values)})"


settings = {"timezone": "UTC", "sources": "shopify=shopify,woocommerce=woocommerce"}
with (
    own_stack() as (stack, _),
    Shop(stack, Path(tempfile.mkdtemp()), Clock("2026-05-01T12:00:00Z"), **settings) as shop,
):
    fill(shop.prepare(topics=False))
    Path(sys.argv[1], "ledger.sql").write_text("".join(f"{statement};\n" for statement in dump(shop)))
