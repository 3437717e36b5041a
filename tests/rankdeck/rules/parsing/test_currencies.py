from decimal import Decimal

import pytest

from rankdeck.rules.events import Rejected
from rankdeck.rules.parsing.currencies import Currencies, NoRate
from rankdeck.rules.shop import Shop, zone_name


@pytest.mark.parametrize(
    "marks, own, other",
    [
        (["€", "eur", " EUR "], "EUR", "¥"),
        (["$", "$"], "$", "EUR"),
        (["$", "cad", "$", "CA$"], "CAD", "USD"),
        (["USD", "$", "US$"], "USD", "CAD"),
        (["", "£", "GBP"], "GBP", "$"),
        (["₡"], "₡", "USD"),
    ],
)
def test_the_first_currency_becomes_the_shops_own_and_no_other_is_added_to_it(marks, own, other):
    currencies = Currencies()
    assert {currencies.rate(mark) for mark in marks} == {1} and currencies.own == own
    with pytest.raises(NoRate):
        currencies.rate(other)
    assert currencies.unrated == {other} and f"currency={own} rates={other}=RATE" in currencies.error_message()


@pytest.mark.parametrize("written", ["N/A", "null", 0, True, ["EUR"], "x" * 1000, "\0$"])
def test_what_is_no_currency_is_rejected_and_not_adopted(written):
    currencies = Currencies()
    with pytest.raises(Rejected, match="must be a code"):
        currencies.rate(written)
    assert currencies.own is None and not currencies.unrated


def test_a_variable_wins_and_rates_into_another_currency_are_not_used():
    stored = Shop("Asia/Tokyo", "EUR", {"JPY": Decimal(1), "SEK": Decimal(2)}, True)
    variables = Shop(currency="EUR", rates={"SEK": Decimal(3)}, public_scores=False)
    assert variables.over(stored) == Shop("Asia/Tokyo", "EUR", {"JPY": 1, "SEK": 3}, False)
    assert Shop(currency="USD").over(stored).rates == {}


def test_a_zone_is_named_in_any_case_but_never_as_the_hosts():
    assert zone_name("europe/london") == "Europe/London"
    for name in ("localtime", "London", "Europe", "../etc/passwd", ""):
        with pytest.raises(ValueError, match="not a time zone"):
            zone_name(name)
