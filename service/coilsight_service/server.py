"""Starts and stops every protocol around one pipeline."""

import asyncio
import logging
import signal
import socket
import ssl
import time
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import grpc
import uvicorn
from grpc_health.v1 import health, health_pb2

from coilsight.errors import InputError, RecipeError
from coilsight.frames.frame import read_file
from coilsight_service.core.access import Access
from coilsight_service.core.pipeline import Pipeline
from coilsight_service.grpc.services import SERVICE, add_services
from coilsight_service.http.app import rest_app
from coilsight_service.plc.panel import Panel
from coilsight_service.settings import ServerSettings
from coilsight_service.storage.presence import ALIVE_S

log = logging.getLogger(__name__)

T = TypeVar("T")
HEALTH_POLL_S = 0.5
# At a stop, gRPC cancels the calls that it has not yet handed over. So it is stopped once none has come for this long.
QUIET_S, MAX_QUIET_WAIT_S = 0.1, 2.0
STOP_GRACE_S = 5  # for the last replies to be read
GRPC_OPTIONS = (
    ("grpc.so_reuseport", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    # Left to itself, gRPC widens each call's window to megabytes, and fills it before anyone asks for the message.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 2**16),
    ("grpc.http2.max_frame_size", 2**22),
    # A burst of calls waits to be refused with a reason, where gRPC would cancel all past the first thousand.
    ("grpc.server.max_pending_requests", 2**16),
    ("grpc.server.max_pending_requests_hard_limit", 2**16),
    # Clients look a name up again only when a connection ends, and so find servers that were added. Calls go on.
    ("grpc.max_connection_age_ms", 30_000),
)


@dataclass(frozen=True)
class Running:
    pipeline: Pipeline
    http_port: int
    grpc_port: int
    modbus_port: int | None = None
    opcua_port: int | None = None


class _HttpServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Left to itself, uvicorn raises SIGTERM again as it returns, before gRPC has drained."""
        yield


@asynccontextmanager
async def running(settings: ServerSettings) -> AsyncIterator[Running]:
    """Enters when frames can be sent. On leaving, answers every accepted frame first."""
    access, pipeline = Access(settings), Pipeline(settings)
    try:
        async with AsyncExitStack() as stack:
            await asyncio.to_thread(_check_alone, pipeline)
            # The PLC's ports close last, so that it sees the server stop.
            ports = await _plc(stack, pipeline, access) if settings.has_plc else {}
            ports["http_port"] = await stack.enter_async_context(_http(pipeline, access))
            ports["grpc_port"] = await stack.enter_async_context(_grpc(pipeline, access))
            listing = await asyncio.to_thread(pipeline.catalog.reload)
            if not listing.serving:
                raise RecipeError("; ".join(listing.errors.values()))
            if strays := pipeline.unknown_kinds():
                log.warning("the grades limit kinds that no recipe knows: %s", ", ".join(strays))
            pipeline.accepting = pipeline.presence.serving = True
            log.info("ready", extra={"fields": {"host": settings.host, **ports}})
            try:
                yield Running(pipeline, **ports)
            finally:
                pipeline.accepting = False
    finally:
        pipeline.close()


def _check_alone(pipeline: Pipeline) -> None:
    """A PLC sees only its own server's frames. Where the database is down now, it is shown a fault later instead."""
    pipeline.coils.recorder.flush(beat=True)
    for _ in range(ALIVE_S + 1):
        rivals = [one["host"] for one in pipeline.presence.others if one["plc"] or pipeline.settings.has_plc]
        if not rivals:
            return
        time.sleep(1)  # it may be this server's own predecessor, which has just been killed
    raise InputError(
        f"a server on {rivals[0]} uses this database too, and a PLC would see only a part of the line's frames: "
        "serve a line with --modbus-port or --opcua-port from one server, and give each line a database"
    )


async def _plc(stack: AsyncExitStack, pipeline: Pipeline, access: Access) -> dict[str, int]:
    settings, panel, ports = pipeline.settings, Panel(pipeline), {}
    stack.callback(panel.close)
    # Each library is imported only when it is used, since asyncua alone takes most of a second.
    if settings.modbus_port is not None:
        from coilsight_service.plc.modbus import serve_modbus

        ports["modbus_port"] = await stack.enter_async_context(serve_modbus(panel, settings))
    if settings.opcua_port is not None:
        from coilsight_service.plc.opcua import serve_opcua

        ports["opcua_port"] = await stack.enter_async_context(serve_opcua(panel, access, settings))
    return ports


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    """On uvloop, where the platform has it."""
    with asyncio.Runner(loop_factory=uvicorn.Config("", log_config=None).get_loop_factory()) as runner:
        return runner.run(main)


def serve(settings: ServerSettings) -> None:
    """Runs until SIGTERM or Ctrl-C."""

    async def main() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        async with running(settings):
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
            await stop.wait()
            log.info("stopping: answering the frames that were accepted")

    run_loop(main())


@asynccontextmanager
async def _http(pipeline: Pipeline, access: Access) -> AsyncIterator[int]:
    settings = pipeline.settings
    config = uvicorn.Config(
        rest_app(pipeline, access),
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=120,
        timeout_graceful_shutdown=round(settings.deadline_ms / 1000) + 1,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    try:
        config.load()
    except (ssl.SSLError, FileNotFoundError) as error:
        raise InputError(f"--tls-cert and --tls-key must be a PEM certificate and its key: {error}") from error
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        listener = socket.create_server((settings.host, settings.http_port), family=family, backlog=config.backlog)
    except OSError as error:
        raise InputError(f"cannot listen on port {settings.http_port}: {error.strerror}; see --http-port") from error
    server = _HttpServer(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield listener.getsockname()[1]
    finally:
        server.should_exit = True
        await task


@asynccontextmanager
async def _grpc(pipeline: Pipeline, access: Access) -> AsyncIterator[int]:
    settings = pipeline.settings
    server = grpc.aio.server(options=[*GRPC_OPTIONS, ("grpc.max_receive_message_length", settings.max_body_bytes)])
    probe = health.aio.HealthServicer()
    inspection = add_services(server, pipeline, access, probe)

    address = settings.address(settings.grpc_port)
    try:
        if settings.tls_cert and settings.tls_key:
            pair = read_file(settings.tls_key), read_file(settings.tls_cert)
            port = server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
        else:
            port = server.add_insecure_port(address)
    except RuntimeError as error:
        raise InputError(f"cannot listen on port {settings.grpc_port}: is it in use? See --grpc-port") from error

    async def report_health() -> None:
        statuses = health_pb2.HealthCheckResponse
        while True:
            for service in ("", SERVICE):
                await probe.set(service, statuses.SERVING if pipeline.ready else statuses.NOT_SERVING)
            await asyncio.sleep(HEALTH_POLL_S if pipeline.accepting else 0.01)

    reporter = asyncio.create_task(report_health())
    await server.start()
    try:
        yield port
    finally:
        reporter.cancel()
        await probe.enter_graceful_shutdown()
        inspection.stop_reading()
        await pipeline.drain()
        for _ in range(round(MAX_QUIET_WAIT_S / QUIET_S)):
            calls = inspection.calls
            await asyncio.sleep(QUIET_S if calls else 0)
            if inspection.calls == calls:
                break
        await server.stop(grace=STOP_GRACE_S)
