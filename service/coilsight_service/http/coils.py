"""The coil store over HTTP. These routes run in threads, and first write what is waiting, so that it shows."""

import re
from http import HTTPStatus
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from coilsight_service.core.pipeline import Pipeline
from coilsight_service.core.query import PRINTABLE
from coilsight_service.line.coil import Coil, CoilRun
from coilsight_service.line.coils import End, Start
from coilsight_service.line.spreadsheet import to_csv

Model = TypeVar("Model", bound=BaseModel)
Count = Annotated[int | None, Query(ge=0, lt=2**31)]
CoilId = Annotated[str, Path(min_length=1, max_length=256, pattern=PRINTABLE)]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Coils(BaseModel):
    coils: list[CoilRun]


def _from_query(model: type[Model], request: Request) -> Model:
    try:
        return model.model_validate({name: value for name, value in request.query_params.items() if value})
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error


def coil_routes(pipeline: Pipeline) -> APIRouter:
    router, store = APIRouter(), pipeline.coils

    @router.get("/v1/coils")
    def coils(limit: Limit = 20, offset: Annotated[int, Query(ge=0, lt=2**31)] = 0) -> Coils:
        """Each coil's latest run, the latest first."""
        return Coils(coils=store.latest(limit, offset))

    @router.get("/v1/coils/{coil_id:path}", response_model=Coil, responses={200: {"content": {"text/csv": {}}}})
    def coil(
        coil_id: CoilId, run: Count = None, pass_no: Count = None, format: Literal["json", "csv"] = "json"
    ) -> Response:
        """The latest run, or the one with that number, or the latest of that pass."""
        if format == "json":
            return Response(store.report(coil_id, run, pass_no, to_json), media_type="application/json")
        name = re.sub("[^A-Za-z0-9_-]", "_", coil_id)[:100]
        headers = {"Content-Disposition": f'attachment; filename="coil-{name}.csv"'}
        return Response(store.report(coil_id, run, pass_no, to_csv), media_type="text/csv", headers=headers)

    @router.post("/v1/coils/{coil_id:path}/start")
    def start(coil_id: CoilId, request: Request, start: Start | None = None) -> CoilRun:
        """Open a run, with its width as JSON or in the query. Starting the open run again changes nothing."""
        return pipeline.start_coil(coil_id, start or _from_query(Start, request))

    @router.post("/v1/coils/{coil_id:path}/end")
    def end(coil_id: CoilId, request: Request, end: End | None = None) -> CoilRun:
        """Give a coil's length, as JSON or in the query, so that a lost tail shows as a gap."""
        return store.end(coil_id, end or _from_query(End, request))

    @router.get("/v1/defects")
    def defects(limit: Limit = 20) -> list[dict[str, Any]]:
        """The latest defects of all coils, as their coils' reports have them."""
        return store.latest_defects(limit)

    @router.get("/v1/crops/{crop}", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
    def crop(crop: Annotated[str, Path(pattern="^[0-9a-f]{24}$")]) -> Response:
        if jpeg := store.crop(crop):
            return Response(jpeg, media_type="image/jpeg")
        raise HTTPException(HTTPStatus.NOT_FOUND, "there is no such crop: only the latest are kept")

    return router
