"""Recipes over HTTP: what is served, each one's versions, and teaching a new one."""

import asyncio
from contextlib import suppress
from http import HTTPStatus
from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel

from coilsight.recipes.recipe import Recipe
from coilsight_service.core.catalog import Listing
from coilsight_service.core.pipeline import Pipeline
from coilsight_service.core.query import Name
from coilsight_service.storage import changes
from coilsight_service.storage.database import StoreError


class RecipeInfo(BaseModel):
    name: str
    version: str
    preset: str
    engine: str
    tile: tuple[int, int]
    false_alarm_rate: float
    kinds: tuple[str, ...]
    harmless: tuple[str, ...]


class Recipes(BaseModel):
    recipes: list[RecipeInfo]
    errors: dict[str, str]

    @classmethod
    def of(cls, listing: Listing) -> "Recipes":
        recipes = []
        for name, inspector in listing.serving.items():
            manifest = inspector.recipe.manifest
            recipes.append(
                RecipeInfo(
                    name=name,
                    version=manifest.version,
                    preset=manifest.preset,
                    engine=inspector.engine_name,
                    tile=manifest.tile,
                    false_alarm_rate=manifest.settings.false_alarm_rate,
                    kinds=manifest.kinds.names if manifest.kinds else (),
                    harmless=manifest.kinds.harmless if manifest.kinds else (),
                )
            )
        return cls(recipes=recipes, errors=listing.errors)


def _version(recipe: Recipe) -> dict[str, Any]:
    about = recipe.record.model_dump(include={"version", "parent", "made_at", "finds"})
    counts = {use: len(names) for use, names in recipe.record.frames.items()}
    return about | {"frames": counts, "false_alarm_rate": recipe.manifest.settings.false_alarm_rate}


def recipe_routes(pipeline: Pipeline) -> APIRouter:
    router, catalog, teaching = APIRouter(), pipeline.catalog, pipeline.teaching

    @router.get("/v1/recipes")
    async def recipes() -> Recipes:
        """What is being served, and why anything on disk is not."""
        return Recipes.of(catalog.listing)

    @router.post("/v1/recipes/reload")
    async def reload(request: Request) -> Recipes:
        """Load what changed on disk. A broken recipe leaves its old version serving, and is listed under `errors`."""

        def work() -> Recipes:
            now = Recipes.of(catalog.reload())
            with suppress(StoreError), pipeline.coils.database.writing() as connection:
                versions = {one.name: one.version for one in now.recipes}
                changes.note(connection, request.state.caller.key, "reload", versions=versions)
            return now

        return await asyncio.to_thread(work)

    @router.get("/v1/recipes/{name}")
    def recipe(name: Name) -> dict[str, Any]:
        """Its versions, the oldest first; the coils that keep an earlier one; and the state of its teaching."""
        served, hold = catalog.get(name).recipe, catalog.holds.get(name)
        return {
            "name": name,
            "version": served.version,
            "versions": list(map(_version, Recipe.load(served.folder, whole=False).versions())),
            "kept": hold and {"version": hold.version, "coils": sorted(hold.coils)},
            "teaching": teaching.job(name),
        }

    @router.post("/v1/recipes/{name}/teach", status_code=HTTPStatus.ACCEPTED)
    def teach(name: Name, request: Request) -> dict[str, Any]:
        """Begin to teach a new version from the reviews. Nothing changes until `switch`."""
        teaching.start(name, request.state.caller.key)
        return recipe(name)

    @router.post("/v1/recipes/{name}/switch")
    def switch(name: Name, request: Request, when: Literal["next_coil", "now"] = "next_coil") -> dict[str, Any]:
        """Serve the version that was taught, on every server."""
        teaching.switch(name, request.state.caller.key, now=when == "now")
        return recipe(name)

    @router.post("/v1/recipes/{name}/rollback")
    def rollback(name: Name, request: Request, version: Name | None = None) -> dict[str, Any]:
        """Serve that version, or the one before, on every server and at once."""
        teaching.roll_back(name, version, request.state.caller.key)
        return recipe(name)

    return router
