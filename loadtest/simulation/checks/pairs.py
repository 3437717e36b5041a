"""Compares what is bought together with the model's pairs."""

from loadtest.simulation.checks.oracle import Oracle, require
from loadtest.simulation.reference.model import Counted
from loadtest.simulation.reference.pairs import pairs
from loadtest.simulation.reference.sim_events import tag_at
from loadtest.simulation.traffic import PRODUCTS
from rankdeck.boards.pairs import PairStore
from rankdeck.boards.server import BoardServer
from rankdeck.ledger.ingest import expired_sales

DIGITS = 9


def _expired_sales(oracle: Oracle) -> list[Counted]:
    """Returns the expired sales that are still baskets. If orders expire, that depends on when the purge ran."""
    sales = [event for event in oracle.model.past if event.sim_event.kind == "order" and not event.sim_event.order]
    stored = {(tag_at(sale.at), sale.user) for _, some in expired_sales.rows(oracle.ledger) for sale in some}
    expected = {(event.sim_event.tag, event.sim_event.user) for event in sales}
    is_right = stored <= expected if oracle.orders_expire else stored == expected
    require(is_right, f"the expired sales have {stored - expected}, and lack {expected - stored}")
    oracle.world.trace.reached["expired sales compared"] += len(stored)
    return [event for event in sales if (event.sim_event.tag, event.sim_event.user) in stored]


def check(oracle: Oracle, server: BoardServer) -> None:
    stamp, stored = PairStore(server).read(PRODUCTS)
    require(stamp, "the pairs are not published")
    found = {
        ((product, other.product_id), own.baskets, round(other.pair, DIGITS), other.people)
        for product, own in stored.items()
        for other in own.companions
    }
    recounted = pairs(oracle.model, _expired_sales(oracle))
    expected = {(key, n, round(float(pair), DIGITS), people) for key, (n, pair, people) in recounted.items()}
    require(found == expected, f"the pairs have {sorted(found - expected)}, and lack {sorted(expected - found)}")
    oracle.world.trace.reached["pairs compared"] += len(found)
