import json
import os
import ssl
import subprocess
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import toolcrib


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        routes = self.server.routes
        with suppress(OSError):
            routes.get(self.path.partition("?")[0], routes["*"])(self)

    do_POST = do_CONNECT = do_GET

    def answer(self, body=b"", status=200, type="text/html", **headers):
        if isinstance(body, dict):
            body, type = json.dumps(body), "application/json"
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Type": type, "Content-Length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    def __init__(self, tls):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.requests = []
        self.routes = {"*": lambda request: request.answer(status=404)}
        self.closing = threading.Event()

    def put(self, path, *body, **options):
        self.routes[path] = lambda request: request.answer(*body, **options)
        return self.url + path


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(tls=None):
            site = stack.enter_context(Site(tls))
            threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(site.shutdown)
            stack.callback(site.closing.set)
            return site

        yield start


@pytest.fixture
def site(serve):
    return serve()


@pytest.fixture
def web(project, monkeypatch):
    """Gives an executor of the plugin, with these settings."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with ExitStack() as stack:

        def start(**settings):
            lines = "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
            catalog = project.compile(f"[plugins.web.settings]\n{lines}")
            return stack.enter_context(toolcrib.Executor(catalog, auto_approve=True))

        yield start


@pytest.fixture
def certificate(tmp_path):
    """Gives a server's TLS context for names, and the file by which a client would trust it."""

    def make(*names):
        key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            f"-subj /CN=test -addext subjectAltName=DNS:{',DNS:'.join(names)} "
            "-addext basicConstraints=critical,CA:FALSE"
        )
        subprocess.run(
            [*command.split(), "-keyout", key, "-out", cert], check=True, capture_output=True
        )
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cert, key)
        return tls, str(cert)

    return make
