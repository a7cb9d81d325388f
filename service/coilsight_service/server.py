"""Starts and stops both protocols around one pipeline."""

import asyncio
import logging
import signal
import socket
import ssl
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import grpc
import uvicorn
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from coilsight.errors import InputError, RecipeError
from coilsight.frames.frame import read_file
from coilsight.v1 import inspection_pb2, inspection_pb2_grpc
from coilsight_service.core.access import Access
from coilsight_service.core.pipeline import Pipeline
from coilsight_service.grpc.inspection import Inspection
from coilsight_service.http.app import rest_app
from coilsight_service.settings import ServerSettings

log = logging.getLogger(__name__)

T = TypeVar("T")
SERVICE = inspection_pb2.DESCRIPTOR.services_by_name["Inspection"].full_name
HEALTH_POLL_S = 0.5


@dataclass(frozen=True)
class Running:
    pipeline: Pipeline
    http_port: int
    grpc_port: int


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
        async with _http(pipeline, access) as http_port, _grpc(pipeline, access) as grpc_port:
            listing = await asyncio.to_thread(pipeline.catalog.reload)
            if not listing.serving:
                raise RecipeError("; ".join(listing.errors.values()))
            pipeline.accepting = True
            log.info("ready", extra={"fields": {"host": settings.host, "http_port": http_port, "grpc_port": grpc_port}})
            try:
                yield Running(pipeline, http_port, grpc_port)
            finally:
                pipeline.accepting = False
    finally:
        pipeline.close()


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
    server = grpc.aio.server(
        options=[
            ("grpc.so_reuseport", 0),
            ("grpc.max_receive_message_length", settings.max_body_bytes),
            ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
        ]
    )
    inspection, probe = Inspection(pipeline, access), health.aio.HealthServicer()
    inspection_pb2_grpc.add_InspectionServicer_to_server(inspection, server)
    health_pb2_grpc.add_HealthServicer_to_server(probe, server)
    reflection.enable_server_reflection([SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server)

    address = (
        f"[{settings.host}]:{settings.grpc_port}" if ":" in settings.host else f"{settings.host}:{settings.grpc_port}"
    )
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
        await server.stop(grace=settings.deadline_ms / 1000)
