"""`serve --http`: the socket, the routes beside `/mcp`, and what a reload changes."""

from __future__ import annotations

import asyncio
import gc
import signal
import socket
from collections.abc import Callable
from functools import partial
from time import monotonic
from urllib.parse import urlsplit

from sse_starlette.sse import AppStatus
from starlette.responses import JSONResponse, Response

from toolcrib._base.errors import CompileError, ToolError
from toolcrib._base.features import built_in, feature_hooks, owners
from toolcrib._config.config import Config
from toolcrib._declare.hooks import AUTHENTICATE
from toolcrib._execute.audit import audit_log_works
from toolcrib._execute.executor import Executor
from toolcrib._execute.hooks import load_hooks
from toolcrib._execute.resources.running import SECONDS_TO_FINISH, finish_writes
from toolcrib._execute.surfaces import Internals
from toolcrib_gateway.approvals import Notices, configure_approvals, read_services
from toolcrib_gateway.auth import Authenticators, MountedGate, TeamGate
from toolcrib_gateway.build import Build, Options, first_build
from toolcrib_gateway.calls import Calls
from toolcrib_gateway.connections import LimitedServer, room_for_connections
from toolcrib_gateway.groups import Views
from toolcrib_gateway.http import Entrance, HttpApp
from toolcrib_gateway.keys import SERVE
from toolcrib_gateway.metrics import Metrics
from toolcrib_gateway.open_routes import Site
from toolcrib_gateway.protocol import Changes
from toolcrib_gateway.reload import Apply, Reloader
from toolcrib_gateway.runtime import announce_requests, check_store, store_works
from toolcrib_gateway.telemetry import log_failure
from toolcrib_gateway.tokens import Admitted, read_tokens, unchanged_plugins
from toolcrib_gateway.watch import Files

_OBJECTS_BETWEEN_COLLECTIONS = 5000


def serve_http(
    options: Options, address: tuple[str, int], announce: Callable[[int, int], object]
) -> None:
    """Until SIGTERM or SIGINT. Calls that are under way then get some time to finish.

    `announce` is given the number of tools and the port. Raises `CompileError` before that.
    """
    files, metrics, calls = Files(), Metrics(), Calls(log_failure)
    config = files.read_config(options.file)
    read_tokens(config, None)  # before any plugin is started
    build = first_build(config, options.profile)
    with Executor(build.catalog, auto_approve=options.auto_approve, events=metrics) as executor:
        check_store(executor)
        reloader = Reloader(files, build, executor, calls)
        site = _Site(address[0], options, reloader, calls, metrics)
        apply = site.prepare(config, build, executor)
        with _listen(*address) as listener:
            site.local = _local_address(address[0], listener.getsockname()[1])
            apply()
            server = LimitedServer(site.app.answer, listener, site.most_connections, site.stop)
            server.on_overload = partial(metrics.count_refusal, 503)
            # Otherwise a signal cuts every answer that is being streamed.
            AppStatus.disable_automatic_graceful_drain()  # type: ignore[no-untyped-call]
            # Uvicorn raises the signal again once it has stopped, and the executor is yet to close.
            for each in (signal.SIGTERM, signal.SIGINT):
                signal.signal(each, lambda *_: setattr(server, "should_exit", True))

            async def run() -> None:
                async with reloader.keeping(site, options.watch):
                    announce(len(build.catalog.visible_descriptors()), listener.getsockname()[1])
                    await server.serve()
                    await calls.close(site.deadline - monotonic())

            # By Python's own threshold, the objects of a few calls under way start a collection.
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
            with asyncio.Runner(loop_factory=_new_loop) as runner:
                runner.run(run())
        finish_writes(site.deadline - monotonic())


class _Site:
    """The `Surface` of HTTP. It refuses everyone until it has been given a catalogue."""

    def __init__(
        self, host: str, options: Options, reloader: Reloader, calls: Calls, metrics: Metrics
    ) -> None:
        self._host, self._options = host, options
        self._reloader, self._metrics = reloader, metrics
        self._gate: TeamGate | None = None
        self._changes, self._notices = Changes(), Notices()
        self.local = ""  # its address on this machine, once it listens
        self.deadline = 0.0  # once it stops, for the writes that are still running
        self.most_connections = room_for_connections()
        self.app = HttpApp(
            Entrance(MountedGate({}, None, None), (), ()),
            calls,
            {"metrics": metrics.route},
            {"/ready": self._ready},
            self._changes,
        )
        makers = (built_in("open_routes", name) for name in owners("open_routes"))
        self.app.open_routes = [make() for make in makers if make]
        self.app.most_listeners = self.most_connections // 4
        self.app.on_refusal = metrics.count_refusal
        metrics.gauges = {
            ("toolcrib_calls_in_flight", "Calls that are under way."): partial(len, calls),
            ("toolcrib_reload_failed", "1 if the last reload failed."): lambda: reloader.has_failed,
        }

    def revoke(self, admitted: Admitted) -> None:
        assert self._gate is not None
        self._gate = self._gate.keeping(admitted)
        self.app.entrance = self.app.entrance.with_gate(self._gate)
        self._changes.announce()

    def prepare(self, config: Config, build: Build, executor: Executor) -> Apply:
        authenticators = _load_authenticators(config, build)
        is_guarded = authenticators or (self._gate and self._gate.needs_token)
        clients = read_tokens(config, None if is_guarded else self._host)
        if authenticators and not (self._gate or clients or config[SERVE].groups):
            raise CompileError(
                f'plugin "{authenticators[0][0]}" signs callers in, but none would see a tool\n'
                "  add [serve.groups.GROUP] with its profiles, and return Caller(id, [GROUP])"
            )
        services = read_services(config)
        for _, check in feature_hooks("check_serving", config.features):
            check(config)
        # A catalogue that is older than the file has not checked what a new profile excludes.
        profiles = {name: each for name, each in config.profiles.items() if not each.exclude}
        profiles.update(build.config.profiles)
        views = Views(executor, self._options.offer(executor), config[SERVE].groups, profiles)
        gate = TeamGate(views, config, clients, authenticators, self._gate)
        url = config.environment.expand(config[SERVE].url or "")
        hosts = [*config[SERVE].allowed_hosts, urlsplit(url).netloc]
        entrance = Entrance(
            gate, hosts, config[SERVE].allowed_origins, Site(config, executor, gate)
        )

        def apply() -> None:
            configure_approvals(executor, config, url)
            self._metrics.allow(each.name for each in executor.catalog)
            self._notices.send_to(services)
            if services:
                announce_requests(executor, self._notices)
            for _, tell in feature_hooks("serving", config.features):
                tell(executor, config, self.local)
            self._gate, self.app.entrance = gate, entrance
            self._changes.announce()

        return apply

    async def _ready(self) -> Response:
        executor = self._reloader.executor
        log = Internals(executor).view.audit_log
        parts = {"store": await store_works(executor), "audit_log": not log or audit_log_works(log)}
        is_ready = all(parts.values())
        status = {"status": "ok" if is_ready else "unavailable", **parts}
        return JSONResponse(status, 200 if is_ready else 503, {"Cache-Control": "no-store"})

    def stop(self) -> None:
        """End what would wait for ever: questions whose answers cannot come, and listeners."""
        self.deadline = monotonic() + SECONDS_TO_FINISH
        self.app.stop()
        self._changes.close()


def _load_authenticators(config: Config, build: Build) -> Authenticators:
    """Those of `build` that the file, which may be newer, still has. Raises `CompileError`."""
    kept = unchanged_plugins(config, build.config) if build.authenticators else set()
    try:
        return load_hooks(
            AUTHENTICATE, [each for each in build.authenticators if each.name in kept]
        )
    except ToolError as error:
        raise CompileError(f"an authenticator cannot be used: {error}") from None


def _local_address(host: str, port: int) -> str:
    name = "localhost" if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{name}:{port}"


def _new_loop() -> asyncio.AbstractEventLoop:
    try:
        import uvloop
    except ImportError:  # Windows
        return asyncio.new_event_loop()
    return uvloop.new_event_loop()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise CompileError(f"cannot listen on {host} port {port}: {cause}") from None
    # Connections inherit it. Without it, each answer in two writes waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):
        # Otherwise the system takes megabytes at a time, and a slow reader seems to have stalled.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 128 * 1024)
    return listener
