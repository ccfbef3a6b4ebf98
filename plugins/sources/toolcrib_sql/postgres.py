"""Statements on PostgreSQL, which itself writes their rows as JSON and cuts them."""

import json
import re
from collections.abc import Awaitable, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple
from weakref import WeakKeyDictionary

import psycopg
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult

from toolcrib import ToolError
from toolcrib_sql.connections import Connection, Lost, Pool
from toolcrib_sql.database import MAX_BYTES, Drifted, Rejected, Rows, Shape, Statement, distinct
from toolcrib_sql.postgres_types import TYPES, Type, encoded, schema_of
from toolcrib_sql.scanning import as_cte, numbered, tokens

_FAILED, _SKIPPED = ExecStatus.FATAL_ERROR.value, ExecStatus.PIPELINE_ABORTED.value
_LONGEST_ERROR = 2000
_MISTAKES = (b"42", b"3F", b"22", b"0A")  # the classes of error that a statement's text can cause
_UNKNOWN = (
    "the connection to the database was lost during the commit, so it is unknown whether the "
    "write took effect: check before you repeat it"
)
_AS_JSON = """{cte}
select string_agg(j, ',') filter (where fits), bool_and(fits) from (
  select j, row_number() over w <= {rows} and sum(octet_length(j) + 1) over w < {size} as fits
  from (
    select row_to_json(r.*)::text as j from (select {columns} from toolcrib_rows {limit}) r offset 0
  ) texts window w as (rows unbounded preceding)
) measured"""


class Signature(NamedTuple):
    """What the database says of a statement, with each type as its number."""

    params: list[int]
    columns: list[tuple[bytes | None, int]]

    @classmethod
    def of(cls, described: PGresult) -> "Signature":
        params, columns = range(described.nparams), range(described.nfields)
        names, types = map(described.fname, columns), map(described.ftype, columns)
        return cls([*map(described.param_type, params)], [*zip(names, types, strict=True)])

    @property
    def keys(self) -> list[str]:
        return distinct((name or b"").decode() for name, _ in self.columns)


class Plan(NamedTuple):
    """How to run a statement for as long as it has this signature."""

    sql: bytes
    signature: Signature
    shape: Shape
    as_json: bytes | None  # None for a statement that no other can hold, such as `explain`
    name: bytes


class Postgres:
    def __init__(self, url: str, max_rows: int, max_connections: int) -> None:
        self._pool = Pool(url, max_connections)
        self._max_rows = max_rows
        self._plans: WeakKeyDictionary[Statement, Plan] = WeakKeyDictionary()

    async def __aenter__(self) -> "Postgres":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pool.close()

    async def describe(self, statement: Statement) -> Shape:
        plan = await self._pool.use(self._plan, statement)
        await self._pool.use(_check_privileges, plan)
        return plan.shape

    def run(self, statement: Statement, values: Mapping[str, object]) -> Awaitable[Rows | int]:
        return self._pool.use(self._run, statement, values)

    async def query(self, sql: str) -> Rows:
        return await self._pool.use(self._query, sql)

    async def _plan(self, connection: Connection, statement: Statement) -> Plan:
        text, names = numbered(statement.sql)
        signature = await _signature(connection, text.encode(), names)
        as_json = self._as_json(text, signature, statement.writes)
        oids = [*signature.params, *(oid for _, oid in signature.columns)]
        connection.pq.send_prepare(b"", as_json or text.encode(), signature.params)
        connection.pq.send_query_params(TYPES, [f"{{{','.join(map(str, oids))}}}".encode()])
        results = await connection.results()
        _check(results, names)
        found = json.loads(results[1].get_value(0, 0) or b"")
        types = {oid: Type(*each) for oid, each in found.items()}
        params = zip(names, signature.params, strict=False)
        columns = zip(signature.keys, signature.columns, strict=True)
        shape = Shape(
            {name: schema_of(oid, types, False) for name, oid in params},
            {
                key: schema_of(oid, types, True) if as_json else {"type": ["string", "null"]}
                for key, (_, oid) in columns
            },
        )
        name = sha256(repr((as_json or text, signature)).encode()).hexdigest()[:32]
        return Plan(text.encode(), signature, shape, as_json, name.encode())

    async def _run(
        self, connection: Connection, statement: Statement, values: Mapping[str, object]
    ) -> Rows | int:
        plan = self._plans.get(statement)
        result = plan and await _attempt(connection, plan, statement.writes, values)
        if plan is None or result is None:
            try:
                plan = await self._plan(connection, statement)
            except Rejected:
                if statement.shape is None:
                    raise
                raise Drifted from None
            if statement.shape not in (None, plan.shape):
                raise Drifted
            self._plans[statement] = plan
            result = await _attempt(connection, plan, statement.writes, values)
            if result is None:
                raise ToolError("its tables are being changed. Try again.", kind="unavailable")
        if statement.writes:
            await _commit(connection)
            if not plan.shape.columns:
                return result.command_tuples or 0
        return _json_rows(result) if plan.as_json else self._text_rows(result)

    async def _query(self, connection: Connection, sql: str) -> Rows:
        text = encoded("sql", sql, {"type": "string"}) or b""
        connection.is_set_up = False  # so it serves nobody else unless it is reset
        try:
            signature = await _signature(connection, text, ())
            if not signature.columns:
                raise Rejected("it is read-only, and runs only a statement that returns rows")
            as_json = self._as_json(sql, signature, False)
            # A read-only transaction lets `explain analyze` fill a new table until the rollback.
            if not as_json and any(token.word in ("create", "into") for token in tokens(sql)):
                raise Rejected("it is read-only, and cannot create a table")
            results = await connection.run(b"begin read only", as_json or text)
            _check(results, ())
        except ToolError:
            if connection.is_open:
                await _reset(connection)
            raise
        await _reset(connection)
        return _json_rows(results[1]) if as_json else self._text_rows(results[1])

    def _as_json(self, sql: str, signature: Signature, writes: bool) -> bytes | None:
        keys = [key.replace('"', '""') for key in signature.keys]
        head = f"toolcrib_rows({', '.join(f'c{n}' for n in range(len(keys)))})"
        if not (keys and (cte := as_cte(sql, head))):
            return None
        return _AS_JSON.format(
            cte=cte,
            rows=self._max_rows,
            size=MAX_BYTES,
            columns=", ".join(f'c{n} as "{key}"' for n, key in enumerate(keys)),
            # With a limit, a function that writes would be called for only some of the rows.
            limit="" if writes else f"limit {self._max_rows + 1}",
        ).encode()

    def _text_rows(self, result: PGresult) -> Rows:
        keys, rows, size = Signature.of(result).keys, list[str](), 0
        for row in range(min(result.ntuples, self._max_rows)):
            values = (result.get_value(row, column) for column in range(len(keys)))
            texts = (None if each is None else each.decode() for each in values)
            text = json.dumps(dict(zip(keys, texts, strict=True)), ensure_ascii=False)
            if (size := size + len(text) + 1) >= MAX_BYTES:
                break
            rows.append(text)
        return Rows(f"[{','.join(rows)}]", len(rows) < result.ntuples)


async def _signature(connection: Connection, sql: bytes, names: Sequence[str]) -> Signature:
    connection.send(b"begin read only")
    connection.pq.send_prepare(b"", sql)
    connection.pq.send_describe_prepared(b"")
    results = await connection.results()
    await connection.run(b"rollback")
    _check(results, names)
    return Signature.of(results[2])


async def _check_privileges(connection: Connection, plan: Plan) -> None:
    """Only planning checks them. Its other errors may come of the nulls that stand for values."""
    types = plan.signature.params
    connection.send(b"begin read only")
    connection.pq.send_query_params(b"explain (costs off) " + plan.sql, [None] * len(types), types)
    results = await connection.results()
    await connection.run(b"rollback")
    if results[1].error_field(DiagnosticField.SQLSTATE) == b"42501":
        _check(results, ())


async def _attempt(
    connection: Connection, plan: Plan, writes: bool, values: Mapping[str, object]
) -> PGresult | None:
    """Run a plan, and leave a write uncommitted. None, with nothing done, if it is out of date.

    The statement is described again in the same transaction, so no migration can come between.
    """
    pq, is_new = connection.pq, plan.name not in connection.prepared
    bound = [encoded(name, values.get(name), each) for name, each in plan.shape.params.items()]
    connection.send(b"begin" if writes else b"begin read only")
    pq.send_prepare(b"", plan.sql)
    pq.send_describe_prepared(b"")
    if is_new:
        pq.send_prepare(plan.name, plan.as_json or plan.sql, plan.signature.params)
    pq.send_query_prepared(plan.name, bound)
    if not writes:
        connection.send(b"rollback")
    results = await connection.results()
    if is_new and results[3].status == ExecStatus.COMMAND_OK:
        connection.prepared.add(plan.name)
    result = results[3 + is_new]
    is_current = results[1].status != _FAILED and Signature.of(results[2]) == plan.signature
    if is_current and result.status not in (_FAILED, _SKIPPED):
        return result
    await connection.run(b"rollback")
    if is_current:
        _check(results, list(plan.shape.params))
    return None


async def _commit(connection: Connection) -> None:
    if not connection.is_open:
        raise Lost
    try:
        results = await connection.run(b"commit")
    except (ToolError, psycopg.OperationalError):
        raise ToolError(_UNKNOWN) from None  # of a kind that nothing retries
    _check(results, ())


async def _reset(connection: Connection) -> None:
    """A rollback leaves advisory locks and prepared statements."""
    await connection.run(b"rollback")
    if (await connection.run(b"discard all"))[0].status != _FAILED:
        await connection.set_up()


def _json_rows(result: PGresult) -> Rows:
    return Rows(f"[{(result.get_value(0, 0) or b'').decode()}]", result.get_value(0, 1) == b"f")


def _check(results: Sequence[PGresult], names: Sequence[str]) -> None:
    """Raise the first error, in the database's words but with the names of the parameters."""
    failed = next((each for each in results if each.status == _FAILED), None)
    if failed is None:
        return
    fields = ("MESSAGE_PRIMARY", "MESSAGE_DETAIL", "MESSAGE_HINT")
    parts = (failed.error_field(DiagnosticField[name]) for name in fields)
    text = "\n  ".join(part[:_LONGEST_ERROR].decode(errors="replace") for part in parts if part)
    code = failed.error_field(DiagnosticField.SQLSTATE) or b""
    if code in (b"42P18", b"42P08"):
        known = {f"${n}": f":{name}" for n, name in enumerate(names, 1)}
        text = re.sub(r"\$\d+", lambda found: known.get(found[0], found[0]), text)
        text += "\n  give it a type where it first stands, as in :name::text" * bool(names)
    if code.startswith(_MISTAKES):
        raise Rejected(text)
    raise ToolError(text, kind="timeout" if code == b"57014" else "failed")
