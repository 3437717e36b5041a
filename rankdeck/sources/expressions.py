"""Compiles JMESPath to Python. The package's own interpreter is many times slower, and does not support Decimal.

Generated code consists of the templates here. An expression contributes only the `repr` of its names, strings and
indexes.
"""

import json
import operator
from collections.abc import Callable
from decimal import Decimal
from inspect import signature
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from rankdeck.rules.parsing.json_text import parse_json
from rankdeck.sources.functions import FUNCTIONS, equal

MAX_LENGTH = 2000
# What an expression raises on a value of a type that its author did not expect.
EVALUATION_ERRORS = (TypeError, ValueError, ArithmeticError, AttributeError, LookupError, RecursionError)

Node = dict[str, Any]
Expression = Callable[[Any], Any]
REFERENCE_PLACES = {"map": 0, "sort_by": 1, "min_by": 1, "max_by": 1}  # of the argument with an &
ORDERINGS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}


class BadExpression(ValueError):
    """An expression is invalid."""


def parsed(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise BadExpression(f"is longer than {MAX_LENGTH:,} characters")
    try:
        return jmespath.compile(text).parsed
    except JMESPathError as error:
        raise BadExpression(f"is not JMESPath: {str(error).splitlines()[0].rstrip(':')}") from None


def compiled(node: Node, takes_object: bool = False, as_condition: bool = False) -> Expression:
    """Compiles a syntax tree into a function. With `as_condition`, that returns whether the value is true."""
    writer = _Writer({"value"} if takes_object else set())
    code = (writer.condition if as_condition else writer.code)(node, "value")
    try:
        return eval(f"lambda value: {code}", writer.names)
    except (SyntaxError, MemoryError):  # Python raises these for too many nested brackets
        raise BadExpression("is nested too deeply") from None


def as_object(nodes: dict[str, Node]) -> Node:
    pairs = [{"type": "key_val_pair", "value": name, "children": [node]} for name, node in nodes.items()]
    return {"type": "multi_select_dict", "children": pairs}


def _compare(ordering: Callable[[Any, Any], bool], one: Any, other: Any) -> bool | None:
    kinds = {type(one), type(other)}
    return ordering(one, other) if kinds <= {int, Decimal} or kinds == {str} else None


def _project(items: Any, each: Expression, keeps: Expression | None = None) -> list[Any] | None:
    if type(items) is not list:
        return None
    results = []
    for item in items:
        if (keeps is None or keeps(item)) and (result := each(item)) is not None:
            results.append(result)
    return results


def _flatten(items: Any) -> list[Any] | None:
    if type(items) is not list:
        return None
    return [inner for item in items for inner in (item if type(item) is list else [item])]


def _values(fields: Any) -> list[Any] | None:
    return list(fields.values()) if type(fields) is dict else None


class _Writer:
    """Generates code. Each method takes a node and the variable with the node's input, and returns an expression."""

    def __init__(self, objects: set[str]) -> None:
        self.names: dict[str, Any] = {
            "__builtins__": {},
            "type": type,
            "dict": dict,
            "list": list,
            "len": len,
            "bool": bool,
        }
        self._objects = objects  # variables that are known to hold a dict

    def _name(self, value: Any = None) -> str:
        self.names[name := f"v{len(self.names)}"] = value
        return name

    def _function(self, node: Node, write: Callable[[Node, str], str]) -> str:
        return f"(lambda {(item := self._name())}: {write(node, item)})"

    def _truth(self, code: str, kept_as: str) -> str:
        """Returns code that tests a value by JMESPath's rules, under which 0 is true."""
        return f"(({kept_as} := {code}) or {kept_as} is not None and {kept_as} is not False and {kept_as} == 0)"

    def condition(self, node: Node, of: str) -> str:
        kind, children = node["type"], node["children"]
        if kind in ("or_expression", "and_expression"):
            return f"({self.condition(children[0], of)} {kind.partition('_')[0]} {self.condition(children[1], of)})"
        code = self.code(node, of)
        return code if kind in ("not_expression", "comparator") else self._truth(code, self._name())

    def code(self, node: Node, of: str) -> str:
        kind, children, value = node["type"], node["children"], node.get("value")
        match kind:
            case "current" | "identity":
                return of
            case "field":
                get = f"{of}.get({value!r})"
                return get if of in self._objects else f"({get} if type({of}) is dict else None)"
            case "literal":
                return (
                    repr(value) if type(value) is str else self._name(parse_json(json.dumps([value]), "a literal")[0])
                )
            case "index":
                return f"({of}[{value!r}] if type({of}) is list and -len({of}) <= {value!r} < len({of}) else None)"
            case "slice":
                return f"({of}[{self._name(slice(*children))}] if type({of}) is list else None)"
            case "subexpression" | "index_expression" | "pipe":
                return self._chain(children, of)
            case "or_expression" | "and_expression":
                left, right = self._name(), self.code(children[1], of)
                then, otherwise = (left, right) if kind == "or_expression" else (right, left)
                return f"({then} if {self._truth(self.code(children[0], of), left)} else {otherwise})"
            case "not_expression":
                return f"(not {self.condition(children[0], of)})"
            case "comparator":
                return self._comparison(node, of)
            case "function_expression":
                return self._call(node, of)
            case "flatten":
                return f"{self._name(_flatten)}({self.code(children[0], of)})"
            case "projection" | "filter_projection" | "value_projection":
                items = self.code(children[0], of)
                items = f"{self._name(_values)}({items})" if kind == "value_projection" else items
                keeps = self._function(children[2], self.condition) if kind == "filter_projection" else None
                return f"{self._name(_project)}({items}, {self._function(children[1], self.code)}, {keeps})"
            case "multi_select_list":
                return f"(None if {of} is None else [{', '.join(self.code(child, of) for child in children)}])"
            case "multi_select_dict":
                pairs = (f"{pair['value']!r}: {self.code(pair['children'][0], of)}" for pair in children)
                return f"(None if {of} is None else {{{', '.join(pairs)}}})"
        raise BadExpression("has an & outside a function's arguments")

    def _chain(self, nodes: list[Node], of: str) -> str:
        code = self.code(nodes[0], of)
        for node in nodes[1:]:
            step = self._name()
            if node["type"] == "field":
                code = f"({step}.get({node['value']!r}) if type({step} := {code}) is dict else None)"
            else:
                code = f"(({step} := {code}), {self.code(node, step)})[1]"
        return code

    def _comparison(self, node: Node, of: str) -> str:
        left, right = (self.code(child, of) for child in node["children"])
        if ordering := ORDERINGS.get(node["value"]):
            return f"{self._name(_compare)}({self._name(ordering)}, {left}, {right})"
        negation = "not " * (node["value"] == "ne")
        if any(child["type"] == "literal" and type(child["value"]) is str for child in node["children"]):
            return f"({negation}{left} == {right})"
        if (last := node["children"][1])["type"] == "literal" and type(last["value"]) is int:
            return f"({negation}(({(kept := self._name())} := {left}) == {right} and type({kept}) is not bool))"
        return f"({negation}{self._name(equal)}({left}, {right}))"

    def _call(self, node: Node, of: str) -> str:
        name, nodes = node["value"], node["children"]
        if name != "if" and name not in FUNCTIONS:
            raise BadExpression(f"calls {name}(), which is no function")
        try:
            signature(FUNCTIONS.get(name, lambda condition, then, otherwise: None)).bind(*nodes)
        except TypeError:
            raise BadExpression(f"gives {name}() the wrong number of arguments") from None
        if any((each["type"] == "expref") != (n == REFERENCE_PLACES.get(name)) for n, each in enumerate(nodes)):
            raise BadExpression(f"gives {name}() an & in the wrong place, or lacks one")
        if name == "if":
            return f"({self.code(nodes[1], of)} if {self.condition(nodes[0], of)} else {self.code(nodes[2], of)})"
        arguments = [
            self._function(each["children"][0], self.code) if each["type"] == "expref" else self.code(each, of)
            for each in nodes
        ]
        return f"{self._name(FUNCTIONS[name])}({', '.join(arguments)})"
