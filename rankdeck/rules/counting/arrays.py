"""Sorting, factorising and grouping of columns."""

import itertools
import math
from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

import numpy as np

Value = TypeVar("Value", bound=Hashable)
MAX_RANGE_PER_VALUE = 32  # up to which marking values in an array of their range is faster than sorting them


def column(values: Iterable[int], length: int) -> np.ndarray:
    return np.fromiter(values, np.int64, length)


def objects(values: Iterable[Any], length: int) -> np.ndarray:
    return np.fromiter(values, object, length)


def sort_order(values: np.ndarray, bits: int = 32) -> np.ndarray:
    """Returns the permutation that sorts numbers of up to `bits` bits, several times as fast as `argsort`.

    It sorts by 16 bits at a time, for which numpy has a radix sort.
    """
    if (values[1:] >= values[:-1]).all():
        return np.arange(len(values))
    order = np.argsort(values.astype(np.uint16), kind="stable")
    for shift in range(16, bits, 16):
        order = order.take(np.argsort((values >> shift).astype(np.uint16).take(order), kind="stable"))
    return order


def first_indexes(values: Iterable[Value], length: int) -> tuple[dict[Value, int], np.ndarray]:
    """Returns the index of each value's first occurrence: as a dict by value, and as an array by position."""
    firsts: dict[Value, int] = {}
    return firsts, column(map(firsts.setdefault, values, itertools.count()), length)


def numbered(values: Iterable[Value], length: int) -> tuple[list[Value], np.ndarray]:
    """Factorises values: returns the distinct ones in order of appearance, and each value's index among them."""
    firsts, first = first_indexes(values, length)
    return list(firsts), (np.cumsum(first == np.arange(length)) - 1)[first]


def _unique(values: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the sorted distinct values, which are from 0 to below `size`, and each value's index among them."""
    if size > MAX_RANGE_PER_VALUE * len(values):
        ascending = values.take(order := sort_order(values, size.bit_length()))
        begins, index = np.diff(ascending, prepend=-1) != 0, np.empty(len(values), np.int64)
        index[order] = np.cumsum(begins) - 1
        return ascending[begins], index
    is_present, index = np.zeros(size, bool), np.empty(size, np.int32)
    is_present[values] = True
    distinct = np.flatnonzero(is_present)
    index[distinct] = np.arange(len(distinct))
    return distinct, index.take(values).astype(np.int64)


def group_by(*columns: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Returns the columns' sorted distinct rows, and each row's index among them. Raises on overflow."""
    if not len(columns[0]):
        return list(columns), columns[0]
    lowest = [int(column.min()) for column in columns]
    shape = [int(column.max()) - low + 1 for column, low in zip(columns, lowest, strict=True)]
    if (size := math.prod(shape)) >= 2**63:
        raise ValueError("the columns' ranges are too large to combine")
    flat = np.zeros(len(columns[0]), np.int64)
    for values, low, width in zip(columns, lowest, shape, strict=True):
        if width > 1:
            flat *= width
            flat += values - low
    distinct, among = _unique(flat, size)
    sample = np.empty(len(distinct), np.int64)
    sample[among] = np.arange(len(among))
    return [values.take(sample) for values in columns], among


def sums_by(values: np.ndarray, *columns: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Sums the values by distinct row of the columns. Returns the sorted rows and their sums, omitting zero sums."""
    distinct, among = group_by(*columns)
    sums = np.bincount(among, values).astype(np.int64)
    kept = np.flatnonzero(sums)
    return [column.take(kept) for column in distinct], sums.take(kept)
