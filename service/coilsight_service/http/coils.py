"""The coil store over HTTP. These routes run in threads, and first write what is waiting, so that it shows."""

import re
from collections.abc import Callable
from dataclasses import fields
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from coilsight_service.core import query
from coilsight_service.core.pipeline import Pipeline
from coilsight_service.core.query import PRINTABLE
from coilsight_service.grading.certificate import to_certificate
from coilsight_service.grading.grader import Overrule
from coilsight_service.line.coil import Coil, CoilDefect, CoilRun, Disposition
from coilsight_service.line.coils import End, Search, Start
from coilsight_service.line.spreadsheet import to_csv
from coilsight_service.storage import changes

Model = TypeVar("Model", bound=BaseModel)
Count = Annotated[int | None, Query(ge=0, lt=2**31)]
CoilId = Annotated[str, Path(min_length=1, max_length=256, pattern=PRINTABLE)]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Coils(BaseModel):
    coils: list[CoilRun]


def to_columns(coil: Coil) -> bytes:
    """The JSON, with a list for each field in place of a list of defects. That is under a third of the size."""
    columns = {
        group: {field.name: [getattr(one, field.name) for one in getattr(coil, group)] for field in fields(CoilDefect)}
        for group in ("defects", "harmless", "dismissed")
    }
    return to_json(vars(coil) | columns)


FORMATS: dict[str, tuple[Callable[[Coil], bytes], str]] = {
    "json": (to_json, "application/json"),
    "columns": (to_columns, "application/json"),
    "csv": (to_csv, "text/csv"),
    "certificate": (to_certificate, "text/html"),
}


def _from_query(model: type[Model], request: Request) -> Model:
    try:
        return model.model_validate({name: value for name, value in request.query_params.items() if value})
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error


def coil_routes(pipeline: Pipeline) -> APIRouter:
    router, store = APIRouter(), pipeline.coils

    @router.get("/v1/coils")
    def coils(search: Annotated[Search, Query()]) -> Coils:
        """Each coil's latest run, the latest first."""
        return Coils(coils=store.search(search))

    others: dict[int | str, Any] = {200: {"content": {"text/csv": {}, "text/html": {}}}}

    @router.get("/v1/coils/{coil_id:path}", response_model=Coil, responses=others)
    def coil(
        coil_id: CoilId,
        run: Count = None,
        pass_no: Count = None,
        format: Literal["json", "columns", "csv", "certificate"] = "json",
    ) -> Response:
        """The latest run, or the one with that number, or the latest of that pass."""
        (encode, media_type), name = FORMATS[format], re.sub("[^A-Za-z0-9_-]", "_", coil_id)[:100]
        headers = {"Content-Disposition": f'attachment; filename="coil-{name}.csv"'} if format == "csv" else None
        return Response(store.report(coil_id, run, pass_no, encode), media_type=media_type, headers=headers)

    @router.post("/v1/coils/{coil_id:path}/start")
    def start(coil_id: CoilId, request: Request, start: Start | None = None) -> CoilRun:
        """Open a run, with its width as JSON or in the query. Starting the open run again changes nothing."""
        return pipeline.start_coil(coil_id, start or _from_query(Start, request), request.state.caller)

    @router.post("/v1/coils/{coil_id:path}/end")
    def end(coil_id: CoilId, request: Request, end: End | None = None) -> CoilRun:
        """Give a coil's length, as JSON or in the query, so that a lost tail shows as a gap."""
        return store.end(coil_id, end or _from_query(End, request), request.state.caller)

    @router.post("/v1/coils/{coil_id:path}/overrule")
    def overrule(coil_id: CoilId, request: Request, wish: Overrule) -> Disposition:
        """Replace a run's disposition with a person's. Both stay on record."""
        return store.grader.overrule(store.run(coil_id, wish.run), wish, request.state.caller.key)

    @router.get("/v1/changes")
    def record(limit: Limit = 100, offset: Count = 0, coil_id: query.CoilId | None = None) -> list[dict[str, Any]]:
        """Which key changed what, the latest first."""
        with store.database.reading() as connection:
            return changes.latest(connection, limit, offset or 0, coil_id)

    return router
