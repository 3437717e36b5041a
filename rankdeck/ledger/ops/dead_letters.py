"""Dead letters: messages that could not be counted, stored so that they can be replayed."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from peewee import SQL, Expression, fn

from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import DeadLetter, Head
from rankdeck.ledger.ops import audit
from rankdeck.rules.parsing.currencies import NO_RATE

MAX_KEPT_BYTES = 4 << 20  # above the limit on messages, and below MySQL's on statements
MAX_TIME = 2**63 - 1  # a producer that stamps records in nanoseconds exceeds it
STATEMENT_BYTES = 1 << 20
DELETED_PER_STEP = 1000
BYTES_PER_STEP = 16 << 20
MAX_HEADER_CHARACTERS = 2000
SECRET_HEADER = re.compile("auth|cookie|token|secret|password|api.?key", re.IGNORECASE)
KEEP_DAYS = 30
KEEP_LETTERS = 100_000
KEEP_BYTES = 128 << 20
# Valid sales that wait for an exchange rate, so retention never drops them. Earlier releases stored a longer cause.
UNRATED = SQL("(cause LIKE %s)", [NO_RATE + "%"])


class Letter(NamedTuple):
    reason: str
    payload: bytes
    topic: str
    topic_id: str
    partition_id: int
    kafka_offset: int
    record_time: int
    headers: str | None = None


def headers_to_store(headers: Mapping[str, str] | None) -> str | None:
    """Returns the headers to store for a replay: the shortest ones, without credentials."""
    kept, remaining = {}, MAX_HEADER_CHARACTERS
    for name, text in sorted((headers or {}).items(), key=lambda pair: len(pair[0]) + len(pair[1])):
        if not SECRET_HEADER.search(name) and (remaining := remaining - len(name) - len(text)) >= 0:
            kept[name] = text
    return msgspec.json.encode(kept).decode() if kept else None


def cause_of(reason: str) -> str:
    return reason.partition(":")[0]


def add(ledger: Ledger, letters: list[Letter]) -> None:
    """Stores dead letters, and evicts the oldest if that exceeds the limits on their number and size."""
    if not letters:
        return
    rejected_at = DeadLetter.rejected_at.db_value(ledger.clock())
    insert = f"INSERT INTO dead_letter (cause, rejected_at, {', '.join(Letter._fields)}) VALUES "
    head = ledger.locked_head
    rows, size = [], 0
    for number, letter in enumerate(letters, 1):
        payload, record_time = letter.payload[:MAX_KEPT_BYTES], min(letter.record_time, MAX_TIME)
        rows.append((cause_of(letter.reason), rejected_at, *letter._replace(payload=payload, record_time=record_time)))
        size += len(payload) + len(letter.headers or "") + 500
        _count(head, cause_of(letter.reason) != NO_RATE, len(payload), 1)
        if size > STATEMENT_BYTES or number == len(letters):
            ledger.defer(insert + ",".join(["%s"] * len(rows)), rows)
            rows, size = [], 0
    _save_counts(ledger, head)
    while _drop_oldest(ledger, head, expired_before=0):
        pass


def kept(head: Head) -> int:
    return head.letters + head.old_letters


def _count(head: Head, bounded: bool, size: int, sign: int) -> None:
    if bounded:
        head.letters, head.letter_bytes = head.letters + sign, head.letter_bytes + sign * size
    else:
        head.old_letters += sign


def _count_stored(ledger: Ledger, head: Head, letters: dict[int, int], sign: int) -> None:
    unrated = DeadLetter.select(DeadLetter.id).where(DeadLetter.id.in_(list(letters)), DeadLetter.cause == NO_RATE)
    exempt = {letter.id for letter in unrated.execute(ledger)} if letters else set()
    for letter_id, size in letters.items():
        _count(head, letter_id > head.last_old_letter and letter_id not in exempt, size, sign)


def set_reason(ledger: Ledger, letter: DeadLetter, reason: str) -> None:
    head = ledger.locked_head
    ledger.defer(DeadLetter.update(reason=reason, cause=cause_of(reason)).where(DeadLetter.id == letter.id))
    for cause, sign in ((letter.cause, -1), (cause_of(reason), 1)):
        _count(head, letter.id > head.last_old_letter and cause != NO_RATE, len(letter.payload), sign)
    _save_counts(ledger, head)


def _save_counts(ledger: Ledger, head: Head) -> None:
    names = "letters", "letter_bytes", "dropped_letters", "old_letters", "last_old_letter"
    ledger.defer(Head.update(**{name: getattr(head, name) for name in names}))


def sizes(ledger: Ledger, chosen: Expression, limit: int, max_bytes: int, newest_first: bool = False) -> dict[int, int]:
    """Returns the payload sizes of the first batch of chosen letters, by id."""
    query = DeadLetter.select(DeadLetter.id, fn.LENGTH(DeadLetter.payload)).where(chosen)
    rows = query.order_by(DeadLetter.id.desc() if newest_first else DeadLetter.id).limit(limit).tuples().execute(ledger)
    found, total = {}, 0
    for letter_id, size in rows:
        if total < max_bytes:
            found[letter_id] = size
            total += size
    return found


def remove(ledger: Ledger, letters: dict[int, int]) -> int:
    """Deletes letters, given their `sizes` as read under the ledger's lock. Returns how many."""
    head = ledger.locked_head
    _count_stored(ledger, head, letters, -1)
    ledger.defer(DeadLetter.delete().where(DeadLetter.id.in_(list(letters))))
    _save_counts(ledger, head)
    return len(letters)


def _drop_oldest(ledger: Ledger, head: Head, expired_before: float) -> int:
    chosen, limit, max_bytes = (DeadLetter.id > head.last_old_letter) & ~UNRATED, DELETED_PER_STEP, BYTES_PER_STEP
    if head.letters > KEEP_LETTERS:
        limit = min(head.letters - KEEP_LETTERS, limit)
    elif head.letter_bytes > KEEP_BYTES:
        max_bytes = min(head.letter_bytes - KEEP_BYTES, max_bytes)
    elif expired_before:
        chosen &= DeadLetter.rejected_at < expired_before
    else:
        return 0
    oldest = sizes(ledger, chosen, limit, max_bytes)
    head.dropped_letters += len(oldest)
    return remove(ledger, oldest) if oldest else 0


def purge_step(ledger: Ledger, now: float) -> int:
    """Deletes some letters that are past the retention limits, and returns how many."""
    before = now - KEEP_DAYS * 86400
    expired = DeadLetter.select().where(DeadLetter.id > ledger.head().last_old_letter, DeadLetter.rejected_at < before)
    any_expired = expired.where(~UNRATED).exists(ledger)  # outside the lock, since it may scan them all
    with ledger.change() as head:
        return _drop_oldest(ledger, head, before if any_expired else 0)


def apply_limits_to_old_step(ledger: Ledger) -> int:
    """Applies the retention limits to a batch of schema 1's letters, the newest first. Returns how many."""
    with ledger.change() as head:
        newest = sizes(ledger, DeadLetter.id <= head.last_old_letter, DELETED_PER_STEP, BYTES_PER_STEP, True)
        _count_stored(ledger, head, newest, -1)
        head.last_old_letter = min(newest, default=1) - 1
        _count_stored(ledger, head, newest, 1)
        _save_counts(ledger, head)
    return len(newest)


def any_unrated(ledger: Ledger) -> bool:
    return DeadLetter.select().where(UNRATED).exists(ledger)


def causes(ledger: Ledger) -> list[tuple[str, int]]:
    """Returns each cause and its number of letters, the most common first."""
    count = fn.COUNT(SQL("*"))
    query = (
        DeadLetter.select(DeadLetter.cause, count).group_by(DeadLetter.cause).order_by(count.desc(), DeadLetter.cause)
    )
    return list(query.tuples().execute(ledger))


def discard(ledger: Ledger, actor: str, letter_id: int | None = None, cause: str | None = None) -> int:
    """Deletes one letter, those of one cause, or all, and returns how many. They stay in the `rejected` count."""
    chosen = DeadLetter.id <= (DeadLetter.select(fn.MAX(DeadLetter.id)).scalar(ledger) or 0)
    if letter_id is not None:
        chosen &= DeadLetter.id == letter_id
    if cause is not None:
        chosen &= DeadLetter.cause == cause
    with ledger.without_timeout():
        total = DeadLetter.select().where(chosen).count(ledger)
    if total:
        target = f"letter {letter_id}" if letter_id is not None else cause or "all"
        audit.note(ledger, actor, "discard-dead-letters", target, before={"deadLetters": total})
    while True:
        with ledger.change():
            if not (some := sizes(ledger, chosen, DELETED_PER_STEP, BYTES_PER_STEP)):
                return total
            remove(ledger, some)
