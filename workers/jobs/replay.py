"""The job that reads the dead letters again."""

from collections import Counter

from peewee import fn

from rankdeck.ledger import dead_letters
from rankdeck.ledger.dead_letters import cause_of
from rankdeck.ledger.models import DeadLetter
from rankdeck.ledger.recording import record
from rankdeck.rules.events import Event, Rejected
from rankdeck.rules.reading import EventReader, parse_message
from workers.consumer.batch import name_by_origin
from workers.jobs.context import Context, Result

LETTERS_PER_STEP = 500
BYTES_PER_STEP = 4 << 20


def replay(context: Context) -> Result:
    ledger, reader = context.ledger, context.stores.stream_reader()
    newest = DeadLetter.select(fn.MAX(DeadLetter.id)).scalar(ledger) or 0
    tally = Counter(
        context.job.checkpoint or dict.fromkeys(["after", "applied", "duplicate", "ignored", "rejected"], 0)
    )
    while some := dead_letters.sizes(
        ledger, DeadLetter.id.between(tally["after"] + 1, newest), LETTERS_PER_STEP, BYTES_PER_STEP
    ):
        with ledger.change():
            letters = list(DeadLetter.select().where(DeadLetter.id.in_(list(some))).execute(ledger))
            tally.update(_read_again(context, reader, letters))
            tally["after"] = max(some)
            context.report(max(some) / newest, dict(tally))
    del tally["after"]
    return dict(tally)


def _read_again(context: Context, reader: EventReader, letters: list[DeadLetter]) -> dict[str, int]:
    ledger = context.ledger
    events: list[Event] = []
    passed = {}
    for letter in letters:
        try:
            event = reader.read(parse_message(letter.payload), ledger.clock(), letter.record_time)
        except Rejected as error:
            if (reason := str(error)) != letter.reason:
                DeadLetter.update(reason=reason, cause=cause_of(reason)).where(DeadLetter.id == letter.id).execute(
                    ledger
                )
            continue
        passed[letter.id] = len(letter.payload)
        if event:
            event.topic, event.partition, event.offset = letter.topic, letter.partition_id, letter.kafka_offset
            if not event.id:
                name_by_origin(event, letter.topic_id)
            events.append(event)
    dead_letters.remove(ledger, passed)
    outcome = record(ledger, events, ignored=len(passed) - len(events), rejected=-len(passed))
    still_rejected = len(letters) - len(passed)
    return {
        "applied": outcome.applied,
        "duplicate": outcome.duplicate,
        "ignored": outcome.ignored,
        "rejected": still_rejected,
    }
