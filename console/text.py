"""Values in words, as the console and the commands show them. Every result is plain text, never markup."""

from collections.abc import Callable, Mapping
from datetime import date, datetime
from typing import Any

from rankdeck.rules.counting.counts import COUNTS
from rankdeck.rules.scoring.periods import PERIOD_NAMED, Last24Hours, Monthly
from rankdeck.runtime.printable import printable as printable

NOTHING = "–"
PAYLOAD_WITHHELD = "The payload is shown only to an operator's token."
AGE_UNITS = (("d", 86400), ("h", 3600), ("min", 60))

Json = Mapping[str, Any]
PART_NAMES = {counted.weight: counted.label for counted in COUNTS} | {
    "carryOver": "carry-over",
    "now": "people in 24 hours",
    "usual": "usual in a day",
}


def product_name(item: Json) -> str:
    """The id stands in for a name that the catalogue lacks."""
    return printable(item.get("productName") or item["productId"])


def part_name(part: Json) -> str:
    """A newer API may name a part that has no label here."""
    return PART_NAMES.get(part["name"]) or part["name"]


def number(value: float | None) -> str:
    """Every digit: 12,500 or 0.000125."""
    return NOTHING if value is None else f"{value:,.6f}".rstrip("0").rstrip(".")


def score(value: float | None) -> str:
    """One decimal, so that a column lines up; more for a score that would then read as 0."""
    return number(value) if value is None or 0 < abs(value) < 0.05 else f"{value:,.1f}"


def count(value: float | None, noun: str = "", plural: str = "") -> str:
    """1,200; or, with a noun, `1 event` and `1,200 events`."""
    figure = NOTHING if value is None else f"{value:,.0f}"
    return f"{figure} {noun if figure == '1' else plural or noun + 's'}" if noun else figure


def age(seconds: float | None) -> str:
    """0.4 s, 40 s, 3 min, 5 h or 2 d."""
    if seconds is None:
        return NOTHING
    for unit, length in AGE_UNITS:
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 0):.1f} s" if seconds < 9.95 else f"{seconds:.0f} s"


def seconds_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def moment(instant: str | None) -> str:
    """An instant from the API, on the shop's clock."""
    return f"{datetime.fromisoformat(instant):%Y-%m-%d %H:%M:%S}" if instant else NOTHING


def movement(rank: int | None, previous: int | None, previous_ready: bool = True) -> str:
    """▲3, ▼1, = or new. Empty for a product that is off the board, and while the board before is not ready."""
    if rank is None:
        return ""
    if previous is None:
        return "new" if previous_ready else ""
    return "=" if rank == previous else f"▲{previous - rank}" if rank < previous else f"▼{rank - previous}"


def dates(span: Json) -> str:
    """`30 Mar–5 Apr 2026`, from whatever has `from` and `to`."""
    first, last = date.fromisoformat(span["from"]), date.fromisoformat(span["to"])
    if first == last:
        return f"{first:%a} {first.day} {first:%b %Y}"
    if first.year != last.year and (last - first).days > 31:
        return f"{first.day} {first:%b %Y}–{last.day} {last:%b %Y}"
    return f"{first.day}{'' if first.month == last.month else f' {first:%b}'}–{last.day} {last:%b %Y}"


def board_title(meta: Json) -> str:
    """`Daily · Fri 27 Nov 2026`, from a board's `meta`."""
    period, first, last = meta["period"], date.fromisoformat(meta["from"]), date.fromisoformat(meta["to"])
    rule = PERIOD_NAMED.get(period)
    if isinstance(rule, Last24Hours):
        return f"{period.capitalize()} · to {last:%a} {last.day} {last:%b %Y} {meta['hour']:02}:59"
    span = f"{first:%B %Y}" if isinstance(rule, Monthly) else dates(meta)
    hour = "" if meta.get("hour") is None else f" {meta['hour']:02}:00"
    return f"{period.capitalize()} · {span}{hour}"


def suspicion(suspect: Json) -> str:
    if suspect["kind"] == "person":
        return f"sent {suspect['share']:.0%} of today's events"
    return f"paid {number(suspect['unitPrice'])}, listed at {number(suspect['cataloguePrice'])}"


def job_outcome(job: Json) -> str:
    """How a job ended, or how far it has come, in one line."""
    if job.get("cancelled"):
        return "Cancelled"
    if job["state"] == "queued":
        return "Waiting for the aggregator"
    if job["state"] == "running":
        return f"Running, {job['progress']:.0%} done"
    if job["state"] == "failed":
        return printable(f"Failed: {job['error']}")
    describe = OUTCOMES.get(job["kind"])
    return printable(describe(job["result"], job["params"])) if describe else "Done"


def job_duration(job: Json) -> str | None:
    """None until it has ended, and for one that was cancelled before it began."""
    started, finished = job["startedAt"], job["finishedAt"]
    return age(seconds_between(started, finished)) if started and finished else None


def _rebuilt(result: Json, _: Json) -> str:
    boards = result["boards"]
    if len(boards) == 1:
        return f"Rebuilt {boards[0]['board']}: {count(boards[0]['products'], 'product')}"
    entries = sum(board["products"] for board in boards)
    return f"Rebuilt {count(len(boards), 'board')}: {count(entries, 'entry', 'entries')}"


def _carried_over(result: Json, _: Json) -> str:
    products = count(result["boards"][0]["products"], "product")
    return f"Prepared {result['date']} with carry-over rate {number(result['rate'])}: {products}"


def _aggregated(result: Json, _: Json) -> str:
    periods = result["periods"]
    named = " and ".join(f"{period['period']} {period['date']}" for period in periods)
    rows = count(sum(period["rows"] for period in periods), "row")
    return f"Wrote {rows} for {named if 0 < len(periods) <= 2 else count(len(periods), 'period')}"


def _drift_checked(result: Json, _: Json) -> str:
    checked = count(result["checked"], "entry", "entries")
    if not result["drifted"]:
        return f"No drift in {checked}"
    return f"Drift in {count(result['drifted'])} of {checked}: {'repaired' if result['repaired'] else 'not repaired'}"


def _replayed(result: Json, _: Json) -> str:
    passed = [f"{count(result[name])} {name}" for name in ("applied", "duplicate", "ignored") if result[name]]
    outcomes = ", ".join([*passed, f"{count(result['rejected'])} still rejected"])
    return f"Replayed {count(sum(result.values()), 'dead letter')}: {outcomes}"


def has_effect(result: Json) -> bool:
    """Of a void or a restore. Only one of an import can change the catalogue."""
    return bool(result.get("events") or result.get("catalogue"))


def affected(result: Json) -> str:
    """What a void or a restore takes."""
    counted, products = count(result["events"], "event"), result.get("catalogue")
    changes = f"changes to {count(products, 'product')}"
    return counted if not products else f"{counted} and {changes}" if result["events"] else changes


def _voided(result: Json, params: Json) -> str:
    if not has_effect(result):
        return "No kept event matches"
    return f"{'Would void' if params.get('dryRun') else 'Voided'} {affected(result)}"


def _restored(result: Json, params: Json) -> str:
    resent = f"; {count(result['resent'])} had been sent again, and the new ones stand" if result["resent"] else ""
    return f"Restored {affected(result)} of job {params['jobId']}{resent}"


def why_unlisted(item: Json) -> str | None:
    """A board's or a shelf's item has no flags."""
    if item.get("hidden") or not item.get("active", True):
        return "hidden" if item["hidden"] else "inactive"
    return "out of stock" if item.get("inStock") is False else None


def _forgot(result: Json, params: Json) -> str:
    """After a backup is loaded, one job repeats all the erasures, and has no stand-in of its own."""
    events, letters = count(result["events"], "event"), count(result["deadLetters"], "dead letter")
    replaced = "the forgotten ids" if params.get("erased") else f"the id with {result['standIn']}"
    return f"Replaced {replaced} in {events}, and dropped {letters}"


def _backtested(result: Json, _: Json) -> str:
    sold = result["sold"]
    return f"Backtested {dates(result)}: {count(sold['orderLines'], 'order line')} on {count(sold['days'], 'day')}"


def _purged(result: Json, _: Json) -> str:
    return f"Purged {count(sum(result.values()), 'expired record')}" if any(result.values()) else "Nothing had expired"


OUTCOMES: dict[str, Callable[[Json, Json], str]] = {
    "rebuild": _rebuilt,
    "carry-over": _carried_over,
    "aggregate": _aggregated,
    "drift-check": _drift_checked,
    "replay-dead-letters": _replayed,
    "void": _voided,
    "restore": _restored,
    "forget": _forgot,
    "backtest": _backtested,
    "purge": _purged,
    "recount-people": lambda result, _: f"Counted the people of {count(result['events'], 'event')} again",
    "refresh-parents": lambda *_: "Updated the parents from their variants",
}
