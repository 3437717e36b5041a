"""The job that reads the dead letters again."""

from collections import Counter

from peewee import fn

from rankdeck.ledger.ingest.planning import Plan
from rankdeck.ledger.mysql.models import DeadLetter
from rankdeck.ledger.ops import dead_letters, shop
from rankdeck.ledger.recording import record
from rankdeck.rules.events import Event, Rejected
from rankdeck.sources.topics import TopicReaders
from workers.consumer.batch import note_origin
from workers.jobs.context import Context, Result

LETTERS_PER_STEP = 500
BYTES_PER_STEP = 4 << 20


def replay(context: Context) -> Result:
    """With `unrated`, only the letters whose currency had no rate."""
    ledger, readers = context.ledger, context.stores.counting_readers()
    newest = DeadLetter.select(fn.MAX(DeadLetter.id)).scalar(ledger) or 0
    wanted = dead_letters.UNRATED if context.params.get("unrated") else True
    tally = Counter(
        context.job.checkpoint or dict.fromkeys(["after", "applied", "duplicate", "ignored", "rejected"], 0)
    )
    while some := dead_letters.sizes(
        ledger, DeadLetter.id.between(tally["after"] + 1, newest) & wanted, LETTERS_PER_STEP, BYTES_PER_STEP
    ):
        chosen = DeadLetter.select().where(DeadLetter.id.in_(list(some)))
        # Before the lock is taken, since reading may wait for the Schema Registry.
        read = {letter.id: _read_again(readers, letter, ledger.clock()) for letter in chosen.clone().execute(ledger)}
        events = [event for each in read.values() if not isinstance(each, Rejected) for event in each]
        try:
            with ledger.change():
                shop.confirm(ledger, readers.reader.zone, readers.reader.currencies, events)
                tally.update(_count(context, [(letter, read[letter.id]) for letter in chosen.execute(ledger)]))
                tally["after"] = max(some)
                context.report(max(some) / newest, dict(tally))
        except shop.ShopChanged:
            readers = context.stores.counting_readers()
    del tally["after"]
    return dict(tally)


def _read_again(readers: TopicReaders, letter: DeadLetter, now: float) -> list[Event] | Rejected:
    try:
        events = readers.read(letter.topic, bytes(letter.payload), letter.headers, now, letter.record_time)
    except Rejected as reason:
        return reason
    note_origin(events, (letter.topic, letter.partition_id), letter.kafka_offset, letter.topic_id)
    return events


def _count(context: Context, letters: list[tuple[DeadLetter, list[Event] | Rejected]]) -> dict[str, int]:
    ledger = context.ledger
    readable = [read for _, read in letters if not isinstance(read, Rejected)]
    events = [event for read in readable for event in read]
    plan = Plan(ledger, events, replaying=True)
    outcome = record(ledger, events, ignored=readable.count([]), rejected=-len(readable), plan=plan)
    refused = {event.key: reason for event, reason in plan.refused}
    passed = {}
    for letter, read in letters:
        reasons = [str(read)] if isinstance(read, Rejected) else [refused[e.key] for e in read if e.key in refused]
        if not reasons:
            passed[letter.id] = len(letter.payload)
        elif reasons[0] != letter.reason:
            dead_letters.set_reason(ledger, letter, reasons[0])
    dead_letters.remove(ledger, passed)
    return {
        "applied": outcome.applied,
        "duplicate": outcome.duplicate,
        "ignored": outcome.ignored,
        "rejected": len(letters) - len(passed),
    }
