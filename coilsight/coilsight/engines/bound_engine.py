"""What the engines that work on torch tensors share: fixed buffers for each batch size, pinned copies, and FAISS."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from coilsight.engines import GPU_BATCH_SIZES, BankSearch, TileScores
from coilsight.errors import EngineError
from coilsight.frames.pixels import Pixels
from coilsight.inspection.tiling import Map, stack
from coilsight.recipes.bank import flat_index
from coilsight.recipes.recipe import Recipe
from coilsight.recipes.stages import FEATURES, REFINE, STAGES, Stage

Tensors = dict[str, Tensor]
Launch = Callable[[], object]
# Prepares consecutive stages to read their inputs from the tensors, and adds the last one's outputs to them.
# Whatever it returns queues that work on torch's current stream, each time that it is called.
Bind = Callable[[Sequence[Stage], Tensors], Launch]
WARM_UP_RUNS = 3


def require_cuda() -> None:
    if not torch.cuda.is_available():
        raise EngineError("torch finds no CUDA device")


class CudaGraph:
    """Replays what `launch` queues, at the cost of one launch."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch  # the graph points at its weights and buffers without keeping them alive
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(WARM_UP_RUNS):
                launch()
        side.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        # During a reload, other threads go on serving from the same GPU.
        with torch.cuda.graph(self._graph, stream=side, capture_error_mode="thread_local"):
            launch()

    def __call__(self) -> None:
        self._graph.replay()


class BoundEngine:
    def __init__(self, recipe: Recipe, bind: Bind, bank: BankSearch, gpu: bool) -> None:
        self._gpu, self._tile = gpu, recipe.manifest.tile
        self._stream = torch.cuda.Stream() if gpu else None
        if self._stream:
            self._stream.wait_stream(torch.cuda.current_stream())  # for the weights
        self._enqueuing = threading.Lock()
        self._batches: dict[int, tuple[Tensors, list[Launch]]] = {}
        device = "cuda" if gpu else "cpu"
        search = _FaissSearch(recipe, gpu) if bank == "faiss" else None
        for size in GPU_BATCH_SIZES if gpu else (1,):
            with torch.cuda.stream(self._stream):
                tensors = {
                    "tiles": torch.full((size, *self._tile), 128, dtype=torch.uint8, device=device),
                    "extents": torch.tensor([self._tile] * size, device=device),
                }
                if search:
                    launches = [bind([FEATURES], tensors), search.bind(tensors), bind([REFINE], tensors)]
                else:
                    launches = [bind(STAGES, tensors)]
            self._batches[size] = tensors, launches
        self.max_batch = max(self._batches)

    def run(self, tiles: Sequence[Pixels]) -> list[TileScores]:
        count = len(tiles)
        # torch hands a pinned buffer out again only once the copies queued from it have run.
        staged = torch.empty((count, *self._tile), dtype=torch.uint8, pin_memory=self._gpu)
        extents = torch.from_numpy(stack(tiles, self._tile, out=staged.numpy())[1])
        extents = extents.pin_memory() if self._gpu else extents
        tensors, launches = self._batches[min(size for size in self._batches if size >= count)]
        # Threads share the buffers. Each queues its whole batch on the one stream, and waits for it outside the lock.
        with self._enqueuing, torch.cuda.stream(self._stream):
            tensors["tiles"][:count].copy_(staged, non_blocking=True)
            tensors["extents"][:count].copy_(extents, non_blocking=True)
            for launch in launches:
                launch()
            maps = tensors["map"][:count].clone()
            spots = tensors["spots"][:count].to("cpu", torch.float32, non_blocking=True, copy=True)
            copied = self._stream.record_event() if self._stream else None
        if copied:
            copied.synchronize()
        return [TileScores(one, partial(_to_host, map_)) for one, map_ in zip(spots.numpy(), maps, strict=True)]


def _to_host(anomaly_map: Tensor) -> Map:
    return anomaly_map.float().cpu().numpy()


class _FaissSearch:
    """Takes and gives tensors where they lie, with no trip through the host."""

    def __init__(self, recipe: Recipe, gpu: bool) -> None:
        self._index = flat_index(recipe.bank(), gpu=gpu)
        self._neighbours = recipe.manifest.settings.bank.neighbours
        import faiss.contrib.torch_utils  # noqa: F401 (importing it teaches FAISS's indexes to take tensors)

    def bind(self, tensors: Tensors) -> Launch:
        features = tensors["features"]
        nearest = tensors["nearest"] = features.new_zeros((*features.shape[:2], self._neighbours), dtype=torch.long)

        def launch() -> None:
            rows = self._index.search(tensors["features"].flatten(0, 1).float().contiguous(), self._neighbours)[1]
            # A NaN is answered with row -1, which would crash the GPU. The NaN itself still reaches the score.
            nearest.copy_(rows.clamp(min=0).view_as(nearest))

        return launch
