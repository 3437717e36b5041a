"""The test oracle, which keeps the model in sync with the ledger, one commit at a time.

Where the product has a choice, such as where a batch ends or which events a void takes first, the oracle reads what it
chose and checks that this was allowed. The model then decides what must follow.
"""

import json
import re
from collections import Counter
from collections.abc import Callable
from datetime import date

from loadtest.simulation.checks import counts
from loadtest.simulation.environment.kafka import Cluster
from loadtest.simulation.environment.scheduler import Actor, InvariantViolated
from loadtest.simulation.environment.servers import Servers
from loadtest.simulation.environment.wiring import LOCK
from loadtest.simulation.environment.world import DAY, KEEP_DAYS, ORDER_DAYS, STATES_TOPIC, World
from loadtest.simulation.reference.model import COUNTERS, Counted, Erasure, Model
from loadtest.simulation.reference.sim_events import SimEvent, tag_at
from rankdeck.ledger.dedupe import seen_ids
from rankdeck.ledger.ingest import event_packing
from rankdeck.rules.events import Event, event_key
from rankdeck.stores import Stores

LETTER_DAYS = 30
# Counted to show that a run gets that far.
MILESTONES = {
    "compactions ended": re.compile(r"UPDATE id_run SET state = IF"),
    "later steps of compactions": re.compile(r"UPDATE id_run SET pages_built .* AND pages_built = [1-9]"),
    "folds": re.compile(r"UPDATE `metric_fold`"),
}
QUERIES = (
    f"SELECT {', '.join(COUNTERS)} FROM rankdeck_ledger",
    "SELECT topic, partition_id, topic_id, next_offset FROM kafka_offset",
    "SELECT id, applied + duplicate + ignored + rejected FROM import_run ORDER BY id",
    "SELECT job_id, events FROM voided_batch ORDER BY id",
    "SELECT id, topic, payload FROM dead_letter ORDER BY id",
    "SELECT id, kind, params, checkpoint FROM operator_job WHERE state = 'running'",
)

Letters = dict[int, tuple[str, bytes]]  # by id, the topic and the payload


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise InvariantViolated(otherwise)


def _identity(topic: str | None, payload: bytes) -> str:
    """Returns what identifies a dead letter. One from a source keeps only the fields that the source reads."""
    return f"{topic} {json.loads(payload)['eventId'] if topic == STATES_TOPIC else payload.decode()}"


class Oracle:
    def __init__(self, world: World, servers: Servers, cluster: Cluster, stores: Stores) -> None:
        self.world, self.servers, self.cluster, self.ledger = world, servers, cluster, stores.ledger
        self.orders_expire = bool(stores.settings.order_days)
        self.model = Model(catalogue_only=stores.settings.catalogue_only)
        self.history = [self.model.copy()]  # every state that the ledger has had
        self.first_read: dict[int, int] = {}  # for each record, the index of the first state that includes it
        self.file: list[SimEvent] = []  # the one being imported
        self.intent: Callable[[Model], object] | None = None  # what the operator's next commit does
        self._running: dict[str, tuple[int, dict]] = {}

    def restore(self, model: Model) -> None:
        self.model = model.copy()
        self.history.append(model)

    def committed(self, actor: Actor, statements: list[str]) -> None:
        for name, mark in MILESTONES.items():
            self.world.trace.reached[name] += any(map(mark.match, statements))
        if not any(LOCK in statement for statement in statements):
            return
        (counters,), offsets, imports, voided, rows, jobs = self.servers.query(*QUERIES)
        letters = {letter_id: (topic, payload) for letter_id, topic, payload in rows}
        self._running = {kind: (job_id, json.loads(params)) for job_id, kind, params, _ in jobs}
        # A step may have read the clock at its start, long before it commits. A timestamp in the future is reset.
        model, stamp = self.model, min(actor.began_at, self.world.clock_of(actor.process), self.world.now)
        before = model.counters.copy()
        if actor.role == "operator" and self.intent:
            self.intent(model)
        if any("INTO `carry_over_rate`" in statement for statement in statements):
            params = self._running["carry-over"][1]
            model.rates[date.fromisoformat(params["date"])] = params["rate"]
        if actor.process.was_days_ahead:
            model.signals_lost_at = self.world.now
        rejected = self._follow_stream(actor, offsets, stamp)
        self._follow_import(actor, imports, stamp)
        self._follow_voids(actor, voided, stamp)
        forgetting = [(job[0], json.loads(job[3])["standIn"]) for job in jobs if job[1] == "forget" and job[3]]
        if forgetting and actor.role == "void":
            self._follow_forgetting(*forgetting[0], voided, letters)
        self._follow_letters(actor, letters, rejected, stamp)
        if actor.role == "purge":
            self._follow_expiry()
        if actor.role == "recount-people":
            self._follow_recount()
        if any(
            map(MILESTONES["compactions ended"].match, statements)
        ):  # the next compaction might hide this one's error
            self.compare_ids([event.sim_event.tag for event in model.voided.values() if event.sim_event.named])
        if model != self.history[-1]:
            self.history.append(model.copy())
            self.world.note(f"commits; {len(model.kept)} are kept {dict(model.counters - before) or ''}")
        self.compare_counters(counters)

    def compare_counters(self, counters: tuple) -> None:
        found, expected = dict(zip(COUNTERS, counters, strict=True)), {n: self.model.counters[n] for n in COUNTERS}
        require(found == expected, f"the ledger's counters are {found}, and should be {expected}")

    def compare_ids(self, ids: list[str]) -> None:
        known, expected = self.known(ids), self.model.remembered.intersection(ids)
        require(known <= expected, f"these ids should be free to count: {sorted(known - expected)}")
        require(known >= expected, f"these ids are forgotten: {sorted(expected - known)}")

    def _is_older(self, event: Counted, days: int) -> bool:
        return event.since <= self.world.now - days * DAY

    def _kept(self) -> dict[str, Event]:
        (rows,) = self.servers.query("SELECT events FROM event_batch")
        return {tag_at(event.at): event for (packed,) in rows for event in event_packing.unpack(packed)}

    def _follow_stream(self, actor: Actor, rows: tuple, stamp: float) -> list[Counted]:
        model, delivered, batch = self.model, self.cluster.delivered.get(actor.process, {}), []
        for topic, number, topic_id, end in rows:
            known_id, start = model.offsets.get((topic, number), (topic_id, 0))
            model.offsets[topic, number] = topic_id, end
            for offset in range(start if known_id == topic_id else 0, end):
                require(((topic, number), offset) in delivered, f"{topic}[{number}] skips offset {offset}")
                batch.append((delivered[(topic, number), offset], topic))
        rejected = []
        for (_, record, read_at), topic in sorted(batch):
            require(record.serial not in model.records, f"the record of {record.sim_event.tag} is read a second time")
            model.records.add(record.serial)
            self.first_read.setdefault(record.serial, len(self.history))
            if model.receive(event := Counted(record.sim_event, topic, None, stamp), read_at) == "rejected":
                sent, is_refused = record.sim_event, not record.sim_event.is_rejected(read_at)
                self.world.trace.reached["events from before their topic's ids"] += is_refused
                at = sent.at.timestamp() if is_refused else int(record.time * 1000) / 1000  # Kafka keeps whole ms
                rejected += [] if any(model.erasure_of(user, at) for user in sent.ids) else [event]
        return rejected

    def _follow_import(self, actor: Actor, rows: tuple, stamp: float) -> None:
        model = self.model
        for import_id, done in rows:
            for sim_event in self.file[model.rows_imported.get(import_id, 0) : done]:
                streamed = sim_event.tag in model.kept and sim_event.tag not in model.permanent
                model.receive(Counted(sim_event, None, import_id, stamp), self.world.now)
                self.world.trace.reached["rows that met a streamed duplicate"] += streamed
            model.rows_imported[import_id] = done

    def _follow_voids(self, actor: Actor, rows: tuple, stamp: float) -> None:
        model, reached = self.model, self.world.trace.reached
        aside = Counter((job_id, tag_at(event.at)) for job_id, packed in rows for event in event_packing.unpack(packed))
        require(max(aside.values(), default=1) == 1, f"an event is set aside twice: {aside.most_common(1)}")
        taken = [key for key in aside if key not in model.voided]
        for job_id, tag in taken:
            job, event = model.jobs[job_id], model.kept.get(tag)
            selected = event and event.matches(job.params["where"], model, *self.history)
            require(selected, f"void {job_id} takes {tag}, which is {event}")
            job = model.jobs[job_id] = job._replace(last_serial=job.last_serial or model.serial)
            require(not job.params.get("dryRun"), f"void {job_id} is a dry run, and takes {tag}")
            require(event and event.serial <= (job.last_serial or 0), f"void {job_id} takes {tag}, which came later")
            reached["cancels voided"] += model.kept[tag].sim_event.kind == "cancel"
            reached["events voided"] += 1
        if taken:
            model.void(taken[0][0], [tag for _, tag in taken], stamp)
        for job_id, tag in [key for key in model.voided if key not in aside]:
            event = model.voided.pop((job_id, tag))
            if actor.role == "purge":
                require(self._is_older(event, KEEP_DAYS), f"{tag} is purged too soon after void {job_id}")
            else:
                asked = self._running.get("restore", (0, {}))[1].get("jobId")
                require(asked == job_id, f"{tag} of void {job_id} is restored without a request")
                reached["events restored" if model.count(event._replace(since=stamp)) else "events resent first"] += 1

    def _follow_letters(self, actor: Actor, found: Letters, rejected: list[Counted], stamp: float) -> None:
        model, now = self.model, self.world.clock_of(actor.process)
        for letter_id in [key for key in model.letters if key not in found]:
            letter = model.letters.pop(letter_id)
            if actor.role == "purge":
                require(letter.since <= self.world.now - LETTER_DAYS * DAY, f"letter {letter_id} is purged too soon")
            else:
                model.counters["rejected"] -= 1
                outcome = model.receive(letter._replace(since=stamp), max(now, actor.began_at), is_replay=True)
                require(outcome != "rejected", f"letter {letter_id} is lost")
                self.world.trace.reached["letters replayed"] += 1
        new = sorted((_identity(*found[key]), key) for key in found if key not in model.letters)
        rejected = sorted(rejected, key=lambda letter: _identity(letter.topic, letter.sim_event.message()))
        expected = [_identity(letter.topic, letter.sim_event.message()) for letter in rejected]
        require([letter for letter, _ in new] == expected, f"the dead letters should have gained just {expected}")
        model.letters |= dict(sorted(zip((key for _, key in new), rejected, strict=True), key=lambda pair: pair[0]))

    def _follow_forgetting(self, job_id: int, stand_in: str, voided: tuple, letters: Letters) -> None:
        model, reached = self.model, self.world.trace.reached
        user = model.jobs[job_id].params["userId"]

        def is_renamed(event: Counted, found: Event) -> bool:
            allowed = [
                (each.user, each.anonymous) for each in (event.sim_event, event.sim_event.renamed(user, stand_in))
            ]
            ids = found.user, found.anonymous
            require(ids in allowed, f"forgetting {user} changes the ids {allowed[0]} to {ids}")
            return ids != allowed[0]

        (erased,) = self.servers.query(f"SELECT until_at, blocked FROM erased_user WHERE stand_in = '{stand_in}'")
        if erased and all(erasure.stand_in != stand_in for erasure in model.erasures):
            require(erased[0][1] == (user in model.blocked), f"the erasure of {user} is wrong about their block")
            model.erasures += (Erasure(user, stand_in, erased[0][0] / 10**6, user in model.blocked),)
            model.past = [event.renamed(user, stand_in) for event in model.past]
        for tag, found in self._kept().items():
            if is_renamed(model.kept[tag], found):
                model.rename(tag, user, stand_in)
                reached["events renamed"] += 1
        for void_id, found in ((void_id, each) for void_id, packed in voided for each in event_packing.unpack(packed)):
            if is_renamed(event := model.voided[key := (void_id, tag_at(found.at))], found):
                model.voided[key] = event.renamed(user, stand_in)
        for letter_id in [key for key, letter in model.letters.items() if user in letter.sim_event.ids]:
            if letter_id not in letters:
                del model.letters[letter_id]
                reached["letters forgotten"] += 1
        if user != stand_in == self._running["forget"][1]["userId"]:
            self._end_forgetting(job_id, user, stand_in)

    def _end_forgetting(self, job_id: int, user: str, stand_in: str) -> None:
        model = self.model
        job = model.jobs[job_id]
        left = [event for event in model.kept.values() if event.serial in job.required] + list(model.voided.values())
        left += [letter for key, letter in model.letters.items() if key <= job.last_letter]
        require(
            not (tags := [each.sim_event.tag for each in left if user in each.sim_event.ids]),
            f"{tags} still name {user}",
        )
        model.blocked.discard(user)
        for key, each in model.jobs.items():
            if each.params.get("userId") == user:
                model.jobs[key] = each._replace(params=each.params | {"userId": stand_in})
            elif each.params.get("where", {}).get("userId") == user:
                where = each.params["where"] | {"userId": stand_in}
                model.jobs[key] = each._replace(params=each.params | {"where": where})

    def _follow_recount(self) -> None:
        model = self.model
        for tag, found in self._kept().items():
            if (parents := tuple(sorted((found.parents or {}).items()))) != (event := model.kept[tag]).parents:
                require(parents == model.parents_of(event.sim_event), f"{tag} is recounted under {parents}")
                model.recount(event._replace(parents=parents))
                self.world.trace.reached["events recounted under other parents"] += 1

    def _follow_expiry(self) -> None:
        model, reached = self.model, self.world.trace.reached
        if gone := sorted(model.kept.keys() - self._kept().keys()):
            for event in map(model.kept.pop, gone):
                is_old = self._is_older(event, ORDER_DAYS if event.sim_event.order else KEEP_DAYS)
                is_permanent = event.import_id or (event.sim_event.order and not self.orders_expire)
                require(is_old and not is_permanent, f"{event.sim_event.tag} is purged too soon")
                model.past.append(event)
                kind = event.topic, bool(event.sim_event.order)
                model.expired[kind] = max(model.expired.get(kind, 0), event.sim_event.at.timestamp())
                reached["events with an order expired" if event.sim_event.order else "events expired"] += 1
        bare = sorted(model.visits.keys() - model.visits_of_kept())
        for visit in set(bare) - counts.remembered(self.ledger, bare):
            del model.visits[visit]
            reached["visits gone"] += 1

    def known(self, ids: list[str]) -> set[str]:
        """Returns the ids that the ledger would treat as duplicates."""
        keys = {event_key(each): each for each in ids}
        return {keys[key] for key in seen_ids.known(self.ledger, list(keys))}
