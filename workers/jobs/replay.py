"""The job that replays dead letters."""

from collections import Counter

from peewee import fn

from rankdeck.ledger.ingest.planning import Plan, Writes
from rankdeck.ledger.mysql.models import DeadLetter
from rankdeck.ledger.ops import dead_letters, shop
from rankdeck.ledger.recording import Checkpoint, Outcome, record
from rankdeck.rules.events import Event, Rejected
from rankdeck.sources.topics import TopicReaders
from workers.consumer.batch import note_origin
from workers.jobs.context import Context, Result

BYTES_PER_STEP = 4 << 20


def replay(context: Context) -> Result:
    """Replays the dead letters. With `unrated`, it replays only those whose currency had no rate."""
    ledger, readers = context.ledger, context.stores.counting_readers()
    newest = DeadLetter.select(fn.MAX(DeadLetter.id)).scalar(ledger) or 0
    wanted = dead_letters.UNRATED if context.params.get("unrated") else True
    tally = Counter(
        context.job.checkpoint or dict.fromkeys(["after", "applied", "duplicate", "ignored", "rejected"], 0)
    )
    while some := dead_letters.sizes(
        ledger,
        DeadLetter.id.between(tally["after"] + 1, newest) & wanted,
        ledger.host.limits.dead_letters_per_step,
        BYTES_PER_STEP,
    ):
        letters = list(DeadLetter.select().where(DeadLetter.id.in_(list(some))).order_by(DeadLetter.id).execute(ledger))
        try:
            _replay_batch(context, readers, letters, tally, max(some) / newest)
        except shop.ShopChanged:
            readers = context.stores.counting_readers()
    del tally["after"]
    return dict(tally)


def _parse_letter(readers: TopicReaders, letter: DeadLetter, now: float) -> list[Event] | Rejected:
    try:
        events = readers.read(letter.topic, bytes(letter.payload), letter.headers, now, letter.record_time)
    except Rejected as reason:
        return reason
    note_origin(events, (letter.topic, letter.partition_id), letter.kafka_offset, letter.topic_id)
    return events


def _replay_batch(
    context: Context, readers: TopicReaders, letters: list[DeadLetter], tally: Counter[str], progress: float
) -> None:
    """Replays one batch and adds its outcomes to `tally`, unless one of the letters has been discarded meanwhile."""
    ledger = context.ledger
    read = [_parse_letter(readers, letter, ledger.clock()) for letter in letters]
    readable = [each for each in read if not isinstance(each, Rejected)]
    events = [event for each in readable for event in each]

    def verify() -> bool:
        shop.confirm(ledger, readers.reader.zone, readers.reader.currencies, events)
        still_there = DeadLetter.select().where(DeadLetter.id.in_([letter.id for letter in letters])).count(ledger)
        return 0 < still_there == len(letters)

    def save(writes: Writes, outcome: Outcome) -> None:
        refused, passed = {event.key: reason for event, reason in writes.refused}, {}
        for letter, each in zip(letters, read, strict=True):
            reasons = [str(each)] if isinstance(each, Rejected) else [refused[e.key] for e in each if e.key in refused]
            if not reasons:
                passed[letter.id] = len(letter.payload)
            elif reasons[0] != letter.reason:
                dead_letters.set_reason(ledger, letter, reasons[0])
        dead_letters.remove(ledger, passed)
        tally.update(applied=outcome.applied, duplicate=outcome.duplicate, ignored=outcome.ignored)
        tally["rejected"] += len(letters) - len(passed)
        tally["after"] = letters[-1].id
        context.report(progress, dict(tally))

    plan = Plan(ledger, events, replaying=True)
    record(ledger, events, readable.count([]), -len(readable), plan=plan, checkpoint=Checkpoint(verify, save))
