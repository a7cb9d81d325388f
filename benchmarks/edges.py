"""Clean and torn edges, simulated and real, under recipes that have seen no edge."""

import cv2
import numpy as np

from benchmarks.common import BUILD, SIMULATED, dataset, fitted, table
from benchmarks.strip import MARGIN_PX, SCALE, WANDER_PX, boxed, declared, undeclared
from coilsight import Frame, Inspector
from coilsight_training.simulation.edges import EDGE_DAMAGE, edge_line, on_background, strip_within
from coilsight_training.simulation.spangle import CRYSTAL_WIDTHS_PX, photograph, spangle
from coilsight_training.teaching import Lessons, teach

SIZE = 1024
CLEAN_FRAMES, TORN_FRAMES = 300, 20
BLUR_PX = 0.5, 1.5  # of the edge, on top of the lens's
RIM_PX = 16  # a mark that comes this near the edge, and lies at no label, counts as the edge's alarm


def inspector_of(name):
    return Inspector(teach(fitted(name), Lessons(), BUILD / "recipes" / f"{dataset(name).name}-edges", SCALE).recipe)


def simulated():
    inspector, rng = inspector_of(SIMULATED), np.random.default_rng(11)

    def alarms(surface, middle, damage=None, size_px=0):
        edge, way = edge_line(rng, SIZE, middle), rng.choice([1, -1])
        metal, told = strip_within(edge, SIZE), middle + rng.uniform(-40, 40)
        if damage:
            EDGE_DAMAGE[damage](rng, metal, edge, size_px)
        pixels = photograph(rng, on_background(surface, metal, rng.uniform(*BLUR_PX)))[:, ::way]
        low, high = (told, 1e4) if way == 1 else (-1e4, SIZE - told)
        frame = Frame(pixels, offset_mm=0, strip_from_mm=low, strip_to_mm=high)
        return inspector.inspect(frame, wander_mm=WANDER_PX).verdict != "ok"

    surfaces, counts = [], np.zeros(2, int)
    for number in range(CLEAN_FRAMES):
        surfaces = [spangle(rng, (SIZE, SIZE), CRYSTAL_WIDTHS_PX[number % 4]), *surfaces[: TORN_FRAMES - 1]]
        counts += alarms(surfaces[0], -200), alarms(surfaces[0], rng.uniform(-20, SIZE + 20))
    yield ["no edge", f"{counts[0]} of {CLEAN_FRAMES}"]
    yield ["a clean edge, anywhere in the frame", f"{counts[1]} of {CLEAN_FRAMES}"]
    for damage in EDGE_DAMAGE:
        for size_px in (6, 10, 24):
            found = sum(alarms(surface, rng.uniform(60, 700), damage, size_px) for surface in surfaces)
            yield [f"{damage}, {size_px} px", f"{found} of {TORN_FRAMES}"]


def labels_of(path, shape):
    if (mask := path.with_name(f"{path.stem}_mask.png")).exists():
        return cv2.imread(str(mask), cv2.IMREAD_GRAYSCALE) > 0
    middles, sizes = np.hsplit(np.loadtxt(path.with_suffix(".txt"), ndmin=2)[:, 1:] * np.tile(shape[::-1], 2), 2)
    return boxed(shape, np.hstack([middles - sizes / 2, middles + sizes / 2]).round().astype(int), 0)


def real(frames, surface):
    inspector, edges, found, alarmed = inspector_of(surface), 0, 0, []
    for path in sorted(dataset(frames).glob("*.jpg")):
        pixels = Frame.read(path).pixels
        if not (sides := undeclared(pixels).sides):
            continue
        result, labels = inspector.inspect(declared(pixels), wander_mm=WANDER_PX), labels_of(path, pixels.shape)
        mask = np.ones_like(labels) & ~labels if result.mask is None else result.mask
        _, marks = cv2.connectedComponents(mask.astype(np.uint8))
        labelled = cv2.dilate(labels.astype(np.uint8), np.ones((MARGIN_PX + 1,) * 2)) > 0
        rim = marks[:, :: sides[0].way][:, : round(sides[0].edge.reach) + RIM_PX]
        if result.mask is None or set(rim.ravel()) - {0} - set(marks[labelled]):
            alarmed.append(path.stem)
        edges, found = edges + 1, found + (mask & labels).any()
    return [frames, edges, found, ", ".join(alarmed) or "none"]


def run():
    table("Simulated edges", ["", "frames that are not `ok`"], simulated())
    sets = ("cold_rolled_edges", "cold_rolled"), ("severstal_frames", "severstal")
    table("Real edges", ["set", "edges", "frames with a label found", "edges that alarm"], (real(*one) for one in sets))
