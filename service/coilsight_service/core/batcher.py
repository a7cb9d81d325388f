"""Feeds the engine with whatever tiles are waiting, taking from each client in turn."""

import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field

from coilsight.engines import Engine, Output, Outputs
from coilsight.frames.pixels import Pixels
from coilsight_service.core.metrics import Metrics

GPU_FEEDERS = 2  # one thread stages the next batch while the other's is computed
RUNS_TO_SPARE = 2  # the frame's own run, and outlining it
MAX_SPARED_S = 0.5  # a longer run was a hiccup, and says nothing of the next


@dataclass(eq=False)
class Job:
    """One frame's tiles. At most one of the callbacks is called, once, on an engine thread."""

    engine: Engine
    tiles: Sequence[Pixels]
    asked: Collection[Output]  # the same for all jobs of one engine
    wanted: Callable[[float], bool]  # whether it still would be, that many seconds from now
    on_scored: Callable[["Job"], object]
    on_error: Callable[[Exception], object]
    outputs: dict[int, Outputs] = field(default_factory=dict)
    taken: int = 0
    failed: bool = False
    engine_s: float = 0.0


class Batcher:
    """Never waits for a batch to fill: batches grow by themselves when the engine is the bottleneck."""

    def __init__(self, gpu: bool, metrics: Metrics) -> None:
        self._metrics, feeders = metrics, GPU_FEEDERS if gpu else 1
        self._queues: dict[Hashable, deque[Job]] = {}  # in the order of their turns
        self._changed = threading.Condition()
        self._closed, self._last_run_s = False, 0.0
        self._busy_since: list[float | None] = [None] * feeders
        for feeder in range(feeders):
            threading.Thread(target=self._work, args=(feeder,), name=f"engine-{feeder}", daemon=True).start()

    def submit(self, client: Hashable, job: Job) -> None:
        with self._changed:
            self._queues.setdefault(client, deque()).append(job)
            self._changed.notify()

    def longest_run_s(self) -> float:
        """For how long the engine has been working on its oldest batch."""
        return max((time.monotonic() - since for since in self._busy_since if since is not None), default=0.0)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _work(self, feeder: int) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queues or self._closed)
                if self._closed:
                    return
                batch = self._take()
            if batch:
                self._run(feeder, batch)
            del batch  # or an idle feeder would keep a replaced recipe's engine in memory

    def _take(self) -> list[tuple[Job, int]]:
        batch: list[tuple[Job, int]] = []
        turns = deque(self._queues)
        while turns and not (batch and len(batch) == batch[0][0].engine.max_batch):
            client = turns.popleft()
            job = self._queues[client][0]
            if batch and job.engine is not batch[0][0].engine:
                continue
            queue = self._queues.pop(client)
            # Under overload the oldest frame is about to expire, and working on it would only make the next one late.
            others_wait = len(queue) > 1 or bool(self._queues)
            live = not job.failed and job.wanted(RUNS_TO_SPARE * self._last_run_s * others_wait)
            if live:
                batch.append((job, job.taken))
                job.taken += 1
            if not live or job.taken == len(job.tiles):
                queue.popleft()
            if queue:
                self._queues[client] = queue
                turns.append(client)
        return batch

    def _run(self, feeder: int, batch: list[tuple[Job, int]]) -> None:
        self._metrics.batch_size.observe(len(batch))
        jobs = dict.fromkeys(job for job, _ in batch)
        self._busy_since[feeder] = started = time.monotonic()
        try:
            scored = list(
                zip(
                    batch,
                    batch[0][0].engine.run([job.tiles[index] for job, index in batch], batch[0][0].asked),
                    strict=True,
                )
            )
        except Exception as error:
            with self._changed:
                failing = [job for job in jobs if not job.failed]
                for job in failing:
                    job.failed = True
            for job in failing:
                job.on_error(error)
            return
        finally:
            self._busy_since[feeder] = None
        self._last_run_s = min(time.monotonic() - started, MAX_SPARED_S)
        with self._changed:
            for (job, index), outputs in scored:
                job.outputs[index] = outputs
            for job in jobs:
                job.engine_s += time.monotonic() - started
            complete = [job for job in jobs if len(job.outputs) == len(job.tiles)]
        for job in complete:
            job.on_scored(job)
