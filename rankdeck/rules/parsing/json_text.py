"""Parses JSON within the limits on size and nesting."""

from decimal import Decimal
from typing import Any

import msgspec

from rankdeck.rules.events import Rejected

MAX_MESSAGE_BYTES = 1 << 20
MAX_DEPTH = 32

Fields = dict[str, Any]
_decode = msgspec.json.Decoder(float_hook=Decimal).decode
_AS_BRACES = bytes.maketrans(b"[]", b"{}")
_ALL_BUT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def _check_depth(value: Any, allowed: int) -> None:
    if type(value) is dict or type(value) is list:
        if not allowed:
            raise RecursionError
        for child in value.values() if type(value) is dict else value:
            _check_depth(child, allowed - 1)


def _may_be_deep(text: bytes, depth: int) -> bool:
    """Returns whether valid JSON may exceed `depth`. Stripping brackets is much faster than walking the values."""
    if (text.rfind(b"{") < 1 and text.find(b"[") < 0) or text.count(b"{") + text.count(b"[") <= depth:
        return False
    if b'\\"' in text:
        return True
    structure = text.translate(_AS_BRACES, _ALL_BUT_STRUCTURE).replace(b'""', b"")
    if b'"' in structure:
        structure = b"".join(structure.split(b'"')[::2])  # without the brackets in strings
    while structure and depth:
        structure, depth = structure.replace(b"{}", b""), depth - 1
    return bool(structure)


def parse_json(text: bytes | str, what: str = "the message", depth: int = MAX_DEPTH) -> Any:
    """Parses JSON, with fractions as Decimal so that no digit is lost. Double-encoded JSON is decoded twice."""
    try:
        value = _decode(text)
        if type(value) is str:
            _check_depth(value := _decode(value), depth)
        elif type(text) is not bytes or _may_be_deep(text, depth):
            _check_depth(value, depth)
    except RecursionError:
        raise Rejected(f"{what} is nested over {MAX_DEPTH} deep") from None
    except (ValueError, ArithmeticError) as error:
        raise Rejected(f"{what} is not JSON: {error}") from None
    return value


def parse_message(message: bytes | None) -> Fields:
    if not message:
        raise Rejected("the message is empty")
    if len(message) > MAX_MESSAGE_BYTES:
        raise Rejected(f"the message is over 1 MiB: {len(message):,} bytes")
    fields = parse_json(message)
    if type(fields) is not dict:
        raise Rejected("the message is not a JSON object")
    return fields


def unquoted(value: Any, what: str) -> Any:
    """Parses an object that a message holds as a JSON string. Any other value is returned unchanged."""
    if type(value) is str and value.lstrip()[:1] in ("{", '"'):
        return parse_json(value, what, MAX_DEPTH - 1)
    return value
