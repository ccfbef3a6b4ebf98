"""Statements on one PostgreSQL, called over HTTP: toolcrib beside Google's Toolbox."""

import sys

from measuring import HERE, Report, table

from servers import Call, race, serving, toolbox, toolcrib

sys.path.append(str(HERE.parent))
from support.postgres import PASSWORD, running_postgres

ROUNDS = 9
ORDERS = """
create table orders (id int primary key, customer text, total numeric(10, 2), placed timestamptz);
insert into orders
  select n, 'customer-' || n, n * 1.25, timestamptz '2030-01-01' + n * interval '1 minute'
  from generate_series(1, 10000) n;
analyze orders
"""
TOOLS = {  # each one's statement, and an id which is in the last row of its answer
    "lookup": ("select * from orders where id = :id", 42),
    "rows": ("select * from orders where id <= :id order by id", 1000),
}
LABELS = {"lookup": "a lookup by key", "rows": "1,000 rows"}
OURS = """
[catalog]
discover = false
approval = "never"
max_output = 1_000_000

[plugins.shop]
use = "sql"
settings.url = "{url}"
"""
OUR_TOOL = 'settings.tools.{name} = {{ description = "Orders.", sql = "{sql}" }}\n'
THEIRS = """
kind: source
name: shop
type: postgres
host: 127.0.0.1
port: {port}
database: {database}
user: postgres
password: {password}
"""
THEIR_TOOL = """---
kind: tool
name: {name}
type: postgres-sql
source: shop
description: Orders.
statement: {sql}
parameters:
  - {{name: id, type: integer, description: An id.}}
"""


def measure(folder):
    with running_postgres() as postgres:
        database = postgres.database(ORDERS)
        ours = OURS.format(url=postgres.url(database))
        theirs = THEIRS.format(port=postgres.port, database=database, password=PASSWORD)
        for name, (sql, _) in TOOLS.items():
            ours += OUR_TOOL.format(name=name, sql=sql)
            theirs += THEIR_TOOL.format(name=name, sql=sql.replace(":id", "$1"))
        (folder / "tools.toml").write_text(ours)
        (folder / "toolbox.yaml").write_text(theirs)
        with (
            serving(folder, toolcrib("tools.toml")) as one,
            serving(folder, toolbox("toolbox.yaml")) as other,
        ):
            entries = {
                (name, who): (server, Call(name, {"id": id}, f"customer-{id}"))
                for name, (_, id) in TOOLS.items()
                for who, server in (("toolcrib", one), ("toolbox", other))
            }
            return race(entries, ROUNDS)


def bench(scratch):
    found, report = measure(scratch), Report()
    for name, label in LABELS.items():
        ratio = found[name, "toolcrib"].cost / found[name, "toolbox"].cost
        report.figure(f"{label}: processor time, ours / toolbox's", ratio)
    rows = [
        [f"{who}, {LABELS[name]}", *(f"{value:,.0f}" for value in speed)]
        for (name, who), speed in found.items()
    ]
    report.tables.append(table(["", "calls a second", "µs a call"], rows))
    return report
