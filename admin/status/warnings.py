"""The warnings of `/status`. Unlike a problem, a warning does not mean that Rankdeck is unhealthy."""

from admin.services.suspects import SuspectReport
from rankdeck.ledger.abuse.suspects import PERSON, Suspect

MAX_NAMED = 5


def _sentence(suspect: Suspect) -> str:
    if suspect.kind == PERSON:
        who = "Anonymous visitors" if suspect.user is None else f"User {suspect.user[:80]}"
        return f"{who} sent {suspect.share:.0%} of today's events for product {suspect.product} ({suspect.events:,})"
    price, usual = (f"{each.normalize():,f}" for each in (suspect.unit_price, suspect.catalogue_price) if each)
    return f"Product {suspect.product} was sold today at {price}, and the catalogue's price is {usual}"


def warnings(suspicious: SuspectReport) -> list[str]:
    lines = [f"{_sentence(suspect)}: see `rankdeck suspects`" for suspect in suspicious.suspects[:MAX_NAMED]]
    if others := len(suspicious.suspects[MAX_NAMED:]):
        lines.append(f"`rankdeck suspects` lists {others} more")
    if suspicious.anonymous_views_warning:
        cause, remedy = suspicious.anonymous_views_warning
        lines.append(f"The {cause}. {remedy.rstrip('.')}")
    return lines
