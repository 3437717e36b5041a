"""Statically bounds the size of the values that an expression can build.

JMESPath has no loops, and a projection sees only its own item. So an expression's work is proportional to the message
and to the intermediate values, and only copying, as in `[@, @] | [@, @]`, makes those larger than the message.
"""

import json
from collections.abc import Mapping

from rankdeck.rules.parsing.json_text import MAX_MESSAGE_BYTES
from rankdeck.sources.expressions import BadExpression, Node

MAX_GROWTH = 50  # times the message's size
ESCAPED = 6  # what a character may become in JSON
ITEM_BYTES = 16  # the memory that the smallest list item takes
SMALL = {"contains", "length", "starts_with", "ends_with", "type", "digest", "key", "fitted", "instant", "wall_clock"}
SMALL |= {"has_only"}
NUMERIC = {"abs", "avg", "ceil", "floor", "sum", "to_number", "add", "subtract", "multiply", "divide", "modulo"}


def growth(node: Node, size: float = 1, named: Mapping[str, float] | None = None) -> float:
    """Returns the result's maximum size as a multiple of the message's, for an input of `size` such multiples.

    `named` is given only at the top of an expression, and has the size of each `let`. Raises BadExpression.
    """
    kind, children = node["type"], node["children"]
    if kind == "field":
        result = size if named is None else named.get(node["value"], 1)
    elif kind == "literal":
        length = len(json.dumps(node["value"]))
        result = size * length / ITEM_BYTES if named is None else length / MAX_MESSAGE_BYTES
    elif kind in ("current", "identity", "index", "slice"):
        result = size
    elif kind in ("subexpression", "index_expression", "pipe") or kind.endswith("projection"):
        result = growth(children[0], size, named)
        if kind == "filter_projection":
            growth(children[2], result)
        for step in children[1:2] if kind.endswith("projection") else children[1:]:
            result = growth(step, result)
    elif kind == "function_expression":
        result = _of_call(node["value"], children, size, named)
    else:
        parts = [growth(child, size, named) for child in children]
        result = sum(parts) if kind.startswith("multi_select") else max(parts)
    if result > MAX_GROWTH:
        raise BadExpression(f"could build a value over {MAX_GROWTH} times the message's size")
    return result


def _of_call(name: str, nodes: list[Node], size: float, named: Mapping[str, float] | None) -> float:
    parts = [growth(node, size, named) for node in nodes if node["type"] != "expref"]
    applied = [growth(node["children"][0], max(parts)) for node in nodes if node["type"] == "expref"]
    if name == "join":
        if nodes[0]["type"] != "literal":
            raise BadExpression("gives join() a separator that is no literal")
        return parts[1] * (1 + len(str(nodes[0]["value"])) / ITEM_BYTES)
    if name in SMALL | NUMERIC:
        return min(max(parts, default=0), size if named is None else 1)
    if name == "map":
        return max(*applied, *parts)
    return sum(parts) if name == "merge" else max(parts, default=0) * (ESCAPED if name == "to_string" else 1)
