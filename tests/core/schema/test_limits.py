import json

import pytest

from toolcrib import CompileError

MIB = 1024 * 1024
INTEGER = {"type": "integer"}
NODE = {"$ref": "#/$defs/node"}


def nest(levels, wrap, value):
    for _ in range(levels):
        value = wrap(value)
    return value


@pytest.mark.parametrize("recursive", [False, True])
@pytest.mark.parametrize("keyword", ["allOf", "anyOf", "oneOf"])
def test_references_that_double_are_refused(echo_x, keyword, recursive):
    definitions = {"d40": INTEGER}
    for level in range(40):
        own = {"properties": {"again": {"$ref": f"#/$defs/d{level}"}}} if recursive else {}
        definitions[f"d{level}"] = {**own, keyword: [{"$ref": f"#/$defs/d{level + 1}"}] * 2}
    with pytest.raises(CompileError, match="1 MiB"):
        echo_x({"$ref": "#/$defs/d0"}, **{"$defs": definitions})


def test_a_long_chain_of_references_is_refused(echo_x):
    chain = {f"d{i}": {"$ref": f"#/$defs/d{i + 1}"} for i in range(5000)}
    with pytest.raises(CompileError, match="64 levels"):
        echo_x({"$ref": "#/$defs/d0"}, **{"$defs": {**chain, "d5000": {}}})


def test_a_schema_may_be_64_levels_deep(echo):
    def schema(levels):
        return nest(levels - 1, lambda inner: {"properties": {"x": inner}}, INTEGER)

    sent, expected = (nest(63, lambda inner: {"x": inner}, leaf) for leaf in ("5", 5))
    assert echo(schema(64)).got(sent) == expected
    for levels in (65, 5000):
        with pytest.raises(CompileError, match="64 levels"):
            echo(schema(levels))


def test_a_schema_may_not_pass_1_mib(echo):
    with pytest.raises(CompileError, match="1 MiB"):
        echo({"description": "a" * MIB})


def test_arguments_may_be_64_levels_deep(echo_x):
    offered = echo_x({"type": "array"})
    deepest = nest(62, lambda inner: [inner], [])
    assert offered.got({"x": deepest}) == {"x": deepest}
    circle = []
    circle.append(circle)
    for value in ([deepest], json.dumps([deepest]), "[" * 100_000, circle):
        assert "64 levels" in offered.refusal({"x": value})
    assert "64 levels" in offered.refusal('{"x":' + "[" * 100_000)


def test_arguments_may_be_16_mib(echo_x):
    offered = echo_x({})
    text = "a" * (16 * MIB - len('{"x":""}'))
    assert offered.call({"x": text}).success
    assert offered.call(f'{{"x":"{text}"}}').success
    offered.received.clear()
    for sent in ({"x": text + "a"}, {"x": "é" * 8 * MIB}, {"x": [text] * 1000}, " " * 17 * MIB):
        assert "16 MiB" in offered.refusal(sent)


@pytest.mark.parametrize("bad", [float("nan"), 1 << 5000], ids=["nan", "huge"])
def test_a_long_list_of_numbers_is_still_checked(echo_x, bad):
    items = [type(bad)(1)] * 500
    offered = echo_x({"items": INTEGER})
    assert repr(offered.got({"x": items})["x"]) == repr([1] * 500)
    assert offered.refusal({"x": [*items, bad]}).startswith("- x[500]: ")


@pytest.mark.parametrize("items", [INTEGER, {"anyOf": [INTEGER, {"type": "null"}]}])
def test_a_million_wrong_items_get_a_short_answer(echo_x, items):
    lines = echo_x({"items": items}).refusal({"x": ["1"] + ["a"] * 1_000_000}).splitlines()
    assert (len(lines), lines[0][:7], lines[-1]) == (21, "- x[1]:", "- and more")


def test_many_mendable_items_are_all_mended(echo_x):
    tagged = [{"properties": {"tag": {"const": tag}, "size": INTEGER}} for tag in "ab"]
    got = echo_x({"items": {"anyOf": tagged}}).got({"x": [{"tag": "b", "size": "1"}] * 100})
    assert got == {"x": [{"tag": "b", "size": 1}] * 100}


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
def test_a_recursive_union_with_deep_arguments(echo_x, keyword):
    branches = [
        {"properties": {"next": NODE, "size": INTEGER, "tag": {"const": tag}}, "required": ["tag"]}
        for tag in "abc"
    ]
    offered = echo_x(NODE, **{"$defs": {"node": {keyword: branches}}})

    def deep(size):
        return {
            "x": nest(60, lambda inner: {"next": inner, "tag": "c"}, {"tag": "a", "size": size})
        }

    assert offered.got(deep("1")) == deep(1)
    assert offered.refusal(deep("a")) == f'- x{".next" * 60}.size: must be an integer; got "a"'


@pytest.mark.parametrize("pattern", ["^(a+)+$", "^(a|aa)*$", r"^(?=a)(a+)+\1$"])
def test_a_catastrophic_pattern_ends(echo_x, pattern):
    assert "must match the pattern" in echo_x({"pattern": pattern}).refusal({"x": "a" * 200 + "!"})


@pytest.mark.timeout(30)
def test_json_text_inside_json_text_under_a_recursive_union(echo_x):
    branches = [{"type": "array", "items": NODE, "maxItems": most} for most in range(1, 9)]
    offered = echo_x(NODE, **{"$defs": {"node": {"anyOf": branches}}})

    def sent(leaf):
        return {"x": nest(12, lambda inner: json.dumps([inner]), leaf)}

    assert offered.got(sent([])) == {"x": nest(12, lambda inner: [inner], [])}
    assert offered.refusal(sent("a")).startswith("- x: ")


def test_arguments_too_deep_for_their_schema_are_the_callers_mistake(echo_x):
    node = nest(25, lambda inner: {"allOf": [inner]}, {"type": "object", "properties": {"x": NODE}})
    offered = echo_x(NODE, **{"$defs": {"node": node}})
    assert "nested too deeply" in offered.refusal(nest(60, lambda inner: {"x": inner}, 1))


def test_a_malformed_all_of_beside_a_reference_is_a_compile_error(echo_x):
    with pytest.raises(CompileError, match="allOf"):
        echo_x({**NODE, "allOf": 1}, **{"$defs": {"node": {"items": {}}}})
