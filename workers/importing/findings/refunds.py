"""Refund rows whose sale is not in the file.

An export with a status column has one row for a refunded sale. Read as a refund, that subtracts what was never added.
"""

import re
import shlex
from array import array

import numpy as np

from rankdeck.rules.events import Event
from rankdeck.rules.reading import EventReader
from rankdeck.rules.vocabulary import ORDER, REFUND
from workers.importing.files import CheckedFile

STATUS = re.compile("status|state", re.IGNORECASE)


class LoneRefunds:
    def __init__(self, file: CheckedFile) -> None:
        self.file = file
        self._sold, self._refunded = array("q"), array("q")  # hashes of order ids
        self._without_order = 0

    def saw(self, events: list[Event]) -> None:
        if "eventType" not in self.file.mapping:  # then no type's name could be at fault
            return
        for event in [event for event in events if event.kind >= ORDER]:
            if event.order is None:
                self._without_order += event.kind == REFUND
            elif event.kind in (ORDER, REFUND):
                (self._sold if event.kind == ORDER else self._refunded).append(hash(event.order))

    def warning(self, reader: EventReader) -> str | None:
        lone = int(np.isin(self._refunded, self._sold, invert=True).sum()) if self._refunded else 0
        if STATUS.search(self.file.mapping.get("eventType", "")):
            lone += self._without_order
        if not lone:
            return None
        names = sorted({name.strip().lower() for name, kind in reader.kinds_as_spelled.items() if kind == REFUND})
        flags = " ".join(f"--type {shlex.quote(f'{name}=ignore')}" for name in names or ["refunded"])
        return (
            f"{self.file.source.name}: {lone:,} refund {'row has' if lone == 1 else 'rows have'} no sale of the same"
            " order in the file. If the type is the order's status, they subtract sales that were never added:"
            f" import with {flags} instead"
        )
