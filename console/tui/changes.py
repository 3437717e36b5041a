"""The changes that an operator can make, each with its description, equivalent command and request."""

import asyncio
from dataclasses import replace
from pathlib import Path

from console import equivalents
from console.client import path_part
from console.export import export_board, export_report
from console.formatting import text
from console.tui.dialogs.confirm import Change, Outcome, Report, run_job
from console.tui.remote import Json, Remote, in_thread
from rankdeck.errors import RankdeckError


def job(title: str, description: str, body: Json) -> Change:
    body = {name: value for name, value in body.items() if value is not None}

    async def apply(remote: Remote, report: Report) -> Outcome:
        done = await run_job(remote, body, report)
        result = done["result"] or {}
        repair_change = check_drift(repair=True) if result.get("drifted") and not result["repaired"] else None
        undo = restore(done) if done["kind"] == "void" and text.has_effect(result) else None
        return Outcome(text.job_outcome(done), done["state"] == "succeeded" and not repair_change, undo, repair_change)

    return Change(title, description, equivalents.job_command(body), apply)


def rebuild(board: Json, name: str) -> Change:
    description = (
        f"Recomputes {name} from the ledger, checks the result and swaps it in. "
        "Readers keep the old copy until then, and keep it if the check fails."
    )
    return job("Rebuild?", description, {"kind": "rebuild", **board})


def carry_over(day: str, rate: float | None) -> Change:
    share = "at that day's rate" if rate is None else f"and sets that day's rate to {text.number(rate)}"
    description = (
        f"Prepares the daily board of {day} from the scores of the days before it, {share}. "
        "Repeating it changes nothing."
    )
    return job("Carry over?", description, {"kind": "carry-over", "date": day, "rate": rate})


def check_drift(repair: bool) -> Change:
    then = "and rebuilds the boards that differ" if repair else "and lists what differs. It changes nothing"
    description = f"Compares every entry of the live boards in Redis with the ledger, {then}."
    return job(
        "Repair drift?" if repair else "Check for drift?", description, {"kind": "drift-check", "repair": repair}
    )


def aggregate() -> Change:
    description = "Rewrites the top 100 in the mv_ tables for this week, this month, and past ones that have changed."
    return job("Refresh the mv_ tables?", description, {"kind": "aggregate"})


def replay(letters: int | None) -> Change:
    description = (
        f"Reads all dead letters ({text.count(letters)}) again under the aggregator's current settings. "
        "Messages that are now valid are counted and leave the list; the rest stay."
    )
    return job("Replay the dead letters?", description, {"kind": "replay-dead-letters"})


def void(where: Json, dry_run: Json) -> Change:
    description = (
        f"Voids {text.affected(dry_run)}, and any that match by the time it runs. "
        "They are removed from every board. It can be undone."
    )
    return replace(job("Void these events?", description, {"kind": "void", "where": where}), destructive=True)


def restore(voided: Json) -> Change:
    events = text.affected(voided["result"]) if voided["result"] else "events"
    description = (
        f"Counts the {events} that job {voided['id']} voided again. If one was resent since, that copy is kept."
    )
    return job("Restore?", description, {"kind": "restore", "jobId": voided["id"]})


def block(user: str, events: int) -> Change:
    async def apply(remote: Remote, report: Report) -> Outcome:
        await remote.call("PUT", f"/admin/v1/blocks/{path_part(user)}")
        try:
            done = await run_job(remote, {"kind": "void", "where": {"userId": user}}, report)
        except RankdeckError as error:
            return Outcome(f"Blocked {user}, but check in view 7 whether the void ran: {error}", False, unblock(user))
        undo = unblock(user, done if (done["result"] or {}).get("events") else None)
        return Outcome(f"Blocked {user}. {text.job_outcome(done)}", done["state"] == "succeeded", undo)

    description = (
        f"Ignores all that {user} sends from now on, and voids their {text.count(events, 'kept event')}. "
        "Both can be undone."
    )
    return Change("Block this user?", description, equivalents.block_command(user), apply, destructive=True)


def unblock(user: str, voided: Json | None = None) -> Change:
    """Returns the change that unblocks a user and, if `voided` is given, restores that void."""
    restoring = restore(voided) if voided else None

    async def apply(remote: Remote, report: Report) -> Outcome:
        await remote.call("DELETE", f"/admin/v1/blocks/{path_part(user)}")
        restored = await restoring.apply(remote, report) if restoring else Outcome("")
        return Outcome(f"Unblocked {user}. {restored.words}".strip(), restored.good)

    then = restoring.description if restoring else "Voided events stay voided until they are restored in view 7."
    command = equivalents.block_command(user, blocked=False) + (f" && {restoring.command}" if restoring else "")
    return Change("Unblock this user?", f"Counts what {user} sends from now on. {then}", command, apply)


def cancel(running: Json) -> Change:
    number = running["id"]

    async def apply(remote: Remote, _: Report) -> Outcome:
        await remote.call("POST", f"/admin/v1/jobs/{number}/cancel")
        return Outcome(f"Job {number} is cancelled")

    description = (
        f"Stops job {number}, the {running['kind']} that {running['requestedBy']} requested. Finished work is kept."
    )
    return Change(
        "Cancel this job?", description, equivalents.command("jobs", number, "--cancel"), apply, destructive=True
    )


def hide(product: Json, hidden: bool) -> Change:
    name = text.product_name(product)

    async def apply(remote: Remote, _: Report) -> Outcome:
        await remote.call("PATCH", "/admin/v1/products", [{"productId": product["productId"], "hidden": hidden}])
        return Outcome(f"{name} is {'hidden' if hidden else 'no longer hidden'}", undo=hide(product, not hidden))

    if hidden:
        description = (
            f"Takes {name} off every board within 2 s. Its events are still counted, and H lists hidden products."
        )
    else:
        description = f"Puts {name} back on the boards, with everything that was counted meanwhile."
    command = equivalents.hide_command(product["productId"], hidden)
    return Change("Hide this product?" if hidden else "Unhide this product?", description, command, apply)


def discard(what: str, letter_id: int | None = None, cause: str | None = None) -> Change:
    async def apply(remote: Remote, _: Report) -> Outcome:
        path = "/admin/v1/dead-letters" + (f"/{letter_id}" if letter_id else "")
        discarded = (await remote.call("DELETE", path, cause=cause)).data["discarded"]
        return Outcome(f"Discarded {text.count(discarded, 'dead letter')}")

    description = f"Deletes {what}. This can't be undone, and what is discarded can't be replayed."
    return Change("Discard?", description, equivalents.discard_command(letter_id, cause), apply, destructive=True)


def set_formula(name: str, weights: Json | None, before: Json | None) -> Change:
    """Returns the change that saves a formula, or deletes it if `weights` is None."""

    async def apply(remote: Remote, _: Report) -> Outcome:
        saved = await remote.call("PUT" if weights else "DELETE", f"/admin/v1/formulas/{path_part(name)}", weights)
        words = f"{name} is now at version {saved.data['version']}" if weights else f"{name} is deleted"
        return Outcome(words, undo=set_formula(name, before, weights))

    if not weights:
        title, description = "Delete this formula?", f"Storefronts that ask for ?formula={name} will get 404."
    elif not before:
        title, description = "Create this formula?", f"Storefronts can then ask for its boards with ?formula={name}."
    else:
        title, description = "Apply these weights?", f"Every board of {name}, past ones too, is re-ranked atomically."
    return Change(title, description, equivalents.formula_command(name, weights), apply, destructive=not weights)


def _writes(name: str, path: Path, overwrites: bool) -> str:
    return f"Writes all of {name} to {path}{', replacing the existing file' * overwrites}."


def export(board: Json, name: str, path: Path, overwrites: bool) -> Change:
    async def apply(remote: Remote, report: Report) -> Outcome:
        loop = asyncio.get_running_loop()

        def progress(read: int, total: int) -> None:
            loop.call_soon_threadsafe(report, read / max(total, 1), f"{read:,} of {total:,} products")

        exported = await in_thread(lambda: export_board(remote.client, board, path, progress))
        return Outcome(f"Wrote {text.count(exported.products, 'product')} to {path}")

    description = _writes(name, path, overwrites)
    return Change("Export?", description, equivalents.export_command(board, path), apply, destructive=overwrites)


def export_rows(query: Json, name: str, path: Path, overwrites: bool) -> Change:
    async def apply(remote: Remote, _: Report) -> Outcome:
        rows = await in_thread(lambda: export_report(remote.client, query, path))
        return Outcome(f"Wrote {text.count(rows, 'row')} to {path}")

    return Change(
        "Export?",
        _writes(name, path, overwrites),
        equivalents.report_command(query, path),
        apply,
        destructive=overwrites,
    )
