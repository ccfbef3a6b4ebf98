"""Plain annotations are read without pydantic, and must come out as pydantic would have them."""

from typing import Annotated, Any, Literal, Union

from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field, TypeAdapter

from toolcrib import ToolDescriptor

LEAVES = [str, int, float, bool, None, list, dict, Any, Annotated[int, "A note."]]
LITERALS = [Literal["a"], Literal["a", "b"], Literal[1, 2], Literal[True], Literal["a", 1, None]]
BOUNDED = [
    Annotated[int, Field(ge=1, lt=9)],
    Annotated[float, Field(gt=0, le=1)],
    Annotated[float, Field(gt=0.5)],
    Annotated[str, Field(min_length=1, max_length=5)],
    Annotated[list[int], Field(max_length=2)],
    Annotated[int | None, Field(ge=1)],
    Annotated[int, Field(ge=1, multiple_of=2, examples=[2])],
]
HINTS = st.recursive(
    st.sampled_from(LEAVES + LITERALS + BOUNDED),
    lambda inner: st.one_of(
        inner.map(lambda hint: list[hint]),
        inner.map(lambda hint: dict[str, hint]),
        st.lists(inner, min_size=2, max_size=3).map(lambda parts: Union[tuple(parts)]),  # noqa: UP007
    ),
    max_leaves=6,
)


@given(HINTS)
def test_it_agrees_with_pydantic(hint):
    def probe(x: hint): ...

    schema = ToolDescriptor.from_tool(probe).parameters["properties"]["x"]
    schema.pop("description", None)
    assert schema == TypeAdapter(hint).json_schema()


def test_a_plain_tool_is_read_and_called_without_pydantic(project):
    code = """if True:
        import sys, toolcrib
        from typing import Annotated, Literal
        def probe(a: Annotated[str, "A."], b: float, c: list[int] | None = None,
                  d: Literal["x"] = "x", e: list[str] = []) -> str:
            return repr(b)
        catalog = toolcrib.ToolCatalog.from_tools([probe])
        result = toolcrib.Executor(catalog, auto_approve=True).call("probe", {"a": "", "b": 1})
        print(result.content, "pydantic" in sys.modules)
    """
    assert project.python("-c", code).stdout == "1.0 False\n"
