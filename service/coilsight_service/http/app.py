"""The HTTP application: its guard, its probes, and its errors."""

import asyncio
from http import HTTPStatus
from importlib.metadata import version
from urllib.parse import unquote_to_bytes

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from coilsight.errors import InputError, RecipeError
from coilsight.recipes.settings import describe
from coilsight_service.core.access import Access, Right
from coilsight_service.core.pipeline import Pipeline
from coilsight_service.core.refusals import Reason, Refusal
from coilsight_service.http import problems
from coilsight_service.http.coils import coil_routes
from coilsight_service.http.console import FILES, console_routes
from coilsight_service.http.defects import defect_routes
from coilsight_service.http.inspect import inspect_routes
from coilsight_service.http.problems import problem, refused
from coilsight_service.http.recipes import recipe_routes
from coilsight_service.storage.database import NotRecordedError, StoreError

OPEN_PATHS = ("/health/live", "/health/ready", "/metrics", *FILES)
INSPECT = "/v1/inspect"
STATUSES: dict[type[Exception], HTTPStatus] = {
    StoreError: HTTPStatus.SERVICE_UNAVAILABLE,
    NotRecordedError: HTTPStatus.NOT_FOUND,
    RecipeError: HTTPStatus.CONFLICT,
    InputError: HTTPStatus.BAD_REQUEST,
}


def _right_needed(method: str, path: str) -> Right | None:
    """Whatever is not known to only look, or to be the line's own, counts as a change."""
    if method in ("GET", "HEAD") or path == "/v1/preview":
        return None if path in ("/v1/recipes", "/v1/key") else Right.VIEW
    from_the_line = path == INSPECT or (path.startswith("/v1/coils/") and path.endswith(("/start", "/end")))
    return Right.SEND if from_the_line else Right.CHANGE


def _check_utf_8(scope: Scope) -> None:
    """Starlette puts one and the same sign for any other byte, which would make one coil of two."""
    try:
        unquote_to_bytes(scope["raw_path"] + b"?" + scope["query_string"]).decode()
    except UnicodeDecodeError:
        raise Refusal(Reason.BAD_INPUT, "the URL holds text that is not UTF-8: percent-encode it as UTF-8") from None


def rest_app(pipeline: Pipeline, access: Access) -> ASGIApp:
    app = FastAPIOffline(
        title="Coilsight",
        version=version("coilsight"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        responses={
            status: {"description": "Refused", "content": {problems.MEDIA_TYPE: {"schema": problems.SCHEMA}}}
            for status in ("4XX", "5XX")
        },
    )
    for routes in (inspect_routes, coil_routes, defect_routes, recipe_routes, console_routes):
        app.include_router(routes(pipeline))

    @app.get("/health/live")
    async def live() -> dict[str, str]:
        if fault := pipeline.fault:
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, f"{fault}: restart the server")
        return {"status": "live"}

    @app.get("/health/ready")
    async def ready() -> dict[str, str]:
        if not pipeline.ready:
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, pipeline.fault or "the server is starting or stopping")
        return {"status": "ready"}

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        # Not in the routes' own threads, which a stalled database can use up.
        return Response(
            await asyncio.to_thread(generate_latest, pipeline.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4
        )

    @app.exception_handler(HTTPException)
    async def http_error(_: Request, error: HTTPException) -> Response:
        response = problem(HTTPStatus(error.status_code), error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return problem(HTTPStatus.BAD_REQUEST, describe(error.errors()))

    async def failed(_: Request, error: Exception) -> Response:
        return problem(next(status for kind, status in STATUSES.items() if isinstance(error, kind)), str(error))

    for kind in STATUSES:
        app.add_exception_handler(kind, failed)

    @app.exception_handler(Refusal)
    async def refusal(_: Request, error: Refusal) -> Response:
        return refused(error)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["path"] not in OPEN_PATHS:
                right = _right_needed(scope["method"], scope["path"])
                scope["state"] = {"caller": access.check_http(Headers(scope=scope), right)}
                _check_utf_8(scope)
        except Refusal as refusal:
            await refused(pipeline.refuse(refusal) if scope["path"] == INSPECT else refusal)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return guarded
