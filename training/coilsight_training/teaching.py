"""`teach`: a new version of a recipe, without its training frames and without torch."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import safetensors.numpy

from coilsight.engines import fastest_on_cpu
from coilsight.engines.cpu_engine import CpuEngine
from coilsight.engines.self_test import reference_file
from coilsight.errors import InputError
from coilsight.frames.frame import printable_path
from coilsight.frames.marked import Marked
from coilsight.inspection.inspector import Inspector
from coilsight.inspection.kinds import Kinds
from coilsight.inspection.tiling import spots_on_strip
from coilsight.recipes import bank
from coilsight.recipes.history import Record
from coilsight.recipes.manifest import Precision
from coilsight.recipes.recipe import BANK, CALIBRATION, EXAMPLES, KINDS, REFERENCE, Recipe, file_name
from coilsight.recipes.settings import InspectionSettings
from coilsight.recipes.thresholds import frame_threshold
from coilsight.recipes.writing import check_target, write_recipe
from coilsight_training.bank.quieting import teach_false_alarm, teach_frame
from coilsight_training.calibration.counting import score_new_frames
from coilsight_training.calibration.sight import DEFAULT_RATE, check_sight
from coilsight_training.examples.datasets import GOOD
from coilsight_training.examples.finding import Example
from coilsight_training.examples.keeping import Kept, cut_out, kept_file, read_kept
from coilsight_training.examples.lessons import learn_kinds, with_finder
from coilsight_training.progress import track

MAX_GOOD_SCORE = 4.0  # in thresholds for the default rate. A frame over this is taken to hold a real defect
NONE_LEFT = "all of the recipe's examples have since been reviewed as good: roll it back to a version without them"


@dataclass(frozen=True)
class Lessons:
    """All that one `teach` is given, apart from settings."""

    good: Sequence[Path] = ()
    examples: Sequence[Example] = ()
    harmless: Sequence[str] = ()
    harmful: Sequence[str] = ()  # kinds that are no longer to be harmless
    calibration: Sequence[Path] = ()
    reviewed: Sequence[Marked] = ()
    bit_depth: int | None = None


@dataclass(frozen=True)
class Taught:
    recipe: Recipe
    rows_added: int  # the most that any precision's bank gained


class _Teacher:
    """Gathers the new version's files. Every precision has its own features, bank and scores."""

    def __init__(self, recipe: Recipe, lessons: Lessons, rate: float, threads: int | None) -> None:
        self._recipe, self._lessons, self._rate, self._threads = recipe, lessons, rate, threads
        self.files = {name: recipe.read(name) for name in recipe.manifest.checksums}
        self.thresholds, self.learnt = dict(recipe.manifest.thresholds), dict.fromkeys(recipe.record.learnt)
        self.kept, self.rows_added = read_kept(recipe), 0
        self.kinds: Kinds | None = None  # where they are learnt anew
        marked = [(one, Kept.of(one.kind, one.tile, one.mask())) for one in lessons.reviewed]
        self.false_alarms = [one for one, kept in marked if one.kind == GOOD and kept.spots.any()]
        known = {one.key: one.kind for one in self.kept}
        # An example that has since been reviewed as good is among these, and is dropped.
        self.reviewed = [kept for _, kept in marked if kept.spots.any() and known.get(kept.key, GOOD) != kept.kind]

    def teach_kinds(self) -> None:
        lessons, old = self._lessons, self._recipe.manifest.kinds
        inspector = Inspector(self._recipe, fastest_on_cpu(self.thresholds), threads=self._threads)
        # A defect that is given again has the kind that it was given last.
        given = (*self.kept, *cut_out(inspector, lessons.examples, lessons.bit_depth), *self.reviewed)
        self.kept = [one for one in {one.key: one for one in given}.values() if one.kind != GOOD]
        names = {one.kind for one in self.kept}
        if missing := {*lessons.harmless, *lessons.harmful} - names:
            raise InputError(
                f"the recipe has no examples of {min(missing)!r}; its kinds are: {', '.join(sorted(names)) or 'none'}"
            )
        if not self.kept:
            raise InputError("none of the examples could be used" if lessons.examples else NONE_LEFT)
        harmless = ({*(old.harmless if old else ()), *lessons.harmless} & names) - set(lessons.harmful)
        self.kinds = learn_kinds(inspector, self.kept, sorted(harmless))
        self.files |= {EXAMPLES: kept_file(self.kept), KINDS: safetensors.numpy.save(dict(self.kinds.arrays))}

    def teach_precision(self, precision: Precision) -> None:
        recipe, lessons = self._recipe, self._lessons
        thresholds, calibration = self.thresholds[precision], recipe.arrays(CALIBRATION, precision)
        if self.kinds:
            thresholds, calibration["scores"] = with_finder(thresholds, calibration, self.kinds.arrays["finder"])
        limit = MAX_GOOD_SCORE * frame_threshold(calibration["scores"], DEFAULT_RATE)
        if lessons.calibration or lessons.good or self.false_alarms:
            inspector = Inspector(recipe, fastest_on_cpu([precision]), threads=self._threads)
            before = copy(inspector)
            inspector.thresholds, inspector.kinds = thresholds, self.kinds or inspector.kinds
        if lessons.calibration:
            calibration["scores"] = score_new_frames(
                inspector, lessons.calibration, self.learnt, limit, lessons.bit_depth
            )
        if lessons.calibration or self._rate != recipe.manifest.settings.false_alarm_rate:
            thresholds = thresholds.model_copy(update={"frame": frame_threshold(calibration["scores"], self._rate)})
        self.thresholds[precision] = thresholds
        self.files[file_name(CALIBRATION, precision)] = safetensors.numpy.save(calibration)
        if lessons.good or self.false_alarms:
            inspector.thresholds = thresholds
            self._teach_good(inspector, before, limit)

    def _teach_good(self, inspector: Inspector, before: Inspector, limit: float) -> None:
        engine, precision, lessons = inspector.engine, inspector.precision, self._lessons
        assert isinstance(engine, CpuEngine)
        rows_before = len(engine.bank)
        for path in track(lessons.good, f"Teaching ({precision})") if lessons.good else ():
            self.learnt[teach_frame(inspector, engine, path, limit, lessons.bit_depth)] = None
        for mark in track(self.false_alarms, f"Teaching false alarms ({precision})") if self.false_alarms else ():
            teach_false_alarm(inspector, before, engine, mark, limit)
        self.rows_added = max(self.rows_added, len(engine.bank) - rows_before)
        reference = self._recipe.arrays(REFERENCE, precision)
        outputs = engine.run([reference["tile"]])[0]
        self.files[file_name(BANK, precision)] = bank.to_bytes(engine.bank)
        self.files[file_name(REFERENCE, precision)] = reference_file(reference["good"], reference["tile"], outputs)


def _examples_found(inspector: Inspector, kept: Sequence[Kept]) -> dict[str, float]:
    found = defaultdict(list)
    for one in kept:
        spots = inspector.spots(inspector.score([one.tile])[0], one.tile)[spots_on_strip(one.tile.shape)]
        found[one.kind].append(spots[one.spots].max() > inspector.thresholds.frame)
    return {kind: fmean(found[kind]) for kind in sorted(found)}


def teach(
    recipe: Recipe, lessons: Lessons, out: Path, changes: Mapping[str, Any], threads: int | None = None
) -> Taught:
    check_target(out)
    old = recipe.manifest
    settings = InspectionSettings.of(old.settings.model_dump(), changes)
    teacher = _Teacher(recipe, lessons, settings.false_alarm_rate, threads)
    if lessons.examples or lessons.harmless or lessons.harmful or teacher.reviewed:
        teacher.teach_kinds()
    for precision in old.thresholds:
        teacher.teach_precision(precision)
    kinds = teacher.kinds.spec if teacher.kinds else old.kinds
    manifest = old.model_copy(update={"settings": settings, "thresholds": teacher.thresholds, "kinds": kinds})
    as_good = bool(lessons.good or teacher.false_alarms)
    # Giving a recipe its scale cannot make it any blinder than it is, and so is never refused.
    sees_otherwise = (
        as_good
        or teacher.kinds
        or teacher.thresholds != old.thresholds
        or settings.min_area_px > old.settings.min_area_px
    )
    used = {
        "taught as good": lessons.good,
        "examples": [one.path for one in lessons.examples],
        "calibration": lessons.calibration,
    }

    def check(new: Recipe) -> Record:
        finds, inspector = check_sight(new, threads, taught=as_good, refuse=bool(sees_otherwise))
        finds.examples = _examples_found(inspector, teacher.kept)
        frames = {use: list(map(printable_path, paths)) for use, paths in used.items() if paths}
        if lessons.reviewed:
            frames["reviews"] = sorted({f"defect {one.defect}" for one in lessons.reviewed})
        reviews = sorted({*recipe.record.reviews, *(one.name for one in lessons.reviewed)})
        return Record(frames=frames, finds=finds, learnt=list(teacher.learnt), reviews=reviews)

    return Taught(write_recipe(out, manifest, teacher.files, check, recipe), teacher.rows_added)
