"""Baseline: the consumers that shops write by hand. Run with `batches` or `singly`, and an installation's settings."""

import json
import sys
from collections import defaultdict
from datetime import datetime
from typing import Any

import pymysql
from confluent_kafka import Consumer

from rankdeck.ledger.mysql.address import connection_arguments
from rankdeck.settings import load_settings
from rankdeck.stores import Stores

BATCH = 3000
TABLES = (
    "CREATE TABLE usual_handled (event_id VARBINARY(36) PRIMARY KEY, handled_at DATETIME DEFAULT CURRENT_TIMESTAMP)",
    "CREATE TABLE usual_hourly (metric_hour DATETIME, product_id BIGINT, views BIGINT, likes BIGINT,"
    " revenue DECIMAL(20, 2), PRIMARY KEY (metric_hour, product_id))",
)
HANDLE = "INSERT IGNORE INTO usual_handled (event_id) VALUES (%s)"
UPSERT = (
    "INSERT INTO usual_hourly VALUES (%s, %s, %s, %s, %s) ON DUPLICATE KEY UPDATE"
    " views = views + VALUES(views), likes = likes + VALUES(likes), revenue = revenue + VALUES(revenue)"
)
# Takes [id, product, points] triples.
SCORE_NEW = """
local sums = {}
for _, event in ipairs(cjson.decode(ARGV[1])) do
  if redis.call('SADD', KEYS[1], event[1]) == 1 then sums[event[2]] = (sums[event[2]] or 0) + event[3] end
end
for product, points in pairs(sums) do redis.call('ZINCRBY', KEYS[2], points, product) end
"""


def _counts(event: dict[str, Any]) -> tuple[int, int, float]:
    kind = event["eventType"]
    return int(kind == "view"), int(kind == "like"), event["price"] * event["quantity"] if kind == "order" else 0


def _points(event: dict[str, Any]) -> float:
    views, likes, revenue = _counts(event)
    return 0.1 * views + 0.2 * likes + 0.7 * revenue / 10000


def _upsert(cursor: Any, events: list[dict[str, Any]]) -> None:
    sums: dict[tuple[int, int], list[float]] = defaultdict(lambda: [0, 0, 0])
    for event in events:
        row, (views, likes, revenue) = sums[event["occurredAt"] // 3_600_000, int(event["productId"])], _counts(event)
        row[0] += views
        row[1] += likes
        row[2] += revenue
    hours = {hour: str(datetime.fromtimestamp(hour * 3600)) for hour, _ in sums}
    cursor.executemany(UPSERT, [(hours[hour], product, *row) for (hour, product), row in sorted(sums.items())])


def main(style: str) -> None:
    stores = Stores(load_settings())
    settings, redis = stores.settings, stores.boards.redis
    board, handled, progress = (f"{settings.redis_prefix}:usual:{name}" for name in ("board", "handled", "progress"))
    mysql = pymysql.connect(**connection_arguments(stores.address("mysql")))
    cursor, score_new = mysql.cursor(), redis.register_script(SCORE_NEW)
    for table in TABLES:
        cursor.execute(table)
    config = {"group.id": settings.group, "auto.offset.reset": "earliest", "enable.auto.commit": False}
    consumer = stores.kafka.client(Consumer, config | {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100})
    consumer.subscribe(settings.topics)
    while True:
        events = [
            json.loads(message.value()) for message in consumer.consume(BATCH if style == "batches" else 100, 0.05)
        ]
        if not events:
            continue
        if style == "batches":
            score_new([handled, board], [json.dumps([(e["eventId"], e["productId"], _points(e)) for e in events])])
            # MySQL decides for itself what is new: a crash just here must not lose the batch's counts.
            new = {event["eventId"]: event for event in events}
            cursor.execute("SELECT event_id FROM usual_handled WHERE event_id IN %s", [list(new)])
            for (event_id,) in cursor.fetchall():
                del new[event_id.decode()]
            cursor.executemany(HANDLE, list(new))
            _upsert(cursor, list(new.values()))
            mysql.commit()
        else:
            for event in events:
                if cursor.execute(HANDLE, [event["eventId"]]):
                    _upsert(cursor, [event])
                    redis.zincrby(board, _points(event), event["productId"])
                mysql.commit()
        consumer.commit(asynchronous=True)
        redis.incrby(progress, len(events))


if __name__ == "__main__":
    main(sys.argv[1])
