"""The jobs that work on Redis: rebuild, carry-over and drift-check."""

from datetime import date
from operator import methodcaller

from rankdeck.boards.differences import SAMPLES
from rankdeck.errors import log
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.merchandising import formulas
from rankdeck.ledger.ops import jobs
from rankdeck.rules.scoring.boards import DEFAULT_FORMULA, Board, live_boards, sliding_boards
from rankdeck.rules.scoring.periods import Span
from workers.jobs.context import Context, Result


def _live_boards(context: Context) -> list[Board]:
    return live_boards(context.ledger.clock(), context.ledger.zone)


def _rebuild(context: Context, boards: list[Board]) -> Result:
    rebuilt = []
    for done, board in enumerate(boards):
        context.report(done / len(boards))
        rebuilt.append({"board": str(board), "products": context.on_publisher(methodcaller("rebuild", board))})
    return {"boards": rebuilt}


def rebuild(context: Context) -> Result:
    params = context.params
    if "from" in params:
        span = Span.between(date.fromisoformat(params["from"]), date.fromisoformat(params["to"]))
    elif "period" in params:
        span = Span.containing(params["period"], date.fromisoformat(params["date"]), params.get("hour", 0))
    else:
        context.on_publisher(methodcaller("publish_details"))
        return _rebuild(context, _live_boards(context))
    segment = (params.get("category", ""), params.get("brand", ""))
    return _rebuild(context, [Board(span, params.get("formula", DEFAULT_FORMULA), segment, params.get("country", ""))])


def carry_over(context: Context) -> Result:
    """Sets a day's rate, if given, and builds its board.

    Carry-over is part of the daily score, so nothing is copied.
    """
    ledger, day = context.ledger, date.fromisoformat(context.params["date"])
    if "rate" in context.params:
        with ledger.change():
            context.report(0)
            formulas.set_rate(ledger, day, context.params["rate"], context.job.requested_by)
    rules = formulas.rules(ledger)
    usual = rules.formulas[DEFAULT_FORMULA].carry_over
    return {
        "date": day,
        "rate": usual and rules.rates.get(day, usual),
        **_rebuild(context, [Board(Span("daily", day))]),
    }


def drift_check(context: Context) -> Result:
    """Compares the live boards with a recount, and the sliding boards and countries' current boards that are in use."""
    ledger, repair = context.ledger, context.params.get("repair", False)
    sliding = sliding_boards(formulas.rules(ledger).formulas, ledger.clock(), ledger.zone)
    boards = [*_live_boards(context), *context.on_publisher(methodcaller("published_among", sliding))]
    boards += context.on_publisher(methodcaller("published_countries"))
    last = jobs.latest(ledger, "drift-check", [jobs.SUCCEEDED])
    is_warning = last and last.result["drifted"] and not last.result["repaired"]  # a partial check must not clear it
    checks, samples = [], []
    for done, board in enumerate(boards):
        if done and context.job.requested_by == jobs.SCHEDULE and not is_warning and context.is_busy():
            break  # the next run checks the rest
        context.report(done / len(boards))
        found = context.on_publisher(methodcaller("audit", board, repair))
        key = context.stores.boards.place(board).key
        checks.append({"board": str(board), "key": key, "checked": found.checked, "drifted": len(found.products)})
        samples += [{"board": str(board), **sample} for sample in found.samples]
        if found.products:
            log.warning("%d entries of %s differed from the ledger%s", len(found.products), key, ": repaired" * repair)
    samples = samples[:SAMPLES]
    known = product_store.get(ledger, [sample["productId"] for sample in samples])
    for sample in samples:
        sample["productName"] = known[sample["productId"]].name if sample["productId"] in known else None
    checked, drifted = (sum(check[name] for check in checks) for name in ("checked", "drifted"))
    return {
        "checked": checked,
        "drifted": drifted,
        "repaired": repair and drifted > 0,
        "samples": samples,
        "boards": checks,
    }
