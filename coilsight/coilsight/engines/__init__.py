"""What runs a recipe's networks. An engine's libraries are imported only when it is started."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module, metadata
from typing import TYPE_CHECKING, Literal, Protocol

from coilsight.errors import CoilsightError, EngineError, InputError
from coilsight.extras import needs
from coilsight.frames.pixels import Pixels
from coilsight.inspection.tiling import Map

if TYPE_CHECKING:
    from coilsight.recipes.recipe import Recipe

BankSearch = Literal["graph", "faiss"]
GPU_BATCH_SIZES = (1, 2, 4, 8)


@dataclass(frozen=True)
class TileScores:
    spots: Map  # [H/8, W/8]: the highest decides
    fetch_map: Callable[[], Map]  # [H/2, W/2]: stays on the device unless a defect needs its outline


class Engine(Protocol):
    max_batch: int

    def run(self, tiles: Sequence[Pixels]) -> list[TileScores]:
        """Scores up to `max_batch` tiles, none larger than the recipe's. Safe to call from several threads."""


@dataclass(frozen=True)
class EngineKind:
    module: str  # has start(recipe, bank, gpu)
    extra: str
    gpu: bool

    @property
    def lanes(self) -> int:
        """Threads that feed it. On a GPU, one stages the next batch while the other's is computed."""
        return 2 if self.gpu else 1


ENGINES = {
    "onnx-cpu": EngineKind("onnx_cpu", "cpu", gpu=False),
    "onnx-cuda": EngineKind("onnx_cuda", "gpu", gpu=True),
    "tensorrt": EngineKind("tensorrt_engine", "gpu,tensorrt", gpu=True),
    "torch": EngineKind("torch_engine", "gpu", gpu=True),
    "torch-cpu": EngineKind("torch_engine", "cpu,train", gpu=False),
}


def default_engine() -> str:
    """Goes by what is installed, not by what works, so that a failed GPU is an error and never a slow server."""
    return "torch" if any(metadata.distributions(name="onnxruntime-gpu")) else "onnx-cpu"


def engine_kind(name: str) -> EngineKind:
    if name not in ENGINES:
        raise InputError(f"there is no engine {name!r}; choose from {', '.join(ENGINES)}")
    return ENGINES[name]


def start_engine(name: str, recipe: "Recipe", bank: BankSearch) -> Engine:
    kind = engine_kind(name)
    try:
        with needs(kind.extra):
            engine: Engine = import_module(f"coilsight.engines.{kind.module}").start(recipe, bank, kind.gpu)
    except Exception as error:
        if isinstance(error, CoilsightError) and not isinstance(error, EngineError):
            raise
        mend = "; mend the GPU, or name a CPU engine with --engine onnx-cpu" if kind.gpu else ""
        raise EngineError(f"the {name} engine cannot run {recipe.name}: {error}{mend}") from error
    return engine
