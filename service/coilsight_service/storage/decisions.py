"""A run's dispositions. None is ever changed: the run names the one that stands."""

import json
import time
from dataclasses import asdict

import sqlalchemy as sql

from coilsight_service.line.coil import DECISIONS, Disposition, Evidence
from coilsight_service.storage.runs import Run
from coilsight_service.storage.tables import decisions, defects, runs


def decisions_of(connection: sql.Connection, run: Run) -> list[Disposition]:
    """The earliest first."""
    return [
        Disposition(
            row.decision,
            row.grade,
            json.loads(row.reasons),
            [Evidence(**one) for one in json.loads(row.evidence)],
            row.id,
            row.decided_at,
            row.overruled_by,
            row.key,
        )
        for row in connection.execute(sql.select(decisions).filter_by(run_id=run["id"]).order_by("id"))
    ]


def _last_part(run: Run) -> sql.ScalarSelect[int]:
    return sql.select(sql.func.coalesce(sql.func.max(defects.c.id), 0)).filter_by(run_id=run["id"]).scalar_subquery()


def add(connection: sql.Connection, run: Run, disposition: Disposition) -> Disposition:
    disposition.decided_at = time.time()
    row = asdict(disposition)
    row |= {name: json.dumps(row[name]) for name in ("reasons", "evidence")}
    del row["id"]
    insert = decisions.insert().values(**row, run_id=run["id"], last_part=_last_part(run))
    disposition.id = connection.execute(insert.returning(decisions.c.id)).scalar_one()
    return disposition


def let_stand(connection: sql.Connection, run: Run, disposition: Disposition) -> bool:
    """Returns whether that is news."""
    values = {"decision": disposition.decision, "decision_id": disposition.id}
    connection.execute(runs.update().filter_by(id=run["id"]).values(values))
    return bool(run["decision_id"] != disposition.id)


def weigh(connection: sql.Connection, run: Run, judged: Disposition) -> Disposition:
    """Records what the rules say now, if that has changed, and returns the disposition that is to stand.

    A person's stands until the rules are stricter than it for a cause that the person could not have known.
    """
    known = decisions_of(connection, run)
    by_rules = [one for one in known if not one.overruled_by]
    said = [(one.decision, one.grade, one.reasons) for one in (*by_rules[-1:], judged)]
    latest = by_rules[-1] if by_rules and said[0] == said[1] else add(connection, run, judged)
    person = next((one for one in known if one.id == run["decision_id"] and one.overruled_by), None)
    if person is None:
        return latest
    rank = DECISIONS.index
    then = [rank(one.decision) for one in by_rules if one.id < person.id][-1:]
    new_defects = connection.scalar(sql.select(_last_part(run) > decisions.c.last_part).filter_by(id=person.id))
    lapses = rank(latest.decision) > rank(person.decision) and (new_defects or then < [rank(latest.decision)])
    return latest if lapses else person
