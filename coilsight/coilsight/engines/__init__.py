"""What runs a recipe's networks. An engine is a runtime, a device and a precision.

An engine's libraries are imported only when it is started.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from importlib import import_module, metadata
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, Protocol

import cv2
from numpy.typing import NDArray

from coilsight.errors import CoilsightError, EngineError, InputError
from coilsight.extras import needs
from coilsight.frames.pixels import Pixels

if TYPE_CHECKING:
    from coilsight.recipes.manifest import Precision
    from coilsight.recipes.recipe import Recipe

BankSearch = Literal["graph", "faiss"]
GPU_BATCH_SIZES = (1, 2, 4, 8)
AVX512_VNNI = 23  # OpenCV's number for that feature of a CPU, which its Python module has no name for

# What an engine can give for a tile:
#   spots [H/8, W/8]: the scores, of which the highest decides
#   map [H/2, W/2]: what defects are outlined on
#   features [N, D]: a vector for each patch
#   nearest [N, neighbours]: each patch's nearest rows of the bank
Output = Literal["spots", "map", "features", "nearest"]
SCORES: tuple[Output, ...] = ("spots", "map")


class Outputs(dict[Output, NDArray[Any]]):
    """One tile's arrays. Most frames need no map, so an engine may leave an array to be made when it is first read."""

    def __init__(self, ready: dict[Output, NDArray[Any]], later: dict[Output, Callable[[], NDArray[Any]]]) -> None:
        super().__init__(ready)
        self._later = later

    def __missing__(self, name: Output) -> NDArray[Any]:
        return self.setdefault(name, self._later[name]())


class Engine(Protocol):
    max_batch: int

    def run(self, tiles: Sequence[Pixels], outputs: Collection[Output] = SCORES) -> list[Outputs]:
        """Takes up to `max_batch` tiles, none larger than the recipe's. Safe to call from several threads."""


@dataclass(frozen=True)
class EngineKind:
    runtime: str  # a module of this package, with start(recipe, options)
    gpu: bool
    precision: "Precision"
    extra: str  # what to install for it

    def module(self) -> ModuleType:
        with needs(self.extra):
            return import_module(f"coilsight.engines.{self.runtime}")


@dataclass(frozen=True)
class EngineOptions:
    kind: EngineKind
    bank: BankSearch
    threads: int


ENGINES = {
    "openvino-int8": EngineKind("openvino_cpu", gpu=False, precision="int8", extra="cpu"),
    "onnx-int8": EngineKind("onnx_cpu", gpu=False, precision="int8", extra="cpu"),
    "onnx-cpu": EngineKind("onnx_cpu", gpu=False, precision="float", extra="cpu"),
    "onnx-cuda": EngineKind("onnx_cuda", gpu=True, precision="float", extra="gpu"),
    "tensorrt": EngineKind("tensorrt_engine", gpu=True, precision="float", extra="gpu,tensorrt"),
    "torch": EngineKind("torch_engine", gpu=True, precision="float", extra="gpu"),
    "torch-cpu": EngineKind("torch_engine", gpu=False, precision="float", extra="cpu,train"),
}


def gpu_install() -> bool:
    return any(metadata.distributions(name="onnxruntime-gpu"))


def fastest_on_cpu(precisions: Collection["Precision"]) -> str:
    """The fastest on this CPU. OpenVINO wins with AVX-512's 8-bit instructions, and onnxruntime without them."""
    if "int8" not in precisions:
        return "onnx-cpu"
    return "openvino-int8" if cv2.checkHardwareSupport(AVX512_VNNI) else "onnx-int8"


def default_engine(recipe: "Recipe") -> str:
    """Goes by what is installed, not by what works, so that a failed GPU is an error and never a slow server."""
    return "torch" if gpu_install() else fastest_on_cpu(recipe.manifest.thresholds)


def engine_kind(name: str) -> EngineKind:
    if name not in ENGINES:
        raise InputError(f"there is no engine {name!r}; choose from {', '.join(ENGINES)}")
    return ENGINES[name]


def start_engine(name: str, recipe: "Recipe", bank: BankSearch, threads: int) -> Engine:
    kind, on_cpu = engine_kind(name), fastest_on_cpu(recipe.manifest.thresholds)
    if kind.precision not in recipe.manifest.thresholds:
        raise EngineError(f"{recipe.name} has no {kind.precision} bank: use --engine {on_cpu}, or fit it again")
    try:
        with needs(kind.extra):
            engine: Engine = kind.module().start(recipe, EngineOptions(kind, bank, threads))
    except Exception as error:
        if isinstance(error, CoilsightError) and not isinstance(error, EngineError):
            raise
        fix = f"; fix the GPU, or name a CPU engine with --engine {on_cpu}" if kind.gpu else ""
        raise EngineError(f"the {name} engine cannot run {recipe.name}: {error}{fix}") from error
    return engine
