"""Named statements on a real PostgreSQL."""

import asyncio
import json
import logging
import os
import subprocess
from contextlib import contextmanager

import pytest
import uvloop

import toolcrib
from integration.mcp.serving import answering, listing, on_http, post
from support.polling import until
from support.postgres import PASSWORD, PROGRAMS, postgres

__all__ = ["postgres"]

SHOP = """
create table orders (id int primary key, customer text, total numeric, note text);
insert into orders values (1, 'ann', 10.50, 'a'), (2, 'bob', 20, 'b'), (3, 'ann', 30, 'c');
create function pay(n int) returns int language sql
  as 'update orders set total = 0 where id = n returning id';
"""
HEAD = '[catalog]\ndiscover = false\napproval = "never"\n[plugins.shop]\nuse = "sql"\n'
ACTIVE = "select 1 from pg_stat_activity where wait_event = 'PgSleep'"


def toml(url, more="", **statements):
    """A statement whose name starts with `w` writes."""
    return f'{HEAD}settings.url = "{url}"\n{more}\n' + "".join(
        f'[plugins.shop.settings.tools.{name}]\ndescription = "Does it."\n'
        f"sql = {json.dumps(sql)}\nwrites = {json.dumps(name.startswith('w'))}\n"
        for name, sql in statements.items()
    )


class Shop:
    def __init__(self, server, project):
        self.server, self.project, self.name = server, project, server.database(SHOP)
        self.url = server.url(self.name)

    def run(self, sql):
        return self.server.run(sql, self.name)

    @contextmanager
    def tools(self, more="", **statements):
        self.catalog = self.project.compile(toml(self.url, more, **statements))
        with toolcrib.Executor(self.catalog) as executor:
            yield executor


@pytest.fixture
def shop(postgres, project):
    return Shop(postgres, project)


def test_only_a_name_outside_quotes_casts_and_slices_is_a_parameter(shop):
    sql = r"""select :a::int + :a as "x:y", ':b %s' as s, E'\':c' as e, $t$ :d $$ $t$ as d, -- :e '
        /* :f /* :g */ :h */ (array[1, :i, 3])[n:m] as part, 7 % 4 as r, :text as t
        from (select 2 as n, 3 as m) q; -- the end"""
    text = "'; drop table orders; -- :a"
    with shop.tools(it=sql) as tools:
        assert tools.call("it", {"a": 2, "i": 9, "text": text}).data == [
            {"x:y": 4, "s": ":b %s", "e": "':c", "d": " :d $$ ", "part": [9, 3], "r": 3, "t": text}
        ]
        refused = tools.call("it", {"a": 2, "i": 9, "text": "a\0b"})
        assert refused.error.kind == "invalid_arguments"


def test_a_mistake_is_reported_at_its_line_and_nothing_runs(shop):
    text = toml(
        shop.url,
        wipe="delete from orders",
        a="select totl from orders",
        b="select 1; select 2",
        c="select 1 where :x is null",
    )
    misspelt, two, untyped = shop.project.problems(text)
    line = text.splitlines().index('sql = "select totl from orders"') + 1
    assert f"tools.toml:{line}:" in misspelt and '"orders.total"' in misspelt
    assert "multiple commands" in two and "parameter :x" in untyped
    assert "writes = true" in shop.project.problems(toml(shop.url, a="delete from orders"))[0]
    assert shop.run("select count(*) from orders") == [(3,)]


def test_a_missing_grant_is_reported_at_its_line(shop):
    role = shop.server.role()
    shop.run(f"grant select on orders to {role}")
    write = "delete from orders where id = :id"
    text = toml(shop.server.url(shop.name, role), read="select id from orders", wipe=write)
    (problem,) = shop.project.problems(text)
    line = text.splitlines().index(f'sql = "{write}"') + 1
    assert f"tools.toml:{line}:" in problem and "permission denied for table orders" in problem


def test_values_go_in_and_come_out_in_a_usable_form(shop):
    shop.run("create type mood as enum ('sad', 'glad'); create domain small as int2")
    values = {
        "date": "2030-01-31",
        "timestamp": "2030-01-31T09:30:00",
        "uuid": "00000000-0000-4000-8000-000000000001",
        "jsonb": {"a": [1, None, "é"]},
        "json": "text",
        "text[]": ['a"b', "c\\", "NULL", "{,}"],
        "bytea": "\\x6869",
        "mood": "glad",
        "mood[]": ["sad"],
        "small": 3,
        "interval": "P1DT2H",
        "bool": False,
        "int8": 2**63 - 1,
        "float8": 0.1,
        "text": "x" * 3_000_000,
    }
    given = {f"p{n}": value for n, value in enumerate(values.values())}
    sql = "select " + ", ".join(f":p{n}::{kind} as p{n}" for n, kind in enumerate(values))
    odd = "select 1234567890123456789.10 as n, 'nan'::float8 as n, '-inf'::float8 as n_2, null as r"
    with shop.tools(echo=sql, odd=odd, show="show intervalstyle") as tools:
        assert tools.call("echo", given).data == [given]
        assert "sad" in tools.call("echo", given | {"p7": "mad"}).error.reason
        expected = '[{"n":1234567890123456789.10,"n_3":"NaN","n_2":"-Infinity","r":null}]'
        assert tools.call("odd").content == expected
        assert tools.call("show").data == [{"IntervalStyle": "iso_8601"}]


def test_params_refine_the_databases_types_and_confine_a_caller(shop):
    sql = "select id from orders where customer = :who and id > coalesce(:after, 0) limit :most"
    text = toml(shop.url, 'tools.mine.params.who.from = "caller.id"', mine=sql)
    catalog = shop.project.compile(text + "params = { after.optional = true, most.default = 1 }")
    with toolcrib.Executor(catalog) as tools:
        ann = tools.for_caller(toolcrib.Caller("ann"))
        assert ann.call("mine", {}).data == [{"id": 1}]
        assert ann.call("mine", {"after": 1}).data == [{"id": 3}]
        assert ann.call("mine", {"who": "bob"}).is_error
    assert 'did you mean "most"' in shop.project.problems(text + "params.mots = {}")[0]


def test_a_read_cannot_write_and_a_write_is_whole_or_absent(shop):
    with shop.tools(
        "settings.max_rows = 1",
        sneak="select pay(1)",
        w_fail="update orders set total = 1 / (id - 3)",
        w_note="update orders set note = :note where id > 1",
        w_pay="select pay(id) from orders",
        w_copy="with old as (delete from orders returning *) "
        "insert into orders select id + 10, customer, total, note from old returning id",
    ) as tools:
        assert "read-only transaction" in tools.call("sneak").error.reason
        assert "division by zero" in tools.call("w_fail").error.reason
        assert shop.run("select sum(total) from orders") == [(60.5,)]
        assert tools.call("w_note", {"note": "n"}).data == {"changed": 2}
        for name in ("w_pay", "w_copy"):
            result = tools.call(name)
            assert len(result.data) == 1 and result.content.endswith("The whole write was done.")
    assert shop.run("select sum(id), sum(total) from orders") == [(36, 0)]


def test_a_huge_result_is_cut_in_the_database(shop):
    with shop.tools(
        many="select generate_series(1, :n::int8) as n",
        wide="select repeat('x', n) as x from unnest(array[1, 20000000, 1]) n",
    ) as tools:
        whole, cut = (tools.call("many", {"n": n}) for n in (1000, 10**15))
        assert whole.data == cut.data == [{"n": n} for n in range(1, 1001)]
        assert "cut" not in whole.content and "cut after 1,000 rows" in cut.content
        wide = tools.call("wide")
        assert wide.data == [{"x": "x"}] and "cut after 1 row." in wide.content


@pytest.mark.parametrize("mode", ["disable", "require"])
def test_a_long_answer_arrives_and_a_huge_error_does_not(shop, mode):
    if mode == "require":
        data = shop.server.folder / "data"
        command = "req -x509 -newkey rsa -nodes -subj /CN=db -keyout server.key -out server.crt"
        subprocess.run([PROGRAMS / "openssl", *command.split()], cwd=data, check=True)
        os.chown(data / "server.key", data.stat().st_uid, -1)
        shop.run("alter system set ssl = on")
        shop.server.restart()
    shop.url += f"?sslmode={mode}"
    with shop.tools(
        text="select repeat('x', :n) as x",
        bad="select repeat('x', :n)::int",
        plan="explain verbose select repeat('x', 20000000)",
    ) as tools:
        assert "too large" in tools.call("plan").error.reason
        assert "too large" in tools.call("bad", {"n": 20_000_000}).error.reason
        for n in (8100, 16_300, 40_000, 1_000_000):
            assert tools.call("text", {"n": n}).data == [{"x": "x" * n}]


def test_a_timeout_or_a_cancelled_call_stops_the_statement(shop):
    async def cancel(tools):
        call = asyncio.ensure_future(tools.acall("w_nap"))
        await asyncio.to_thread(until, lambda: shop.run(ACTIVE))
        call.cancel()
        await asyncio.to_thread(until, lambda: not shop.run(ACTIVE))
        assert (await tools.acall("count")).data == [{"count": 3}]

    with shop.tools(
        "tools.nap.timeout = 0.3",
        nap="select pg_sleep(600)",
        w_nap="delete from orders where id = 1 or pg_sleep(600) is null",
        count="select count(*) from orders",
    ) as tools:
        assert tools.call("nap").error.kind == "timeout"
        until(lambda: not shop.run(ACTIVE))
        asyncio.run(cancel(tools))


def test_a_lost_commit_is_unknown_and_is_not_repeated(shop):
    shop.run("""create sequence tries;
        create function die() returns trigger language plpgsql as $$ begin
          perform nextval('tries'), pg_terminate_backend(pg_backend_pid()), pg_sleep(600);
        end $$;
        create constraint trigger die after delete on orders initially deferred
          for each row execute function die()""")
    again = "tools.wipe = { idempotent = true, retries = 2 }"
    with shop.tools(again, wipe="delete from orders where id = 1", one="select 1 as n") as tools:
        assert tools.call("one").success
        assert "unknown whether the write took effect" in tools.call("wipe").content
        assert tools.call("one").success
    assert shop.run("select last_value from tries") == [(1,)]


def test_connections_come_back_after_a_restart(shop):
    async def main(tools):
        for _ in range(2):
            results = await asyncio.gather(*(tools.acall("one") for _ in range(12)))
            assert [each.data for each in results] == [[{"n": 1}]] * 12
            shop.server.restart()  # it blocks the loop, so no connection has heard of it
        assert (await tools.acall("wipe")).data == {"changed": 3}

    statements = {"one": "select 1 as n", "wipe": "delete from orders"}
    with shop.tools("settings.max_connections = 3", **statements) as tools:
        asyncio.run(main(tools))


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_no_call_hangs_while_its_connections_are_being_ended(shop, run):
    end = """select count(pg_terminate_backend(pid)) from pg_stat_activity
        where datname = current_database() and application_name = 'toolcrib'"""

    async def main(tools):
        ending = asyncio.gather(asyncio.to_thread(lambda: [shop.run(end) for _ in range(60)]))

        async def keep_calling():
            while not ending.done():
                result = await tools.acall("one")
                assert result.data == [{"n": 1}] or result.error.kind == "unavailable"

        await asyncio.wait_for(asyncio.gather(*(keep_calling() for _ in range(12))), 60)
        await ending
        assert (await tools.acall("one")).data == [{"n": 1}]

    with shop.tools("settings.max_connections = 5", one="select 1 as n") as tools:
        run(main(tools))


@pytest.mark.parametrize(
    "password", ["wrong-9f31ab", "x@wrong-9f31ab", "wrong-9f31ab/x", "wrong-9f31ab%"]
)
def test_no_error_or_log_has_the_password(postgres, project, caplog, password):
    caplog.set_level(logging.DEBUG)
    (problem,) = project.problems(toml(postgres.url().replace(PASSWORD, password), a="select 1"))
    assert "authentication failed" in problem or "malformed" in problem
    assert "9f31ab" not in problem + caplog.text


def test_a_migration_is_drift_for_the_lock_and_for_a_running_server(shop):
    project = shop.project
    more = 'tools.rows.select = "[].note"'
    rule = '[rules.large]\ntools = ["w_total"]\nwhen = "args.total > 100"\naction = "deny"\n'
    statements = {
        "named": "select note from orders",
        "rows": "select * from orders order by id",
        "w_total": "update orders set total = :total",
        "ids": "select id from orders where id = 1",
    }
    calls = {"named": {}, "rows": {}, "w_total": {"total": 5}}
    project.write("tools.toml", toml(shop.url, more, **statements) + rule)
    assert project.cli("lock").returncode == 0
    assert PASSWORD not in (project.folder / "tools.lock").read_text()
    with on_http(project) as served:
        assert not any(post(served.url, *call).result["isError"] for call in calls.items())
        assert post(served.url, "ids").text == '[{"id":1}]'
        shop.run("""alter table orders rename note to remark;
            alter table orders alter total type text, alter id type int8""")
        calls["w_total"] = {"total": 6}
        for call in calls.items():
            assert "toolcrib lock" in post(served.url, *call).text
        assert post(served.url, "ids").text == '[{"id":1}]'
    assert shop.run("select distinct total from orders") == [("5",)]
    with toolcrib.Executor(toolcrib.load()) as tools:
        assert {tools.call(*call).error.kind for call in calls.items()} == {"drifted"}
        assert tools.call("ids").success
    check = project.cli("lock", "--check")
    assert check.returncode == 1
    assert 'tool "named": column "note" does not exist' in check.stderr
    assert 'rule "large"' in check.stderr and "select" in check.stderr, check.stderr


def test_analysts_get_query_and_support_gets_two_statements(shop):
    role = shop.server.role()
    shop.run(f"grant select, update on orders to {role}")
    text = toml(
        "${SHOP_DB}",
        'settings.query = true\ntools.waive.approval = "always"',
        orders_of="select id from orders where customer = :customer order by id",
        waive="update orders set total = 0 where id = :id",
    )
    text += """[profiles]
        analysts.tools = ["query", "describe_tables"]
        support.tools = ["orders_of", "waive"]
        [serve.tokens]
        ann = { token = "${ANN}", profile = "analysts" }
        sam = { token = "${SAM}", profile = "support" }"""
    shop.project.write("tools.toml", text)
    env = {"SHOP_DB": shop.server.url(shop.name, role), "ANN": "a1" * 20, "SAM": "s2" * 20}
    ann, sam = ({"Authorization": f"Bearer {env[name]}"} for name in ("ANN", "SAM"))
    with on_http(shop.project, env=env) as served:
        url, total = served.url, {"sql": "select sum(total) from orders"}
        assert listing(url, ann) == {"query", "describe_tables"}
        assert listing(url, sam) == {"orders_of", "waive"}
        assert post(url, "orders_of", {"customer": "bob"}, headers=sam).text == '[{"id":2}]'
        question = post(url, "waive", {"id": 2}, headers=sam).result
        assert post(url, "query", total, headers=ann).text == '[{"sum":60.50}]'
        done = post(url, "waive", {"id": 2}, headers=sam, **answering(question))
        assert done.result["structuredContent"] == {"changed": 1}
        assert post(url, "query", total, headers=ann).text == '[{"sum":40.50}]'
        assert PASSWORD not in served.log.read_text()
