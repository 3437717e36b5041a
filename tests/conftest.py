import getpass
import os
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import settings

from rankdeck.stack import Stack

pytest.register_assert_rewrite("tests.shop")
from tests.shop import Shop  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

HOME = Path(tempfile.gettempdir()) / f"rankdeck-tests-{getpass.getuser()}"


@pytest.fixture(autouse=True)
def without_the_developers_settings(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("RANKDECK_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def stack():
    """Real servers, shared by all tests, which therefore never kill them. Any that were running are left so."""
    servers = Stack(HOME)
    started = servers.up()
    yield servers
    if started:
        servers.down(started)


@pytest.fixture
def new_shop(stack, tmp_path):
    """Makes migrated shops with nothing running."""
    shops = []

    def make(clock=time.time, **values):
        shops.append(Shop(stack, tmp_path, clock, **values))
        return shops[-1].prepare()

    yield make
    for shop in shops:
        shop.close()


@pytest.fixture
def shop(new_shop):
    """Nothing runs until `shop.serve()` (threads) or `shop.start(role)` (a process)."""
    return new_shop()
