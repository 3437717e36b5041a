"""The form for pinning a product to a slot for a period of time."""

from datetime import datetime, time
from functools import partial

from console.formatting import text
from console.tui.dates import read_moment
from console.tui.dialogs.form import Form, Question, Step
from console.tui.remote import Json
from console.tui.view import BaseApp
from console.tui.views.common.board_table import product_key
from console.tui.views.shelves.changes import PreviewDialog, repinning
from console.tui.widgets.lines import Line, span

ENDS = ("from", "until")


def _ends(pin: Json) -> tuple[datetime, datetime]:
    """Returns the pin's start and end as naive datetimes in shop time."""
    start, until = (datetime.fromisoformat(pin[end]).replace(tzinfo=None) if end in pin else None for end in ENDS)
    return start or datetime.min, until or datetime.max


def _format_time(moment: datetime, brief: bool = False) -> str:
    day = f"{moment.day} {moment:%b}"
    return day if brief else f"{moment:%a} {day} {moment:%Y %H:%M}"


def pin_times(pin: Json) -> str:
    start, until = _ends(pin)
    since = f"from {_format_time(start)}" if "from" in pin else "from now"
    return f"{since} until {_format_time(until)}" if "until" in pin else f"{since} on"


def pin_state(pin: Json, now: datetime) -> Line:
    (start, until), now = _ends(pin), now.replace(tzinfo=None)
    if until <= now:
        return [span("ended", "muted")]
    if now < start:
        return [span(f"from {_format_time(start, brief=True)}", "violet")]
    return [span(f"until {_format_time(until, brief=True)}" if "until" in pin else "no end", "good")]


def pin_of(shelf: Json, item: Json) -> Json | None:
    return next((pin for pin in shelf["rules"]["pins"] if pin["productId"] == product_key(item)), None)


def _at(rules: Json, moment: datetime) -> Json:
    """Returns the rules with only the pins that are active at `moment`, as if they were active now."""
    holding = (pin for pin in rules["pins"] if _ends(pin)[0] <= moment < _ends(pin)[1])
    return rules | {"pins": [{name: value for name, value in pin.items() if name not in ENDS} for pin in holding]}


def read_pin(answers: dict[str, str], shelf: Json, product: str, now: datetime) -> Json:
    size, slot, today = shelf["rules"]["size"], answers["slot"], now.date()
    if not (slot.isdecimal() and 1 <= int(slot) <= size):
        raise ValueError(f"The slot must be 1 to {size}.")
    pin: Json = {"slot": int(slot)}
    if answers["from"]:  # today's weekday means today
        before_today = datetime.combine(today, time()) - time.resolution
        pin["from"] = read_moment(answers["from"], today, before_today).isoformat(timespec="minutes")
    start = max(_ends(pin)[0], now)
    if answers["until"]:
        pin["until"] = read_moment(answers["until"], today, start).isoformat(timespec="minutes")
    if _ends(pin)[1] <= start:
        raise ValueError("Until must be in the future, and after From.")
    for other in shelf["rules"]["pins"]:
        starts, ends = zip(_ends(pin), _ends(other), strict=True)
        if other["slot"] == pin["slot"] and other["productId"] != product and max(starts) < min(ends):
            if min(ends) > now:
                raise ValueError(f"Product {other['productId']} has slot {slot} {pin_times(other)}.")
            pin["from"] = now.isoformat(timespec="seconds")  # otherwise it would overlap a pin that has ended
    return pin | ({"label": answers["label"]} if answers["label"] else {})


def pin_form(app: BaseApp, shelf: Json, item: Json) -> Form:
    name = text.product_name(item)

    def read(answers: dict[str, str]) -> Step:
        now = app.telemetry.now.replace(tzinfo=None)
        pin = read_pin(answers, shelf, product_key(item), now)
        description = f"Holds slot {pin['slot']} of {shelf['name']} for {name}, {pin_times(pin)}."
        if why := text.why_unlisted(item):
            description += f" It won't show while it is {why}."
        proposal, start = repinning(shelf, item, pin, description), _ends(pin)[0]
        later = _at(proposal.rules, start) if start > now else None
        return partial(app.push_screen, PreviewDialog(proposal._replace(later=later)))

    held = pin_of(shelf, item) or {"slot": item.get("slot", 1)}
    start, until = (held.get(end, "")[:16].replace("T", " ") for end in ENDS)
    questions = (
        Question("slot", "Slot", str(held["slot"])),
        Question("from", "From", start, "saturday, or 2026-11-27 18:00; empty: now"),
        Question("until", "Until", until, "monday; empty: no end"),
        Question("label", "Label", held.get("label", ""), "for the storefront to show, such as sponsored"),
    )
    about = "In shop time. A day means its start, so a weekend is from saturday until monday."
    return Form(f"Pin {name} on {shelf['name']}", about, questions, read)


def unpinning(shelf: Json, item: Json) -> PreviewDialog:
    description = (
        f"{text.product_name(item)} no longer has a slot held for it on {shelf['name']}. It may still earn one."
    )
    return PreviewDialog(repinning(shelf, item, None, description))
