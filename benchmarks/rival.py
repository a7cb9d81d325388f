"""`line` against anomalib's fastest model in its fastest form on a CPU: STFPM, in OpenVINO INT8.

STFPM has random weights, which take the same time, and is quantised as anomalib's export does it. It is handed its
input ready, and gives its map and score. `line` is timed from a frame's pixels to its result, masks included.
"""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import nncf
import numpy as np
import openvino
import torch

from benchmarks.common import SIMULATED, dataset, fitted, table
from benchmarks.peers import peer
from coilsight import Frame, Inspector
from coilsight.cpus import usable_cpus
from coilsight.engines import ENGINES

ROUNDS = 7


def ten_frames(inspector):
    """Nine that pass and one that alarms."""
    test = dataset(SIMULATED) / "test"

    def first(count, folder, verdict):
        frames = (Frame.read(path).pixels for path in sorted((test / folder).iterdir()))
        return itertools.islice((one for one in frames if inspector.inspect(one).verdict == verdict), count)

    return [*first(9, "good", "ok"), *first(1, "whiskers", "defect")]


def stfpm_int8(images):
    class Outputs(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = peer("STFPM", 1024)

        def forward(self, image):
            found = self.model(image)
            return found.pred_score, found.anomaly_map

    model = openvino.convert_model(Outputs().eval(), example_input=torch.from_numpy(images[0]), input=images[0].shape)
    return nncf.quantize(model, nncf.Dataset(images[:2]), subset_size=2)


def run():
    recipe, cores = fitted(SIMULATED), usable_cpus()
    default = Inspector(recipe)
    frames = ten_frames(default)
    images = [np.repeat(frame[None, None], 3, 1).astype(np.float32) / 255 for frame in frames]
    quantised, core = stfpm_int8(images), openvino.Core()
    alone = core.compile_model(quantised, "CPU", {"PERFORMANCE_HINT": "LATENCY"}).create_infer_request()
    queue = openvino.AsyncInferQueue(core.compile_model(quantised, "CPU", {"NUM_STREAMS": str(cores)}))

    def stfpm_streams():
        for image in images:
            queue.start_async(image, share_inputs=True)
        queue.wait_all()

    def in_turn(inspector, some=frames):
        return lambda: [inspector.inspect(frame) for frame in some]

    singles = [in_turn(Inspector(recipe, threads=1), frames[at::cores]) for at in range(cores)]
    pool = ThreadPoolExecutor(cores)
    others = [name for name, kind in ENGINES.items() if kind.runtime.endswith("_cpu") and name != default.engine_name]
    cases = {
        "STFPM, OpenVINO INT8": lambda: [alone.infer(image, share_inputs=True) for image in images],
        "STFPM, a frame on each core": stfpm_streams,
        f"`line`, `{default.engine_name}` (the default)": in_turn(default),
        "`line`, a frame on each core": lambda: list(pool.map(lambda work: work(), singles)),
        "`line-fast`": in_turn(Inspector(fitted(SIMULATED, "line-fast"))),
        **{f"`line`, `{name}`": in_turn(Inspector(recipe, name)) for name in others},
    }
    times = {label: [] for label in cases}
    for _, (label, work) in itertools.product(range(ROUNDS), cases.items()):
        started = time.perf_counter()
        work()
        times[label].append(1000 * (time.perf_counter() - started) / len(frames))
    ms = {label: np.median(rounds) for label, rounds in times.items()}
    rival = min(value for label, value in ms.items() if label.startswith("STFPM"))
    rows = ([label, f"{value:.1f}", f"{rival / value:.2f}×"] for label, value in ms.items())
    table("1024×1024, a tenth of the frames defective", ["", "ms a frame", "speed against STFPM's best"], rows)
