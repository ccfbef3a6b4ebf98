import asyncio
import json
import threading

import pytest

from toolcrib import ToolCatalog, tool

ALWAYS = {"approval": "always"}


def send(ran_for: str, copies: int = 1, tags: list[str] | None = None):
    return [ran_for, copies, tags]


@tool(read_only=True)
def look():
    return "seen"


def test_approval_is_asked_by_default(serve, call):
    result = call(serve(ToolCatalog.from_tools([look])), "look")
    assert (result.error.kind, result.data) == ("approval_required", {})


def test_writes_asks_for_all_but_read_only_tools(serve, call):
    executor = serve(send, look, rules={"approval": "writes"}, approve=lambda _: False)
    assert call(executor, "look").success
    assert call(executor, "send", {"ran_for": "a"}).error.kind == "denied"


@pytest.mark.parametrize("answer", [True, False, None, 1, "yes", ValueError(), SystemExit()])
def test_only_true_approves(serve, call, answer):
    ran = []

    def approve(_):
        if isinstance(answer, BaseException):
            raise answer
        return answer

    async def approve_later(asked):
        return approve(asked)

    for approver in (approve, approve_later, lambda asked: approve_later(asked)):
        executor = serve(tool(lambda: ran.append(1), name="act"), rules=ALWAYS, approve=approver)
        error = call(executor, "act").error
        assert (error and error.kind) == (None if answer is True else "denied")
    assert len(ran) == (3 if answer is True else 0)


def test_the_approver_sees_what_will_run_and_cannot_change_it(serve, call):
    seen = []

    def approve(asked):
        seen.append((asked.name, json.dumps(asked.arguments), asked.state, asked.descriptor.plugin))
        asked.arguments["tags"].append("more")
        return True

    executor = serve(send, rules=ALWAYS, each={"send": {"pin": {"copies": 2}}}, approve=approve)
    result = call(executor, "send", {"ran_for": "a", "tags": '["t"]'}, state="one")
    assert seen == [("send", '{"ran_for": "a", "tags": ["t"], "copies": 2}', "one", "host")]
    assert result.data == ["a", 2, ["t"]]


def test_nobody_is_asked_about_a_bad_or_approved_call(serve, call):
    asked = []
    executor = serve(send, rules=ALWAYS, approve=asked.append)
    automatic = serve(send, rules=ALWAYS, approve=asked.append, auto_approve=True)
    for one, options in (
        (executor, {"approved": True}),
        (executor, {"as_host": True}),
        (automatic, {}),
    ):
        assert call(one, "send", {"ran_for": "a"}, **options).success
        assert call(one, "send", {}, **options).error.kind == "invalid_arguments"
    assert call(executor, "send", {}).error.kind == "invalid_arguments"
    assert not asked
    assert call(executor, "send", {"ran_for": "a"}, approved="no").error.kind == "denied"


def test_a_sync_approver_does_not_hold_up_the_loop(serve):
    asking, answer = threading.Event(), threading.Event()

    def approve(_):
        asking.set()
        return answer.wait(10)

    async def main():
        task = asyncio.ensure_future(serve(look, rules=ALWAYS, approve=approve).acall("look"))
        await asyncio.to_thread(asking.wait, 30)
        answer.set()
        return await task

    assert asyncio.run(main()).success


def test_a_deferred_call_is_finished_in_another_process(project, serve, call, monkeypatch):
    monkeypatch.setenv("MAIL_KEY", "hunter2-secret")
    project.install(
        "mail",
        """
        from toolcrib import hookimpl, tool

        @tool
        def send(text: str, copies: int, key: str):
            return [text, copies, len(key)]

        @hookimpl
        def toolcrib_before_call(call):
            return {**call.arguments, "text": call.arguments["text"] + "!"}
        """,
    )
    catalog = project.compile('[plugins.mail.tools.send]\npin = { key = "${MAIL_KEY}" }')
    result = call(serve(catalog), "send", {"text": "hi", "copies": "2"})
    assert (result.error.kind, result.data) == ("approval_required", {"text": "hi", "copies": 2})
    assert result.metadata["arguments"] == {"text": "hi!", "copies": 2, "key": "${MAIL_KEY}"}
    later = project.python(
        "-c",
        "import sys, toolcrib; executor = toolcrib.Executor(toolcrib.compile());"
        "print(executor.call('send', sys.stdin.read(), approved=True).content)",
        input=json.dumps(result.data),
    )
    assert json.loads(later.stdout) == ["hi!", 2, 14]
