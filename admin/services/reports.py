"""Reports. One takes seconds to sum, so its readers, orders and pages share the sums."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait

from rankdeck.errors import RankdeckError
from rankdeck.ledger import catalogue, metric_arrays
from rankdeck.ledger.database import Ledger
from rankdeck.rules.count_arrays import CountArrays, ProductNumbers
from rankdeck.rules.periods import Span
from rankdeck.rules.products import category_path
from rankdeck.rules.report_terms import REPORTED
from rankdeck.rules.reports import Report

WAIT_SECONDS = 8  # within the commands' timeout
MAX_KEPT = 3
REST_FACTOR = 3  # sums are reused for this many times what they took
PAGING_SECONDS = 120  # and this long for later pages, so that those continue the first
COLUMNS = [count.column for count in REPORTED.values()]


class Sums:
    """Of a range and the one before, per product."""

    def __init__(self, ledger: Ledger, span: Span, readers: ThreadPoolExecutor) -> None:
        self._ledger, self.as_of, started = ledger, ledger.clock(), time.monotonic()

        def read(each: Span) -> tuple[CountArrays, list[bytes]]:
            own = ProductNumbers({})
            return metric_arrays.span_sums(ledger, each, COLUMNS, own), list(own)

        both = readers.map(read, (span, span.previous))  # side by side, since most of the time is MySQL's
        self._numbers = ProductNumbers(catalogue.parents(ledger))
        self._ranges = [CountArrays(self._numbers.of(products), rows.columns) for rows, products in both]
        self._reports: dict[str, Report] = {}
        self._grouping = threading.Lock()
        self.summed_at = time.monotonic()
        self.fresh_seconds = REST_FACTOR * (self.summed_at - started)

    def by(self, grouping: str) -> Report:
        with self._grouping:
            if grouping not in self._reports:
                self._reports[grouping] = Report(self._keys(grouping), self._ranges)
            return self._reports[grouping]

    def _keys(self, grouping: str) -> list[str | None]:
        if grouping == "product":
            return list(self._numbers.ids)
        labels = catalogue.labels(self._ledger, grouping)
        tidy = {
            label: (category_path if grouping == "category" else str.strip)(label) for label in set(labels.values())
        }
        return [tidy.get(labels.get(product, "")) or None for product in self._numbers.ids]


class Reports:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._summer, self._readers = ThreadPoolExecutor(1, "report"), ThreadPoolExecutor(2, "report-reader")
        self._lock = threading.Lock()
        self._sums: dict[Span, Future[Sums]] = {}

    def get(self, span: Span, is_later_page: bool) -> Sums:
        with self._lock:
            kept = self._sums
            if span in kept and _is_older(kept[span], PAGING_SECONDS * is_later_page):
                del kept[span]
            if span not in kept:
                if len(kept) >= MAX_KEPT and (oldest := next((key for key in kept if kept[key].done()), None)):
                    del kept[oldest]
                if len(kept) >= MAX_KEPT:
                    raise RankdeckError("other reports are being summed: try again in a moment")
                kept[span] = self._summer.submit(Sums, self._ledger, span, self._readers)
            future = kept[span]
        if not wait([future], WAIT_SECONDS).done:
            raise RankdeckError("the report is being summed: try again in a moment")
        return future.result()


def _is_older(future: Future[Sums], seconds: float) -> bool:
    if not future.done() or future.exception():
        return future.done()
    sums = future.result()
    return time.monotonic() - sums.summed_at > max(seconds, sums.fresh_seconds)
