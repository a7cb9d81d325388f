"""A frame's one way through the server, whichever protocol brought it."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cv2

from coilsight.engines import default_engine, engine_kind
from coilsight.frames.frame import Frame, origin_of
from coilsight.frames.pixels import ImageFile, Pixels, RawImage
from coilsight.inspection.inspector import Inspector, Plan
from coilsight.inspection.result import Result
from coilsight_service.core.admission import Admission, Ticket
from coilsight_service.core.batcher import Batcher, Job
from coilsight_service.core.catalog import Catalog
from coilsight_service.core.metrics import Metrics
from coilsight_service.core.query import Query
from coilsight_service.core.refusals import Reason, Refusal
from coilsight_service.line.cameras import Cameras
from coilsight_service.settings import ServerSettings
from coilsight_service.storage.recorder import Recorder
from coilsight_service.storage.records import Record
from coilsight_service.storage.store import CoilStore

log = logging.getLogger(__name__)

Encode = Callable[[Pixels, Result], Any]


@dataclass(frozen=True)
class Passage:
    """A frame on its way. `encode` makes the protocol's reply from the result, off the event loop."""

    query: Query
    image: ImageFile | RawImage
    inspector: Inspector
    client: Hashable
    encode: Encode
    with_map: bool
    arrived: float
    deadline: float
    reply: asyncio.Future[Any]


class Pipeline:
    """Decodes in a pool, scores in batches, and outlines in the pool again. The event loop touches no pixels."""

    def __init__(self, settings: ServerSettings) -> None:
        self.settings, self.metrics = settings, Metrics()
        engine = settings.engine or default_engine()
        self.catalog = Catalog(settings.recipes, partial(Inspector, engine=engine, bank=settings.bank), self.metrics)
        self.admission = Admission(settings.queue_size)
        self.metrics.queue_capacity.set(settings.queue_size)
        self.metrics.queue_depth.set_function(lambda: self.admission.capacity - self.admission.free)
        self.cameras = Cameras()
        self.metrics.registry.register(self.cameras)
        self.recorder = Recorder(CoilStore(settings.database, settings.keep_crops), self.metrics)
        self.accepting = False
        self._loop = asyncio.get_running_loop()
        self._batcher = Batcher(engine_kind(engine).lanes, self.metrics)
        cv2.setNumThreads(1)  # frames run side by side already, and OpenCV's own threads would spin between them
        self._pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1) + 1, "pixels")

    @property
    def hung(self) -> bool:
        return self._batcher.longest_run_s() > self.settings.hang_s

    @property
    def ready(self) -> bool:
        return self.accepting and not self.hung

    async def accept(
        self, query: Query, data: bytes, client: Hashable, encode: Encode, *, wait: bool = False, with_map: bool = False
    ) -> asyncio.Future[Any]:
        """Takes a frame into the queue or raises. The future ends by the deadline, with the reply or an error.

        With `wait`, a full queue holds the caller back instead of refusing it.
        """
        arrived = time.monotonic()
        if not self.accepting:
            raise Refusal(Reason.NOT_READY, "the server is starting or stopping: send the frame again")
        inspector, image = self.catalog.get(query.recipe), query.open(data, self.settings.max_pixels)
        size = max(image.width * image.height, len(data))
        ticket = await self.admission.wait(client, size) if wait else self.admission.take(client, size)

        deadline = arrived + self.deadline_s(query)
        passage = Passage(
            query, image, inspector, client, encode, with_map, arrived, deadline, self._loop.create_future()
        )
        timer = self._loop.call_later(deadline - time.monotonic(), self._expire, passage)
        passage.reply.add_done_callback(partial(self._release, ticket, timer))
        self._in_pool(passage, self._decode)
        return passage.reply

    def deadline_s(self, query: Query) -> float:
        return (query.deadline_ms or self.settings.deadline_ms) / 1000

    def refuse(self, error: Exception) -> Refusal:
        """Counts a frame that gets no verdict, and says why in terms fit for its client."""
        refusal = Refusal.of(error)
        self.metrics.rejections.labels(refusal.reason.label).inc()
        if refusal.reason is Reason.FAILED:
            log.error("a frame failed", exc_info=error)
        return refusal

    def close(self) -> None:
        self._batcher.close()
        self._pool.shutdown(cancel_futures=True)
        self.recorder.close()

    def _in_pool(self, passage: Passage, stage: Callable[..., None], *arguments: object) -> None:
        def run() -> None:
            try:
                if self._wanted(passage):
                    stage(passage, *arguments)
            except Exception as error:
                self._fail(passage, error)

        self._pool.submit(run)

    def _decode(self, passage: Passage) -> None:
        started = time.monotonic()
        frame = Frame(passage.image.decode(passage.query.bit_depth), **origin_of(passage.query))
        plan = passage.inspector.plan(frame)
        decode_s = time.monotonic() - started
        job = Job(
            passage.inspector.engine,
            plan.tiles,
            wanted=partial(self._wanted, passage),
            on_scored=partial(self._in_pool, passage, self._conclude, plan, decode_s),
            on_error=partial(self._fail, passage),
        )
        if plan.tiles:
            self._batcher.submit(passage.client, job)
        else:
            self._conclude(passage, plan, decode_s, job)

    def _conclude(self, passage: Passage, plan: Plan, decode_s: float, job: Job) -> None:
        started = time.monotonic()
        scores = [job.scores[index] for index in range(len(plan.tiles))]
        inspector, query, pixels = passage.inspector, passage.query, plan.frame.pixels
        # The coil keeps every defect, however few the reply lists.
        listed = None if query.coil_id else query.max_defects
        result = inspector.conclude(plan, scores, max_defects=listed, with_map=passage.with_map)
        result = self.cameras.review(inspector, plan, result)
        if query.coil_id:
            self.recorder.add(Record.of(pixels, result, inspector.scale))
        if len(result.defects) > query.max_defects:
            result = replace(result, defects=result.defects[: query.max_defects])
        ended = time.monotonic()
        result.note_times(
            decode=decode_s,
            queue=max(0.0, started - passage.arrived - decode_s - job.engine_s),
            engine=job.engine_s,
            defects=ended - started,
            total=ended - passage.arrived,
        )
        self._loop.call_soon_threadsafe(self._answer, passage, result, passage.encode(pixels, result))

    def _answer(self, passage: Passage, result: Result, reply: object) -> None:
        if self._wanted(passage):
            self.metrics.count(result)
            passage.reply.set_result(reply)

    def _fail(self, passage: Passage, error: Exception) -> None:
        def fail() -> None:
            if not passage.reply.done():
                passage.reply.set_exception(error)

        self._loop.call_soon_threadsafe(fail)

    def _expire(self, passage: Passage) -> None:
        limit_ms = 1000 * self.deadline_s(passage.query)
        self._fail(passage, Refusal(Reason.DEADLINE, f"no verdict within the deadline of {limit_ms:g} ms"))

    def _release(self, ticket: Ticket, timer: asyncio.TimerHandle, _: object) -> None:
        timer.cancel()
        self.admission.give_back(ticket)

    @staticmethod
    def _wanted(passage: Passage) -> bool:
        return not passage.reply.done() and time.monotonic() < passage.deadline
