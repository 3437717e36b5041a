"""A shop's own source: the language, its bounds, and mistakes in the file."""

import json
from decimal import Decimal

import jmespath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankdeck.errors import RankdeckError
from rankdeck.rules.events import Rejected
from rankdeck.sources.expressions import compiled, parsed
from rankdeck.sources.functions import FUNCTIONS
from rankdeck.sources.loading import load_source
from tests.rankdeck.sources.samples import read, told

leaves = st.sampled_from(["a", "b", "@", "'x'", "`0`", "`1`", "`false`", "`[]`", "a.b", "a[0]", "b[-1]", "a[1:]", "*"])
FORMS = "({}).a|({})[]|({})[*].b|({}).*|!({})|[{}, {}]|{{a: {}}}|({})[?{}]|({}) == ({})|({}) != ({})|({}) && ({})"
CALLS = "not_null({}, {})|to_array({})|type({})|length({})|keys({})|reverse({})|map(&{}, {})|merge({}, {})|sort({})"
forms = st.sampled_from([*FORMS.split("|"), *CALLS.split("|"), "({}) || ({})", "{} | {}", "({}) < `1`", "max({})"])
expressions = st.recursive(leaves, lambda inner: st.builds(str.format, forms, inner, inner), max_leaves=5)
documents = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 2]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=8,
)


@settings(max_examples=400)
@given(expressions, documents, documents)
def test_an_expression_gives_what_the_jmespath_package_does(text, a, b):
    document = {"a": a, "b": b}
    try:
        expected = jmespath.search(text, document)
    except (jmespath.exceptions.JMESPathError, TypeError, ValueError):
        return
    assert json.dumps(compiled(parsed(text))(document)) == json.dumps(expected)


@pytest.mark.parametrize(
    "value, is_zero", [(0, True), (Decimal("0.0"), True), (False, False), ("0", False), ([], False)]
)
def test_only_a_number_equals_a_number(value, is_zero):
    assert compiled(parsed("[a == `0`, a != `0`]"))({"a": value}) == [is_zero, not is_zero]


def test_every_function_of_the_language_is_there():
    assert jmespath.functions.Functions.FUNCTION_TABLE.keys() <= FUNCTIONS.keys()


def source_file(folder, text):
    (path := folder / "till.toml").write_text(text, "utf-8-sig")
    return path


def test_a_shop_s_own_source_calculates_exactly(tmp_path):
    text = """
        type = "action"
        timezone = "Asia/Tokyo"
        [types]
        sold = "order"
        [[event]]
        occurredAt = "when"
        lines = "basket"
        line.productId = "join('-', [article, size])"
        line.totalPrice = "add(divide(cents, `100`), `0.1`)"
    """
    path = source_file(tmp_path, text)
    message = {"action": "SOLD", "when": "2026-04-13 09:00", "basket": [{"article": "T", "size": "M", "cents": 20}]}
    (event,) = read(path, message)
    assert told([event]) == ["order T-M 1/0.3"] and event.at % (86400 * 10**6) == 0
    with pytest.raises(Rejected, match="the source till met a value it can't use"):
        read(path, message | {"basket": [{"article": 1, "size": "M"}]})


def event_with(expression):
    return f'[[event]]\nkind = "view"\nproductId = """{expression}"""'


MISTAKES = {
    "line 1": "type = action",
    "`event`": "",
    "unknown field `evnt`": "event = []\nevnt = 1",
    "event 1: productID is not one of": '[[event]]\nkind = "view"\nproductID = "a"',
    "needs `type`": '[[event]]\nproductId = "a"',
    "productId is not JMESPath": event_with("a.["),
    r"env\(\), which is no function": event_with("env('HOME')"),
    "wrong number of arguments": event_with("length(a, b)"),
    "& in the wrong place": event_with("map(a, b)"),
    "not a time zone": 'timezone = "../../etc"\n' + event_with("a"),
    "nested too deeply": event_with("(" * 900 + "a" + ")" * 900),
    "separator that is no literal": event_with("join(a, b)"),
    "over 32 KiB": "#" * 40_000,
}
DOUBLINGS = [
    event_with(" | ".join(["[@, @]"] * 40)),
    event_with("'x' | " + " | ".join(["join('', [@, @])"] * 40)),
    event_with("to_string([" * 31 + "@" + "])" * 31),
    event_with("map(&" + "[@, @] | " * 10 + "@, a)"),
    event_with("a[?" + "[@, @] | " * 10 + "@]"),
    event_with(f"a[*].[`{list(range(300))}`]"),
    '[let]\nv0 = "@"\n' + "".join(f'v{n + 1} = "[v{n}, v{n}]"\n' for n in range(40)) + event_with("v40"),
]


@pytest.mark.parametrize(
    "reason, text",
    [*MISTAKES.items(), *(("times the message", text) for text in DOUBLINGS)],
    ids=lambda text: text[:20],
)
def test_a_file_that_can_t_be_used_is_refused_with_its_cause(tmp_path, reason, text):
    with pytest.raises(RankdeckError, match=f"till.toml can't be used: .*{reason}"):
        load_source(str(source_file(tmp_path, text)))


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(RankdeckError, match=r"no source 'segmnt': use cloudevents, .*, till, or the path"):
        load_source("segmnt", {"topic": "/etc/shop/till.toml"})
