"""The job that reads the dead letters again."""

from collections import Counter

from peewee import fn

from rankdeck.ledger import dead_letters
from rankdeck.ledger.dead_letters import cause_of
from rankdeck.ledger.models import DeadLetter
from rankdeck.ledger.recording import record
from rankdeck.rules.events import Event, Rejected
from rankdeck.sources.topics import TopicReaders
from workers.consumer.batch import note_origin
from workers.jobs.context import Context, Result

LETTERS_PER_STEP = 500
BYTES_PER_STEP = 4 << 20


def replay(context: Context) -> Result:
    ledger, readers = context.ledger, context.stores.topic_readers
    newest = DeadLetter.select(fn.MAX(DeadLetter.id)).scalar(ledger) or 0
    tally = Counter(
        context.job.checkpoint or dict.fromkeys(["after", "applied", "duplicate", "ignored", "rejected"], 0)
    )
    while some := dead_letters.sizes(
        ledger, DeadLetter.id.between(tally["after"] + 1, newest), LETTERS_PER_STEP, BYTES_PER_STEP
    ):
        chosen = DeadLetter.select().where(DeadLetter.id.in_(list(some)))
        # Before the lock is taken, since reading may wait for the Schema Registry.
        read = {letter.id: _read_again(readers, letter, ledger.clock()) for letter in chosen.clone().execute(ledger)}
        with ledger.change():
            tally.update(_count(context, [(letter, read[letter.id]) for letter in chosen.execute(ledger)]))
            tally["after"] = max(some)
            context.report(max(some) / newest, dict(tally))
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
    events: list[Event] = []
    passed, ignored = {}, 0
    for letter, read in letters:
        if not isinstance(read, Rejected):
            passed[letter.id] = len(letter.payload)
            events += read
            ignored += not read
        elif (reason := str(read)) != letter.reason:
            DeadLetter.update(reason=reason, cause=cause_of(reason)).where(DeadLetter.id == letter.id).execute(ledger)
    dead_letters.remove(ledger, passed)
    outcome = record(ledger, events, ignored=ignored, rejected=-len(passed))
    still_rejected = len(letters) - len(passed)
    return {
        "applied": outcome.applied,
        "duplicate": outcome.duplicate,
        "ignored": outcome.ignored,
        "rejected": still_rejected,
    }
