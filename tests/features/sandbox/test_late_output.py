"""A tool that is still handing in a timed-out command's output is waited for."""

import time

from support.polling import with_time_enough
from toolcrib import Context, ToolError, tool


def test_a_tool_that_gets_little_of_the_processor_still_hands_in_its_output(
    project, opened, monkeypatch
):
    def attempt(grace):
        @tool(metadata={"needs_sandbox": True})
        def starved(ctx: Context) -> None:
            """Work for a tenth of the time, as on a busy machine, until well after the grace."""
            for _ in range(15 * grace):
                until = time.thread_time() + 0.01
                while time.thread_time() < until:
                    pass
                time.sleep(0.09)
            raise ToolError("the output so far", kind="timeout")

        monkeypatch.setattr("toolcrib._execute.stages.run._SECONDS_OF_GRACE", grace)
        catalog = project.compile("[plugins.host]\ntimeout = 0.1", tools=[starved])
        result = opened(catalog).call("starved")
        assert result.error.kind == "timeout" and "the output so far" in result.content

    with_time_enough(attempt, 1)
