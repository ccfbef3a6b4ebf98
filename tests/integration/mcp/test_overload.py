"""`serve --http` under more than it can take: a quick 503, bounded memory, and `/health`."""

import asyncio
import resource
import select
import socket
from contextlib import ExitStack, closing
from http.client import HTTPResponse

import psutil
import pytest

from integration.mcp.serving import call_message, furnish, on_http, post, request
from support.polling import until

MIB = 2**20
HEALTH = b"HEAD /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
BIG = '''
from toolcrib import tool

@tool
def big() -> str:
    """More than the system's buffers hold."""
    return "x" * 20_000_000
'''
NOTING = '''
from toolcrib import tool

@tool(read_only=True)
async def note(file: str, number: int) -> str:
    """Note that it ran."""
    with open(file, "a") as notes:
        print(number, file=notes)
    return f"noted {number}."
'''
IMPATIENT = """
from toolcrib_gateway import connections
connections._SECONDS_BETWEEN_REQUESTS, connections.SECONDS_OF_SILENCE = 1, 600
"""


@pytest.fixture
def connect():
    """Opens connections, which the end of the test closes."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    with ExitStack() as stack:

        def connect(served, sent=b""):
            connection = socket.create_connection(("127.0.0.1", served.port), 60)
            stack.enter_context(connection).sendall(sent)
            return connection

        yield connect


def raw(name, arguments, length=None):
    body, headers = call_message(name, arguments)
    headers |= {"Host": "localhost", "Content-Length": length or len(body)}
    head = "".join(f"{key}: {value}\r\n" for key, value in headers.items())
    return f"POST /mcp HTTP/1.1\r\n{head}\r\n".encode() + body


def response(connection):
    with closing(HTTPResponse(connection)) as answer:
        answer.begin()
        return answer


def answered(connections):
    watch = select.poll()
    for each in connections:
        watch.register(each, select.POLLIN)
    ready = {descriptor for descriptor, _ in watch.poll(0)}
    return [each for each in connections if each.fileno() in ready]


def is_well(served):
    return request(served.at("/health")).status == 200


def test_silent_connections_and_stalled_uploads_keep_nobody_out(project, connect):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    with on_http(furnish(project), preexec_fn=few_files) as served:
        assert post(served.url, "echo", {"text": "hi"}).text == "hi"
        server = psutil.Process(served.process.pid)
        before = server.memory_info().rss
        silent = [connect(served) for _ in range(1030)]
        assert is_well(served) and post(served.url, "echo", {"text": "hi"}).text == "hi"
        assert response(silent[0]).status == 503

        start = raw("echo", {"text": "hi"}, 16 * MIB).ljust(15 * MIB)
        uploads = [connect(served, start) for _ in range(40)]
        refusals = [response(each) for each in uploads[4:]]
        assert {(each.status, each.headers["Retry-After"]) for each in refusals} == {(503, "1")}
        assert server.memory_info().rss - before < 150 * MIB
        assert is_well(served) and post(served.url, "echo", {"text": "hi"}).text == "hi"

        kept = connect(served, HEALTH)
        assert response(kept).status == 200
        half_a_head = connect(served, b"POST /mcp HTTP/1.1\r\nHost: loc")
        assert {response(each).status for each in uploads[:4]} == {408}
        assert half_a_head.recv(1) == silent[-1].recv(1) == b""
        kept.sendall(HEALTH)  # as a proxy's, it has been idle for longer than those two
        assert response(kept).status == 200
        assert len(post(served.url, "echo", {"text": "x" * MIB}).text) > 1000
    assert len(served.log.read_text().splitlines()) < 20


def test_a_connection_that_stays_idle_is_closed(project, connect):
    project.write("impatient.py", BIG + IMPATIENT)
    with on_http(furnish(project, '[plugins.impatient]\nmodule = "impatient.py"\n')) as served:
        kept = connect(served, HEALTH)
        assert response(kept).status == 200
        assert kept.recv(1) == b""


@pytest.mark.parametrize(("files", "admitted"), [(8192, 1000), (256, 96)])
def test_calls_past_the_limit_get_503(project, connect, tmp_path, files, admitted):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, files))

    with on_http(furnish(project), preexec_fn=limit_files) as served:
        waiting = raw("wait_async", {"folder": str(tmp_path)})
        calls = [connect(served, waiting) for _ in range(3 * admitted)]
        until(lambda: len(answered(calls)) >= 2 * admitted)
        assert is_well(served)
        refused = answered(calls)
        assert len(refused) == 2 * admitted
        assert {response(each).status for each in refused} == {503}
        for each in calls:
            each.close()
        until(lambda: post(served.url, "echo", {"text": "hi"}).status == 200)
    assert len(served.log.read_text().splitlines()) < 20


def test_answers_that_nobody_reads_do_not_pile_up(project, connect):
    project.write("big.py", BIG)
    furnish(project, '[plugins.big]\nmodule = "big.py"\nmax_output = 30_000_000\n')
    with on_http(project) as served:
        unread = []
        for _ in range(12):
            unread.append(connect(served, raw("big", {})))
            unread[-1].recv(1)
        server = psutil.Process(served.process.pid)
        until(lambda: len(server.net_connections()) < 12, 20)
        assert len(post(served.url, "big").text) == 20_000_000
        for each in unread:  # or the server's stop would wait for them
            each.close()
    assert "did not read its answer" in served.log.read_text()


def test_a_body_counts_by_its_values_too(project):
    with on_http(furnish(project)) as served:
        server = psutil.Process(served.process.pid)
        before = server.memory_info().rss
        assert post(served.url, "echo", {"text": [{}] * 3_000_000}).status == 413
        assert server.memory_info().rss - before < 100 * MIB
        assert post(served.url, "echo", {"text": '\\",[{' * 1_000_000}).status == 200


def test_making_room_for_a_connection_costs_no_call_its_answer(project, tmp_path):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    project.write("noting.py", NOTING)
    furnish(project, '[plugins.noting]\nmodule = "noting.py"\n')
    numbers, answers, cuts, file = iter(range(6000)), set(), [], tmp_path / "ran"

    async def keep_calling(port):
        writer = None
        for number in numbers:
            try:
                if writer is None:
                    reader, writer = await asyncio.open_connection("127.0.0.1", port)
                writer.write(raw("note", {"file": str(file), "number": number}))
                await reader.readuntil(b"HTTP/1.1 ")
                if await reader.readexactly(3) != b"200":
                    raise EOFError
                await reader.readuntil(b"noted %d." % number)
                answers.add(number)
            except (OSError, EOFError):
                cuts.append(number)
                writer = writer and writer.close()
        if writer:
            writer.close()

    async def crowd(port):
        await asyncio.gather(*(keep_calling(port) for _ in range(200)))

    with on_http(project, preexec_fn=few_files) as served:
        asyncio.run(crowd(served.port))
    assert cuts and answers
    assert {*map(int, file.read_text().split())} == answers
