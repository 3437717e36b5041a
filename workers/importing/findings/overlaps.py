"""Earlier imports that may hold the same events under other keys."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Collection
from datetime import datetime, time, timedelta
from hashlib import blake2b

from rankdeck.ledger import imports
from rankdeck.ledger.database import Ledger
from rankdeck.rules.periods import hour_start
from rankdeck.rules.vocabulary import UNKEYED_FIELDS, name_key
from workers.importing.columns import LABELS
from workers.importing.files import CheckedFile

MOST_NAMED = 5


def fingerprint(file: CheckedFile) -> str:
    """Of what decides a row's key. The ledger keeps it with the import."""
    reading = file.reading
    parts: list[object]
    if reading.source_name:  # only an order export that goes by Name gives other ids than the source's messages
        parts = [reading.source_name, bool(file.mapping) and name_key(file.mapping.get("orderId")) != "id"]
    else:
        chosen, names = reading.columns.chosen, reading.columns.schema.names
        columns = {field: names.get(key := name_key(chosen.get(field, field)), key) for field in file.mapping}
        keyed = {f: origin for f, origin in (columns | file.constants).items() if f not in (*LABELS, *UNKEYED_FIELDS)}
        parts = [sorted(keyed.items()), reading.date_format, reading.decimal]
    return blake2b(json.dumps(parts).encode(), digest_size=8).hexdigest()


def warnings(ledger: Ledger, files: list[CheckedFile], hours: Collection[int], import_id: int | None) -> list[str]:
    ours, names = set(map(fingerprint, files)), {file.source.name for file in files}
    days = sorted({hour_start(hour).date() for hour in hours})
    start, end = (datetime.combine(day, time(), ledger.zone) for day in (days[0], days[-1] + timedelta(1)))
    found = []
    for run, spans in imports.covering(ledger, start, end):
        if run.mappings is None:  # the first release kept none, and had no named sources
            is_other = any(file.reading.source_name for file in files) or not names.isdisjoint(run.files)
        else:
            is_other = not ours <= set(run.mappings) and not ours >= set(run.mappings)
        shared = {day for first, last in spans for day in days[bisect_left(days, first) : bisect_right(days, last)]}
        if is_other and shared and run.id != import_id:
            when = f"{min(shared)}" + f" to {max(shared)}" * (len(shared) > 1)
            found.append(
                f"Import {run.id} ({run.files[0]}) also covers {when}, {'with' if run.mappings else 'perhaps with'}"
                f" another mapping. If it holds the same events, they count twice: rankdeck void --import {run.id}"
            )
    if found[MOST_NAMED:]:
        found[MOST_NAMED:] = [f"{len(found) - MOST_NAMED:,} more of them: see rankdeck imports"]
    return found
