"""With the real model, which is fetched from the hub if it is not cached."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from huggingface_hub import constants, hf_hub_download

import toolcrib
from support.search_set import catalogue, hit_rate

MODEL = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture(autouse=True)
def vectors(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", constants.HF_HOME)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "toolcrib" / "vectors.sqlite3"


@pytest.mark.parametrize(("semantic", "least"), [(False, 0.67), (True, 0.75)])
def test_a_right_tool_is_among_the_first_five(public_data, semantic, least):
    assert hit_rate(catalogue(public_data("tools")), public_data("queries"), semantic) >= least


def test_a_model_in_a_folder_finds_by_meaning_and_caches_by_content(project, vectors):
    (project.folder / "model").mkdir()
    for name, source in (("tokenizer.json",) * 2, ("model.onnx", "onnx/model_quantized.onnx")):
        os.symlink(Path(hf_hub_download(MODEL, source)), project.folder / "model" / name)
    rules = '[catalog]\nsearch_model = "./model"\n[plugins.system]\n'
    catalog = project.compile(rules)
    assert catalog.search("is the RAM full", semantic=False) == ()
    assert catalog.search("is the RAM full")[0].name == "system_info"
    project.write("tools.toml", rules + 'tools.notify.description = "Page whoever is on call."')
    done = project.cli("search", "wake the engineer", "--json")
    assert json.loads(done.stdout)[0]["name"] == "notify"
    with closing(sqlite3.connect(vectors)) as database:
        assert database.execute("select count(*) from vectors").fetchone() == (3,)


def test_a_folder_with_no_model_is_named(project):
    with pytest.raises(toolcrib.CompileError, match=r"no tokenizer\.json"):
        project.compile('[catalog]\nsearch_model = "./none"\n[plugins.system]').search("memory")
