"""The canned answers hold nothing that the API's document doesn't. It may have more."""

import re
from unittest.mock import MagicMock

import pytest

from admin import app
from tests.console.canned import ROUTES, USUAL, CannedApi

TYPES = {"object": dict, "array": list, "string": str, "integer": int, "number": int | float, "boolean": bool}
TYPES["null"] = type(None)


@pytest.fixture(scope="module")
def document():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(app, "Services", MagicMock())
        stores = MagicMock(**{"settings.cors_origins": []})
        return app.create_app(stores).test_client().get("/openapi.json").json


def misfits(value, schema, components, where):
    """As JSON Schema has it, except that a field may be missing and may not be unknown."""
    if "$ref" in schema:
        return misfits(value, components[schema["$ref"].rpartition("/")[2]], components, where)
    if "anyOf" in schema:
        return min((misfits(value, choice, components, where) for choice in schema["anyOf"]), key=len)
    if ("type" in schema and not isinstance(value, TYPES[schema["type"]])) or value not in schema.get("enum", [value]):
        return [f"{where} can't be {value!r}"]
    if "items" in schema:
        return [found for item in value for found in misfits(item, schema["items"], components, f"{where}[]")]
    found = []
    for name, part in value.items() if "properties" in schema or "additionalProperties" in schema else ():
        known = schema.get("properties", {}).get(name, schema.get("additionalProperties", False))
        found += [f"{where} has no {name}"] if known is False else misfits(part, known, components, f"{where}.{name}")
    return found


@pytest.mark.parametrize("method, pattern", ROUTES)
def test_a_canned_answer_is_one_that_the_api_could_give(document, method, pattern):
    paths = {re.sub(r"\{\w+\}", "*", path): operations for path, operations in document["paths"].items()}
    responses = paths[pattern][method.lower()]["responses"]
    schema = (responses.get("200") or responses["202"])["content"]["application/json"]["schema"]
    body = {"kind": "void", "weights": USUAL} if method == "POST" else None
    reply = CannedApi().call(method, pattern.replace("*", "1"), body, period="hourly")
    assert misfits(reply._asdict(), schema, document["components"]["schemas"], "answer") == []


def test_a_field_that_was_renamed_or_changed_its_type_is_noticed(document):
    schemas = document["components"]["schemas"]
    assert misfits({"rank": "1", "name": "Coat", "price": None}, schemas["Item"], schemas, "item") == [
        "item.rank can't be '1'",
        "item has no name",
    ]
