"""A question from an isolated worker, or between sandboxed commands."""

import time
from concurrent.futures import ThreadPoolExecutor

from support.polling import with_time_enough
from toolcrib import Context, Executor, tool

PLUGIN = '''
    from pydantic import BaseModel
    from toolcrib import Context, tool

    class Confirm(BaseModel):
        ok: bool

    @tool
    async def sure(ctx: Context) -> str:
        """Ask."""
        return repr(await ctx.aask("Sure?", Confirm))
'''


@tool(metadata={"needs_sandbox": True})
def command(ctx: Context) -> str:
    """Ask, and then use a sandbox that was taken earlier."""
    sandbox = ctx.sandbox
    ctx.ask("Sure?", {"type": "object"})
    return sandbox.run(["echo", "ran"]).stdout


def test_the_deadline_moves_while_the_user_is_asked(project):
    project.install("far", PLUGIN)
    seen = []

    def attempt(seconds):
        def ask(question):
            seen.append(question.message)
            time.sleep(seconds + 0.2 if question.call.state else 0)
            return question.call.state or {"ok": "perhaps"}

        toml = f"[catalog]\ntimeout = {seconds}\n[plugins.far]\nisolate = true"
        catalog = project.compile(toml, tools=[command])
        with (
            Executor(catalog, auto_approve=True, ask=ask) as executor,
            ThreadPoolExecutor() as pool,
        ):
            ran = pool.submit(executor.call, "command", state={"ok": True})
            assert executor.call("sure", state={"ok": True}).content == "Confirm(ok=True)"
            assert ran.result().content == "ran\n"
            unfit = executor.call("sure")
        assert unfit.error.kind == "unavailable" and "may have taken effect" in unfit.content

    with_time_enough(attempt, 2)
    assert seen[-1] == 'A question from the tool "sure", which is running:\nSure?'
