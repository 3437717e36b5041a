"""The job that erases a user: it replaces their id with a random pseudonym in every user field. No count changes."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import msgspec

from rankdeck.ledger import voiding
from rankdeck.ledger.abuse import blocks, erasures, suspect_signals
from rankdeck.ledger.dedupe import seen_ids, visits
from rankdeck.ledger.ingest import event_packing, event_store, expired_sales, result_changes
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import AuditEntry, BlockedUser, DeadLetter, EventBatch, Head, Job, VoidedBatch
from rankdeck.ledger.ops import dead_letters, jobs, uploads
from rankdeck.rules.events import Event
from rankdeck.rules.parsing.user_ids import is_user
from rankdeck.rules.parsing.user_mentions import without_user
from workers.jobs.context import Context, Result
from workers.jobs.selection import Selection, search

BATCHES_PER_STEP = 100
SEARCHES_WITHOUT_LOCK = 3  # each covers what arrived during the previous one
BYTES_PER_STEP = 4 << 20
JOBS_WITH_USERS = ("void", "forget")
ACTIONS_WITH_USERS = (*JOBS_WITH_USERS, "block", "unblock")


def forget(context: Context) -> Result:
    """Erases a user. The job's own parameters are rewritten last, because a retry needs them."""
    if context.params.get("erased"):
        return _forget_again(context)
    ledger = context.ledger
    fresh = {"standIn": f"forgotten-{ledger.host.random.getrandbits(96):024x}", "events": 0, "deadLetters": 0}
    done = context.job.checkpoint or fresh
    if context.params["userId"] != done["standIn"]:
        context.report(0, dict(done))
        done = _Forgetting(context, context.params["userId"], dict(done)).run(unblock=True)
    return done


def _forget_again(context: Context) -> Result:
    """Applies every erasure again, after loading a backup that predates some of them."""
    ledger, done = context.ledger, {"events": 0, "deadLetters": 0}
    with ledger.snapshot():
        known = erasures.current(ledger, ledger.head())
    for user in sorted(set(_erased_users(context, known))) if known.keys else ():
        erasure = known.all_of(user)[-1]
        done = _Forgetting(context, user, done | {"standIn": erasure.stand_in}).run(unblock=erasure.blocked)
        if erasure.blocked:
            jobs.submit(ledger, "void", {"where": {"userId": erasure.stand_in}}, context.job.requested_by)
    return {"events": done["events"], "deadLetters": done["deadLetters"]}


def _erased_users(context: Context, known: erasures.Erasures) -> Iterator[str]:
    """Yields the erased users who still appear in the ledger. Only their hashes are stored, so every id is tried."""
    ledger = context.ledger
    kept = (events for _, events in search(context, Selection({}, ledger.zone), ledger.head().position))
    for events in chain(kept, voiding.taken_by(ledger), (sales for _, sales in expired_sales.rows(ledger))):
        yield from (events[index].user or "" for index in known.among(events))
        yield from (events[index].anonymous or "" for index in known.among(events, "anonymous"))
    for letters in _letters(ledger):
        yield from (user for each in letters for user in known.named_in(bytes(each.payload), each.record_time))
    job_values = Job.select(Job.params, Job.result).where(Job.kind.in_(JOBS_WITH_USERS))
    audited = AuditEntry.select(AuditEntry.old_value, AuditEntry.new_value).where(
        AuditEntry.action.in_(ACTIONS_WITH_USERS)
    )
    for values in chain(job_values.tuples().execute(ledger), audited.tuples().execute(ledger)):
        yield from known.named_in(msgspec.json.encode(values), 0)
    blocked = BlockedUser.select(BlockedUser.user_id).tuples().execute(ledger)
    yield from (user for (user,) in blocked if any(erasure.blocked for erasure in known.all_of(user)))


def _letters(ledger: Ledger) -> Iterator[list[DeadLetter]]:
    after = 0
    while some := dead_letters.sizes(
        ledger, DeadLetter.id > after, ledger.host.limits.dead_letters_per_step, BYTES_PER_STEP
    ):
        yield list(DeadLetter.select().where(DeadLetter.id.in_(list(some))).execute(ledger))
        after = max(some)


class _Forgetting:
    def __init__(self, context: Context, user: str, done: Result) -> None:
        self.context, self.ledger, self.done = context, context.ledger, done
        self.user, self.stand_in = user, done["standIn"]
        self._latest = 0  # the time of the user's latest event

    def run(self, unblock: bool) -> Result:
        ledger = self.ledger
        self._in_kept_events()
        self._in_voided_events()
        self._in_expired_sales()
        self._in_dead_letters()
        uploads.forget(ledger, self.user)
        with ledger.change() as head:
            if unblock:
                blocks.unblock(ledger, self.user, self.context.job.requested_by)
            suspect_signals.rename(ledger, self.user, self.stand_in)
            self._in_jobs_and_audit(ledger)
            notes = [note for note in head.recent_duplicates or () if self._cleared(note["eventId"]) == note["eventId"]]
            ledger.defer(Head.update(recent_duplicates=notes))
            self.context.report(1)
        return self.done

    def _is_theirs(self, event: Event) -> bool:
        return is_user(event.user, self.user) or is_user(event.anonymous, self.user)

    def _renamed(self, events: list[Event]) -> list[Event]:
        return [
            erasures.renamed(event, self.stand_in, "user" if is_user(event.user, self.user) else "anonymous")
            if self._is_theirs(event)
            else event
            for event in events
        ]

    def _cleared(self, event_id: str) -> str:
        return without_user(event_id, self.user, self.stand_in)

    def _count(self, name: str, more: int) -> None:
        self.done[name] += more
        self.context.report(0, dict(self.done))

    def _in_kept_events(self) -> None:
        """Rewrites many batches at a time, and new arrivals with the last, since a visit moves with its events."""
        waiting, searched = list[int](), -1
        for _ in range(SEARCHES_WITHOUT_LOCK):
            up_to = self.ledger.head().position
            for batch_id in self._their_batches(searched, up_to):
                waiting.append(batch_id)
                if len(waiting) >= BATCHES_PER_STEP:
                    self._rewrite(waiting)
                    waiting = []
            searched = up_to
        with self.ledger.change() as head:
            if waiting := [*waiting, *self._their_batches(searched, head.position)]:
                self._rewrite(waiting)
            until_at = max(int(self.ledger.clock() * 10**6), self._latest)
            erasures.add(self.ledger, self.user, self.stand_in, until_at, bool(blocks.get(self.ledger, self.user)))
            result_changes.note_erased(self.ledger, self.user, self.stand_in)
            self.context.report(0)

    def _their_batches(self, after: int, up_to: int) -> Iterator[int]:
        selection = Selection({"userId": self.user}, self.ledger.zone, by_either_id=True)
        selection.batches &= EventBatch.position > after
        return (batch_id for batch_ids, _ in search(self.context, selection, up_to) for batch_id in batch_ids)

    def _rewrite(self, batch_ids: list[int]) -> None:
        ledger, theirs = self.ledger, list[Event]()
        with ledger.change():
            for batch in event_store.batches(ledger, batch_ids):
                events = event_packing.unpack(batch.events)
                theirs += filter(self._is_theirs, events)
                event_store.keep_only(ledger, batch, self._renamed(events))
            counted = [event for event in theirs if is_user(event.user, self.user)]
            visits.reassign(ledger, counted, self._renamed(counted))
            seen_ids.note_change(ledger)
            self._latest = max([self._latest, *(event.at for event in theirs)])
            self._count("events", len(theirs))

    def _in_voided_events(self) -> None:
        """Rewrites the voided events. Only this job's lane adds to them, so reading them needs no lock."""
        ledger = self.ledger
        for batch in voiding.batches(ledger):
            events = event_packing.unpack(batch.events)
            if theirs := sum(map(self._is_theirs, events)):
                with ledger.change():
                    packed = event_packing.pack(self._renamed(events))
                    ledger.defer(VoidedBatch.update(events=packed).where(VoidedBatch.id == batch.id))
                    self._count("events", theirs)

    def _in_expired_sales(self) -> None:
        """Runs after the kept events are rewritten, so a sale that expires meanwhile has the pseudonym already."""
        for row_id, sales in expired_sales.rows(self.ledger):
            if any(map(self._is_theirs, sales)):
                with self.ledger.change():
                    expired_sales.replace(self.ledger, row_id, self._renamed(sales))
                    self.context.report(0)

    def _in_dead_letters(self) -> None:
        ledger, is_theirs = self.ledger, partial(self.context.stores.topic_readers.is_from, self.user)
        for letters in _letters(ledger):
            if theirs := [each.id for each in letters if is_theirs(each.topic, bytes(each.payload), each.headers)]:
                with ledger.change():
                    left = dead_letters.sizes(
                        ledger, DeadLetter.id.in_(theirs), ledger.host.limits.dead_letters_per_step, 2 * BYTES_PER_STEP
                    )
                    self._count("deadLetters", dead_letters.remove(ledger, left))

    def _replaced(self, value: Any) -> Any:
        if isinstance(value, dict):
            is_named = isinstance(user := value.get("userId"), str) and is_user(user, self.user)
            return {k: self._replaced(v) for k, v in value.items()} | ({"userId": self.stand_in} if is_named else {})
        return list(map(self._replaced, value)) if isinstance(value, list) else value

    def _in_jobs_and_audit(self, ledger: Ledger) -> None:
        for job in Job.select(Job.id, Job.params, Job.result).where(Job.kind.in_(JOBS_WITH_USERS)).execute(ledger):
            if (new := self._replaced(old := {"params": job.params, "result": job.result})) != old:
                ledger.defer(Job.update(**new).where(Job.id == job.id))
        for entry in AuditEntry.select().where(AuditEntry.action.in_(ACTIONS_WITH_USERS)).execute(ledger):
            if (new := self._replaced(old := {"old_value": entry.old_value, "new_value": entry.new_value})) != old:
                if entry.target == blocks.audit_target(self.user):
                    new["target"] = blocks.audit_target(self.stand_in)
                ledger.defer(AuditEntry.update(**new).where(AuditEntry.id == entry.id))
