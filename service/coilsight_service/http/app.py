"""The HTTP application: its guard, its probes, and its list of recipes."""

import asyncio
from http import HTTPStatus
from importlib.metadata import version
from urllib.parse import unquote_to_bytes

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from coilsight.errors import RecipeError
from coilsight.recipes.settings import describe
from coilsight_service.core.access import Access
from coilsight_service.core.catalog import Listing
from coilsight_service.core.pipeline import Pipeline
from coilsight_service.core.refusals import Reason, Refusal
from coilsight_service.http import problems
from coilsight_service.http.coils import coil_routes
from coilsight_service.http.console import FILES, console_routes
from coilsight_service.http.inspect import inspect_routes
from coilsight_service.http.problems import problem, refused
from coilsight_service.line.coils import NoSuchCoilError
from coilsight_service.storage.database import StoreError

OPEN_PATHS = ("/health/live", "/health/ready", "/metrics", *FILES)


class RecipeInfo(BaseModel):
    name: str
    version: str
    preset: str
    engine: str
    tile: tuple[int, int]
    false_alarm_rate: float


class Recipes(BaseModel):
    recipes: list[RecipeInfo]
    errors: dict[str, str]

    @classmethod
    def of(cls, listing: Listing) -> "Recipes":
        recipes = [
            RecipeInfo(
                name=name,
                version=inspector.recipe.version,
                preset=inspector.recipe.manifest.preset,
                engine=inspector.engine_name,
                tile=inspector.recipe.manifest.tile,
                false_alarm_rate=inspector.recipe.manifest.settings.false_alarm_rate,
            )
            for name, inspector in listing.serving.items()
        ]
        return cls(recipes=recipes, errors=listing.errors)


def _check_utf_8(scope: Scope) -> None:
    """Starlette puts one and the same sign for any other byte, which would make one coil of two."""
    try:
        unquote_to_bytes(scope["raw_path"] + b"?" + scope["query_string"]).decode()
    except UnicodeDecodeError:
        raise Refusal(Reason.BAD_INPUT, "the URL holds text that is not UTF-8: percent-encode it as UTF-8") from None


def rest_app(pipeline: Pipeline, access: Access) -> ASGIApp:
    app = FastAPI(
        title="Coilsight",
        version=version("coilsight"),
        redoc_url=None,
        responses={
            status: {"description": "Refused", "content": {problems.MEDIA_TYPE: {"schema": problems.SCHEMA}}}
            for status in ("4XX", "5XX")
        },
    )
    for routes in (inspect_routes(pipeline), coil_routes(pipeline), console_routes(pipeline)):
        app.include_router(routes)

    @app.get("/v1/recipes")
    async def recipes() -> Recipes:
        """What is being served, and why anything on disk is not."""
        return Recipes.of(pipeline.catalog.listing)

    @app.post("/v1/recipes/reload")
    async def reload() -> Recipes:
        """Load what changed on disk. A broken recipe leaves its old version serving, and is listed under `errors`."""
        try:
            return Recipes.of(await asyncio.to_thread(pipeline.catalog.reload))
        except RecipeError as error:
            raise HTTPException(HTTPStatus.CONFLICT, str(error)) from error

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

    @app.exception_handler(StoreError)
    async def store_failed(_: Request, error: StoreError) -> Response:
        return problem(HTTPStatus.SERVICE_UNAVAILABLE, str(error))

    @app.exception_handler(NoSuchCoilError)
    async def no_such_coil(_: Request, error: NoSuchCoilError) -> Response:
        return problem(HTTPStatus.NOT_FOUND, str(error))

    @app.exception_handler(Refusal)
    async def refusal(_: Request, error: Refusal) -> Response:
        return refused(error)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["path"] not in OPEN_PATHS:
                access.check_http(Headers(scope=scope))
                _check_utf_8(scope)
        except Refusal as refusal:
            await refused(pipeline.refuse(refusal))(scope, receive, send)
        else:
            await app(scope, receive, send)

    return guarded
