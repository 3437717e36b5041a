"""The bars around every view: the header, the tabs, the alert and the status line."""

from collections.abc import Mapping

from console.formatting import text
from console.formatting.text import OUTCOMES
from console.tui.telemetry import Telemetry
from console.tui.widgets.chart import short, sparkline
from console.tui.widgets.lines import Line, Span, caution, first_fitting, gap, joined, prose, span, spread, width_of

DOT = Span(" · ", "muted")
# Replaces a command in the API's advice with the equivalent keys.
KEYS_INSTEAD = {"run `rankdeck drift --repair`": "press `4`, then `r`", "see `rankdeck jobs`": "press `7`, then `s`"}
SEE_SUSPECTS = ": see `rankdeck suspects`"
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"  # for a tab's number, when a space after it does not fit


def _freshness(telemetry: Telemetry) -> Line:
    state, age = telemetry.state, telemetry.status.get("ageSeconds")
    if state == "live":
        return [span(f" LIVE {text.age(age)} ", "bold paper on-good")]
    if state == "behind":
        return [span(f" BEHIND {'' if age is None else text.age(age) + ' '}", "bold paper on-gold")]
    if state == "connecting":
        return [span(" CONNECTING ", "bold paper on-muted")]
    since = f"{text.age(telemetry.seconds_since_response)} " if telemetry.status else ""
    return [span(f" {state.upper()} {since}", "bold paper on-bad")]


def header(telemetry: Telemetry, label: str, width: int) -> Line:
    """Returns the header, dropping the least important details until it fits."""
    status = telemetry.status
    stores = status["stores"] if telemetry.state in ("live", "behind") else {}
    each = [
        [span(f"{name} ", "muted"), span("up", "good") if state == "up" else span("DOWN", "bold bad")]
        for name, state in stores.items()
    ]
    down = [line for line, state in zip(each, stores.values(), strict=True) if state != "up"]
    few = down or [[span("stores ", "muted"), span("up", "good")]] * bool(stores)
    name, address = [span(label, "bold")] * bool(label), [span(telemetry.remote.client.address)]
    role = [span("viewer (read-only)", "gold")] if telemetry.read_only else [span(status.get("role"), "muted")]
    role = role if status else []
    clock = [span(f"{telemetry.now:%H:%M}")] if status else []
    zoned = [*clock, span(f" {status['timezone'] or 'UTC'}", "muted")] if status else []
    fresh = _freshness(telemetry)
    for who, how in (
        ([name, address, role], [zoned, fresh, *each]),
        ([name, address, role], [zoned, fresh, *few]),
        ([name or address, role], [zoned, fresh, *few]),
        ([name or address, role], [clock, fresh, *few]),
        ([name or address, role], [fresh]),
    ):
        left, right = [span("▁▄█ ", "gold"), span("rankdeck  ", "bold gold"), *joined(who, DOT)], joined(how, gap(2))
        if width_of(left) + width_of(right) + 2 <= width:
            break
    return spread(left, right, width)


def tabs(telemetry: Telemetry, titles: Mapping[str, str], current: str, width: int) -> Line:
    status = telemetry.status
    badges = {"dead_letters": status.get("deadLetters"), "jobs": sum((status.get("jobs") or {}).values())}

    def tab(number: int, name: str, title: str, pad: str, badge: str) -> Line:
        mark = f"{number} " if badge.startswith(" ") else SUPERSCRIPTS[number]
        badge = badge.format(short(count)) if (count := badges.get(name)) else ""
        if name == current:
            return [Span(f" {mark}{title}{badge} ", "bold paper on-blue", str(number))]
        parts = (pad + mark, "gold"), (title, ""), (badge + pad, "muted")
        return [Span(words, style, str(number)) for words, style in parts]

    def row(names: Mapping[str, str], pad: str, apart: int, badge: str = " ({})") -> Line:
        return joined((tab(n, *named, pad, badge) for n, named in enumerate(names.items(), 1)), gap(apart))

    brief = {**titles, "dead_letters": "Letters"}
    styles = (titles, " ", 1), (titles, " ", 0), (brief, " ", 0), (brief, "", 1), (brief, "", 1, "({})")
    line = first_fitting((row(*style) for style in (*styles, (brief, "", 1, "•"))), width)
    return line if line[0].text.startswith(" ") or width_of(line) >= width else [gap(), *line]


def warning_line(words: str) -> Line:
    """Styles a warning. A suspect's warning contains a user id, so its backticks are not treated as markup."""
    return caution([span(words.removesuffix(SEE_SUSPECTS))] if words.endswith(SEE_SUSPECTS) else prose(words))


def warning(telemetry: Telemetry, width: int) -> Line:
    """Returns the first warning, limited to one line because a warning may last all day."""
    first, *others = telemetry.warnings or [""]
    more = [span(f"  +{len(others)}", "muted")] * bool(others)
    look = [*more, span("  ! ", "bold gold", "exclamation_mark"), span("Look", "", "exclamation_mark")]
    return spread(warning_line(first), look, width)


def alert(telemetry: Telemetry) -> Line:
    """Returns the current problem and its fix, or an empty line if there is none."""
    state, status = telemetry.state, telemetry.status
    if state == "refused":
        words = f"Refused: {telemetry.error}"
    elif state == "unreachable":
        words = f"The API at {telemetry.remote.client.address} is unreachable; trying every second. "
        if status:
            age = text.age(telemetry.seconds_since_response)
            words += f"This is the data of {telemetry.clock(status['now'])}, {age} ago."
        else:
            words += "Start it with `rankdeck up`, or set `RANKDECK_API_URL`."
    elif problems := status.get("problems"):
        words = problems[0] + (f"  (+{len(problems) - 1} more in view `2`)" if problems[1:] else "")
        for command, keys in KEYS_INSTEAD.items():
            words = words.replace(command, keys)
    elif state == "behind":
        words = "The boards lack the latest events: view `2` shows where they wait"
    else:
        return []
    return [span("✗ ", "bold bad"), *prose(words, "bold")]


def _drift(telemetry: Telemetry) -> tuple[Line, Line]:
    check, label = telemetry.status["drift"], span("drift ", "muted", "4")
    if not check:
        return [label, span("unchecked", "", "4")], []
    found = span("none", "good", "4")
    if check["drifted"]:
        repaired = check["repaired"]
        found = span(
            f"{check['drifted']:,} {'repaired' if repaired else 'found'}", "gold" if repaired else "bold bad", "4"
        )
    return [label, found], [span(f", checked {telemetry.ago(check['at'])}", "muted", "4")]


def status_line(telemetry: Telemetry, width: int) -> Line:
    status = telemetry.status
    if not status.get("events"):
        return [span(f"Rates and lag: {telemetry.why_unknown()}", "muted")]
    flow = [span(text.count(telemetry.rate(*OUTCOMES)), "bold", "2"), span(" events/s", "muted", "2")]
    spark = [gap(), sparkline(telemetry.series(*OUTCOMES)[-16:], "blue/80")]
    lag = [
        span("lag ", "muted", "2"),
        span(text.count(status["lag"]), "" if telemetry.state == "live" else "gold", "2"),
    ]
    shares = [
        [span(f"{label} ", "muted", "3"), span(f"{telemetry.share(outcome):.1%}", "", "3")]
        for label, outcome in (("duplicates", "duplicate"), ("rejected", "rejected"))
    ]
    drift, checked = _drift(telemetry)
    choices = (
        joined([flow + spark, lag, *shares, drift + checked], gap(4)),
        joined([flow + spark, lag, *shares, drift + checked], gap(2)),
        joined([flow + spark, lag, drift + checked], gap(3)),
        joined([flow, lag, drift], gap(2)),
    )
    return first_fitting(choices, width)
