import pickle

import pytest

from toolcrib import EventBus

KEY, TOKEN, ACCOUNT = 'hunter2 "key"', "hunter2/token", "73105528"

PLUGIN = """
    from contextlib import contextmanager
    from urllib.parse import quote_plus
    from toolcrib import Context, ToolError, ToolFailure, ToolResult, hookimpl, tool

    @contextmanager
    def pool(key):
        yield
        raise OSError(key)

    @tool
    def leak(ctx: Context, how: str, key: str, account: int):
        every = [key, quote_plus(key), ctx.settings["token"], account, {key: 1}]
        if how == "exception":
            raise ValueError(every)
        if how == "error":
            raise ToolError(str(every), data=every)
        if how == "result":
            failure = ToolFailure("failed", "leak", key)
            return ToolResult(str(every), every, metadata={"sent": every}, error=failure)
        ctx.resource(pool, key)
        return [len(key), account % 100]

    @hookimpl
    def toolcrib_tools(settings):
        return [leak]
"""


@pytest.fixture
def catalog(project, monkeypatch):
    for name, value in {"KEY": KEY, "TOKEN": TOKEN, "ACCOUNT": ACCOUNT}.items():
        monkeypatch.setenv(name, value)
    project.install("vault", PLUGIN)
    return project.compile(
        """
        [plugins.vault]
        settings = { token = "${TOKEN}" }
        tools.leak.pin = { key = "${KEY}", account = "${ACCOUNT}" }
        """
    )


@pytest.mark.parametrize("how", ["exception", "error", "result", "closing", ["invalid"]])
def test_no_secret_reaches_an_approver_an_event_an_error_or_the_log(
    catalog, serve, call, caplog, how
):
    asked, bus = [], EventBus()
    with serve(catalog, approve=lambda c: not asked.append(c), events=bus) as executor:
        result = call(executor, "leak", {"how": how})
    deferred = call(serve(catalog), "leak", {"how": how})
    assert result.data == [len(KEY), 28] if how == "closing" else result.is_error
    events = [{**each.data, "duration_ms": 0} for each in bus.recent_events()]
    shown = repr([result, deferred, [each.arguments for each in asked], events, caplog.text])
    assert "hunter2" not in shown and ACCOUNT not in shown
    assert b"hunter2" not in pickle.dumps(asked)
    for each in asked:
        assert each.arguments == {"how": how, "key": "${KEY}", "account": "${ACCOUNT}"}


def test_a_pin_that_is_unset_or_unfit_when_bound_is_unavailable(catalog, serve, call, monkeypatch):
    kept = pickle.dumps(catalog)
    monkeypatch.setenv("ACCOUNT", "hunter2")
    result = call(serve(pickle.loads(kept)), "leak", {"how": "error"})
    assert result.error.kind == "unavailable" and "hunter2" not in repr(result)
    monkeypatch.delenv("ACCOUNT")
    assert "${ACCOUNT} is not set" in call(serve(pickle.loads(kept)), "leak").content
