"""Random schemas and values, judged by the independent `jsonschema` package."""

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

KEYS = st.sampled_from(["a", "b", "type"])
SCALARS = st.sampled_from(
    [None, True, False, 0, 1, 5, 1.0, 5.5, "", "a", "1", "5.0", "007", "true", "null", "[1]", "{}"]
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=4
)
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])
LEAVES = st.one_of(
    st.fixed_dictionaries({"type": TYPES | st.lists(TYPES, min_size=1, max_size=3, unique=True)}),
    st.fixed_dictionaries({"enum": st.lists(SCALARS, min_size=1, max_size=3, unique_by=repr)}),
    st.sampled_from([{}, True, False, {"minimum": 2}, {"minLength": 2}, {"$ref": "#"}]),
)


def compound(inner):
    several = st.lists(inner, min_size=1, max_size=3)
    return st.one_of(
        st.fixed_dictionaries(
            {"properties": st.dictionaries(KEYS, inner)},
            optional={
                "type": st.just("object"),
                "required": st.lists(KEYS, unique=True, max_size=1),
                "additionalProperties": inner,
                "patternProperties": st.fixed_dictionaries({"^a": inner}),
            },
        ),
        st.fixed_dictionaries(
            {"items": inner}, optional={"type": st.just("array"), "prefixItems": several}
        ),
        st.dictionaries(st.sampled_from(["anyOf", "oneOf", "allOf"]), several, min_size=1),
        st.fixed_dictionaries({"not": inner}),
        st.fixed_dictionaries({"if": inner, "then": inner, "else": inner}),
    )


SCHEMAS = st.recursive(LEAVES, compound, max_leaves=6)


def same(got, sent):
    """Equal as JSON: `5.0` may arrive as the integer that it is, but `true` is not `1`."""
    if isinstance(sent, dict):
        keys = isinstance(got, dict) and list(got) == list(sent)
        return keys and all(same(got[key], sent[key]) for key in sent)
    if isinstance(sent, list):
        return isinstance(got, list) and len(got) == len(sent) and all(map(same, got, sent))
    return got == sent and (type(got) is type(sent) or (type(sent), type(got)) == (float, int))


@settings(max_examples=400)
@given(SCHEMAS, st.lists(VALUES, min_size=6, max_size=6))
def test_a_valid_value_is_never_altered_and_no_invalid_one_arrives(echo, schema, values):
    whole = {"type": "object", "properties": {"a": schema}}
    judge, offered = Draft202012Validator(whole), echo(whole)
    for value in values:
        sent = {"a": value}
        result = offered.call(sent)
        if judge.is_valid(sent):
            assert result.success, result.content
            assert same(offered.received.pop(), sent)
        elif result.success:
            judge.validate(offered.received.pop())
        else:
            assert result.error.kind == "invalid_arguments", result.content
            assert result.error.reason.startswith("- a")
