"""A frame's one way through the server, whichever protocol brought it."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import cv2

from coilsight.cpus import usable_cpus
from coilsight.engines import engine_kind, gpu_install
from coilsight.frames.files import ImageFile
from coilsight.frames.frame import Frame, Origin, origin_of
from coilsight.frames.pixels import Pixels
from coilsight.frames.raw import RawImage
from coilsight.inspection.inspector import NOT_FINITE, Inspector, Plan
from coilsight.inspection.result import Result
from coilsight_service.core.access import Caller
from coilsight_service.core.admission import Admission, Ticket
from coilsight_service.core.batcher import Batcher, Job
from coilsight_service.core.catalog import Catalog
from coilsight_service.core.engine_health import EngineHealth
from coilsight_service.core.metrics import Metrics
from coilsight_service.core.outcome import Answered, Outcome, Refused, Sink
from coilsight_service.core.query import Query
from coilsight_service.core.refusals import Reason, Refusal
from coilsight_service.learning.switching import Switching
from coilsight_service.learning.teaching import Teaching
from coilsight_service.line.cameras import Cameras
from coilsight_service.line.coil import CoilRun
from coilsight_service.line.coils import Coils, Start
from coilsight_service.line.config import Line
from coilsight_service.line.fingerprints import picture_hash
from coilsight_service.line.started import StartedRuns
from coilsight_service.line.watch import Watch
from coilsight_service.mes.webhook import Webhook, read_signer
from coilsight_service.settings import ServerSettings
from coilsight_service.storage.presence import Presence

log = logging.getLogger(__name__)

MAX_PIXEL_THREADS = 8  # more would only wait for the interpreter's lock
LIGHT_SIDE_PX = 2048  # up to this size, a raw frame holds the event loop for about a millisecond at most
UNKNOWN = Origin()

Encode = Callable[[Pixels, Result], Any]


@dataclass(frozen=True, eq=False)
class Passage:
    """A frame on its way. `encode` makes the protocol's reply from the result."""

    query: Query
    image: ImageFile | RawImage
    inspector: Inspector
    client: Hashable
    encode: Encode
    trial: bool  # a person's, from the console: it gets a map, and is no frame of the line's
    mirrored: bool
    arrived: float
    deadline: float
    reply: asyncio.Future[Any]
    _open: threading.Lock = field(default_factory=threading.Lock)

    def wanted(self, after_s: float = 0) -> bool:
        return not self.reply.done() and time.monotonic() + after_s < self.deadline

    def settle(self) -> bool:
        """True for the first caller only, so that a result and an expiry that race give one outcome."""
        return self._open.acquire(blocking=False)


class Pipeline:
    """Plans a frame, scores it in a batch, concludes, and reports. Decoding a file and outlining go to a pool."""

    def __init__(self, settings: ServerSettings) -> None:
        self.settings, self.metrics = settings, Metrics()
        self.line = Line.read(settings.line) if settings.line else Line()
        signer = read_signer(settings.webhook_secret_file) if settings.webhook_secret_file else None
        threads = settings.threads or usable_cpus()
        start = partial(Inspector, engine=settings.engine, bank=settings.bank, threads=threads)
        self.catalog = Catalog(settings.recipes, start, self.metrics)
        self.admission = Admission(settings.queue_size)
        self.metrics.queue_capacity.set(settings.queue_size)
        self.metrics.queue_depth.set_function(lambda: self.admission.capacity - self.admission.free)
        self.cameras = Cameras()
        self.metrics.registry.register(self.cameras)
        self._passages: set[Passage] = set()
        self._uploads: set[asyncio.Timeout] = set()
        self.accepting, self.watch = False, Watch(self.line)
        self.presence = Presence(plc=settings.has_plc, webhook=bool(signer), cameras=self.watch.summary)
        self.coils = Coils(settings, self.line, self.metrics, self.presence, self.answered_to)
        database = self.coils.database
        self.webhook = Webhook(settings.webhook_url or "", signer, database, self.metrics) if signer else None
        self._switching = Switching(database, self.catalog, lambda: self.accepting)
        self.teaching = Teaching(database, self.catalog, self._switching, self.presence)
        self._started = StartedRuns(database, self.line)
        self.sinks: list[Sink] = [self.metrics.count, self.coils.recorder.add, self.watch.note]
        self._loop, self._health = asyncio.get_running_loop(), EngineHealth()
        self._loop_thread = threading.get_ident()
        self._batcher = Batcher(engine_kind(settings.engine).gpu if settings.engine else gpu_install(), self.metrics)
        cv2.setNumThreads(1)  # frames run side by side already, and OpenCV's own threads would spin between them
        self._pool = ThreadPoolExecutor(min(MAX_PIXEL_THREADS, threads) + 1, "pixels")

    @property
    def fault(self) -> str | None:
        """What is wrong that only a restart can fix."""
        if self._batcher.longest_run_s() > self.settings.hang_s:
            return "the engine hangs"
        failing = (name for name, one in self.catalog.listing.serving.items() if self._health.keeps_failing(one.engine))
        return next((f"the engine of {name} keeps failing" for name in failing), None)

    @property
    def ready(self) -> bool:
        return self.accepting and not self.fault

    def answered_to(self) -> float:
        """Every frame that came before this time has had its outcome."""
        now = time.monotonic()
        return time.time() - now + min((passage.arrived for passage in list(self._passages)), default=now)

    def unknown_kinds(self) -> list[str]:
        """Those that a grade limits and no recipe names. Where no recipe names any, every defect counts anyway."""
        served = self.catalog.listing.serving.values()
        known = {kind.casefold() for one in served if one.kinds for kind in one.kinds.spec.names}
        limited = {kind for limit in self.line.limits for kind in limit.kinds or ()}
        return sorted(kind for kind in limited if known and kind.casefold() not in {*known, "unknown"})

    async def accept(
        self, query: Query, data: bytes, client: Hashable, encode: Encode, *, wait: bool = False, trial: bool = False
    ) -> asyncio.Future[Any]:
        """Takes a frame into the queue or raises. The future ends by the deadline, with the reply or an error.

        With `wait`, a full queue holds the caller back instead of refusing it.
        """
        arrived = time.monotonic()
        self._check_accepting()
        deadline, mirrored = arrived + self.deadline_s(query), self.line.is_mirrored(query.camera)
        query = await self._started.complete(query, deadline)
        inspector, image = self.catalog.get(query.recipe, query.coil_id), query.open(data, self.settings.max_pixels)
        size = max(image.width * image.height, len(data))
        try:
            ticket = await self.admission.wait(client, size, deadline) if wait else self.admission.take(client, size)
        except TimeoutError:
            raise self._too_late(query) from None

        reply = self._loop.create_future()
        passage = Passage(query, image, inspector, client, encode, trial, mirrored, arrived, deadline, reply)
        self._passages.add(passage)
        timer = self._loop.call_later(deadline - time.monotonic(), self._expire, passage)
        passage.reply.add_done_callback(partial(self._release, passage, ticket, timer))
        self._step(passage, self._decode, light=_is_light(image))
        return passage.reply

    def check_room(self, client: Hashable) -> None:
        """Refuses a frame before it is read, where it would be refused after."""
        self._check_accepting()
        self.admission.check_room(client)

    @asynccontextmanager
    async def uploading(self) -> AsyncIterator[asyncio.Timeout]:
        """Limits the time that a frame may take to come in. An upload holds no place in the queue."""
        try:
            async with asyncio.timeout(self.settings.deadline_ms / 1000) as limit:
                self._uploads.add(limit)
                try:
                    yield limit
                finally:
                    self._uploads.remove(limit)
        except TimeoutError:
            self._check_accepting()
            raise Refusal(Reason.SLOW_UPLOAD, "the upload stalled, or took longer than the server's deadline") from None

    def start_coil(self, coil_id: str, order: Start, caller: Caller) -> CoilRun:
        """Blocks. A recipe that is not served is refused now, and not with each of the coil's frames."""
        if order.recipe:
            self.catalog.get(order.recipe)
        return self.coils.start(coil_id, order, caller)

    def review(self, defect: int, kind: str | None, caller: Caller) -> None:
        """Blocks. Which kinds are harmless is for the recipes to say."""
        harmless = {
            name: one.kinds.spec.harmless if one.kinds else () for name, one in self.catalog.listing.serving.items()
        }
        self.coils.recorder.flush()
        self.coils.grader.grade_now(self.coils.defects.review(defect, kind, harmless, caller.key))

    async def drain(self) -> None:
        """Takes no more frames, and answers those that it has. One that outlasts the server's deadline is refused."""
        self.accepting = False
        for upload in self._uploads:
            if not upload.expired():
                upload.reschedule(0)
        if self._passages:
            await asyncio.wait([passage.reply for passage in self._passages], timeout=self.settings.deadline_ms / 1000)
        for passage in list(self._passages):
            self._fail(passage, _not_ready())

    def deadline_s(self, query: Query) -> float:
        return (query.deadline_ms or self.settings.deadline_ms) / 1000

    def refuse(self, error: Exception, origin: Origin = UNKNOWN) -> Refusal:
        """Reports a frame that gets no verdict, if that has not been done, and says why in terms fit for its client."""
        refusal = Refusal.of(error)
        if not refusal.reported:
            refusal.reported = True
            if refusal.reason is Reason.FAILED:
                log.error("a frame failed", exc_info=error)
            self._report(Refused(refusal, origin))
        return refusal

    def close(self) -> None:
        self._batcher.close()
        self._pool.shutdown(cancel_futures=True)
        self._started.close()
        self.teaching.close()
        self._switching.chore.close()
        if self.webhook:
            self.webhook.close()
        self.coils.close()

    def _check_accepting(self) -> None:
        if not self.accepting:
            raise _not_ready()

    def _step(self, passage: Passage, stage: Callable[..., None], *arguments: object, light: bool) -> None:
        """Light work is done here on the event loop, since handing it to a thread would cost more than doing it."""
        if not light:
            self._pool.submit(self._step, passage, stage, *arguments, light=True)
            return
        try:
            if passage.wanted():
                stage(passage, *arguments)
        except Exception as error:
            self._fail(passage, error)

    def _decode(self, passage: Passage) -> None:
        started = time.monotonic()
        frame = Frame(passage.image.decode(passage.query.bit_depth), **origin_of(passage.query))
        margins = passage.inspector.margins(frame, self.line.wander_mm, passage.mirrored)
        has_edge = any(margin.may_be_dark > 0 for margin in margins)
        light = not has_edge or threading.get_ident() != self._loop_thread
        self._step(passage, self._plan, frame, time.monotonic() - started, light=light)

    def _plan(self, passage: Passage, frame: Frame, decode_s: float) -> None:
        started = time.monotonic()
        plan = passage.inspector.plan(frame, self.line.wander_mm, passage.mirrored)
        decode_s += time.monotonic() - started
        job = Job(
            passage.inspector.engine,
            plan.tiles,
            passage.inspector.outputs,
            wanted=passage.wanted,
            on_scored=partial(self._on_loop, self._scored, passage, plan, decode_s),
            on_error=partial(self._engine_failed, passage),
        )
        if plan.tiles:
            self._batcher.submit(passage.client, job)
        else:
            self._conclude(passage, plan, decode_s, job)

    def _scored(self, passage: Passage, plan: Plan, decode_s: float, job: Job) -> None:
        draws = passage.trial or passage.query.mask == "png" or passage.inspector.may_alarm(plan, job.outputs.values())
        self._step(passage, self._conclude, plan, decode_s, job, light=_is_light(passage.image) and not draws)

    def _conclude(self, passage: Passage, plan: Plan, decode_s: float, job: Job) -> None:
        started = time.monotonic()
        outputs = [job.outputs[index] for index in range(len(plan.tiles))]
        inspector, query = passage.inspector, passage.query
        # The coil keeps every defect, however few the reply lists.
        listed = None if query.coil_id else query.max_defects
        located = inspector.locate(plan, outputs, max_defects=listed, with_map=passage.trial)
        if outputs:
            self._health.note(job.engine, worked=NOT_FINITE not in located.objections)
        picture = picture_hash(plan.frame.pixels) if query.camera and plan.tiles else None
        objections = () if passage.trial else self.cameras.review(inspector, plan, located.found, picture)
        result = inspector.conclude(plan, located, objections)
        ended = time.monotonic()
        result.note_times(
            decode=decode_s,
            queue=max(0.0, started - passage.arrived - decode_s - job.engine_s),
            engine=job.engine_s,
            defects=ended - started,
            total=ended - passage.arrived,
        )
        shown = result
        if max(len(result.defects), len(result.harmless)) > query.max_defects:
            shown = replace(
                result, defects=result.defects[: query.max_defects], harmless=result.harmless[: query.max_defects]
            )
        reply = passage.encode(plan.frame.pixels, shown)
        if passage.wanted() and passage.settle():
            if not passage.trial:
                self._report(Answered(result, plan, time.time() - (time.monotonic() - passage.arrived), picture))
            self._on_loop(_unless_done, passage.reply, passage.reply.set_result, reply)

    def _engine_failed(self, passage: Passage, error: Exception) -> None:
        self._health.note(passage.inspector.engine, worked=False)
        self._fail(passage, error)

    def _fail(self, passage: Passage, error: Exception) -> None:
        if not passage.reply.done() and passage.settle():
            refusal = Refusal.of(error) if passage.trial else self.refuse(error, Origin(**origin_of(passage.query)))
            self._on_loop(_unless_done, passage.reply, passage.reply.set_exception, refusal)

    def _on_loop(self, work: Callable[..., None], *arguments: object) -> None:
        if threading.get_ident() == self._loop_thread:
            work(*arguments)
        else:
            self._loop.call_soon_threadsafe(work, *arguments)

    def _report(self, outcome: Outcome) -> None:
        for sink in self.sinks:
            try:
                sink(outcome)
            except Exception:  # the frame is settled, and must still reach the other sinks and its client
                log.exception("a frame's outcome was not passed on")

    def _expire(self, passage: Passage) -> None:
        self._fail(passage, self._too_late(passage.query))

    def _too_late(self, query: Query) -> Refusal:
        return Refusal(Reason.DEADLINE, f"no verdict within the deadline of {1000 * self.deadline_s(query):g} ms")

    def _release(self, passage: Passage, ticket: Ticket, timer: asyncio.TimerHandle, _: object) -> None:
        if passage.reply.cancelled() and not passage.trial and passage.settle():
            gone = Refusal(Reason.WITHDRAWN, "its client stopped waiting for the verdict")
            self.refuse(gone, Origin(**origin_of(passage.query)))
        self._passages.remove(passage)
        timer.cancel()
        self.admission.give_back(ticket)


def _not_ready() -> Refusal:
    return Refusal(Reason.NOT_READY, "the server is starting or stopping: send the frame again")


def _is_light(image: ImageFile | RawImage) -> bool:
    """Such a frame needs no decoding, and its edges and exposure are read from a few of its rows."""
    small = max(image.width, image.height) <= LIGHT_SIDE_PX
    return small and isinstance(image, RawImage) and image.pixel_format == "Mono8"


def _unless_done(reply: asyncio.Future[Any], finish: Callable[[Any], None], value: object) -> None:
    """A client may have withdrawn its frame meanwhile."""
    if not reply.done():
        finish(value)
