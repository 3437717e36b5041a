import pytest

from rankdeck.backup import saving
from rankdeck.backup.tables import opened


def contents(shop):
    """Returns every table of the shop's database, with its rows."""
    with opened(shop.values["mysql_url"]) as tables:
        return {name: tables.sql(f"SELECT * FROM {name}") for name in tables.existing()}


def views(shop, count, product="a"):
    return shop.record([shop.act("view", product) for _ in range(count)])


@pytest.fixture
def backup(shop, tmp_path):
    """A backup taken when the shop had 3 events. The shop now has 5."""
    views(shop, 3)
    saving.save(shop.values["mysql_url"], tmp_path / "backup")
    views(shop, 2)
    return tmp_path / "backup"
