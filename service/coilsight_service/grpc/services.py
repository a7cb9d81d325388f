"""Registers the gRPC methods, each so that its caller is checked before its message is read.

gRPC reads a single request whole before it calls the method, however large that is and whoever sent it. On the wire a
single request is a stream of one, so every method is registered as taking a stream, and reads it itself.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from coilsight.v1 import inspection_pb2 as pb
from coilsight_service.core.access import Access, Right
from coilsight_service.core.pipeline import Pipeline
from coilsight_service.core.refusals import Refusal
from coilsight_service.grpc.coils import CoilCalls, Context
from coilsight_service.grpc.inspection import Inspection, check_key
from coilsight_service.grpc.intake import Intake

SERVICE = pb.DESCRIPTOR.services_by_name["Inspection"].full_name
MAX_SMALL_BYTES = 2**14  # of any request but a frame


def add_services(
    server: grpc.aio.Server, pipeline: Pipeline, access: Access, probe: health.aio.HealthServicer
) -> Inspection:
    inspection, coils = Inspection(pipeline, access), CoilCalls(pipeline)
    intake = Intake(reads=1)  # apart from the frames', since health and reflection need no key

    async def read(kind: Any, context: Context) -> Any:
        """None at the end of the stream."""
        data = await intake.read(context.read)
        if not isinstance(data, bytes):
            return None
        try:
            if len(data) <= MAX_SMALL_BYTES:
                return kind.FromString(data)
        except DecodeError:
            pass
        del data
        return await context.abort(
            grpc.StatusCode.INVALID_ARGUMENT, f"this is no {kind.__name__} with its text in UTF-8"
        )

    def single(method: Callable[..., Awaitable[Any]], kind: Any, right: Right | None = None) -> Any:
        """With a `right`, the method is given its caller too."""

        async def call(_: object, context: Context) -> Any:
            try:
                callers = [check_key(access, context, right)] if right else []
            except Refusal as error:
                await context.abort(error.reason.grpc, str(error))
            return await method(await read(kind, context) or kind(), context, *callers)

        return call

    reflector = reflection.aio.ReflectionServicer([SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME])

    async def reflect(_: object, context: Context) -> AsyncIterator[Any]:
        async def requests() -> AsyncIterator[Any]:
            while request := await read(reflection_pb2.ServerReflectionRequest, context):
                yield request

        async for reply in reflector.ServerReflectionInfo(requests(), context):
            yield reply

    def serialise(message: Any) -> bytes:
        return bytes(message.SerializeToString())

    answer, stream = grpc.stream_unary_rpc_method_handler, grpc.stream_stream_rpc_method_handler
    services: dict[str, dict[str, Any]] = {
        SERVICE: {
            "Inspect": answer(inspection.inspect, None, pb.InspectReply.SerializeToString),
            "InspectStream": stream(inspection.inspect_stream, None, pb.InspectReply.SerializeToString),
            "StartCoil": answer(single(coils.start, pb.StartCoilRequest, Right.SEND)),
            "EndCoil": answer(single(coils.end, pb.EndCoilRequest, Right.SEND)),
            "GetCoil": answer(single(coils.get, pb.GetCoilRequest, Right.VIEW)),
            "ReviewDefect": answer(single(coils.review, pb.ReviewRequest, Right.CHANGE)),
            "OverruleCoil": answer(single(coils.overrule, pb.OverruleRequest, Right.CHANGE)),
        },
        health.SERVICE_NAME: {
            "Check": answer(single(probe.Check, health_pb2.HealthCheckRequest), None, serialise),
            "Watch": stream(single(probe.Watch, health_pb2.HealthCheckRequest), None, serialise),
        },
        reflection.SERVICE_NAME: {"ServerReflectionInfo": stream(reflect, None, serialise)},
    }
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(*service) for service in services.items()])
    return inspection
