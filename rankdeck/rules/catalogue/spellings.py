"""Picks one spelling for brands, and for categories, that differ only in case or white space."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from rankdeck.rules.catalogue.products import LEVEL, MAX_LABEL, Patch, category_path

SPACE = re.compile(r"[\s\u200b\u2060\ufeff]+")

Key = tuple[str, ...]  # identifies a brand, or a category level together with its ancestors


def _folded(text: str) -> str:
    return SPACE.sub("", unicodedata.normalize("NFKC", text).casefold())


def collapse_spaces(text: str) -> str:
    """Collapses white space to single spaces, and trims it."""
    return " ".join(text.split()).strip(" \u200b\u2060\ufeff")


@lru_cache(maxsize=4096)
def _parts(field: str, label: str) -> list[tuple[Key, str]]:
    """Splits a label into keys and texts. Categories go level by level, so `HOME > Rugs` joins `Home > Lamps`."""
    texts = category_path(label).split(LEVEL) if field == "category" else [label.strip()]
    keys = [field, *map(_folded, texts)]
    return [(tuple(keys[: n + 2]), text) for n, text in enumerate(texts)]


def _labels(brand: str | None, categories: Iterable[str]) -> Iterator[tuple[Key, str]]:
    for field, label in [("brand", brand), *(("category", category) for category in categories)]:
        yield from _parts(field, label) if label else ()


class Spellings:
    """Prefers the catalogue's most frequent spelling, then the import's. Ties go to the first seen."""

    def __init__(self) -> None:
        self._known = defaultdict[Key, Counter[str]](Counter)
        self._imported = defaultdict[Key, Counter[str]](Counter)

    def know(self, brand: str | None, categories: Iterable[str]) -> None:
        """Counts the spellings of a product in the catalogue."""
        for key, text in _labels(brand, categories):
            self._known[key][text] += 1

    def count_label(self, field: str, label: str, rows: int = 1) -> None:
        """Counts an import's rows that have this `brand` or `category`."""
        for key, text in _parts(field, label):
            self._imported[key][collapse_spaces(text)] += rows

    def count_patch(self, patch: Patch) -> None:
        for key, text in _labels(patch.get("brand"), [patch.get("category", ""), *patch.get("categories", ())]):
            self._imported[key][collapse_spaces(text)] += 1

    def canonical(self, field: str, label: str) -> str:
        votes = ((self._known.get(key) or self._imported.get(key), text) for key, text in _parts(field, label))
        chosen = LEVEL.join(max(each, key=each.__getitem__) if each else text for each, text in votes)
        return chosen if 0 < len(chosen) <= MAX_LABEL else label

    def normalise_patch(self, patch: Patch) -> Patch:
        labels: Patch = {
            field: self.canonical(field, patch[field]) for field in ("brand", "category") if field in patch
        }
        if "categories" in patch:
            labels["categories"] = tuple(
                dict.fromkeys(self.canonical("category", each) for each in patch["categories"])
            )
        return patch | labels
