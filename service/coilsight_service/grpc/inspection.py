"""The calls of coilsight.v1.Inspection that take frames."""

import asyncio
import time
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from coilsight.client.wire import set_fields, to_reply
from coilsight.errors import InputError
from coilsight.frames.frame import ORIGIN_FIELDS, Origin
from coilsight.inspection.result import Result
from coilsight.v1 import inspection_pb2 as pb
from coilsight_service.core.access import Access, Caller, Right
from coilsight_service.core.pipeline import Pipeline
from coilsight_service.core.query import Query
from coilsight_service.core.refusals import Reason, Refusal
from coilsight_service.grpc.intake import Intake

Context = grpc.aio.ServicerContext[Any, Any]
Owed = tuple[dict[str, Any], asyncio.Future[pb.InspectReply]]  # a frame's origin, and its reply
# The replies that a stream may owe. A client that does not read them is not read from either.
STREAM_WINDOW = 32
READS = 4  # messages of unknown size that may come in at once. Fewer would leave a fast network idle


def _fields(data: object) -> dict[str, Any]:
    try:
        fields = set_fields(pb.InspectRequest.FromString(data if isinstance(data, bytes) else b""))
    except DecodeError as error:
        raise InputError("this is no InspectRequest with its text in UTF-8") from error
    if "raw" in fields:
        fields |= {"width": 0, "height": 0} | set_fields(fields.pop("raw"))
    return fields


def check_key(access: Access, context: Context, right: Right = Right.SEND) -> Caller:
    return access.check_key(str(dict(context.invocation_metadata() or ()).get("authorization", "")), right)


class Inspection:
    def __init__(self, pipeline: Pipeline, access: Access) -> None:
        self._pipeline, self._access = pipeline, access
        self._latency = pipeline.metrics.request_seconds.labels("grpc")
        self._intake = Intake(READS, lambda: pipeline.admission.crowded)
        self._readers: set[asyncio.Task[None]] = set()
        self.calls = 0  # that have ever begun

    def stop_reading(self) -> None:
        """Ends every stream once it has answered the frames that it accepted."""
        for reader in self._readers:
            reader.cancel()

    async def inspect(self, _: object, context: Context) -> pb.InspectReply:
        self.calls += 1
        peer, pipeline = context.peer(), self._pipeline
        origin: dict[str, Any] = {}

        async def receive() -> Any:
            pipeline.check_room(peer)
            return await context.read()

        try:
            check_key(self._access, context)
            pipeline.check_room(peer)
            async with pipeline.uploading():
                message = [await self._intake.read(receive)]
            origin, reply = await self._accept(message, peer, wait=False)
            return await reply
        except Exception as error:
            refusal = pipeline.refuse(error, Origin(**origin))
        return await context.abort(refusal.reason.grpc, str(refusal))

    async def inspect_stream(self, _: object, context: Context) -> None:
        self.calls += 1
        try:
            check_key(self._access, context)
        except Refusal as error:
            await context.abort(self._pipeline.refuse(error).reason.grpc, str(error))
        peer, room = context.peer(), asyncio.Semaphore(STREAM_WINDOW)
        owed: asyncio.Queue[Owed | None] = asyncio.Queue()

        async def read() -> None:
            """A stream that has begun is read freely, until frames wait for the queue. It may well be idle for long."""
            await room.acquire()
            message = [await self._intake.read(context.read)]
            while isinstance(message[0], bytes):
                owed.put_nowait(await self._accept(message, peer, wait=True))
                await room.acquire()
                crowded = self._pipeline.admission.crowded
                message = [await (self._intake.read(context.read) if crowded else context.read())]

        reader = asyncio.create_task(read())
        self._readers.add(reader)
        reader.add_done_callback(lambda _: owed.put_nowait(None))
        if not self._pipeline.accepting:
            reader.cancel()
        try:
            while item := await owed.get():
                await context.write(await self._reply_or_undecided(*item))
                room.release()
        except Refusal as error:
            await context.abort(error.reason.grpc, str(error))
        finally:
            self._readers.discard(reader)
            reader.cancel()
            while not owed.empty():
                if (item := owed.get_nowait()) and not item[1].cancel():
                    item[1].exception()  # or asyncio would log it as never retrieved
        if reader.cancelled():
            await context.abort(grpc.StatusCode.UNAVAILABLE, "the server is starting or stopping: send the rest again")
        reader.result()

    async def _accept(self, message: list[Any], peer: str, *, wait: bool) -> Owed:
        """Takes the message out of its list, so that of all its copies only the pixels outlive this step."""
        arrived, origin = time.monotonic(), {}
        try:
            fields = _fields(message.pop())
            origin = {name: fields[name] for name in ORIGIN_FIELDS if name in fields}
            data = fields.pop("data" if "width" in fields else "encoded", b"")
            query = Query.parse(fields)
            reply = await self._pipeline.accept(
                query, data, peer, lambda _, result: to_reply(result, query.mask), wait=wait
            )
            reply.add_done_callback(partial(self._observe, arrived))
        except Exception as error:
            reply = asyncio.Future()
            # Its traceback would keep the pixels for as long as the reply is owed.
            reply.set_exception(self._pipeline.refuse(error, Origin(**origin)).bare())
        return origin, reply

    def _observe(self, arrived: float, reply: asyncio.Future[pb.InspectReply]) -> None:
        if not reply.cancelled() and not reply.exception():
            self._latency.observe(time.monotonic() - arrived)

    async def _reply_or_undecided(
        self, origin: dict[str, Any], reply: asyncio.Future[pb.InspectReply]
    ) -> pb.InspectReply:
        try:
            return await reply
        except Exception as error:
            if Refusal.of(error).reason is Reason.NOT_READY:
                raise
            return to_reply(Result(reason=str(self._pipeline.refuse(error, Origin(**origin))), **origin), "none")
