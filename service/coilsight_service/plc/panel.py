"""The one state that the PLC sees, and what it may do. Nothing here reads as `ok` or `release` while in doubt."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import sqlalchemy as sql

from coilsight.errors import InputError
from coilsight.inspection.result import Verdict
from coilsight_service.core.access import Caller
from coilsight_service.core.chores import Chore
from coilsight_service.core.outcome import Answered, Outcome
from coilsight_service.core.pipeline import Pipeline
from coilsight_service.core.query import check_coil_id
from coilsight_service.line.coil import DECISIONS, CoilRun, Disposition
from coilsight_service.line.coils import End, Start
from coilsight_service.plc.signals import FAULTS, NO_POSITION, TEST_VALUE, Cause, Latch, State, short
from coilsight_service.storage.database import StoreError
from coilsight_service.storage.runs import Run
from coilsight_service.storage.tables import decisions, runs

BEAT_S = 0.1
INSPECTING_S = 3  # after the last frame. Then the line is taken to have stopped
STALE_S = 1.5  # a disposition that could not be read again for this long is not shown
MAX_EVENTS = 10_000  # waiting to be sent. The oldest give way
LATCHES = {Verdict.OK: Latch.OK, Verdict.DEFECT: Latch.DEFECT, Verdict.UNDECIDED: Latch.UNDECIDED}
Values = dict[str, Any]


class Panel:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self._lock, self._reading = pipeline, threading.Lock(), threading.Lock()
        self._heartbeat, self._frame_at, self._causes, self._behind = 0, -float(INSPECTING_S), Cause(0), False
        self._number = self._acknowledged = self._refused = 0
        self._latest, self._counts = dict.fromkeys(Latch, 0), dict.fromkeys(Latch, 0)
        self._defect: Values = {"DefectPositionMm": NO_POSITION, "DefectOffsetMm": NO_POSITION}
        # A run that ended before this is not shown, so that no restart brings an old release back.
        self._since, self._read_at = time.time(), -STALE_S
        self._ended: Run | None = None
        self._open: Run | None = None
        self._doubted_at = 0.0  # when a defect was last found in the run that has ended
        self.events: deque[tuple[str, Values]] | None = None  # kept only for a protocol that has events
        self.on_change: Callable[[], None] = lambda: None
        pipeline.sinks.append(self.note)
        pipeline.coils.listeners.append(self._run_changed)
        pipeline.coils.grader.listeners.append(self._graded)
        self._chore = Chore("plc", BEAT_S, self._read_runs)
        self._beating = asyncio.create_task(self._beat())

    def close(self) -> None:
        self._beating.cancel()
        self._chore.close()

    def keep_events(self) -> deque[tuple[str, Values]]:
        self.events = deque(maxlen=MAX_EVENTS)
        return self.events

    def note(self, outcome: Outcome) -> None:
        """A sink, so a verdict is here before its reply is sent. A refused frame is an undecided one."""
        if not outcome.is_the_lines:
            return
        answered = isinstance(outcome, Answered)
        latch = LATCHES[outcome.result.verdict] if isinstance(outcome, Answered) else Latch.UNDECIDED
        with self._lock:
            self._latch(latch)
            self._counts[latch] += 1
            self._refused += not answered
            self._frame_at = time.monotonic()
            if self._behind or self._causes & FAULTS:
                self._latest[Latch.UNDECIDED] = self._number
            if isinstance(outcome, Answered) and outcome.result.defects:
                self._note_defect(outcome)
        self.on_change()

    def values(self) -> tuple[Values, int]:
        """Each signal's, all of one moment; and the latest verdict's whole number."""
        ready, now, names = self.pipeline.ready, time.monotonic(), self.pipeline.line.grade_names
        with self._lock:
            faulty = bool(self._causes & FAULTS)
            unseen = (
                one for one in (Latch.DEFECT, Latch.UNDECIDED, Latch.OK) if self._latest[one] > self._acknowledged
            )
            latch, ended, under_way = next(unseen, Latch.NONE), self._ended or {}, self._open or {}
            sure = ready and not faulty and not self._causes & Cause.STORE and now < self._read_at + STALE_S
            decision = ended.get("decision") if sure and self._read_at > self._doubted_at else None
            working = State.INSPECTING if now < self._frame_at + INSPECTING_S else State.READY
            return {
                "Heartbeat": self._heartbeat % 2**16,
                "State": State.FAULT if faulty else working if ready else State.NOT_READY,
                "Verdict": Latch.UNDECIDED if latch is Latch.OK and (faulty or not ready) else latch,
                "Disposition": 1 + DECISIONS.index(decision) if decision else 0,
                "VerdictNumber": short(self._number),
                "RunNumber": short(ended.get("id", 0)),
                "Causes": self._causes,
                "Grade": 1 + names.index(ended["reached"]) if decision and ended["reached"] in names else 0,
                "TestValue": TEST_VALUE,
                **{f"{one.name.title()}Count": self._counts[one] % 2**32 for one in LATCHES.values()},
                "RefusedCount": self._refused % 2**32,
                **{"DefectKindNumber": 0, "DefectCamera": 0, "DefectKind": ""} | self._defect,
                "OpenRunNumber": short(under_way.get("id", 0)),
                "CoilId": ended.get("coil_id", ""),
                "OpenCoilId": under_way.get("coil_id", ""),
            }, self._number

    def acknowledge(self, number: int, shown: int | None = None) -> None:
        """Clears the verdicts up to the latest that had this short number, but none past the one that was `shown`."""
        with self._lock:
            shown = self._number if shown is None else shown
            if number:
                self._acknowledged = max(self._acknowledged, shown - (shown - number) % 0xFFFF)
        self.on_change()

    def start_coil(
        self, coil_id: str, width_mm: float, recipe: str, grade: str, pass_no: int, caller: Caller
    ) -> CoilRun:
        """Blocks. A PLC leaves a field out by giving it as empty or 0."""
        order = Start(width_mm=width_mm, recipe=recipe or None, grade=grade or None, pass_no=pass_no or None)
        return self.pipeline.start_coil(check_coil_id(coil_id), order, caller)

    def end_coil(self, coil_id: str, length_m: float, caller: Caller) -> CoilRun:
        """Blocks. Without an id, it ends the open run. Should that fail, the run before must not pass for this one."""
        try:
            coil_id, end = check_coil_id(coil_id) if coil_id else "", End(length_m=length_m)
            self._read_runs()
            if not (coil_id := coil_id or (self._open or {}).get("coil_id", "")):
                raise InputError("no coil is open")
            return self.pipeline.coils.end(coil_id, end, caller)
        except Exception:
            self.forget_run()
            raise

    def forget_run(self) -> None:
        with self._lock:
            self._since, self._ended = time.time(), None

    def _latch(self, latch: Latch) -> None:
        self._number += 1
        self._latest[latch] = self._number

    def _note_defect(self, outcome: Answered) -> None:
        result, line = outcome.result, self.pipeline.line
        worst, cameras = result.defects[0], [camera.name for camera in line.cameras]
        along_m = result.position_m if worst.position_m is None else worst.position_m
        self._defect = {
            "DefectPositionMm": _whole(along_m and 1000 * along_m),
            "DefectOffsetMm": _whole(worst.offset_mm),
            "DefectKindNumber": 1 + line.kinds.index(worst.kind) if worst.kind in line.kinds else 0,
            "DefectCamera": 1 + cameras.index(result.camera) if result.camera in cameras else 0,
            "DefectKind": worst.kind or "",
        }
        if self._ended and result.coil_id == self._ended["coil_id"] != (self._open or {}).get("coil_id"):
            self._doubted_at = time.monotonic()
        about = {"CoilId": result.coil_id or "", "VerdictNumber": short(self._number), "Score": worst.score}
        self._tell("DefectFound", self._defect | about)

    def _tell(self, event: str, fields: Values) -> None:
        if self.events is not None:
            self.events.append((event, fields))

    async def _beat(self) -> None:
        """On the event loop, so that it stops with that."""
        pipeline = self.pipeline
        while True:
            self._behind = bool(pipeline.watch.behind())
            causes = {
                Cause.ENGINE: pipeline.fault,
                Cause.CAMERA_BEHIND: self._behind and time.monotonic() < self._frame_at + INSPECTING_S,
                Cause.OTHER_SERVER: any(one["serving"] for one in pipeline.presence.others),
                Cause.STORE: pipeline.coils.recorder.error,
                Cause.WEBHOOK: pipeline.webhook and pipeline.webhook.error,
            }
            with self._lock:
                before, self._causes = self._causes, Cause(sum(cause for cause, holds in causes.items() if holds))
                # A fault may be over by the PLC's next poll, so its beginning is latched as a verdict.
                if self._causes & ~before & FAULTS:
                    self._latch(Latch.UNDECIDED)
                self._heartbeat += pipeline.ready
            pipeline.metrics.plc_fault.set(bool(self._causes & FAULTS))
            self.on_change()
            await asyncio.sleep(BEAT_S)

    def _read_runs(self) -> None:
        with self._reading:
            began, coils = time.monotonic(), self.pipeline.coils
            if self._doubted_at >= self._read_at:
                coils.recorder.flush()
                if coils.recorder.error:
                    raise StoreError(coils.recorder.error)
            graded = sql.select(runs, decisions.c.grade.label("reached"))
            graded = graded.outerjoin(decisions, decisions.c.id == runs.c.decision_id)
            last = graded.where(runs.c.ended_at >= self._since).order_by(runs.c.ended_at.desc(), runs.c.id.desc())
            started = sql.select(runs).where(runs.c.started_at.is_not(None)).order_by(runs.c.started_at.desc())
            with coils.database.reading() as connection:
                ended, latest = (connection.execute(query.limit(1)).first() for query in (last, started))
            with self._lock:
                self._ended = ended._asdict() if ended and ended.ended_at >= self._since else None
                self._open = latest._asdict() if latest and latest.ended_at is None else None
                self._read_at = began
        self.on_change()

    def _run_changed(self, run: Run) -> None:
        if run["ended_at"]:
            with self._lock:
                self._doubted_at = time.monotonic()
            self._tell(
                "CoilEnded", {"CoilId": run["coil_id"], "RunNumber": short(run["id"]), "LengthM": run["length_m"]}
            )
        with suppress(StoreError):
            self._read_runs()

    def _graded(self, run: Run, disposition: Disposition) -> None:
        with suppress(StoreError):
            self._read_runs()
        about = {"CoilId": run["coil_id"], "RunNumber": short(run["id"]), "GradeName": disposition.grade or ""}
        decision = {"Disposition": 1 + DECISIONS.index(disposition.decision), "Reasons": "\n".join(disposition.reasons)}
        self._tell("ResultReady", about | decision)
        self.on_change()


def _whole(millimetres: float | None) -> int:
    return NO_POSITION if millimetres is None or abs(millimetres) >= -NO_POSITION - 1 else round(millimetres)
