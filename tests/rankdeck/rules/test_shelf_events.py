from datetime import UTC

import msgspec
import pytest

from rankdeck.rules.events import Rejected
from rankdeck.rules.fast_path import read_fast_path
from rankdeck.rules.reading import EventReader
from rankdeck.rules.vocabulary import CLICK, IMPRESSION, VIEW

NOW = 1_776_081_600
BASE = {"eventId": "e", "occurredAt": NOW * 1000, "shelf": "home", "userId": "u1"}
SHOWN = BASE | {"eventType": "impression", "items": [{"productId": "MUG"}, {"productId": 7}]}
CLICKED = BASE | {"eventType": "click", "productId": "MUG", "slot": 2, "anonymousId": "guest", "country": "Germany"}


def test_both_paths_read_impressions_and_clicks():
    reader = EventReader(UTC)
    shown, clicked = (reader.read(message, NOW) for message in (SHOWN, CLICKED))
    assert (shown.kind, shown.shelf, shown.lines) == (IMPRESSION, "home", (("MUG", 1, 0), ("7", 1, 0)))
    assert (clicked.kind, clicked.slot, clicked.anonymous, clicked.country) == (CLICK, 2, "guest", "DE")
    fast = read_fast_path(reader, [msgspec.json.encode(each) for each in (SHOWN, CLICKED)], NOW, ("t", 0), [0, 0])
    origin = {"topic": "t", "partition": 0, "offset": 0}
    assert fast.columns.events() == [msgspec.structs.replace(shown, standing=(), **origin)]
    assert fast.others == [(1, msgspec.structs.replace(clicked, **origin))]
    assert reader.read(SHOWN | {"items": None, "orderId": 5}, NOW) == msgspec.structs.replace(shown, lines=())
    assert reader.read(CLICKED | {"userAgent": "Googlebot/2.1 (+http://www.google.com/bot.html)"}, NOW) is None


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"shelf": None}, "eventType is unknown; name it in RANKDECK_EVENT_TYPES: 'click', which has no shelf"),
        ({"shelf": None, "eventType": "tapped"}, "shelf is missing"),
        ({"shelf": ["home"]}, "shelf must be text"),
        ({"slot": -1}, "slot must be a whole number"),
        ({"productId": None}, "productId is missing"),
        ({"productId": None, "items": SHOWN["items"]}, "a click is on one product"),
    ],
)
def test_a_bad_click_is_rejected(changes, reason):
    with pytest.raises(Rejected, match=reason):
        EventReader(UTC, {"TAPPED": "click"}).read(CLICKED | changes, NOW)


def test_a_shop_s_own_meaning_of_click_wins_and_other_events_skip_the_new_fields():
    odd = {"shelf": {}, "slot": "top", "country": None, "Country": "?", "COUNTRY": 5}
    view = EventReader(UTC, {"CLICK": "view"}).read(CLICKED | odd, NOW)
    assert (view.kind, view.shelf, view.slot, view.anonymous, view.country) == (VIEW, None, None, None, None)
