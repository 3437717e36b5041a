"""Counts as arrays, for work that goes through many days of all products."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SAFE_SUM = 2**52  # two thousand columns that each add up to less can be added in 64 bits

Numbers = NDArray[np.integer]


class CountArrays(NamedTuple):
    """Rows of counts, stored by column. A product with variants has several rows."""

    products: Numbers  # each row's product number, from `ProductNumbers`
    columns: dict[str, NDArray]  # whole numbers, scaled as in `Counts`

    @property
    def nbytes(self) -> int:
        return self.products.nbytes + sum(column.nbytes for column in self.columns.values())


class ProductNumbers(dict[bytes, int]):
    """Numbers products from 0 in order of first appearance. A variant gets its parent's number."""

    def __init__(self, parents: Mapping[str, str]) -> None:
        self.parents = parents
        self.ids: list[str] = []  # by number

    def __missing__(self, key: bytes) -> int:
        product = key.decode()
        if parent := self.parents.get(product):
            self[key] = self[parent.encode()]
        else:
            self[key] = len(self.ids)
            self.ids.append(product)
        return self[key]

    def of(self, products: Sequence[bytes]) -> Numbers:
        return np.fromiter(map(self.__getitem__, products), np.int32, len(products))


def fits_int64(column: NDArray) -> bool:
    """Returns whether the column can be summed in 64 bits. Other columns hold Python integers."""
    return bool(np.abs(column, dtype=float, casting="unsafe").sum() < SAFE_SUM)


def exact_array(values: Sequence[int]) -> NDArray:
    """Returns the values in 64 bits if they can be summed so, and otherwise as Python integers."""
    with suppress(OverflowError):
        if fits_int64(column := np.array(values, np.int64)):
            return column
    return np.array(values, object)


def summed(places: Numbers, values: NDArray, length: int) -> NDArray:
    """Returns the exact sum of the values for each index."""
    sums = np.zeros(length, object if values.dtype == object else np.int64)
    np.add.at(sums, places, values.astype(sums.dtype, copy=False))
    return sums


def by_product(rows: CountArrays, numbers: ProductNumbers) -> CountArrays:
    """Sums the rows into one for each product in `numbers`."""
    count = len(numbers.ids)
    return CountArrays(
        np.arange(count), {name: summed(rows.products, each, count) for name, each in rows.columns.items()}
    )


def add_to(sums: CountArrays, rows: CountArrays, numbers: ProductNumbers) -> CountArrays:
    """Adds rows to a result of `by_product`, reusing its arrays."""
    columns, count = {}, len(numbers.ids)
    for name, column in sums.columns.items():
        values = rows.columns[name]
        if count > len(column) or values.dtype == object:
            column = np.concatenate([column, np.zeros(count - len(column), object if values.dtype == object else int)])
        columns[name] = column
        np.add.at(column, rows.products, values.astype(column.dtype, copy=False))
    return CountArrays(np.arange(count), columns)


def joined(parts: Sequence[CountArrays]) -> CountArrays:
    columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns}
    return CountArrays(np.concatenate([part.products for part in parts]), columns)


def narrowed(rows: CountArrays) -> CountArrays:
    """Returns the rows in the smallest integer types that hold them, which for most counts is one byte."""

    def narrow(column: NDArray) -> NDArray:
        return column.astype(np.min_scalar_type(-1 - np.abs(column).max(initial=0))) if fits_int64(column) else column

    return CountArrays(rows.products, {name: narrow(column) for name, column in rows.columns.items()})
