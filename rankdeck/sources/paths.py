"""Static analysis of which parts of a message an expression can read.

A path leads from a value to a part that is read. If it ends without a marker, a scalar's value is read, but for an
object or a list only whether it is empty.
"""

from collections.abc import Iterable
from enum import Enum, auto
from typing import Any, NamedTuple

from rankdeck.sources.expressions import Expression, Node, compiled

MAX_PATHS = 5000  # with more, the whole value counts as read


class Step(Enum):
    """Special steps in a path. Any other step is an `Items` or a field name."""

    VALUES = auto()  # every value of an object
    DECODED = auto()  # the content of base64 text
    # These end a path.
    WHOLE = auto()
    NAMES = auto()  # an object's keys, without their values
    USUAL = auto()  # an event's fields, by their usual names


class Items(NamedTuple):
    """A step to a list's items."""

    only_if: Expression | None = None


Path = tuple[Any, ...]
Paths = frozenset[Path]

EACH = Items()
ITSELF: Paths = frozenset([()])
WHOLE: Paths = frozenset([(Step.WHOLE,)])
NAMES: Paths = frozenset([(Step.NAMES,)])
USUAL: Paths = frozenset([(Step.USUAL,)])


def under(step: Any, paths: Paths) -> Paths:
    return frozenset((step, *path) for path in paths)


def union(sets: Iterable[Paths]) -> Paths:
    paths = ITSELF.union(*sets)
    return paths if len(paths) <= MAX_PATHS else WHOLE


def of_items(paths: Paths) -> Paths:
    """Returns what paths into a list read from its items."""
    return union([paths & WHOLE, frozenset(path[1:] for path in paths if path and type(path[0]) is Items)])


def of_field(paths: Paths, name: str) -> Paths:
    """Returns what paths into an object read from one of its fields."""
    if paths & (WHOLE | USUAL):
        return WHOLE
    return union([frozenset(path[1:] for path in paths if path and path[0] in (name, Step.VALUES))])


def read_by(node: Node, wanted: Paths = WHOLE) -> Paths:
    """Returns the paths into an expression's input on which the `wanted` paths of its result depend."""
    children = node["children"]
    match node["type"]:
        case "current" | "identity":
            return wanted
        case "field":
            return under(node["value"], wanted)
        case "literal":
            return ITSELF
        case "index":
            return under(EACH, wanted)
        case "slice":
            return under(EACH, of_items(wanted))
        case "subexpression" | "index_expression" | "pipe":
            for child in reversed(children):
                wanted = read_by(child, wanted)
            return wanted
        case "or_expression":
            return union(read_by(child, wanted) for child in children)
        case "and_expression":
            return union([read_by(children[0], ITSELF), read_by(children[1], wanted)])
        case "not_expression":
            return read_by(children[0], ITSELF)
        case "comparator":
            return _compared(children)
        case "flatten":
            items = under(EACH, of_items(wanted))
            return read_by(children[0], union([items, under(EACH, items)]))
        case "projection":
            return read_by(children[0], under(EACH, read_by(children[1], of_items(wanted))))
        case "value_projection":
            return read_by(children[0], under(Step.VALUES, read_by(children[1], of_items(wanted))))
        case "filter_projection":
            chosen = under(Items(compiled(children[2], as_condition=True)), read_by(children[1], of_items(wanted)))
            return read_by(children[0], union([chosen, under(EACH, read_by(children[2], ITSELF))]))
        case "multi_select_list":
            return union(read_by(child, of_items(wanted)) for child in children)
        case "multi_select_dict":
            return union(read_by(pair["children"][0], of_field(wanted, pair["value"])) for pair in children)
    return _called(node["value"], children, wanted)


def _compared(nodes: list[Node]) -> Paths:
    with_scalar = any(node["type"] == "literal" and not isinstance(node["value"], list | dict) for node in nodes)
    return union(read_by(node, ITSELF if with_scalar else WHOLE) for node in nodes)


def _called(name: str, nodes: list[Node], wanted: Paths) -> Paths:
    items = of_items(wanted)
    match name:
        case "if":
            each = [ITSELF, wanted, wanted]
        case "not_null" | "merge":
            each = [wanted] * len(nodes)
        case "null_if":
            return union([read_by(nodes[0], wanted), _compared(nodes)])
        case "type":
            each = [ITSELF]
        case "keys" | "length":
            each = [NAMES]
        case "has_only":
            names = [node.get("value") for node in nodes[1:] if node["type"] == "literal"]
            named = frozenset((name,) for name in names if type(name) is str)
            each = [named | ITSELF if len(named) == len(nodes) - 1 else NAMES] + [WHOLE] * (len(nodes) - 1)
        case "values":
            each = [under(Step.VALUES, items)]
        case "to_array" | "reverse":
            each = [items | under(EACH, items)]
        case "map":
            return read_by(nodes[1], under(EACH, read_by(nodes[0]["children"][0], items)))
        case "sort_by" | "min_by" | "max_by":
            chosen = items if name == "sort_by" else wanted
            return read_by(nodes[0], under(EACH, chosen | read_by(nodes[1]["children"][0])))
        case "from_base64":
            each = [under(Step.DECODED, wanted)]
        case "connect_row":
            each = [frozenset((path[0], Step.WHOLE) if _is_field(path) else path for path in wanted), WHOLE]
        case _:
            each = [WHOLE] * len(nodes)
    return union(map(read_by, nodes, each))


def _is_field(path: Path) -> bool:
    return bool(path) and (type(path[0]) is str or path[0] is Step.VALUES)
