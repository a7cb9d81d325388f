"""The calls of coilsight.v1.Inspection that start, end and read a coil."""

import asyncio
from collections.abc import Callable
from typing import Any

import grpc
from pydantic import TypeAdapter, ValidationError

from coilsight.client.wire import set_fields
from coilsight.recipes.settings import describe
from coilsight.v1 import inspection_pb2 as pb
from coilsight_service.core.pipeline import Pipeline
from coilsight_service.core.query import CoilId
from coilsight_service.core.refusals import Refusal
from coilsight_service.line.coil import Coil
from coilsight_service.line.coils import End, NoSuchCoilError, Start
from coilsight_service.storage.database import StoreError

Context = grpc.aio.ServicerContext[Any, Any]
COIL_ID: TypeAdapter[dict[str, str]] = TypeAdapter(dict[str, CoilId])


def to_message(coil: Coil) -> bytes:
    fields: dict[str, Any] = {
        name: map(vars, value) if isinstance(value, list) else value for name, value in vars(coil).items()
    }
    fields["coverage"] = {side: pb.Coverage(fraction=share) for side, share in coil.coverage.items()}
    return pb.Coil(**fields).SerializeToString()


class CoilCalls:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._coils = pipeline, pipeline.coils

    async def start(self, request: pb.StartCoilRequest, context: Context) -> bytes:
        def work(coil_id: str, fields: dict[str, Any]) -> bytes:
            return pb.CoilRun(**vars(self._pipeline.start_coil(coil_id, Start(**fields)))).SerializeToString()

        return await _answer(work, request, context)

    async def end(self, request: pb.EndCoilRequest, context: Context) -> bytes:
        def work(coil_id: str, fields: dict[str, Any]) -> bytes:
            return pb.CoilRun(**vars(self._coils.end(coil_id, End(**fields)))).SerializeToString()

        return await _answer(work, request, context)

    async def get(self, request: pb.GetCoilRequest, context: Context) -> bytes:
        def work(coil_id: str, fields: dict[str, Any]) -> bytes:
            return self._coils.report(coil_id, fields.get("run"), fields.get("pass_no"), to_message)

        return await _answer(work, request, context)


async def _answer(work: Callable[[str, dict[str, Any]], bytes], request: Any, context: Context) -> bytes:
    fields = {name: value for name, value in set_fields(request).items() if name != "coil_id" and value != ""}
    try:
        COIL_ID.validate_python({"coil_id": request.coil_id})
        return await asyncio.to_thread(work, request.coil_id, fields)
    except ValidationError as error:
        await context.abort(grpc.StatusCode.INVALID_ARGUMENT, describe(error.errors()))
    except NoSuchCoilError as error:
        await context.abort(grpc.StatusCode.NOT_FOUND, str(error))
    except StoreError as error:
        await context.abort(grpc.StatusCode.UNAVAILABLE, str(error))
    except Refusal as error:
        await context.abort(error.reason.grpc, str(error))
