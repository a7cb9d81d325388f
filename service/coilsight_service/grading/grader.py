"""Grades runs when they are due, once every server has written what it had of them, and lets a person overrule."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Annotated, Any, Literal

import sqlalchemy as sql
from pydantic import Field, StringConstraints

from coilsight.errors import InputError
from coilsight.recipes.settings import Strict
from coilsight_service.core.chores import Chore
from coilsight_service.core.metrics import Metrics
from coilsight_service.core.query import NO_NUL, Name, PassNo
from coilsight_service.grading.judging import held, judge
from coilsight_service.line.coil import DOWNGRADE, RELEASE, Disposition, Evidence
from coilsight_service.line.config import Line
from coilsight_service.line.report import read_coil, summary
from coilsight_service.line.workers import Workers
from coilsight_service.storage import changes, decisions, outbox, runs, tables
from coilsight_service.storage.database import Database
from coilsight_service.storage.runs import Run

POLL_S, IDLE_POLL_S = 0.1, 2.0  # the second for a server without grades, where runs may still have kept some
PATIENCE_S = 5  # for a server's records. Then the run is held, and graded again when they have come
# A server that fell silent this long before a run began is taken to have had no part in it.
SILENT_S = 60
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=NO_NUL)]
Facts = dict[str, Any]  # what the MES is told of a run, beside its disposition


class Overrule(Strict):
    decision: Literal["release", "downgrade", "hold"]
    name: Words = Field(max_length=256, description="Of the person who decides.")
    reason: Words = Field(max_length=2000)
    grade: Name | None = Field(None, description="Needed for a downgrade. A release has the ordered one by default.")
    run: PassNo | None = Field(None, description="By default, the latest.")


def _judged(database: Database, run: Run) -> tuple[Disposition, Facts]:
    with database.reading() as connection:
        run = runs.run_of(connection, run["id"])
        coil = read_coil(connection, run)
    facts = {"coverage": coil.coverage, "defect_count": len(coil.defects), "recipes": list(map(vars, coil.recipes))}
    return judge(coil, Line.of_run(run)), facts


class Grader:
    def __init__(
        self, database: Database, workers: Workers, metrics: Metrics, *, has_grades: bool, has_webhook: bool
    ) -> None:
        self._database, self._workers, self._metrics, self._has_webhook = database, workers, metrics, has_webhook
        self.listeners: list[Callable[[Run, Disposition], None]] = []  # told of each new one that stands
        self._grading = threading.Lock()
        self._waiting: dict[int, object] = {}  # runs that are held for a server's records, as they were then
        if has_grades:
            workers.keep_ready("grading", _judged)
        self.chore = Chore("grader", POLL_S if has_grades else IDLE_POLL_S, self._grade_due)

    def grade_now(self, run: Run) -> None:
        """For a reply that should show the new grade. A large run is left to the next round."""
        if self._workers.is_small(run):
            self._grade_due(tables.runs.c.id == run["id"])

    def overrule(self, run: Run, wish: Overrule, key: str | None) -> Disposition:
        names = Line.of_run(run).grade_names
        if run["decision"] is None:
            why = "is not graded yet" if names else "has no grades: its line file gave none"
            raise InputError(f"run {run['run']} of {run['coil_id']} {why}, so there is nothing to overrule")
        ordered = run["grade"] if run["grade"] in names else names[0]
        at = names.index(ordered)
        allowed: Sequence[str | None] = {RELEASE: names[: at + 1], DOWNGRADE: names[at + 1 :]}.get(
            wish.decision, [None]
        )
        grade = wish.grade or (ordered if wish.decision == RELEASE else None)
        if grade not in allowed:
            choice = ", ".join(filter(None, allowed)) or "none"
            raise InputError(f"grade: for {wish.decision}, with {ordered} ordered, it can be: {choice}")
        new = Disposition(wish.decision, grade, [wish.reason], [Evidence([])], overruled_by=wish.name, key=key)
        facts = self._workers.on_run(_judged, run)[1]
        with self._database.writing() as connection:
            if (now := runs.run_of(connection, run["id"]))["revision"] != run["revision"]:
                raise InputError("the run has just changed: look at it again")
            changes.note(connection, key, "overrule", run["id"], **wish.model_dump(exclude={"run"}) | {"grade": grade})
            self._let_stand(connection, now, decisions.add(connection, now, new), facts)
        self._tell(now, new, facts)
        return new

    def _grade_due(self, *which: sql.ColumnElement[bool]) -> None:
        now = time.time()
        with self._database.reading() as connection:
            query = sql.select(tables.runs).where(tables.runs.c.grade_at <= now, *which).order_by("ended_at")
            due = [row._asdict() for row in connection.execute(query)]
            servers = connection.execute(sql.select(tables.servers)).all() if due else []
        for run in due:
            began = min(at for at in (run["started_at"], run["first_frame_at"], run["ended_at"]) if at)
            late = [one.host for one in servers if one.written_to < run["grade_at"] and one.seen_at > began - SILENT_S]
            state = run["updated_at"], run["revision"]
            if not late:
                self._grade(run, late)
                self._waiting.pop(run["id"], None)
            elif now > run["grade_at"] + PATIENCE_S and self._waiting.get(run["id"]) != state:
                self._grade(run, late)
                self._waiting[run["id"]] = state

    def _grade(self, due: Run, late: list[str]) -> None:
        judged, facts = self._workers.on_run(_judged, due, purpose="grading")
        if late:
            judged = held(f"Records may still be on their way from the server on {', '.join(sorted(set(late)))}.")
        with self._grading:
            with self._database.writing() as connection:
                run = runs.run_of(connection, due["id"])
                if run["revision"] != due["revision"]:
                    return
                unchanged = not late and run["updated_at"] == due["updated_at"]
                again = None if unchanged else run["grade_at"] or time.time()
                connection.execute(tables.runs.update().filter_by(id=run["id"]).values(grade_at=again))
                standing = decisions.weigh(connection, run, judged)
                news = self._let_stand(connection, run, standing, facts)
            if news:
                self._tell(run, standing, facts)

    def _let_stand(self, connection: sql.Connection, run: Run, disposition: Disposition, facts: Facts) -> bool:
        if news := decisions.let_stand(connection, run, disposition):
            about = vars(summary(run | {"decision": disposition.decision}))
            outbox.post(connection, about | facts | {"disposition": asdict(disposition)}, has_webhook=self._has_webhook)
        return news

    def _tell(self, run: Run, disposition: Disposition, facts: Facts) -> None:
        self._metrics.note_disposition(disposition, facts["coverage"])
        for listener in self.listeners:
            listener(run, disposition)
