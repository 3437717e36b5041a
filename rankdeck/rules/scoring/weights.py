"""A formula's weights: one for each count, a divisor for revenue, and the carry-over."""

from fractions import Fraction
from typing import TYPE_CHECKING

from msgspec import UNSET, Struct, UnsetType, convert, defstruct
from msgspec.structs import astuple, force_setattr

from rankdeck.rules.counting.counts import COUNTS
from rankdeck.rules.scoring.rankers import MICRO

MAX_WEIGHT = 10**6
MAX_AMOUNT_UNIT = 10**9
WEIGHT_NAMES = tuple(count.weight for count in COUNTS)


def exact(weight: float) -> Fraction:
    """Returns the decimal that was typed. Within the limits on weights, a double's repr is exactly that."""
    return Fraction(repr(weight))


def check_weight(name: str, weight: float, most: int) -> None:
    if not 0 <= weight <= most or (exact(weight) * MICRO).denominator != 1:
        raise ValueError(f"{name} must be 0 to {most:,}, with at most 6 decimals")


class _AlwaysShown(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """The nine weights that responses always include. The others appear only if they are not 0."""

    view: float = 0
    like: float = 0
    cart: float = 0
    order: float = 0
    unit: float = 0
    amount: float = 0
    amount_unit: int = 1
    log_amount: float = 0
    carry_over: float = 0

    def __post_init__(self) -> None:
        for name, weight in zip(WEIGHT_NAMES, self.per_column, strict=True):
            check_weight(name, weight, MAX_WEIGHT)
            if name in _SHOWN_WHEN_SET and not weight:
                force_setattr(self, name, UNSET)
        check_weight("carryOver", self.carry_over, 1)
        if not 1 <= self.amount_unit <= MAX_AMOUNT_UNIT:
            raise ValueError(f"amountUnit must be a whole number from 1 to {MAX_AMOUNT_UNIT:,}")
        if not any(self.per_column):
            raise ValueError(f"one of {', '.join(WEIGHT_NAMES)} must be above 0")

    @property
    def by_name(self) -> dict[str, float]:
        """Every weight, under its name in formulas."""
        return {name: 0 if value is UNSET else value for name, value in zip(FORMULA_FIELDS, astuple(self), strict=True)}

    @property
    def per_column(self) -> tuple[float, ...]:
        return tuple(map(self.by_name.__getitem__, WEIGHT_NAMES))

    @property
    def points_per_count(self) -> list[Fraction]:
        named = self.by_name
        return [exact(named[c.weight]) / c.scale / (int(named[c.divided_by]) if c.divided_by else 1) for c in COUNTS]


_SHOWN_WHEN_SET = [name for name in WEIGHT_NAMES if name not in _AlwaysShown.__struct_encode_fields__]
FORMULA_FIELDS = (*_AlwaysShown.__struct_encode_fields__, *_SHOWN_WHEN_SET)

if TYPE_CHECKING:
    Weights = _AlwaysShown
else:
    _later = [(name, float | UnsetType, UNSET) for name in _SHOWN_WHEN_SET]
    Weights = defstruct("Weights", _later, bases=(_AlwaysShown,), module=__name__)

# People and orders decide, in any currency. Views only break ties, and rank a shop whose views name nobody.
DEFAULT_WEIGHTS = convert(
    {"visitor": 0.1, "liker": 0.2, "carter": 0.2, "order": 0.7, "view": 0.000001, "carryOver": 0.1}, Weights
)
