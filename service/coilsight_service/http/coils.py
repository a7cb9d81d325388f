"""The coil store over HTTP. These routes run in threads, and first write what is waiting, so that it shows."""

import re
from http import HTTPStatus
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json

from coilsight.recipes.settings import Strict
from coilsight_service.core.query import PRINTABLE, PassNo
from coilsight_service.line.report import Coil, read_coil
from coilsight_service.line.spreadsheet import to_csv
from coilsight_service.storage.recorder import Recorder
from coilsight_service.storage.tables import NO_PASS

CoilId = Annotated[str, Path(min_length=1, max_length=256, pattern=PRINTABLE)]
Limit = Annotated[int, Query(ge=1, le=1000)]


class CoilSummary(BaseModel):
    coil_id: str
    frames: int
    updated_at: float


class Coils(BaseModel):
    coils: list[CoilSummary]


class End(Strict):
    length_m: float = Field(gt=0, le=1e7)
    pass_no: PassNo | None = Field(None, description="Left out, the length holds for every pass that has none.")


def coil_routes(recorder: Recorder) -> APIRouter:
    router, store = APIRouter(), recorder.store

    @router.get("/v1/coils")
    def coils(limit: Limit = 20, offset: Annotated[int, Query(ge=0, lt=2**31)] = 0) -> Coils:
        """The latest first."""
        recorder.flush()
        return Coils(coils=[CoilSummary(**row) for row in store.latest_coils(limit, offset)])

    @router.get("/v1/coils/{coil_id:path}", response_model=Coil, responses={200: {"content": {"text/csv": {}}}})
    def coil(coil_id: CoilId, format: Literal["json", "csv"] = "json") -> Response:
        recorder.flush()
        found = read_coil(store, coil_id)
        if found is None:
            raise HTTPException(HTTPStatus.NOT_FOUND, f"no frame has been recorded for the coil {coil_id!r}")
        if format == "json":
            return Response(to_json(found), media_type="application/json")
        name = re.sub("[^A-Za-z0-9_-]", "_", coil_id)[:100]
        disposition = f'attachment; filename="coil-{name}.csv"'
        return Response(to_csv(found), media_type="text/csv", headers={"Content-Disposition": disposition})

    @router.post("/v1/coils/{coil_id:path}/end")
    def end(coil_id: CoilId, request: Request, end: End | None = None) -> End:
        """Give a coil's length, as JSON or in the query, so that a lost tail shows as a gap."""
        try:
            end = end or End.model_validate(dict(request.query_params))
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from error
        store.end(coil_id, end.pass_no, end.length_m)
        return end

    @router.get("/v1/defects")
    def defects(limit: Limit = 20) -> list[dict[str, Any]]:
        """The latest recorded defects of all coils, as their frames showed them."""
        recorder.flush()
        rows = store.latest_defects(limit)
        return [
            {
                name: None if value == "" or (name, value) == ("pass_no", NO_PASS) else value
                for name, value in row.items()
                if name != "place"
            }
            for row in rows
        ]

    @router.get("/v1/crops/{crop}", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
    def crop(crop: Annotated[str, Path(pattern="^[0-9a-f]{24}$")]) -> Response:
        if jpeg := store.crop(crop):
            return Response(jpeg, media_type="image/jpeg")
        raise HTTPException(HTTPStatus.NOT_FOUND, "there is no such crop: only the latest --keep-crops are kept")

    return router
