from contextlib import ExitStack, closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from rankdeck.rules.reading import EventReader
from rankdeck.settings import Settings
from workers.importing.columns import EVENTS, PRODUCTS
from workers.importing.descriptions import Descriptions
from workers.importing.events import batches, check_constants
from workers.importing.files import CheckedFile
from workers.importing.flags import Flags
from workers.importing.products import Listing
from workers.importing.source import Source

NOW = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
NO_FLAGS = {"columns": (), "constants": (), "no_header": False, "dry_run": False, "as_json": False}
NO_FLAGS |= dict.fromkeys(["date_format", "decimal", "encoding", "sheet"])


@pytest.fixture
def check_file(tmp_path):
    def check(contents, schema, fields="", **given):
        path = tmp_path / "export"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        flags = Flags(files=(str(path),), **NO_FLAGS | given)
        reading = flags.reading(schema, Settings(timezone="Asia/Seoul", fields=fields))
        return CheckedFile(Source(str(path), flags.encoding, ExitStack()), reading), reading.zone

    return check


@pytest.fixture
def read_events(check_file):
    """A file's events, with no server."""

    def read(contents, **flags):
        file, zone = check_file(contents, EVENTS, **flags)
        reader, rejected = EventReader(zone), {}
        check_constants(file, reader, NOW)
        with closing(Descriptions()) as descriptions:
            found = list(batches(file, reader, NOW, descriptions, lambda _, line, why: rejected.update({line: why})))
            patches = list(descriptions.patches())
        events = [event for batch in found for event in batch.events]
        return SimpleNamespace(events=events, rejected=rejected, notes=file.notes, patches=patches, batches=found)

    return read


@pytest.fixture
def read_products(check_file):
    def read(contents, sync=False, **flags):
        listing, rejected = Listing(sync), {}
        listing.read(check_file(contents, PRODUCTS, **flags)[0], lambda _, line, why: rejected.update({line: why}))
        return listing, rejected

    return read
