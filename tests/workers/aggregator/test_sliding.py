"""`24h` and `trending` at the turn of the hour."""

from datetime import timedelta

import pytest

from tests.admin.storefront.test_spans import add_visitors


@pytest.mark.parametrize("moment, trend", [("12:48", 4.041452), ("23:48", 1.632993)], ids=["at noon", "at midnight"])
def test_the_next_board_is_there_as_the_hour_rolls_over(stepped, moment, trend):
    shop, publisher = stepped(f"2026-05-20T{moment}:00+00:00")
    shop.record([shop.act("like", "stays"), shop.act("like", "leaves", shop.now - timedelta(hours=23))])
    add_visitors(shop, 1, stays=5)
    add_visitors(shop, 23, leaves=5)
    add_visitors(shop, 24, stays=84)  # at midnight they become part of its usual level

    def in_use():
        return [publisher.board("24h"), publisher.board("trending")]

    publisher.step()
    publisher.publish(*in_use())
    for _ in range(11):
        assert [len(publisher.read(board)) for board in in_use()] == [2, 2]
        publisher.step(60)
        publisher.run(0.5)
    shop.record([shop.act("view", "stays")])
    add_visitors(shop, 0, stays=1)  # seven in all, with the anonymous person who liked and viewed it
    publisher.run(1)

    publisher.clock.now += 60
    assert shop.now.minute == 0
    assert list(map(publisher.read, in_use())) == [[("stays", 0.3)], [("stays", trend)]]
    assert all(publisher.reader.page(board, 0, 1).previous_ready for board in in_use())
