"""What a report can be asked for. Apart from `reports`, so that commands start without numpy."""

from rankdeck.rules.counts import COUNTS

_FIELDS = ("views", "likes", "carts", "orderLines", "units", "revenue", "visitors", "buyers")
REPORTED = {str(count.field): count for count in COUNTS if count.field in _FIELDS}
GROUPINGS = ("product", "brand", "category")
MOVERS = ("up", "down")
