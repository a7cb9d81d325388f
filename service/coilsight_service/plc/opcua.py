"""OPC UA: flat variables, methods and events, named in the words of OPC 40100. docs/plc.md lists them."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from asyncua import Server, ua
from pydantic import ValidationError

from coilsight.errors import InputError
from coilsight_service.core.access import Access, Caller
from coilsight_service.core.refusals import Refusal
from coilsight_service.plc.opcua_security import Rules, Users, secure
from coilsight_service.plc.panel import Panel
from coilsight_service.plc.signals import SIGNALS, short
from coilsight_service.settings import ServerSettings
from coilsight_service.storage.database import StoreError

log = logging.getLogger(__name__)

NAMESPACE = "urn:coilsight:line"  # always the one with index 2
PAUSE_S = 0.01  # between updates, which bounds what they cost a fast line
MAX_MESSAGE_BYTES = 2**20
TYPES = {signal.name: signal.kind for signal in SIGNALS} | {
    **dict.fromkeys(("GradeName", "Reasons", "RecipeId"), "String"),
    **dict.fromkeys(("Score", "LengthM", "WidthMm"), "Double"),
    "PassNumber": "UInt16",
}
DEFECT = [signal.name for signal in SIGNALS if signal.name.startswith("Defect") and signal.name != "DefectCount"]
EVENTS = {
    "DefectFound": ["CoilId", "VerdictNumber", "Score", *DEFECT],
    "CoilEnded": ["CoilId", "RunNumber", "LengthM"],
    "ResultReady": ["CoilId", "RunNumber", "Disposition", "GradeName", "Reasons"],
}

_caller: ContextVar[Caller] = ContextVar("caller")


def _type(name: str) -> ua.VariantType:
    return ua.VariantType[TYPES[name]]


def _variant(name: str, value: Any) -> ua.Variant:
    return ua.Variant(int(value) if isinstance(value, int) else value, _type(name))


def _ids(name: str) -> tuple[ua.NodeId, ua.QualifiedName]:
    return ua.NodeId(name, 2), ua.QualifiedName(name, 2)


def _arguments(names: list[str]) -> list[ua.Argument]:
    return [ua.Argument(name, ua.NodeId(_type(name).value), ua.ValueRank.Scalar) for name in names]


def _method(name: str, work: Callable[..., int | None]) -> Any:
    async def call(_: object, *arguments: ua.Variant) -> Any:
        try:
            number = await asyncio.to_thread(work, *(argument.Value for argument in arguments))
        except (InputError, Refusal, ValidationError, TypeError, StoreError) as error:
            log.error("the PLC's %s was refused: %s", name, error)
            failed = isinstance(error, StoreError)
            return ua.StatusCode(ua.StatusCodes.BadResourceUnavailable if failed else ua.StatusCodes.BadInvalidArgument)
        return [] if number is None else [_variant("RunNumber", short(number))]

    return call


async def _add_methods(line: Any, panel: Panel) -> None:
    def start(coil_id: str, width_mm: float, recipe: str, grade: str, pass_no: int) -> int:
        return panel.start_coil(coil_id, width_mm, recipe, grade, pass_no, _caller.get()).number

    def end(coil_id: str, length_m: float) -> int:
        return panel.end_coil(coil_id, length_m, _caller.get()).number

    def acknowledge(number: int) -> None:
        panel.acknowledge(int(number))

    methods: list[tuple[str, Any, list[str], list[str]]] = [
        ("StartCoil", start, ["CoilId", "WidthMm", "RecipeId", "GradeName", "PassNumber"], ["RunNumber"]),
        ("EndCoil", end, ["CoilId", "LengthM"], ["RunNumber"]),
        ("Acknowledge", acknowledge, ["VerdictNumber"], []),
    ]
    for name, work, inputs, outputs in methods:
        await line.add_method(*_ids(name), _method(name, work), _arguments(inputs), _arguments(outputs))


async def _add_events(server: Server, line: Any) -> dict[str, Any]:
    """They come from the Server object, where every client looks for them, and name the line as their source."""
    generators = {}
    for name, fields in EVENTS.items():
        kind = await server.nodes.base_event_type.add_object_type(*_ids(f"{name}EventType"))
        for field in fields:
            nothing = ua.get_default_value(_type(field))
            await kind.add_property(_ids(f"{name}EventType.{field}")[0], _ids(field)[1], nothing, _type(field))
        generators[name] = generator = await server.get_event_generator(kind)
        generator.event.SourceNode, generator.event.SourceName = line.nodeid, "Line"
        generator.event.data_types |= {field: _type(field) for field in fields}
    return generators


async def _publish(server: Server, panel: Panel, generators: dict[str, Any], stop: threading.Event) -> None:
    loop, changed, events = asyncio.get_running_loop(), asyncio.Event(), panel.keep_events()
    shown: dict[str, Any] = {}

    async def update() -> None:
        now = datetime.now(UTC)
        for name, value in panel.values()[0].items():
            if shown.get(name) != value:
                shown[name] = value
                stamped = ua.DataValue(_variant(name, value), SourceTimestamp=now, ServerTimestamp=now)
                await server.write_attribute_value(_ids(name)[0], stamped)
        for _ in range(len(events)):
            name, fields = events.popleft()
            vars(generators[name].event).update(fields)
            await generators[name].trigger(message=f"{name}: {fields['CoilId']}")

    def on_change() -> None:
        if not changed.is_set():
            loop.call_soon_threadsafe(changed.set)

    panel.on_change = on_change
    try:
        while not stop.is_set():  # the panel's heartbeat wakes it
            changed.clear()
            try:
                await update()
            except Exception:  # one client's subscription must not freeze the values for all
                log.exception("OPC UA's values were not all updated")
            await asyncio.sleep(PAUSE_S)
            await changed.wait()
    finally:
        panel.on_change = lambda: None


async def _start(panel: Panel, access: Access, settings: ServerSettings) -> tuple[Server, dict[str, Any]]:
    logging.getLogger("asyncua").setLevel(logging.ERROR)
    asked_at = panel.pipeline.metrics.plc_request.labels("opcua")

    def on_request(caller: Caller) -> None:
        _caller.set(caller)
        asked_at.set(time.time())

    server = Server(user_manager=Users(access, settings))
    server.name = server.manufacturer_name = "Coilsight"
    server.product_uri, server.application_type = "urn:coilsight", ua.ApplicationType.Server
    server.limits.max_message_size, server.limits.max_chunk_count = MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES // 2**13
    await server.init()
    await server.set_build_info(server.product_uri, server.name, server.name, version("coilsight"), "", datetime.now())
    await server.set_application_uri("urn:coilsight:server")
    await secure(server, settings, Rules(on_request))
    await server.register_namespace(NAMESPACE)
    line = await server.nodes.objects.add_object(*_ids("Line"))
    for name, value in panel.values()[0].items():
        await line.add_variable(*_ids(name), _variant(name, value))
    await _add_methods(line, panel)
    generators = await _add_events(server, line)
    server.set_endpoint(f"opc.tcp://{settings.address(settings.opcua_port or 0)}")
    try:
        await server.start()
    except OSError as error:
        raise InputError(f"cannot listen on port {settings.opcua_port}: {error.strerror}; see --opcua-port") from error
    return server, generators


@asynccontextmanager
async def serve_opcua(panel: Panel, access: Access, settings: ServerSettings) -> AsyncIterator[int]:
    """Gives its port. It has a thread and a plain event loop of its own.

    So its encryption holds up no frame, and under uvloop a client's lost connection would end its subscriptions.
    """
    started, stop = Future[int](), threading.Event()

    async def main() -> None:
        try:
            server, generators = await _start(panel, access, settings)
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(server.bserver.port)
        await _publish(server, panel, generators, stop)
        await server.stop()

    thread = threading.Thread(target=asyncio.run, args=(main(),), name="opcua", daemon=True)
    thread.start()
    try:
        yield await asyncio.wrap_future(started)
    finally:
        stop.set()
        await asyncio.to_thread(thread.join)
