"""The modules of plain functions that every library is given."""

import compileall
import random

ARGUMENTS = {"query": "hello", "limit": 5, "tags": ["a", "b"], "mode": "fast"}
ANSWER = "found:hello"

_FIRST = [
    ("query", "str", None, "Text to look for."),
    ("limit", "int", "10", "Most records to return."),
    ("tags", "list[str] | None", "None", "Keep only records with these tags."),
    ("mode", 'Literal["fast", "exact"]', '"fast"', "How to match."),
]
_PLAIN = [
    ("str", '""'),
    ("int", "0"),
    ("float", "0.5"),
    ("bool", "False"),
    ("list[int] | None", "None"),
    ("dict[str, str] | None", "None"),
    ("list[list[float]] | None", "None"),
    ("str | None", "None"),
]


def _function(name, parameters, prefix=""):
    signature = ", ".join(
        f"{key}: {hint}" + (f" = {default}" if default else "")
        for key, hint, default, _ in parameters
    )
    docs = "".join(f"        {key}: {doc}\n" for key, _, _, doc in parameters)
    return (
        f"{prefix}def {name}({signature}) -> str:\n"
        f'    """Search collection {name} for matching records.\n\n    Args:\n{docs}    """\n'
        '    return "found:" + query\n'
    )


def _varied(index, chance, models):
    """No two tools alike: own names, own prose, own choices, own bounds, and some an own model."""
    parameters = [("query", "str", None, f"Text to look for in collection {index}.")]
    for position in range(chance.randint(1, 6)):
        roll = chance.random()
        if roll < 0.15:
            hint, default = f'Literal["a{index}", "b{position}", "c"]', '"c"'
        elif roll < 0.25:
            hint, default = f"Annotated[int, Field(ge=0, le={index * 7 + position + 1})]", "0"
        elif roll < 0.28:
            model = f"Filter{index}x{position}"
            models.append(
                f"class {model}(BaseModel):\n    key{index}: str\n    weight: float = 1\n"
            )
            hint, default = f"{model} | None", "None"
        else:
            hint, default = chance.choice(_PLAIN)
        parameters.append((f"p{index}_{position}", hint, default, f"Option {position} of {index}."))
    return parameters


def write(folder, kind, count, prefix=""):
    """Write the module `work`, and the plugin and tools.toml that offer it to toolcrib."""
    chance, models = random.Random(0), []
    functions = [
        _function(f"tool_{i}", _FIRST if kind == "uniform" else _varied(i, chance, models), prefix)
        for i in range(count)
    ]
    head = ["from typing import Annotated, Literal"]
    head += ["from pydantic import BaseModel, Field"] * (kind == "varied")
    tail = f'FUNCTIONS = [globals()[f"tool_{{i}}"] for i in range({count})]\n'
    folder.mkdir(parents=True)
    (folder / "work.py").write_text("\n".join([*head, *models, *functions, tail]))
    (folder / "work_plugin.py").write_text(
        "import toolcrib\nimport work\n\n@toolcrib.hookimpl\n"
        "def toolcrib_tools():\n    return [toolcrib.tool(f) for f in work.FUNCTIONS]\n"
    )
    info = folder / "work-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: work\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[toolcrib]\nwork = work_plugin\n")
    (folder / "tools.toml").write_text('[catalog]\napproval = "never"\n')
    compileall.compile_dir(folder, quiet=1)
    return folder
