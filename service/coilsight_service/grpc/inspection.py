"""coilsight.v1.Inspection."""

import asyncio
import time
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

import grpc

from coilsight.client.wire import set_fields, to_reply
from coilsight.frames.frame import ORIGIN_FIELDS, Origin
from coilsight.inspection.result import Result
from coilsight.v1 import inspection_pb2 as pb
from coilsight.v1.inspection_pb2_grpc import InspectionServicer
from coilsight_service.core.access import Access
from coilsight_service.core.pipeline import Pipeline
from coilsight_service.core.query import Query
from coilsight_service.core.refusals import Refusal

Context = grpc.aio.ServicerContext[pb.InspectRequest, pb.InspectReply]
# The replies that a stream may owe. A client that does not read them is not read from either.
STREAM_WINDOW = 32


def _origin(request: pb.InspectRequest) -> dict[str, Any]:
    return {name: getattr(request, name) for name in ORIGIN_FIELDS if request.HasField(name)}


class Inspection(InspectionServicer):
    def __init__(self, pipeline: Pipeline, access: Access) -> None:
        self._pipeline, self._access = pipeline, access
        self._latency = pipeline.metrics.request_seconds.labels("grpc")
        self._readers: set[asyncio.Task[None]] = set()

    def stop_reading(self) -> None:
        """Ends every stream once it has answered the frames that it accepted."""
        for reader in self._readers:
            reader.cancel()

    async def Inspect(self, request: pb.InspectRequest, context: Context) -> pb.InspectReply:
        try:
            self._check_key(context)
            reply: pb.InspectReply = await (await self._accept(request, context.peer(), wait=False))
        except Exception as error:
            refusal = self._pipeline.refuse(error, Origin(**_origin(request)))
            await context.abort(refusal.reason.grpc, str(refusal))
        return reply

    async def InspectStream(self, requests: AsyncIterator[pb.InspectRequest], context: Context) -> None:
        try:
            self._check_key(context)
        except Refusal as error:
            await context.abort(self._pipeline.refuse(error).reason.grpc, str(error))
        peer, room = context.peer(), asyncio.Semaphore(STREAM_WINDOW)
        owed: asyncio.Queue[tuple[dict[str, Any], asyncio.Future[pb.InspectReply]] | None] = asyncio.Queue()

        async def read() -> None:
            async for request in requests:
                await room.acquire()
                try:
                    reply = await self._accept(request, peer, wait=True)
                except Exception as error:
                    reply = asyncio.Future()
                    reply.set_exception(error)
                owed.put_nowait((_origin(request), reply))

        reader = asyncio.create_task(read())
        self._readers.add(reader)
        reader.add_done_callback(lambda _: owed.put_nowait(None))
        if not self._pipeline.accepting:
            reader.cancel()
        try:
            while item := await owed.get():
                await context.write(await self._reply_or_undecided(*item))
                room.release()
        finally:
            self._readers.discard(reader)
            reader.cancel()
            while not owed.empty():
                if (item := owed.get_nowait()) and not item[1].cancel():
                    item[1].exception()  # or asyncio would log it as never retrieved
        if reader.cancelled():
            await context.abort(grpc.StatusCode.UNAVAILABLE, "the server is starting or stopping: send the rest again")
        reader.result()

    def _check_key(self, context: Context) -> None:
        metadata = dict(context.invocation_metadata() or ())
        self._access.check_key(str(metadata.get("authorization", "")))

    async def _accept(self, request: pb.InspectRequest, peer: str, *, wait: bool) -> asyncio.Future[pb.InspectReply]:
        arrived = time.monotonic()
        fields = set_fields(request)
        if "raw" in fields:
            fields |= {"width": 0, "height": 0} | set_fields(fields.pop("raw"))
        data = fields.pop("data" if "width" in fields else "encoded", b"")
        query = Query.parse(fields)
        reply = await self._pipeline.accept(
            query, data, peer, lambda _, result: to_reply(result, query.mask), wait=wait
        )
        reply.add_done_callback(partial(self._observe, arrived))
        return reply

    def _observe(self, arrived: float, reply: asyncio.Future[pb.InspectReply]) -> None:
        if not reply.cancelled() and not reply.exception():
            self._latency.observe(time.monotonic() - arrived)

    async def _reply_or_undecided(
        self, origin: dict[str, Any], reply: asyncio.Future[pb.InspectReply]
    ) -> pb.InspectReply:
        try:
            return await reply
        except Exception as error:
            return to_reply(Result(reason=str(self._pipeline.refuse(error, Origin(**origin))), **origin), "none")
