"""How often a roll's period is found among made-up positions, and how often one is seen where there is none."""

import numpy as np

from benchmarks.common import table
from coilsight_service.line.periods import find_periods
from tests.service.test_coil_maths import roll

PERIOD_M, DRAWS = 1.885, 40
CASES = {
    "a third of 40 marks detected": ({"turns": 40, "found": 0.33}, 0, (0, 1600)),
    "20 marks among 40 other defects in their lane": ({"turns": 20}, 40, (595, 615)),
    "a third of 60 marks, among 40 others in their lane": ({"turns": 60, "found": 0.33}, 40, (595, 615)),
    "a third of 200, wandering ±30 mm, among 1,000": ({"turns": 200, "found": 0.33, "sway_mm": 30}, 1000, (0, 1600)),
}


def found(seed, marks, strays, lane_mm):
    rng = np.random.default_rng([1, seed])
    along, across = roll(rng, **marks, period_m=PERIOD_M)
    others = rng.uniform(0, PERIOD_M * marks["turns"], strays), rng.uniform(*lane_mm, strays)
    periods = [period for period, _ in find_periods(np.append(along, others[0]), np.append(across, others[1]))]
    return len(periods) == 1 and abs(periods[0] / PERIOD_M - 1) < 0.003


def imagined(seed):
    rng = np.random.default_rng([2, seed])
    count, length_m, width_mm = int(10 ** rng.uniform(0.7, 3.3)), 10 ** rng.uniform(0, 3.3), rng.choice([20, 300, 1600])
    return bool(find_periods(rng.uniform(0, length_m, count), rng.uniform(0, width_mm, count)))


def run():
    rows = [[name, f"{sum(found(seed, *case) for seed in range(DRAWS))} of {DRAWS}"] for name, case in CASES.items()]
    rows.append(["5 to 2,000 random defects: any period", f"{sum(map(imagined, range(5 * DRAWS)))} of {5 * DRAWS}"])
    table("Roll marks", ["", "found once, with the right period"], rows)
