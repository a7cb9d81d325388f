"""POST /v1/inspect."""

import time
from typing import Any, get_type_hints

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, create_model
from pydantic_core import to_json

from coilsight.frames.frame import Origin, origin_of
from coilsight.frames.pixels import Pixels
from coilsight.inspection.result import REPLY_FIELDS, Result
from coilsight_service.core.admission import PLACE_SIZE
from coilsight_service.core.pipeline import Pipeline
from coilsight_service.core.query import Query
from coilsight_service.core.refusals import Refusal
from coilsight_service.http.console import preview
from coilsight_service.http.problems import refused
from coilsight_service.http.uploads import Uploads

UPLOAD_QUEUES = 2  # uploads under way may hold this many times what the queue does
BINARY = {"type": "string", "format": "binary"}


class RunLengths(BaseModel):
    """COCO's uncompressed form: column by column, starting with a run of good pixels."""

    size: tuple[int, int]
    counts: list[int]


def reply_model() -> type[BaseModel]:
    types = get_type_hints(Result) | {"mask": RunLengths | str | None}
    members: dict[str, Any] = {name: (types[name], ...) for name in REPLY_FIELDS}
    return create_model("InspectReply", **members)


def described_request() -> dict[str, Any]:
    """The route reads its own query and body, which takes a fraction of the time that FastAPI's injection does."""
    form = {"type": "object", "properties": {"file": BINARY}, "required": ["file"]}
    return {
        "parameters": [
            {"name": name, "in": "query", "schema": schema, "description": schema.get("description", "")}
            for name, schema in Query.model_json_schema()["properties"].items()
        ],
        "requestBody": {
            "required": True,
            "content": {"application/octet-stream": {"schema": BINARY}, "multipart/form-data": {"schema": form}},
        },
    }


def inspect_routes(pipeline: Pipeline) -> APIRouter:
    router = APIRouter()
    latency = pipeline.metrics.request_seconds.labels("rest")
    uploads = Uploads(pipeline.settings.max_body_bytes, UPLOAD_QUEUES * pipeline.settings.queue_size * PLACE_SIZE)

    async def answer(request: Request, *, pictures: bool) -> Response:
        def encode(pixels: Pixels, result: Result) -> bytes:
            return to_json(preview(pixels, result) if pictures else result.to_dict(query.mask))

        query = Query()
        try:
            query = Query.parse(request.query_params)
            client = request.client and request.client.host, query.camera
            pipeline.check_room(client)
            async with pipeline.uploading() as limit:
                data = await uploads.read(request, limit)
            arrived = time.monotonic()
            body = await (await pipeline.accept(query, data, client, encode, trial=pictures))
        except Exception as error:
            return refused(Refusal.of(error) if pictures else pipeline.refuse(error, Origin(**origin_of(query))))
        if not pictures:
            latency.observe(time.monotonic() - arrived)
        return Response(body, media_type="application/json")

    @router.post("/v1/inspect", response_model=reply_model(), openapi_extra=described_request())
    async def inspect(request: Request) -> Response:
        """Score one frame: an image file, a multipart `file`, or raw pixels with `width` and `height`."""
        return await answer(request, pictures=False)

    @router.post("/v1/preview", openapi_extra=described_request())
    async def pictures(request: Request) -> Response:
        """The same for people: in place of the mask, `overlay` and `heat_map` as base64 JPEG. Not recorded."""
        return await answer(request, pictures=True)

    return router
