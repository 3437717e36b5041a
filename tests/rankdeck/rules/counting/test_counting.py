import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankdeck.rules.counting.counts import COUNTS
from rankdeck.rules.counting.line_columns import LineColumns, count
from rankdeck.rules.counting.people import Visits
from rankdeck.rules.events import Event
from rankdeck.rules.vocabulary import CART, LIKE, ORDER, UNLIKE, VIEW

PRODUCTS = st.sampled_from("abc")
SALES = st.tuples(PRODUCTS, st.integers(1, 3), st.sampled_from([0, 25_000, 2**62, 2**70]))
CONTENTS = st.tuples(
    st.sampled_from([VIEW, LIKE, UNLIKE, CART]), st.tuples(st.tuples(PRODUCTS, st.just(1), st.just(0)))
)
CONTENTS |= st.tuples(st.just(ORDER), st.lists(SALES, min_size=1, max_size=3).map(tuple))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([17_000_000, 17_000_025]), CONTENTS)), st.sampled_from([1, -1]))
def test_sums_equal_a_plain_loops_even_past_64_bits(cases, sign):
    expected = {}
    for hour, (kind, lines) in cases:
        for product, quantity, amount in lines:
            for each in COUNTS:
                if not each.of_people:
                    cell = hour, product, each.column
                    expected[cell] = expected.get(cell, 0) + sign * each.adds(kind, quantity, amount)

    hours = count((Event(b"", "", kind, 0, hour, lines) for hour, (kind, lines) in cases), sign)
    assert {
        (hour, product, each.column): value
        for hour, products in hours.items()
        for product, values in products.items()
        for each, value in zip(COUNTS, values, strict=True)
        if value
    } == {cell: value for cell, value in expected.items() if value}


def test_a_kind_beyond_the_known_ones_is_not_taken_for_a_view():
    unknown = [Event(b"k" * 16, "", 8, 10**15, 17_000_000, (("1", 1, 0),))]
    assert not count(unknown)
    with pytest.raises(ValueError, match="invalid entry"):
        Visits(LineColumns(unknown))
