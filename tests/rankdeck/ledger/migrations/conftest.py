from pathlib import Path

import pytest

from tests.shop import Clock, Shop

LEDGER = Path(__file__).with_name("release_1") / "ledger.sql"


@pytest.fixture
def old_shop(stack, shop, tmp_path):
    """A shop with the ledger that release 1 wrote a minute ago, not yet migrated."""
    with Shop(stack, tmp_path, Clock("2026-05-30T12:01:00+09:00"), timezone="Asia/Seoul") as old:
        shop.sql(f"CREATE DATABASE {old.name}")
        for statement in LEDGER.read_text(encoding="utf-8").splitlines():
            old.sql(statement)
        yield old
