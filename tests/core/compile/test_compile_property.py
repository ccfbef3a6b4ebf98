"""The one idea, over random plugins and rules.

The expected catalogue is worked out here from the documented rules, apart from the compiler.
"""

import copy
import json
import pickle
from fnmatch import fnmatchcase
from types import FunctionType

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolcrib
from toolcrib._compile.lock.file import write_lock
from toolcrib._compile.lock.update import Update
from toolcrib._config.config import Config

PLUGIN = """
    from toolcrib import hookimpl, tool

    def make(table, name, signal):
        def run(tags: list[str] = [], size: int = 0):
            "Does a thing.\\nforged: entry"
            return [table, name, size]
        return tool(
            run,
            name=name,
            visibility="hidden" if signal == "declared" else "visible",
            metadata={"visible_to_agents": signal != "metadata", "labels": ["x"]},
        )

    @hookimpl
    def toolcrib_tools(settings):
        return [make(settings["table"], *each) for each in settings["tools"].items()]
"""
NAMES = ["get", "get_all", "put", "a.b", "a_b", "9lives", "debug_x", "debug_y"]
PATTERNS = ["*", "get*", "*_*", "debug_?", "[ap]*"]
RENAMES = ["get", "put", "x.y", "r1", "r2", "r3"]

visibility = st.sampled_from(["visible", "hidden"])
rule = st.fixed_dictionaries(
    {"optional": st.just(True)},
    optional={
        "visibility": visibility,
        "enabled": st.sampled_from([True, True, False]),
        "pin": st.fixed_dictionaries({"size": st.integers(1, 9)}),
    },
)


@st.composite
def tables(draw, name):
    signals = st.sampled_from(["none", "none", "none", "declared", "metadata"])
    declared = draw(st.dictionaries(st.sampled_from(NAMES), signals, min_size=1, max_size=5))
    rules = draw(st.dictionaries(st.sampled_from(NAMES + PATTERNS), rule, max_size=4))
    for key in sorted(rules.keys() & declared.keys()):
        if draw(st.booleans()):
            rules[key]["name"] = draw(st.sampled_from(RENAMES))
    fixed = {"use": "any", "settings": {"table": name, "tools": declared}, "tools": rules}
    optional = {
        "visibility": visibility,
        "enabled": st.sampled_from([True, True, False]),
        "only": st.lists(st.sampled_from([*declared, "*"]), max_size=3),
    }
    prefix = st.sampled_from([f"{name}_", f"{name}.", ""])
    return fixed | draw(st.fixed_dictionaries({"prefix": prefix}, optional=optional))


@st.composite
def configs(draw):
    chosen = draw(st.lists(st.sampled_from("pqr"), unique=True, min_size=1))
    return {
        "catalog": draw(st.fixed_dictionaries({}, optional={"visibility": visibility})),
        "plugins": {name: draw(tables(name)) for name in chosen},
        "profiles": {"some": {"plugins": draw(st.lists(st.sampled_from(chosen), min_size=1))}},
    }


def expectation(config):
    """Each kept tool as (final name, visible, its answer); None if the file must be refused."""
    kept = []
    for plugin, table in sorted(config["plugins"].items()):
        for name, signal in table["settings"]["tools"].items():
            rules = table["tools"]
            settled = config["catalog"] | table
            for key in (key for key in rules if key in PATTERNS and fnmatchcase(name, key)):
                settled |= rules[key]
            settled |= rules.get(name, {})
            listed = any(fnmatchcase(name, each) for each in table.get("only", "*"))
            if not (table.get("enabled", True) and settled.get("enabled", True) and listed):
                continue
            if signal != "none" and rules.get(name, {}).get("visibility") == "visible":
                return None
            final = settled.get("name", table["prefix"] + name).replace(".", "_")
            visible = signal == "none" and settled.get("visibility") != "hidden"
            answer = [plugin, name, settled.get("pin", {}).get("size", 0)]
            kept.append(("_" * final[0].isdigit() + final, visible, answer))
    return kept if len({final for final, _, _ in kept}) == len(kept) else None


def vandalise(value):
    """Change whatever can be changed through public names."""
    if isinstance(value, dict | list | tuple | toolcrib.ToolCatalog):
        for item in list(value.values() if isinstance(value, dict) else value):
            vandalise(item)
    if isinstance(value, dict | list):
        value.clear()
    if isinstance(value, toolcrib.ToolCatalog | toolcrib.ToolDescriptor):
        for name in (name for name in dir(value) if not name.startswith("_")):
            vandalise(getattr(value, name))
            with pytest.raises((AttributeError, TypeError)):
                setattr(value, name, "visible")
    if isinstance(value, FunctionType):
        value.__doc__ = value.__name__ = "changed"


def facts(catalog):
    public = [name for name in dir(toolcrib.ToolDescriptor) if name[0] != "_" and name != "tool"]
    return [[repr(getattr(each, name)) for name in public] for each in catalog]


def check_calls(catalog, expected):
    guesses = {*NAMES, *RENAMES, *(final for final, _, _ in expected)}
    with toolcrib.Executor(catalog, auto_approve=True) as executor:
        results = {name: executor.call(name) for name in guesses}
        for final, _, answer in expected:
            assert executor.call(final, as_host=True).data == answer
    manifest = [
        line.partition(":")[0] for line in "\n".join(catalog.manifest_entries()).splitlines()
    ]
    assert manifest == [final for final, visible, _ in expected if visible]
    assert {name for name, result in results.items() if result.success} == set(manifest)
    hidden = {final for final, visible, _ in expected if not visible}
    for name in guesses - set(manifest):
        assert results[name].error.kind == "unknown_tool"
        assert not any(f'"{other}"' in results[name].content for other in hidden - {name})


def test_the_manifest_is_what_a_model_can_call_and_nothing_changes_it(project):
    project.install("any", PLUGIN, opt_in=True)
    outcomes = []

    @settings(max_examples=150)
    @given(configs())
    def holds(config):
        expected = expectation(config)
        outcomes.append(expected)
        if expected is None:
            with pytest.raises(toolcrib.CompileError):
                toolcrib.compile(config)
            return
        handed_in = copy.deepcopy(config)
        catalog = toolcrib.compile(handed_in)
        before = facts(catalog)
        every = [each.name for each in catalog]
        for handed_out in (handed_in, catalog, catalog.subset(every), catalog.resolve(every)):
            vandalise(handed_out)
        assert facts(catalog) == before == facts(toolcrib.compile(config))
        check_calls(catalog, expected)
        check_calls(pickle.loads(pickle.dumps(catalog)), expected)
        chosen = config["profiles"]["some"]["plugins"]
        narrowed = [each for each in expected if each[2][0] in chosen]
        check_calls(toolcrib.compile(config, profile="some"), narrowed)

    holds()
    mixed = [each for each in outcomes if each and len({visible for _, visible, _ in each}) == 2]
    assert len(mixed) > 10
    assert None in outcomes


def inline(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {inline(item)}' for key, item in value.items()) + "}"
    return json.dumps(value)


def test_load_and_compile_give_equal_catalogues_whatever_rules_were_locked(project):
    project.install("any", PLUGIN, opt_in=True)
    compared = []

    @settings(max_examples=100)
    @given(configs(), st.sampled_from([None, "some"]))
    def holds(config, profile):
        bare = {
            name: {"use": "any", "settings": table["settings"], "only": []}
            for name, table in config["plugins"].items()
        }
        project.write("tools.toml", f"plugins = {inline(bare)}")
        update = Update(Config("tools.toml"), None, None)
        write_lock("tools.lock", update.lock)
        project.write("tools.toml", "\n".join(f"{k} = {inline(v)}" for k, v in config.items()))
        try:
            compiled = toolcrib.compile(profile=profile)
        except toolcrib.CompileError as error:
            with pytest.raises(type(error)) as caught:
                toolcrib.load(profile=profile)
            assert caught.value.problems == error.problems
            return
        loaded = toolcrib.load(profile=profile)
        assert (loaded, facts(loaded)) == (compiled, facts(compiled))
        assert loaded.export("openai", strict=True) == compiled.export("openai", strict=True)
        if profile is None:
            check_calls(loaded, expectation(config))
        compared.append(len(loaded))

    holds()
    assert sum(count > 1 for count in compared) > 10
