"""Messages that could not be counted, kept so that they can be read again."""

from typing import NamedTuple

from peewee import SQL, fn

from rankdeck.ledger import audit
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import DeadLetter

MAX_KEPT_BYTES = 4 << 20  # beyond the limit on messages, and within MySQL's on statements
MAX_TIME = 2**63 - 1  # a producer that stamps records in nanoseconds passes it
STATEMENT_BYTES = 1 << 20
DELETED_PER_STEP = 1000


class Letter(NamedTuple):
    reason: str
    payload: bytes
    topic: str
    topic_id: str
    partition_id: int
    kafka_offset: int
    record_time: int


def cause_of(reason: str) -> str:
    return reason.partition(":")[0]


def add(ledger: Ledger, letters: list[Letter]) -> None:
    rejected_at = DeadLetter.rejected_at.db_value(ledger.clock())
    insert = f"INSERT INTO dead_letter (cause, rejected_at, {', '.join(Letter._fields)}) VALUES "
    rows, size = [], 0
    for number, letter in enumerate(letters, 1):
        fitted = letter._replace(payload=letter.payload[:MAX_KEPT_BYTES], record_time=min(letter.record_time, MAX_TIME))
        rows.append((cause_of(letter.reason), rejected_at, *fitted))
        size += len(letter.payload) + 500
        if size > STATEMENT_BYTES or number == len(letters):
            ledger.execute_sql(insert + ",".join(["%s"] * len(rows)), rows)
            rows, size = [], 0


def causes(ledger: Ledger) -> list[tuple[str, int]]:
    """Each cause and how many letters have it, the commonest first."""
    count = fn.COUNT(SQL("*"))
    query = (
        DeadLetter.select(DeadLetter.cause, count).group_by(DeadLetter.cause).order_by(count.desc(), DeadLetter.cause)
    )
    return list(query.tuples().execute(ledger))


def discard(ledger: Ledger, actor: str, letter_id: int | None = None, cause: str | None = None) -> int:
    """Deletes one letter, those of one cause, or all. They stay in the `rejected` count. Returns how many went."""
    chosen = DeadLetter.id <= (DeadLetter.select(fn.MAX(DeadLetter.id)).scalar(ledger) or 0)
    if letter_id is not None:
        chosen &= DeadLetter.id == letter_id
    if cause is not None:
        chosen &= DeadLetter.cause == cause
    step = DeadLetter.delete().where(chosen).order_by(DeadLetter.id).limit(DELETED_PER_STEP)
    with ledger.change():
        total = DeadLetter.select().where(chosen).count(ledger)
        if total:
            target = f"letter {letter_id}" if letter_id is not None else cause or "all"
            audit.note(ledger, actor, "discard-dead-letters", target, before={"deadLetters": total})
    while True:
        with ledger.change():
            if step.clone().execute(ledger) < DELETED_PER_STEP:
                return total
