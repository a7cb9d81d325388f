"""The recipes being served, and their replacement while frames keep coming."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from coilsight.errors import CoilsightError, RecipeError
from coilsight.inspection.inspector import Inspector
from coilsight.recipes.recipe import MANIFEST, Recipe
from coilsight_service.core.metrics import Metrics
from coilsight_service.core.refusals import Reason, Refusal

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Listing:
    serving: dict[str, Inspector] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # why what lies on disk is not what is served


@dataclass(frozen=True)
class Hold:
    """Coils that were under way at a switch, and the version that they keep."""

    version: str
    coils: frozenset[str]


class Catalog:
    """A client's recipe name is only ever looked up among loaded recipes, never made into a path."""

    def __init__(self, root: Path, start: Callable[[Recipe], Inspector], metrics: Metrics) -> None:
        self._root, self._start, self._metrics = root, start, metrics
        self.reloading = threading.RLock()
        self.listing = Listing()
        self._held: dict[str, tuple[Hold, Inspector]] = {}

    @property
    def holds(self) -> dict[str, Hold]:
        return {name: hold for name, (hold, _) in self._held.items()}

    def hold(self, holds: dict[str, Hold]) -> None:
        """Call it before the reload that would drop those versions."""
        loaded = [*self.listing.serving.items(), *((name, one) for name, (_, one) in self._held.items())]
        self._held = {
            name: (holds[name], one)
            for name, one in loaded
            if name in holds and one.recipe.version == holds[name].version
        }

    def get(self, name: str | None, coil_id: str | None = None) -> Inspector:
        serving, errors = self.listing.serving, self.listing.errors
        known = serving.keys() | errors.keys()
        if name is None and len(known) == 1:
            (name,) = known
        if name in serving:
            held = self._held.get(name)
            return held[1] if held and coil_id in held[0].coils else serving[name]
        if name in errors:
            raise Refusal(Reason.UNKNOWN_RECIPE, f"recipe {name!r} did not load: {errors[name]}")
        choice = f"set recipe to one of: {', '.join(sorted(serving))}"
        if name is None:
            raise Refusal(Reason.BAD_INPUT, f"this server has several recipes; {choice}")
        raise Refusal(Reason.UNKNOWN_RECIPE, f"there is no recipe {name!r}; {choice}")

    def reload(self) -> Listing:
        """Starts what changed on disk, then swaps. A frame under way ends with the version that it began with."""
        with self.reloading:
            serving, errors = dict(self.listing.serving), {}
            folders = self._folders()
            for name, folder in folders.items():
                try:
                    recipe = Recipe.load(folder)
                    if name not in serving or serving[name].recipe.version != recipe.version:
                        serving[name] = self._start(recipe)
                except CoilsightError as error:
                    log.error("recipe %s did not load: %s", name, error)
                    errors[name] = str(error)
            self.listing = Listing({name: serving[name] for name in folders if name in serving}, errors)
            self._metrics.recipe.clear()
            for name, inspector in self.listing.serving.items():
                self._metrics.recipe.labels(name, inspector.recipe.version, inspector.engine_name).set(1)
                self._metrics.expect_recipe(name)
            return self.listing

    def _folders(self) -> dict[str, Path]:
        """A folder that was being served stays listed while it exists, so that losing its manifest is an error."""
        if (self._root / MANIFEST).exists():
            return {Recipe.name_of(self._root): self._root}
        folders = [
            folder
            for folder in sorted(self._root.glob("[!.]*/"))
            if (folder / MANIFEST).exists() or folder.name in self.listing.serving
        ]
        if not folders:
            raise RecipeError(f"{self._root} is neither a recipe nor a folder of recipes: `coilsight fit` writes one")
        return {folder.name: folder for folder in folders}
