import json
import signal
import uuid

from confluent_kafka import Consumer, Producer, TopicPartition

from loadtest.installation import eventually
from loadtest.recount import recount
from loadtest.workload import Workload
from rankdeck.ledger.migrations import schema
from tests.shop import Shop

ANONYMOUS_VIEW = json.dumps({"eventType": "view", "productId": 1}).encode()


def caught_up(shop):
    def check():
        status = shop.status()
        assert status["lag"] == 0 and not status["stale"]
        return status

    return eventually(check)


def test_bad_messages_are_kept_and_stop_nothing(shop):
    shop.serve("worker")
    huge = b"\x00'\\" * 400_000
    shop.send([b"\xff", None, huge, b'{"type":"ORDER_COMPLETED"}', b'{"type":"order","productId":1}', ANONYMOUS_VIEW])
    shop.counts(applied=2, rejected=3, ignored=1, unpriced=1)
    assert {row[0] for row in shop.sql("SELECT payload FROM dead_letter")} == {b"\xff", b"", huge}


def test_workers_joining_and_leaving_count_each_message_once(shop):
    workload, acts = Workload(1, 100), []
    shop.serve("aggregator", "api")

    def feed_until(shares):
        def check():
            acts.extend(new := workload.acts(20, shop.now))
            shop.send([act.message() for act in new + new[:1]])
            assert sorted(row["partitions"] for row in shop.status()["processes"] if row["role"] == "worker") == shares

        eventually(check)

    first = shop.start("worker")
    feed_until([6])
    shop.start("worker")
    feed_until([3, 3])
    assert shop.end(first, signal.SIGTERM) == 0
    feed_until([6])
    shop.counts(applied=len(acts), duplicate=len(acts) // 20)
    shop.agrees_with(acts)


def test_a_topic_is_served_as_soon_as_it_is_created_and_goes_with_its_shop(stack, tmp_path, caplog):
    names = ",".join(f"scratch-{uuid.uuid4()}" for _ in range(10))
    with Shop(stack, tmp_path, topics=names).prepare(topics=False) as shop:
        kafka, topics = shop.stores.kafka, shop.settings.all_topics
        for topic in topics:
            kafka.create_topics([topic])
            assert len(kafka.extents([topic])) == 3
    assert "Kafka is unavailable" not in caplog.text

    def gone():
        assert kafka.topics(topics) == {}

    eventually(gone)


def test_a_recreated_topic_is_read_from_its_start(shop):
    shop.serve("worker")
    shop.send([ANONYMOUS_VIEW] * 30)
    shop.counts(applied=30)
    kafka = shop.stores.kafka
    kafka.admin.delete_topics([shop.topic])[shop.topic].result()

    def created():
        assert kafka.create_topics([shop.topic])

    eventually(created)
    kafka.send(shop.topic, [ANONYMOUS_VIEW] * 200)  # past the old offsets, and without ids of their own
    shop.counts(applied=230, duplicate=0)


def test_a_missing_topic_is_reported_and_picked_up(shop):
    later = f"{shop.name}-later"
    shop.configure(topics=f"{shop.topic},{later}")
    shop.serve()
    assert caught_up(shop)["missingTopics"] == [later]
    shop.stores.kafka.create_topics([later])
    shop.send([ANONYMOUS_VIEW], later)
    shop.counts(applied=1)


def test_messages_deleted_unread_are_reported(shop):
    shop.serve()
    shop.send([ANONYMOUS_VIEW] * 10)
    shop.counts(applied=10)
    shop.halt("worker")
    shop.send([ANONYMOUS_VIEW] * 25)
    for deletion in shop.stores.kafka.admin.delete_records(
        [TopicPartition(shop.topic, n, -1) for n in range(3)]
    ).values():
        deletion.result()
    shop.send([ANONYMOUS_VIEW] * 5)
    shop.serve("worker")
    shop.counts(applied=15)
    assert caught_up(shop)["deletedUnread"] == 25


def test_transactions_count_when_committed_and_leave_no_lag(shop):
    shop.serve()
    producer = shop.stores.kafka.client(Producer, {"transactional.id": shop.name})
    producer.init_transactions(30)
    for finish in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(shop.topic, ANONYMOUS_VIEW)
        producer.flush(10)
        finish(30)
    shop.counts(applied=1)
    assert caught_up(shop)["events"]["applied"] == 1


def test_lag_tools_see_the_groups_offsets(shop):
    shop.serve("worker")
    shop.send([ANONYMOUS_VIEW] * 9)
    observer = shop.stores.kafka.client(Consumer, {"group.id": shop.name})

    def check():
        assert sum(p.offset for p in observer.committed([TopicPartition(shop.topic, n) for n in range(3)], 10)) == 9

    eventually(check)
    observer.close()


def test_a_restored_backup_catches_up_from_kafka(shop):
    workload, ledger = Workload(2, 50), shop.stores.ledger
    shop.serve()
    acts = shop.emit(workload.acts(300, shop.now, days=3))
    shop.agrees_with(acts)
    tables = sorted(schema.existing_tables(ledger))
    with ledger.snapshot():
        backup = {table: shop.sql(f"SELECT * FROM {table}") for table in tables}
    acts += shop.emit(workload.acts(300, shop.now, days=3))
    imported = shop.record([shop.act("like", "imported-later")])
    shop.agrees_with(acts + imported)

    with ledger.change():
        for table, rows in backup.items():
            shop.sql(f"DELETE FROM {table}")
            if rows:
                shop.sql(f"INSERT INTO {table} VALUES " + ",".join(["%s"] * len(rows)), *rows)
    shop.counts(applied=600, duplicate=0)
    shop.agrees_with(acts)
    shop.shows(recount(acts, "7d", shop.today), period="7d")
