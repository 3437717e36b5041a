import pytest

from tests.workers.aggregator.stepping import Stepped, StillClock


@pytest.fixture
def stepped(new_shop):
    """Makes a shop, and returns it with its publisher."""
    made = []

    def make(*moment, **settings):
        shop = new_shop(StillClock(*moment), timezone="UTC", **settings)
        made.append(Stepped(shop))
        return shop, made[-1]

    yield make
    for publisher in made:
        publisher.session.end()
