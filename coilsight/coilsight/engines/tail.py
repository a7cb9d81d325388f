"""What `Inspector.spots` does to the networks' spots, as ONNX, so that an exported file gives the served scores."""

import numpy as np
import onnx
from onnx import numpy_helper, parser

from coilsight.inspection import growth as terms
from coilsight.inspection.tiling import MAP_STRIDE, SPOT_STRIDE
from coilsight.recipes.recipe import KINDS, Recipe

# In ONNX's text form. All is [batch, 1, rows, columns] in fp32; a name in capitals is a constant.
START = """
    raw4 = Unsqueeze(raw_spots, ONE)   raw = Cast<to=1>(raw4)
    map4 = Unsqueeze(raw_map, ONE)   plain_map = Cast<to=1>(map4)
    tiles32 = Cast<to=1>(tiles)   gray = Unsqueeze(tiles32, ONE)
    size = Cast<to=1>(extents)   size4 = Reshape(size, PAIRS)
    height, width = Split<axis=1, num_outputs=2>(size4)
    untaught_at = Greater(raw, SILENCED)   untaught = Cast<to=1>(untaught_at)
"""
# An interpolation between knots is a sum of ramps, one for each knot.
CUT_ALLOWANCE = """
    tall = Div(WHOLE_HEIGHT, height)   tall_log = Log(tall)   down = Sub(tall_log, DOWN_KNOTS)
    wide = Div(WHOLE_WIDTH, width)   wide_log = Log(wide)   across = Sub(wide_log, ACROSS_KNOTS)
    down_share = Mul(down, DOWN_SLOPES)   down_ramps = Clip(down_share, ZERO, UNIT)
    across_share = Mul(across, ACROSS_SLOPES)   across_ramps = Clip(across_share, ZERO, UNIT)
    ramps = Mul(down_ramps, across_ramps)   steps = Mul(ramps, STEPS)   allowance = ReduceSum(steps, PLANE)
    allowed = Sub(raw, allowance)
"""
NO_FINDER = "found = Identity(allowed)   found_map = Identity(plain_map)"
FINDER = """
    features32 = Cast<to=1>(features)   product = MatMul(features32, FINDER)   logits = Add(product, FINDER_BIAS)
    grid = Reshape(logits, GRID)
    on_spots = Resize<mode="linear", axes=[2, 3]>(grid, "", "", SPOTS_SIZE)   like = Relu(on_spots)
    gated = Mul(like, untaught)   boost = Mul(gated, FINDER_GAIN)   found = Add(allowed, boost)
    on_map = Resize<mode="linear", axes=[2, 3]>(grid, "", "", MAP_SIZE)   map_like = Relu(on_map)
    map_boost = Mul(map_like, OUTLINE_GAIN)   found_map = Add(plain_map, map_boost)
"""
GROWTH = """
    rows_in = Less(ROWS, height)   columns_in = Less(COLUMNS, width)   on_strip = And(rows_in, columns_in)
    sampled_at = And(on_strip, SAMPLED)   sampled = Cast<to=1>(sampled_at)   own_gray = Mul(gray, sampled)
    total = ReduceSum(own_gray, PLANE)   count = ReduceSum(sampled, PLANE)   mean = Div(total, count)
    usual = Add(mean, BLACK)
    blurred = AveragePool<kernel_shape=[BLUR, BLUR], strides=[BLUR, BLUR]>(gray)
    nearly = Add(blurred, HALF)   levels = Floor(nearly)   over = Sub(levels, CLIPPED_FROM)   clipped = Relu(over)
    lost = Mul(clipped, CLIPPED_GAIN)   lifted = Add(levels, BLACK)   light = Add(lifted, lost)
    ratio = Div(light, usual)   brighter = Log(ratio)   darker = Neg(brighter)
    bright = MaxPool<kernel_shape=[SIDE, SIDE], strides=[SIDE, SIDE]>(brighter)
    dark = MaxPool<kernel_shape=[SIDE, SIDE], strides=[SIDE, SIDE]>(darker)
    above = Sub(found, LEVEL)   excess = Relu(above)   contrast = Max(bright, dark)   squared = Mul(contrast, contrast)
    product2 = Mul(excess, squared)   weighted = Mul(product2, EXCESS_WEIGHT)
    too_bright = Sub(bright, BRIGHTEST)   too_dark = Sub(dark, DARKEST)   too_much = Max(too_bright, too_dark, ZERO)
    loud_at = Greater(found, SILENCED)   loud = Cast<to=1>(loud_at)
    counted = Mul(too_much, loud)   beyond = Mul(counted, BEYOND_WEIGHT)   any_mass = Add(weighted, beyond)
    spot_rows_in = Less(SPOT_ROWS, height)   spot_columns_in = Less(SPOT_COLUMNS, width)
    spot_in = And(spot_rows_in, spot_columns_in)   mass = Where(spot_in, any_mass, ZERO)
    around = AveragePool<kernel_shape=[WINDOW, WINDOW], pads=[PAD, PAD, PAD, PAD], count_include_pad=1>(mass)
    positive = Relu(around)   root = Sqrt(positive)   share = Min(mass, UNIT)   own_root = Mul(root, share)
    added = Mul(own_root, GAIN)   grown = Add(found, added)
    finite = Min(grown, MOST_IN_FP16)   spots3 = Squeeze(finite, ONE)   spots = Cast<to=KIND>(spots3)
    map3 = Squeeze(found_map, ONE)   map = Cast<to=KIND>(map3)
"""


def _ramps(halvings: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each ramp's start and slope, over the natural logarithm. The first is always 1."""
    knots = np.log(2) * np.array([-100, *halvings])
    return knots[:-1], np.append(1, 1 / np.diff(knots[1:]))


def with_tail(model: onnx.ModelProto, recipe: Recipe) -> onnx.ModelProto:
    """`model` is a recipe's three stages, in either precision. One of format 1 is left as it is."""
    manifest, thresholds = recipe.manifest, recipe.manifest.thresholds["float"]
    if (growth := thresholds.growth) is None:
        return model
    (height, width), cuts, window = manifest.tile, manifest.cuts, growth.window_spots
    (down_knots, down_slopes), (across_knots, across_slopes) = map(_ramps, cuts.halvings)
    numbers = {
        "ZERO": 0,
        "HALF": 0.5,
        "MOST_IN_FP16": 6e4,
        "UNIT": 1,
        "BLACK": terms.BLACK_LEVEL,
        "CLIPPED_FROM": terms.CLIPPED_FROM,
        "CLIPPED_GAIN": terms.CLIPPED_GAIN,
        "WHOLE_HEIGHT": cuts.whole[0],
        "DOWN_KNOTS": down_knots[:, None],
        "DOWN_SLOPES": down_slopes[:, None],
        "WHOLE_WIDTH": cuts.whole[1],
        "ACROSS_KNOTS": across_knots,
        "ACROSS_SLOPES": across_slopes,
        "STEPS": np.diff(np.diff(cuts.excess, axis=0, prepend=0), axis=1, prepend=0),
        "ROWS": np.arange(height)[:, None],
        "SPOT_ROWS": np.arange(0, height, SPOT_STRIDE)[:, None],
        "COLUMNS": np.arange(width),
        "SPOT_COLUMNS": np.arange(0, width, SPOT_STRIDE),
        "LEVEL": growth.level,
        "SILENCED": growth.silenced,
        "BRIGHTEST": growth.brightest,
        "DARKEST": growth.darkest,
        "EXCESS_WEIGHT": 1 / growth.spread / growth.usual_contrast**2,
        "BEYOND_WEIGHT": growth.beyond_weight,
        "GAIN": growth.gain * growth.spread * window,
    }
    shapes = {"ONE": [1], "PLANE": [2, 3], "PAIRS": [-1, 2, 1, 1]}
    if manifest.kinds:
        finder = recipe.arrays(KINDS)["finder"]
        numbers |= {"FINDER": finder[:-1, None], "FINDER_BIAS": finder[-1], "FINDER_GAIN": thresholds.finder_gain}
        numbers["OUTLINE_GAIN"] = manifest.kinds.outline_gain
        shapes["GRID"] = [-1, 1, *manifest.grid]
        shapes |= {
            name: [height // stride, width // stride]
            for name, stride in (("SPOTS_SIZE", SPOT_STRIDE), ("MAP_SIZE", MAP_STRIDE))
        }
    constants = {name: np.asarray(value, np.float32) for name, value in numbers.items()}
    constants |= {name: np.array(shape, np.int64) for name, shape in shapes.items()}
    constants["SAMPLED"] = np.arange(height)[:, None] % terms.MEAN_ROW_STEP == 0
    text = START + CUT_ALLOWANCE + (FINDER if manifest.kinds else NO_FINDER) + GROWTH
    sizes = {"BLUR": terms.BLUR_PX, "SIDE": SPOT_STRIDE // terms.BLUR_PX, "WINDOW": window, "PAD": window // 2}
    sizes["KIND"] = model.graph.output[0].type.tensor_type.elem_type
    for name, value in sizes.items():
        text = text.replace(name, str(value))

    graph = model.graph
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [f"raw_{name}" if name in ("spots", "map") else name for name in names]
    graph.node.extend(parser.parse_graph(f"tail () => () {{ {text} }}").node)
    graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    return model
