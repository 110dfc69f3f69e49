"""Layers with weights or windows. The type `hybrid` is float32 with quantised weights."""

import numpy as np
from flatbuffers import flexbuffers

from .. import layers
from ..case import Array
from ..graph import Graph, options
from ..layers import Storage, Window
from ..tensor import Tensor
from .elementwise import CLAMPS
from .table import LITERT, QUANT, recipe

LAYER_TYPES = f"float32 hybrid int8 int8 int8 {QUANT}"


def window(g: Graph, extent: tuple[int, ...], *, dilates: bool = True) -> Window:
    """A window that fits `extent` at least once."""
    sampler = g.sampler

    def each_axis(*choices: int) -> tuple[int, ...]:
        return (
            (sampler.pick(*choices),) * len(extent)
            if sampler.chance(0.7)
            else tuple(sampler.pick(*choices) for _ in extent)
        )

    while True:
        dilation = each_axis(1, 1, 1, 1, 2, 3) if dilates else each_axis(1)
        drawn = Window(
            each_axis(1, 1, 2, 3, 3, 3, 4, 5),
            each_axis(1, 1, 1, 2, 2, 3),
            sampler.pick("SAME", "VALID"),
            dilation,
        )
        if min(drawn.positions(extent)) > 0:
            return drawn


def image(g: Graph, dtype: str, channels: int) -> Tensor:
    return g.input(
        dtype, (g.sampler.batch(), g.sampler.between(1, 10), g.sampler.between(1, 10), channels)
    )


def storage(g: Graph, name: str, kind: str) -> tuple[str, Storage]:
    """The input's type, and a way to store the constants that the right peer can run."""
    sampler = g.sampler
    # LiteRT refuses int4 in a hybrid depthwise layer, and reads it as int8 in a 16x8 one.
    takes_int4 = name in ("CONV_2D", "FULLY_CONNECTED") or (name, kind) == (
        "DEPTHWISE_CONV_2D",
        "int8",
    )
    narrow_weights = takes_int4 and kind not in ("float32", "uint8") and sampler.chance(0.1)
    if kind == "hybrid":
        g.judging.peers = LITERT
        return "float32", Storage(
            "int4" if narrow_weights else "int8",
            per_channel=name in ("DEPTHWISE_CONV_2D", "TRANSPOSE_CONV") or sampler.chance(),
        )
    # TFLM reads an int32 bias as int64 in the other 16x8 layers.
    narrow_bias = kind == "int16" and name in ("CONV_2D", "FULLY_CONNECTED") and sampler.chance(0.3)
    has_bias = kind == "uint8" or narrow_bias or sampler.chance(0.85)
    return kind, Storage(
        "int4" * narrow_weights, "int32" * narrow_bias, has_bias, sampler.chance(0.7)
    )


@recipe("CONV_2D", LAYER_TYPES, 20)
def conv(g: Graph, name: str, kind: str) -> Tensor:
    dtype, kept = storage(g, name, kind)
    groups = (
        g.sampler.between(2, 3) if kind not in ("hybrid", "uint8") and g.sampler.chance(0.1) else 1
    )
    x = image(g, dtype, g.sampler.width() * groups)
    return layers.conv(
        g,
        x,
        g.sampler.width() * groups,
        window(g, x.shape[1:3]),
        g.sampler.pick(*CLAMPS),
        groups=groups,
        storage=kept,
    )


@recipe("DEPTHWISE_CONV_2D", LAYER_TYPES, 15)
def depthwise(g: Graph, name: str, kind: str) -> Tensor:
    dtype, kept = storage(g, name, kind)
    x = image(g, dtype, g.sampler.width())
    return layers.depthwise(
        g,
        x,
        window(g, x.shape[1:3]),
        g.sampler.pick(*CLAMPS),
        multiplier=g.sampler.pick(1, 1, 1, 2, 3, 8),
        storage=kept,
    )


@recipe("FULLY_CONNECTED", LAYER_TYPES, 12)
def dense(g: Graph, name: str, kind: str) -> Tensor:
    dtype, kept = storage(g, name, kind)
    x = g.input(
        dtype, g.sampler.pick(g.sampler.shape(2), (g.sampler.batch(), g.sampler.between(1, 150)))
    )
    asymmetric = kind == "hybrid" and g.sampler.chance()
    return layers.dense(
        g,
        x,
        g.sampler.width(),
        g.sampler.pick(*CLAMPS),
        keep_rank=g.sampler.chance(),
        asymmetric=asymmetric,
        storage=kept,
    )


@recipe("TRANSPOSE_CONV", f"float32 hybrid int8 {QUANT}", 5)
def transpose_conv(g: Graph, name: str, kind: str) -> Tensor:
    dtype, kept = storage(g, name, kind)
    shape = (
        g.sampler.batch(),
        g.sampler.between(1, 10),
        g.sampler.between(1, 10),
        g.sampler.width(),
    )
    slide = window(g, shape[1:3], dilates=False)
    x = g.input(dtype, (shape[0], *slide.positions(shape[1:3]), g.sampler.width()))
    kernel, *bias = layers.parameters(g, x, (shape[3], *slide.size, x.shape[3]), 0, kept)
    table = options("TransposeConv", **slide.fields(), **layers.fused(g.sampler.pick(*CLAMPS)))
    return g.apply(name, [g.constant(shape), kernel, x, *bias], g.activation(dtype, shape), table)


@recipe("CONV_3D", "float32", 0.5)
def conv_3d(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape(5, 5))
    slide, channels = window(g, x.shape[1:4]), g.sampler.between(1, 5)
    constants = layers.parameters(g, x, (*slide.size, x.shape[4], channels), 4, layers.USUAL)
    table = options(
        "Conv3D",
        strideD=slide.stride[0],
        dilationDFactor=slide.dilation[0],
        **slide.dilated_fields(),
        **layers.fused(g.sampler.pick(*CLAMPS)),
    )
    return g.apply(name, [x, *constants], layers.window_output(g, x, slide, channels), table)


@recipe("AVERAGE_POOL_2D MAX_POOL_2D", f"float32 int8 {QUANT}", 5)
@recipe("L2_POOL_2D", "float32", 0.5)
def pool(g: Graph, name: str, dtype: str) -> Tensor:
    x = image(g, dtype, g.sampler.width())
    return layers.pool(g, name, x, window(g, x.shape[1:3], dilates=False), g.sampler.pick(*CLAMPS))


@recipe("BATCH_MATMUL", "float32 hybrid int8 int16 16x8", 5)
def matmul(g: Graph, name: str, kind: str) -> Tensor:
    sampler = g.sampler
    dtype = {"hybrid": "float32", "16x8": "int16"}.get(kind, kind)
    rows, depth, columns = sampler.between(1, 6), sampler.width(), sampler.width()
    # With more than one batch axis, LiteRT's hybrid kernel takes the scales of the wrong rows.
    axes = sampler.between(0, 1 if kind == "hybrid" else 3)
    batches = tuple(sampler.between(1, 3) for _ in range(axes))
    outer = [sampler.pick(batches, sampler.broadcastable(batches)) for _ in range(2)]
    flip_left, flip_right = sampler.chance(0.3), sampler.chance(0.3)
    left = g.input(dtype, (*outer[0], *((depth, rows) if flip_left else (rows, depth))))
    shape = (*outer[1], *((columns, depth) if flip_right else (depth, columns)))
    if kind == dtype:
        right = g.operand(g.activation(dtype, shape))
    else:
        g.judging.peers = LITERT
        right = layers.weights(g, "int8", shape, 1)
    y = g.activation(dtype, (*np.broadcast_shapes(*outer), rows, columns), magnitude=8 * depth**0.5)
    table = options(
        "BatchMatMul",
        adjX=flip_left,
        adjY=flip_right,
        asymmetricQuantizeInputs=kind == "hybrid" and sampler.chance(),
    )
    return g.apply(name, [left, right], y, table)


@recipe("RESIZE_BILINEAR", f"float32 {QUANT}", 2)
@recipe("RESIZE_NEAREST_NEIGHBOR", f"float32 {QUANT}", 2, exact=True)
def resize(g: Graph, name: str, dtype: str) -> Tensor:
    x = image(g, dtype, g.sampler.between(1, 5))
    size = (g.sampler.between(1, 14), g.sampler.between(1, 14))
    grid = g.sampler.pick({}, {"alignCorners": True}, {"halfPixelCenters": True})
    y = g.like(x, (x.shape[0], *size, x.shape[3]))
    return g.apply(name, [x, g.constant(size)], y, options(name.title().replace("_", ""), **grid))


@recipe("TFLite_Detection_PostProcess", "float32")
def detection(g: Graph, name: str, dtype: str) -> list[Tensor]:
    sampler, rng = g.sampler, g.sampler.rng
    boxes, classes, slots = sampler.between(30, 60), sampler.between(1, 4), sampler.between(1, 6)
    regular = sampler.chance()
    per_box = 1 if regular else sampler.pick(1, sampler.between(1, classes))
    if per_box > 1:
        # TFLM writes the further classes of a box outside its outputs.
        g.judging.peers = LITERT
    if classes == 1:
        g.judging.constant = (1,)  # Each box's class.
    anchors = np.hstack([rng.uniform(0, 1, (boxes, 2)), rng.uniform(0.1, 0.4, (boxes, 2))])

    def scores(shape: tuple[int, ...]) -> Array:
        """In some runs, too few boxes have a score to fill the slots."""
        scored = rng.permutation(boxes) < sampler.pick(boxes, sampler.between(0, slots))
        return rng.uniform(0, 1, shape) * scored[:, None]

    inputs = [
        g.input(dtype, (1, boxes, 4)),
        g.input(dtype, (1, boxes, classes + sampler.chance()), scores),
        g.constant(anchors, dtype),
    ]
    rows = slots * per_box
    outputs = [g.tensor(dtype, shape) for shape in ((1, rows, 4), (1, rows), (1, rows), (1,))]
    settings = {
        "max_detections": slots,
        "max_classes_per_detection": per_box,
        "detections_per_class": slots,
        "use_regular_nms": regular,
        "nms_score_threshold": sampler.real(0.01, 0.3),
        "nms_iou_threshold": sampler.real(0.2, 0.7),
        "num_classes": classes,
    } | {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    g.operator(name, inputs, outputs).customOptions = list(flexbuffers.Dumps(settings))
    return outputs if regular else only_used_slots(g, outputs, per_box)


def only_used_slots(g: Graph, outputs: list[Tensor], per_box: int) -> list[Tensor]:
    """After fast suppression the peers leave unused slots unset, so the graph clears them."""
    *results, count = outputs
    # Integers, because the recipes that compress a model change its float constants.
    found = g.apply("CAST", [count], g.tensor("int32", count.shape))

    def cleared(y: Tensor) -> Tensor:
        slots = g.constant(np.indices(y.shape)[1] // per_box)
        used = g.apply("LESS", [slots, found], g.tensor("bool", y.shape))
        return g.apply("SELECT_V2", [used, y, g.constant(np.zeros(y.shape), y.dtype)], g.like(y))

    return [*map(cleared, results), count]
