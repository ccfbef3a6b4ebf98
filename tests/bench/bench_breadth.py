"""The processor time of each feature on real tools, in files with and without rules."""

import json
import resource
import shutil
from itertools import cycle, islice
from urllib.request import ProxyHandler, Request, build_opener

from measuring import TOOLCRIB, Report, probe, public_data, run, table

from servers import LEGACY, serving, toolcrib

TOOLS, FEW, MANY, ROWS, ROUNDS = 1000, 500, 5000, 20_000, 4
COMMANDS = ["lock --check", "check", "report", "search files", "call tool_0 memo=hello"]

PLUGIN = """
import json
from pathlib import Path
import toolcrib

@toolcrib.hookimpl
def toolcrib_tools():
    found = json.loads(Path(__file__).with_name("real.json").read_text())
    return [toolcrib.tool(lambda **arguments: arguments, **each) for each in found]
"""
CATALOG = '[catalog]\ndiscover = false\napproval = "never"\n[plugins.real]\nmodule = "real.py"\n'
CONDITION = """when = "has(args.memo) && args.memo == 'secret'"\naction = "deny"\n"""
ON_EACH = f'tools."*".params.memo.max_length = 100\n[rules.memos]\n{CONDITION}'


def project(folder, real, count):
    """Lock some real tools, each with a parameter for rules to name. The first has no other."""
    tools = []
    for number, each in enumerate(islice(cycle(real), count)):
        schema = each["inputSchema"] if number else {"type": "object"}
        memo = {"memo": {"type": "string", "description": f"A memo for tool {number}."}}
        schema = schema | {"properties": schema.get("properties", {}) | memo}
        tools.append(
            {"name": f"tool_{number}", "description": each["description"], "parameters": schema}
        )
    folder.mkdir()
    (folder / "real.json").write_text(json.dumps(tools))
    (folder / "real.py").write_text(PLUGIN)
    (folder / "tools.toml").write_text(CATALOG)
    run(folder, TOOLCRIB, "lock")
    return folder


def with_rules(folder, rules):
    copy = shutil.copytree(folder, folder.with_name(f"{folder.name}-rules"))
    (copy / "tools.toml").write_text(CATALOG + rules)
    return copy


def least(measure):
    """The least of each figure over the rounds."""
    rounds = [measure() for _ in range(ROUNDS)]
    return {what: min(each[what] for each in rounds) for what in rounds[0]}


def probed(folder, *arguments):
    return json.loads(probe(folder, "breadth.py", *arguments)[0])


def command(folder, words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(folder, TOOLCRIB, *words.split())
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime - before.ru_utime + after.ru_stime - before.ru_stime


def listings(folder):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).encode()
    headers = {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": LEGACY,
    }
    opener = build_opener(ProxyHandler({}))
    with serving(folder, toolcrib("tools.toml")) as server:

        def mean(count):
            before = server.processor_time()
            for _ in range(count):
                with opener.open(Request(f"{server.url}/mcp", body, headers)) as answer:
                    assert answer.read().count(b'"inputSchema"') >= TOOLS
            return (server.processor_time() - before) / count

        return {"the first listing over HTTP": mean(1), "a later listing": mean(20)}


def features(folder, warm):
    found = least(lambda: probed(folder, "library", warm))
    found |= least(
        lambda: {f"`toolcrib {w.split(' tool_')[0]}`": command(folder, w) for w in COMMANDS}
    )
    return found | listings(folder)


def named_rule(folder):
    """What each rule that names one tool adds to `load`."""
    rules = (f'[rules.rule_{n}]\ntools = ["tool_{n}"]\n{CONDITION}' for n in range(FEW))
    found = probed(folder, "loads", with_rules(folder, "".join(rules)))
    return (found["other"] - found["this"]) / FEW


def bench(scratch):
    lines = (public_data() / "tools.jsonl").read_text("utf-8").splitlines()
    real = [json.loads(line) for line in lines]
    warm = with_rules(project(scratch / "warm", real[::-1], 5), ON_EACH)
    folder = project(scratch / "tools", real, TOOLS)
    plain, ruled = features(folder, warm), features(with_rules(folder, ON_EACH), warm)
    few, many = (named_rule(project(scratch / f"among-{n}", real, n)) for n in (FEW, MANY))
    results = probed(scratch, "results", ROWS)

    def worse(one, other):
        return max(each[one] / each[other] for each in (plain, ruled))

    report, start = Report(), "`load` and `export`"
    report.figure(f"{start}: with rules / with none", ruled[start] / plain[start])
    for export in ("an export again", "a strict export again"):
        report.figure(f"{export} / `json.loads`", worse(export, f"`json.loads` for {export}"))
    for name in ("check", "report"):
        ratio = worse(f"`toolcrib {name}`", "`toolcrib lock --check`")
        report.figure(f"`{name}` / `lock --check`", ratio)
    report.figure(
        "`redact` / one `re.sub`", results["a call with `redact`"] / results["one `re.sub`"]
    )
    report.figure(f"a rule that names one tool: among {MANY:,} tools / {FEW:,}", many / few)
    rows = [[what, f"{plain[what] * 1e3:,.1f}", f"{ruled[what] * 1e3:,.1f}"] for what in plain]
    report.tables.append(table([f"{TOOLS:,} tools, ms", "no rules", "with rules"], rows))
    rows = [[f"{ROWS:,} rows: {what}", f"{each * 1e3:,.1f}"] for what, each in results.items()]
    for count, each in ((FEW, few), (MANY, many)):
        rows.append([f"a rule that names one of {count:,} tools", f"{each * 1e3:.3f}"])
    report.tables.append(table(["", "ms"], rows))
    return report
