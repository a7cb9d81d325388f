"""From good frames to a detector, its graphs, and a bank and thresholds for each precision."""

import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from coilsight.engines import SCORES, Outputs
from coilsight.frames.pixels import Pixels
from coilsight.inspection.cuts import CutAllowance
from coilsight.recipes.manifest import Precision
from coilsight.recipes.recipe import file_name
from coilsight.recipes.stages import FEATURES, REFINE, SEARCH
from coilsight_models.architecture import Architecture
from coilsight_models.detector import Detector
from coilsight_training.bank.encoded import Encoded
from coilsight_training.bank.memory import Memory
from coilsight_training.bank.projection import fit_projection
from coilsight_training.calibration.cut_tiles import cut_allowance
from coilsight_training.calibration.good_scores import Calibration, calibrate, score_frames
from coilsight_training.calibration.precisions import MIN_SIGHT, painted_score
from coilsight_training.calibration.screening import DEFECTIVE, defective_by_score, sort_by_features
from coilsight_training.calibration.sight import KEPT_TILES
from coilsight_training.export.onnx_export import export_stage
from coilsight_training.export.quantise import quantised
from coilsight_training.good_frames import GoodFrames, View
from coilsight_training.methods import BACKBONES, SCORINGS, architecture_of
from coilsight_training.networks.device import tile_inputs, training_device
from coilsight_training.networks.pretrained import pretrained
from coilsight_training.serving_path import ServingPath
from coilsight_training.settings import Settings
from coilsight_training.synthesis.pool import damage, make_generator

log = logging.getLogger("coilsight")

PROJECTION_VIEWS = 32  # with at most four from a frame, which is as many ways as it can be flipped
HELD_OUT_STEP, MIN_HELD_OUT = 2, 10  # every second frame, where that leaves enough of them
REFERENCE_SHIFT_PX = 21
DAMAGED_VIEWS = 10  # for the ranges of the 8-bit layers, and as many again to check what those still see


@dataclass(frozen=True)
class Learnt:
    architecture: Architecture
    detector: Detector
    graphs: dict[str, bytes]  # by file name
    calibrations: dict[Precision, Calibration]
    cuts: CutAllowance
    good_tiles: list[Pixels]
    damaged_tile: Pixels
    references: dict[Precision, Outputs]  # for the damaged tile


def learn(frames: GoodFrames, settings: Settings) -> Learnt:
    torch.manual_seed(settings.seed)
    rng, scoring = np.random.default_rng(settings.seed), SCORINGS[settings.score]
    # Streams of their own, so that a setting of one step changes nothing that another draws.
    features_rng, bank_rng, scorer_rng, cuts_rng, damage_rng, sorting_rng = rng.spawn(6)
    generator, architecture = make_generator(settings.anomalies), architecture_of(settings, frames.tile)

    def damaged_views() -> list[View]:
        views = (frames.varied_view(damage_rng) for _ in range(DAMAGED_VIEWS))
        return [View(view.frame, damage(generator, damage_rng, view.pixels)[0]) for view in views]

    detector = _learn_features(architecture, frames, settings, features_rng)
    graph = export_stage(FEATURES, detector)
    paths = [ServingPath("float", detector, graph)]
    if settings.int8:
        graph = quantised(graph, [view.pixels for view in damaged_views()], frames.tile)
        # The first path also feeds the training, so it is the one that is fastest here.
        paths.insert(1 if training_device().type == "cuda" else 0, ServingPath("int8", detector, graph))

    with tempfile.TemporaryDirectory(prefix="coilsight-fit-") as spill:
        encoded = Encoded(paths[0], frames, Path(spill))
        sort_by_features(encoded, sorting_rng)
        first = Memory(encoded, settings.bank, bank_rng)
        if scoring.holds_out and len(frames.kept) >= HELD_OUT_STEP * MIN_HELD_OUT:
            frames.held_out = set(frames.kept[::HELD_OUT_STEP])
        scoring.train(detector.refine, first, settings, scorer_rng)
        graphs = {stage.file: export_stage(stage, detector) for stage in (SEARCH, REFINE)}
        for path in paths:
            path.use_refine_graph(graphs[REFINE.file])
        scored = score_frames(first)
        if not frames.unsorted:
            first.leave_out(defective_by_score(scored), DEFECTIVE)
        others = [Memory(Encoded(path, frames, Path(spill)), settings.bank, bank_rng) for path in paths[1:]]
        memories = {memory.path.precision: memory for memory in (first, *others)}
        calibrations = {
            precision: calibrate(
                memory,
                scored if memory is first else score_frames(memory),
                settings.false_alarm_rate,
                scoring.outline_level,
            )
            for precision, memory in memories.items()
        }
    scores = calibrations[first.path.precision].peaks
    cuts = cut_allowance(first, scores, cuts_rng)
    if settings.int8 and not _int8_sees(memories, calibrations, damaged_views()):
        del memories["int8"], calibrations["int8"]

    usual = np.argsort(np.abs(scores - np.median(scores)))
    good = [max(frames.windows(frames.calibrating[at]), key=np.size) for at in np.resize(usual, KEPT_TILES)]
    # Shifted, since the score of a patch that is in the bank swings with the least difference between engines.
    damaged = damage(generator, damage_rng, np.roll(good[0], REFERENCE_SHIFT_PX, (0, 1)))[0]
    graphs |= {file_name(FEATURES.file, name): memory.path.features_graph for name, memory in memories.items()}
    references = {name: _reference(detector, memory, damaged) for name, memory in memories.items()}
    return Learnt(architecture, detector.cpu(), graphs, calibrations, cuts, good, damaged, references)


def _learn_features(architecture: Architecture, frames: GoodFrames, settings: Settings, rng: Generator) -> Detector:
    with pretrained(settings.features) as weights:
        detector = Detector(architecture, weights).to(training_device())
    BACKBONES[settings.features.kind].train(detector.features, frames, settings, rng)
    views = [frames.varied_view(rng).pixels for _ in range(min(PROJECTION_VIEWS, 4 * len(frames.kept)))]
    fit_projection(detector.features, views, settings.features.whitening)
    return detector


def _int8_sees(
    memories: dict[Precision, Memory], calibrations: dict[Precision, Calibration], damaged: list[View]
) -> bool:
    seen = {name: painted_score(memory, calibrations[name].peaks, damaged) for name, memory in memories.items()}
    share = seen["int8"] / seen["float"]
    if not share >= MIN_SIGHT:
        log.warning(
            "In 8 bits, painted defects score only %.0f%% of what they do in full precision. "
            "The recipe gets no 8-bit precision, and so is slower on a CPU.",
            100 * share,
        )
    return share >= MIN_SIGHT


@torch.no_grad()
def _reference(detector: Detector, memory: Memory, tile: Pixels) -> Outputs:
    """`float`'s comes from torch, so that the recipe's first self-test also checks the export."""
    if memory.path.precision == "float":
        bank = torch.from_numpy(memory.rows).to(training_device())
        anomaly_map, spots = (one[0].cpu().numpy() for one in detector(*tile_inputs([tile], memory.frames.tile), bank))
        return Outputs({"spots": spots, "map": anomaly_map}, {})
    features = memory.path.encode(tile)
    return Outputs({name: memory.output(name, None, tile, features) for name in SCORES}, {})
