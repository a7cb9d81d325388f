"""A matrix product in 8-bit integers, as ONNX nodes that both CPU runtimes turn into one integer kernel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

Floats = NDArray[np.floating]
# Weights get 7 bits. Without VNNI instructions, a CPU adds pairs of products in 16 bits, which 8 would overflow.
WEIGHT_STEPS = 63
INPUT_STEPS = 255
# A few channels of a transformer are far larger than the rest. This much of the difference is moved from the input into
# the weights (SmoothQuant's alpha). On DINOv2-S the error is least near this, and the two runtimes agree well.
SMOOTHING = 0.7
TINY = 1e-5  # stands in for the range of a channel that is always zero
DAMPING = 0.02  # of the mean variance, added to each channel's, since defects vary in ways that the samples did not


def _round_together(weights: Floats, moments: Floats) -> Floats:
    """Rounds one input channel's weights at a time, and lets the channels still to come make up for the error (GPTQ).

    Patches of strip are much alike, so their channels move together, and most of the error can be made up for.
    """
    damped = moments + DAMPING * moments.diagonal().mean() * np.eye(len(moments), dtype=moments.dtype)
    # Row i of this factor says how much of each earlier channel's error channel i should take on.
    factor = np.linalg.cholesky(damped[::-1, ::-1])[::-1, ::-1].T
    shares = np.ascontiguousarray(factor / factor.diagonal()[:, None])
    rounded, errors = np.empty_like(weights), np.empty_like(weights)
    for channel, exact in enumerate(weights):
        wanted = exact + shares[channel, :channel] @ errors[:channel]
        rounded[channel] = np.rint(wanted).clip(-WEIGHT_STEPS, WEIGHT_STEPS)
        errors[channel] = exact - rounded[channel]
    return rounded


def int8_product(
    source: str, weights: Floats, result: str, low: Floats, high: Floats, moments: Floats | None = None
) -> tuple[list[NodeProto], list[TensorProto]]:
    """Nodes and constants for `result = source @ weights`, where each channel of `source` lies from `low` to `high`.

    `moments` are the mean products of its channels, two by two. With them, the weights are rounded more carefully.
    """
    reach = np.maximum(np.maximum(high, -low), TINY)
    gain = np.maximum(np.abs(weights).max(1), TINY) ** (1 - SMOOTHING) / reach**SMOOTHING
    least, most = min((low * gain).min(), 0), max((high * gain).max(), TINY)
    step = (most - least) / INPUT_STEPS
    weights = weights / gain[:, None]
    weight_steps = np.maximum(np.abs(weights).max(0), TINY) / WEIGHT_STEPS
    exact = weights / weight_steps
    rounded = np.rint(exact) if moments is None else _round_together(exact, moments * gain * gain[:, None])
    constants: dict[str, Any] = {
        "gain": gain.astype(np.float32),
        "step": np.array(step, np.float32),
        "zero": np.array(round(-least / step), np.uint8),
        "weights": rounded.astype(np.int8),
        "weight_steps": weight_steps.astype(np.float32),
        "weight_zeros": np.zeros(len(weight_steps), np.int8),
    }

    def own(*names: str) -> list[str]:
        return [f"{result}/{name}" for name in names]

    nodes = [
        helper.make_node("Mul", [source, *own("gain")], own("smooth")),
        helper.make_node("QuantizeLinear", own("smooth", "step", "zero"), own("integers")),
        helper.make_node("DequantizeLinear", own("integers", "step", "zero"), own("left")),
        helper.make_node("DequantizeLinear", own("weights", "weight_steps", "weight_zeros"), own("right"), axis=1),
        helper.make_node("MatMul", own("left", "right"), [result]),
    ]
    return nodes, [numpy_helper.from_array(value, *own(name)) for name, value in constants.items()]
