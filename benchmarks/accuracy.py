"""`line` with its default settings, on the real sets and on simulated spangle."""

from benchmarks.common import REAL_SETS, SIMULATED, figures, fitted, pair, table


def row(name):
    recipe = fitted(name)
    result = figures(recipe, name)
    line = result["line"]
    return [
        name,
        pair(result),
        f"{100 * result['pixel']['aupro']:.1f}",
        f"{line['false_alarms']} of {result['good']}",
        f"{100 * line['recall']:.0f}",
        f"{100 * line['mask_f1']:.1f}",
        (recipe.folder / "fit_seconds.txt").read_text(),
    ]


def run():
    header = ["set", "image AUROC / pixel F1", "AUPRO", "false alarms", "recall", "mask F1", "fit, s"]
    table("line", header, map(row, ("grid", SIMULATED, *(name for name in REAL_SETS if name != "grid"))))
    print(f"\nMean of the real sets: {pair(*(figures(fitted(name), name) for name in REAL_SETS))}")

    result = figures(fitted(SIMULATED), SIMULATED)
    tiny = [one for kind, one in result["kinds"].items() if kind.startswith("tiny")]
    found, total = sum(one["line"]["recall"] * one["defective"] for one in tiny), sum(one["defective"] for one in tiny)
    four = [f"{100 * result[level][name]:.1f}" for level in ("image", "pixel") for name in ("auroc", "f1")]
    header = ["image AUROC", "image F1", "pixel AUROC", "pixel F1", "defects of 4-10 px found"]
    table("Simulated spangle", header, [[*four, f"{found:.0f} of {total}"]])
