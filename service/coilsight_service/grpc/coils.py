"""The calls of coilsight.v1.Inspection about coils and their defects."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import grpc
from pydantic import ValidationError

from coilsight.client.wire import set_fields
from coilsight.errors import InputError
from coilsight.recipes.settings import describe
from coilsight.v1 import inspection_pb2 as pb
from coilsight_service.core.access import Caller
from coilsight_service.core.pipeline import Pipeline
from coilsight_service.core.query import check_coil_id
from coilsight_service.core.refusals import Refusal
from coilsight_service.grading.grader import Overrule
from coilsight_service.line.coil import Coil
from coilsight_service.line.coils import End, Start
from coilsight_service.line.defects import Review
from coilsight_service.storage.database import NotRecordedError, StoreError

Context = grpc.aio.ServicerContext[Any, Any]
Fields = dict[str, Any]


def to_message(coil: Coil) -> bytes:
    fields: Fields = {
        name: map(vars, value) if isinstance(value, list) else value for name, value in vars(coil).items()
    }
    fields["coverage"] = {side: pb.Coverage(fraction=share) for side, share in coil.coverage.items()}
    fields["disposition"] = coil.disposition and asdict(coil.disposition)
    fields["dispositions"] = map(asdict, coil.dispositions)
    return pb.Coil(**fields).SerializeToString()


class CoilCalls:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._coils = pipeline, pipeline.coils

    async def start(self, request: pb.StartCoilRequest, context: Context, caller: Caller) -> bytes:
        def work(fields: Fields) -> bytes:
            run = self._pipeline.start_coil(check_coil_id(request.coil_id), Start(**fields), caller)
            return pb.CoilRun(**vars(run)).SerializeToString()

        return await _answer(work, request, context)

    async def end(self, request: pb.EndCoilRequest, context: Context, caller: Caller) -> bytes:
        def work(fields: Fields) -> bytes:
            run = self._coils.end(check_coil_id(request.coil_id), End(**fields), caller)
            return pb.CoilRun(**vars(run)).SerializeToString()

        return await _answer(work, request, context)

    async def get(self, request: pb.GetCoilRequest, context: Context, _: Caller) -> bytes:
        def work(fields: Fields) -> bytes:
            coil_id = check_coil_id(request.coil_id)
            return self._coils.report(coil_id, fields.get("run"), fields.get("pass_no"), to_message)

        return await _answer(work, request, context)

    async def overrule(self, request: pb.OverruleRequest, context: Context, caller: Caller) -> bytes:
        def work(fields: Fields) -> bytes:
            wish = Overrule(**fields)
            new = self._coils.grader.overrule(
                self._coils.run(check_coil_id(request.coil_id), wish.run), wish, caller.key
            )
            return pb.Disposition(**asdict(new)).SerializeToString()

        return await _answer(work, request, context)

    async def review(self, request: pb.ReviewRequest, context: Context, caller: Caller) -> bytes:
        def work(fields: Fields) -> bytes:
            kind = Review(kind=fields.get("kind")).kind
            self._pipeline.review(request.id, kind, caller)
            return pb.ReviewRequest(id=request.id, kind=kind).SerializeToString()

        return await _answer(work, request, context)


async def _answer(work: Callable[[Fields], bytes], request: Any, context: Context) -> bytes:
    fields = {name: value for name, value in set_fields(request).items() if name != "coil_id" and value != ""}
    try:
        return await asyncio.to_thread(work, fields)
    except ValidationError as error:
        await context.abort(grpc.StatusCode.INVALID_ARGUMENT, describe(error.errors()))
    except NotRecordedError as error:
        await context.abort(grpc.StatusCode.NOT_FOUND, str(error))
    except StoreError as error:
        await context.abort(grpc.StatusCode.UNAVAILABLE, str(error))
    except (Refusal, InputError) as error:
        await context.abort(Refusal.of(error).reason.grpc, str(error))
