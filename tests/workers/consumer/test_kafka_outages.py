"""Kafka outages, on real brokers."""

import json
import os
import re
import subprocess
import time

import psutil
import pytest
from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import NewTopic

from loadtest.installation import eventually, free_port
from rankdeck.kafka.client import NO_TOPIC_ID
from rankdeck.ledger.migrations import schema
from rankdeck.stack import Stack, programs
from rankdeck.stack.process import Daemon
from tests.shop import Clock
from workers.aggregator.health import blockages


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    """A Kafka that these tests may break."""
    own = Stack(tmp_path_factory.mktemp("kafka"))
    own.up(["kafka"])
    yield own
    own.down(["kafka"])


def send(shop, product, count, partition=0, kind="view", producer=None):
    """Events without ids, which only their offsets tell apart."""
    if producer is None:
        producer = shop.stores.kafka.client(Producer, {"enable.idempotence": True})
    for _ in range(count):
        producer.produce(shop.topic, json.dumps({"eventType": kind, "productId": product}), partition=partition)
    assert producer.flush(60) == 0


def problem(shop, code, saying=""):
    def reported():
        status = shop.status()
        problems = zip(status["problemCodes"], status["problems"], strict=True)
        texts = [text for found, text in problems if found == code and saying in text]
        assert texts, status["problems"]
        return texts[0]

    return eventually(reported)


def all_is_well(shop):
    def check():
        status = shop.status()
        assert (status["problems"], status["lag"], status["stale"]) == ([], 0, False)

    eventually(check)


def back_up(shop):
    """Returns a function that restores it."""
    ledger = shop.stores.ledger
    with ledger.snapshot():
        tables = {table: shop.sql(f"SELECT * FROM {table}") for table in sorted(schema.existing_tables(ledger))}

    def restore():
        with ledger.change():
            for table, rows in tables.items():
                shop.sql(f"DELETE FROM {table}")
                if rows:
                    shop.sql(f"INSERT INTO {table} VALUES " + ",".join(["%s"] * len(rows)), *rows)

    return restore


def test_a_truncated_log_is_resumed_where_it_diverges(brokers, new_shop):
    """One power cut, for shops that meet it in different states."""
    shops = running, shorter, longer, upgraded = [new_shop(kafka_servers=brokers.url("kafka")) for _ in range(4)]
    segments = {}
    for shop in shops:
        send(shop.serve("worker"), "kept", 20)
        segment = brokers.folder("kafka") / f"{shop.topic}-0" / f"{0:020}.log"
        segments[segment] = segment.stat().st_size
        send(shop, "lost", 1, kind="wished")
        send(shop, "lost", 9)
    for shop in shops:
        shop.counts(applied=29, rejected=1)
    for shop in (shorter, longer, upgraded):
        shop.halt("worker")
    restore = back_up(longer)
    upgraded.sql("UPDATE kafka_offset SET landmarks = NULL, moved_at = moved_at")

    broker = psutil.Process(brokers.pid("kafka"))
    broker.kill()
    broker.wait(30)
    for segment, size in segments.items():
        os.truncate(segment, size)
    brokers.up(["kafka"])

    added = {running: 15, shorter: 4, longer: 15, upgraded: 15}
    for shop, count in added.items():
        send(shop, "new", 1, kind="wished")
        send(shop, "new", count)
        if shop is not running:
            shop.serve("worker")
    for shop, count in added.items():
        shop.counts(90, applied=29 + count, duplicate=0, rejected=2)
        cut = shop.sql("SELECT cut_offset, lost_counted, landmarks FROM kafka_offset WHERE cut_at IS NOT NULL")
        assert [row[:2] for row in cut] == [(20, 10)]
        assert json.loads(cut[0][2])[-1][1] > 0  # a restart is an election, even for a lone broker

    restore()
    longer.counts(applied=44, duplicate=0, rejected=2)

    shorter.configure(event_types="WISHED=view")
    shorter.serve("aggregator", "api").job("replay-dead-letters")  # both letters came from offset 20
    shorter.shows([("kept", 2.0), ("lost", 1.0), ("new", 0.5)])
    assert f"{shorter.topic}[0] from offset 20" in problem(shorter, "log-cut")
    status = shorter.status()
    assert not status["stale"] and sum(row["lostCounted"] for row in status["partitions"]) == 10


def test_a_partition_without_a_leader_blocks_no_other(brokers, new_shop, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(blockages, "ELECTION_SECONDS", 0.5)
    shop = new_shop(kafka_servers=brokers.url("kafka"))
    send(shop.serve("worker"), "a", 1)
    shop.counts(applied=1)  # the group's own topic now exists, and on the first broker alone
    shop.halt("worker")

    data = brokers.folder("kafka")
    own = ["process.roles=broker", "node.id=2", f"listeners=PLAINTEXT://127.0.0.1:{free_port()}", "log.dirs=data"]
    (tmp_path / "server.properties").write_text((data.parent / "server.properties").read_text() + "\n".join(own))
    cluster = re.search("cluster.id=(.*)", (data / "meta.properties").read_text())[1]
    formatting = ["format", f"--cluster-id={cluster}", "--config=server.properties"]
    subprocess.run(programs.kafka_command("kafka.tools.StorageTool", *formatting), cwd=tmp_path, check=True)
    second, kafka = Daemon(tmp_path / "pid"), shop.stores.kafka

    def both_are_up():
        assert len(kafka.brokers()) == 2

    try:
        second.start(programs.kafka_command("kafka.Kafka", "server.properties"), tmp_path / "second.log")
        eventually(both_are_up, 120)
        split = f"{shop.name}-split"
        kafka.admin.create_topics([NewTopic(split, 2, replica_assignment=[[1], [2]])])[split].result()
        shop.configure(topics=split)
        send(shop.serve(), "b", 2, partition=1)
        shop.counts(applied=3)

        second.find().suspend()  # silent at first, and without a leader once the controller gives up on it
        send(shop, "a", 10)
        shop.counts(60, applied=13)
        assert f"{split}[1]" in problem(shop, "no-leader")
        shop.halt("worker")
        send(shop.serve("worker"), "a", 10)
        shop.shows([("a", 2.1), ("b", 0.2)])
        status = shop.status()
        assert status["stores"]["kafka"] == "up" and status["lag"] == 0

        second.find().resume()
        send(shop, "b", 5, partition=1)
        shop.counts(applied=28, duplicate=0)
        all_is_well(shop)
        assert caplog.text.count("Nothing is counted from") == 1
    finally:
        second.wait_or_kill(0)


def test_a_topic_that_gets_its_first_id_is_the_same_topic(shop):
    send(shop.serve("worker"), "a", 10)
    shop.counts(applied=10)
    shop.halt("worker")
    shop.sql("UPDATE kafka_offset SET topic_id = %s, landmarks = NULL", NO_TOPIC_ID)
    send(shop, "a", 1)
    assert shop.serve("api").status()["lag"] == 1
    shop.serve("worker").counts(applied=11, duplicate=0)
    assert not shop.sql("SELECT 1 FROM kafka_offset WHERE topic_id = %s OR cut_at IS NOT NULL", NO_TOPIC_ID)


def test_an_open_transaction_makes_the_boards_stale_and_is_named(new_shop, monkeypatch):
    monkeypatch.setattr(blockages, "TRANSACTION_SECONDS", 2)
    clock = Clock(time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()))
    shop = new_shop(clock).serve()
    all_is_well(shop)
    producer = shop.stores.kafka.client(Producer, {"transactional.id": shop.name, "transaction.timeout.ms": 300_000})
    producer.init_transactions(30)
    producer.begin_transaction()
    send(shop, "never", 1, producer=producer)
    send(shop, "a", 10)
    assert f"transaction is still open in {shop.topic}[0] at offset 0" in problem(shop, "open-transaction")
    clock.ahead += 61
    status = shop.status()
    assert status["stale"] and status["lag"] == sum(row["behindTransaction"] for row in status["partitions"]) == 11
    producer.abort_transaction(30)
    shop.shows([("a", 1.0)])
    all_is_well(shop)


def test_transactions_that_follow_each_other_are_no_blockage():
    now = 0
    spells = blockages.ConditionTimer(lambda: now, blockages.TRANSACTION_SECONDS)
    for now in range(100):
        assert spells.lasting([(("topic", 0), now // 5)]) == []


def test_partitions_that_another_program_has_taken_are_named(shop, monkeypatch):
    monkeypatch.setattr(blockages, "STANDSTILL_SECONDS", 1)
    config = {"group.id": shop.name, "heartbeat.interval.ms": 500, "partition.assignment.strategy": "roundrobin"}
    stranger = shop.stores.kafka.client(Consumer, config)
    stranger.subscribe([shop.topic])
    shop.serve()

    def shared():
        stranger.poll(0.1)
        assert 0 < len(stranger.assignment()) < 3

    try:
        eventually(shared)
        taken = stranger.assignment()[0].partition
        send(shop, "a", 1, taken)
        assert f"none reads {shop.topic}[{taken}]" in problem(shop, "not-reading")
    finally:
        stranger.close()
    shop.counts(applied=1)
