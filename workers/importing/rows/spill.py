"""Sorts and groups items in a temporary database, so that memory does not grow with the file."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

T = TypeVar("T")


def sorted_on_disk(pairs: Iterable[tuple[int, T]]) -> Iterator[tuple[int, T]]:
    """Yields (key, item) pairs in key order."""
    return _select("SELECT key, item FROM pair ORDER BY 1, rowid", pairs)


def grouped_on_disk(pairs: Iterable[tuple[int | str, T]]) -> Iterator[Iterator[T]]:
    """Yields the items of each key. Groups, and the items in each, keep the order in which they first appeared."""
    rows = _select("SELECT MIN(rowid) OVER (PARTITION BY key), item FROM pair ORDER BY 1, rowid", pairs)
    return (map(itemgetter(1), group) for _, group in groupby(rows, itemgetter(0)))


def _select(query: str, pairs: Iterable[tuple[Any, T]]) -> Iterator[tuple[int, T]]:
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE pair (key, item BLOB)")
        database.executemany("INSERT INTO pair VALUES (?, ?)", ((key, pickle.dumps(item)) for key, item in pairs))
        for key, item in database.execute(query):
            yield key, pickle.loads(item)
