"""What the engines that work on torch tensors share: fixed buffers for each batch size, pinned copies, and FAISS."""

import threading
from collections.abc import Callable, Collection, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import faiss
import torch
from numpy.typing import NDArray
from torch import Tensor

from coilsight.engines import GPU_BATCH_SIZES, SCORES, EngineOptions, Output, Outputs
from coilsight.engines.cuda_graph import CudaGraph, Launch, private_stream
from coilsight.frames.pixels import Pixels
from coilsight.inspection.tiling import stack
from coilsight.recipes.bank import flat_index
from coilsight.recipes.recipe import Recipe
from coilsight.recipes.stages import FEATURES, REFINE, STAGES, Stage

Tensors = dict[str, Tensor]
# Prepares consecutive stages to read their inputs from the tensors. Their outputs are among the tensors, at the latest,
# once the launch that it returns has been called.
Bind = Callable[[Sequence[Stage], Tensors], Launch]
MID_GRAY = 128  # what the buffers hold during the warm-up
FAISS_SCRATCH_BYTES = 2**28  # FAISS would reserve 1.5 GB for each engine; this holds a full batch's distances


class BoundEngine:
    def __init__(self, recipe: Recipe, bind: Bind, options: EngineOptions) -> None:
        self._gpu, self._tile = options.kind.gpu, recipe.manifest.tile
        self._stream = private_stream() if self._gpu else None
        self._enqueuing = threading.Lock()
        self._batches: dict[int, tuple[Tensors, list[Launch]]] = {}
        device = "cuda" if self._gpu else "cpu"
        search = _FaissSearch(recipe, options) if options.bank == "faiss" else None

        def ready(stages: Sequence[Stage], tensors: Tensors) -> Launch:
            if self._gpu:
                return CudaGraph(partial(bind, stages, tensors))
            launch = bind(stages, tensors)
            launch()
            return launch

        for size in GPU_BATCH_SIZES if self._gpu else (1,):
            with torch.cuda.stream(self._stream):
                tensors = {
                    "tiles": torch.full((size, *self._tile), MID_GRAY, dtype=torch.uint8, device=device),
                    "extents": torch.tensor([self._tile] * size, device=device),
                }
                if search:
                    launches = [ready([FEATURES], tensors), search.bind(tensors), ready([REFINE], tensors)]
                else:
                    launches = [ready(STAGES, tensors)]
            self._batches[size] = tensors, launches
        self.max_batch = max(self._batches)

    def run(self, tiles: Sequence[Pixels], outputs: Collection[Output] = SCORES) -> list[Outputs]:
        """Only the spots are copied to the host at once. The rest stays on the device until it is read."""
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
            kept = {name: tensors[name][:count].clone() for name in outputs if name != "spots"}
            spots = tensors["spots"][:count].to("cpu", torch.float32, non_blocking=True, copy=True)
            copied = self._stream.record_event() if self._stream else None
        if copied:
            copied.synchronize()
        return [
            Outputs({"spots": one}, {name: partial(_to_host, batch, at) for name, batch in kept.items()})
            for at, one in enumerate(spots.numpy())
        ]


def _to_host(batch: Tensor, at: int) -> NDArray[Any]:
    return (batch[at].float() if batch.is_floating_point() else batch[at]).cpu().numpy()


class _FaissSearch:
    """Takes and gives tensors where they lie, with no trip through the host."""

    def __init__(self, recipe: Recipe, options: EngineOptions) -> None:
        import_module("faiss.contrib.torch_utils")  # which teaches FAISS's indexes to take tensors
        self._index, self._neighbours, self._threads = (
            flat_index(recipe.bank()),
            recipe.manifest.neighbours,
            options.threads,
        )
        if options.kind.gpu:
            # These are not safe to share between threads, so each engine has its own, and uses them under its lock.
            self._resources = faiss.StandardGpuResources()
            self._resources.setTempMemory(FAISS_SCRATCH_BYTES)
            self._index = faiss.index_cpu_to_gpu(self._resources, 0, self._index)

    def bind(self, tensors: Tensors) -> Launch:
        features = tensors["features"]
        nearest = tensors["nearest"] = features.new_zeros((*features.shape[:2], self._neighbours), dtype=torch.long)

        def launch() -> None:
            faiss.omp_set_num_threads(self._threads)
            rows = self._index.search(tensors["features"].flatten(0, 1).float().contiguous(), self._neighbours)[1]
            # A NaN is answered with row -1, which would crash the GPU. The NaN itself still reaches the score.
            nearest.copy_(rows.clamp(min=0).view_as(nearest))

        return launch
