"""Prints, as JSON, the median seconds of each step: through toolcrib, and in bare Playwright."""

import json
import re
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median
from time import perf_counter

from playwright.sync_api import sync_playwright

import toolcrib

ROWS = "".join(f"<li><a href=/{n}>Item {n}</a> costs {n}" for n in range(100))
PAGE = f"<title>Shop</title><input><button onclick=this.append(1)>Add</button><ul>{ROWS}".encode()
WARM_UP, ROUNDS = 5, 41


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(PAGE)))
        self.end_headers()
        self.wfile.write(PAGE)

    def log_message(self, *_):
        pass


def refs(snapshot):
    return [re.search(rf"{role}.*?\[ref=(\w+)", snapshot)[1] for role in ("textbox", "button")]


def through_toolcrib(executor, url):
    def call(name, **arguments):
        result = executor.call(f"browser_{name}", arguments)
        assert result.success, result.content
        return result.content

    field, button = refs(call("navigate", url=url))
    yield "navigate"
    call("interact", action="type", ref=field, text="hello")
    yield "type"
    call("interact", action="click", ref=button)
    yield "click"
    call("screenshot")
    yield "screenshot"


def bare(page, url):
    def look():
        return page.aria_snapshot(mode="ai"), page.title()

    page.goto(url)
    field, button = refs(look()[0])
    yield "navigate"
    page.locator(f"aria-ref={field}").fill("hello")
    look()
    yield "type"
    page.locator(f"aria-ref={button}").click()
    look()
    yield "click"
    page.screenshot()
    page.title()
    yield "screenshot"


def timed(steps):
    times, started = {}, perf_counter()
    for name in steps:
        times[name], started = perf_counter() - started, perf_counter()
    return times


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
host = f"127.0.0.1:{server.server_port}"
settings = {"allowed_hosts": [], "private_hosts": [host]}
catalog = toolcrib.compile({"plugins": {"browser": {"settings": settings}}})

with (
    toolcrib.Executor(catalog, auto_approve=True) as executor,
    ThreadPoolExecutor(1) as pool,  # Playwright's sync API keeps a loop running in this thread
    socket.socket() as dead_end,
    sync_playwright() as playwright,
):
    # The bare browser reaches the page directly, and nothing else at all.
    dead_end.bind(("127.0.0.1", 0))
    flags = [
        f"--proxy-server=127.0.0.1:{dead_end.getsockname()[1]}",
        "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
    ]
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
    page, url = browser.new_page(), f"http://{host}/"
    rounds = [
        (pool.submit(timed, through_toolcrib(executor, url)).result(), timed(bare(page, url)))
        for _ in range(WARM_UP + ROUNDS)
    ][WARM_UP:]
    browser.close()

sides = list(zip(*rounds, strict=True))
print(json.dumps({step: [median(r[step] for r in side) for side in sides] for step in sides[0][0]}))
