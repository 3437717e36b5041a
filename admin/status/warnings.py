"""What `/status` warns of. Unlike a problem, none of it means that Rankdeck is unwell."""

from admin.services.suspects import Watched
from rankdeck.ledger.abuse.suspects import PERSON, Suspect

MOST_NAMED = 5


def _sentence(suspect: Suspect) -> str:
    if suspect.kind == PERSON:
        who = "Anonymous visitors" if suspect.user is None else f"User {suspect.user[:80]}"
        return f"{who} sent {suspect.share:.0%} of today's events for product {suspect.product} ({suspect.events:,})"
    price, usual = (f"{each.normalize():,f}" for each in (suspect.unit_price, suspect.catalogue_price) if each)
    return f"Product {suspect.product} was sold today at {price}, and the catalogue's price is {usual}"


def warnings(watched: Watched) -> list[str]:
    said = [f"{_sentence(suspect)}: see `rankdeck suspects`" for suspect in watched.suspects[:MOST_NAMED]]
    if others := len(watched.suspects[MOST_NAMED:]):
        said.append(f"`rankdeck suspects` lists {others} more")
    if watched.nameless_views:
        fault, remedy = watched.nameless_views
        said.append(f"The {fault}. {remedy.rstrip('.')}")
    return said
