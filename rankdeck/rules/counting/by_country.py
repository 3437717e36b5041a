"""Counts in columns, as the journal holds them: by hour for the whole shop, and by day for each country."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product, repeat
from operator import add, mul
from string import ascii_uppercase

import msgspec

from rankdeck.rules.counting.counts import COLUMNS, Counts, ProductCounts

# By country and the date's ordinal. Each value is `CountColumns` in JSON, which only a reader of that day decodes.
CountryCounts = dict[str, dict[int, msgspec.Raw]]


COUNTRIES = ["", *map("".join, product(ascii_uppercase, repeat=2))]  # their indexes are stored in visits
COUNTRY_NUMBERS = {code: number for number, code in enumerate(COUNTRIES)}


class CountColumns(msgspec.Struct, array_like=True):
    """Distinct products' counts. The columns are named, and those that would be all zeros are left out."""

    products: list[str]
    columns: dict[str, list[int]]

    @classmethod
    def of(cls, products: ProductCounts) -> "CountColumns":
        named = zip(COLUMNS, zip(*products.values(), strict=True), strict=False)
        return cls(list(products), {name: list(values) for name, values in named if any(values)})

    def by_row(self) -> ProductCounts:
        return dict(zip(self.products, map(list, zip(*map(self.column, COLUMNS), strict=True)), strict=True))

    def column(self, name: str) -> list[int]:
        return self.columns.get(name) or [0] * len(self.products)

    def points(self, coefficients: Sequence[int]) -> Iterator[int]:
        """Yields each product's counts times the coefficients, summed."""
        weighted = [(name, n) for name, n in zip(COLUMNS, coefficients, strict=True) if n and name in self.columns]
        terms: list[Iterator[int]] = [map(mul, self.columns[name], repeat(factor)) for name, factor in weighted]
        return reduce(lambda left, right: map(add, left, right), terms or [repeat(0, len(self.products))])

    def row(self, index: int) -> Counts:
        return [self.columns[name][index] if name in self.columns else 0 for name in COLUMNS]

    def sums(self) -> Counts:
        return [sum(self.columns.get(name, ())) for name in COLUMNS]

    def part(self, first: int, count: int) -> "CountColumns":
        some = slice(first, first + count)
        return CountColumns(self.products[some], {name: column[some] for name, column in self.columns.items()})

    def encoded(self) -> bytes:
        return msgspec.json.encode(self)  # since sums can pass the 64 bits that MessagePack allows


HourlyColumns = dict[int, CountColumns]

decode_columns = msgspec.json.Decoder(CountColumns).decode
