"""Random ONNX graphs in which sizes are computed from other sizes, or come from the data.

The data are small multiples of 1/4, so most results are exact, and any exact one may decide a size.
"""

from collections.abc import Callable, Sequence

import numpy as np
from onnx import TensorProto, numpy_helper
from random_nodes import Draw
from traced import Trace, Unfit, Value

RUNS, LARGEST_SIZE, END = 12, 40, 2**63 - 1
INT64, FLOAT, DOUBLE = TensorProto.INT64, TensorProto.FLOAT, TensorProto.DOUBLE


class Graph(Trace):
    def __init__(self, d: Draw, steps: Sequence["Step"]):
        super().__init__(RUNS)
        self.d, self.steps = d, steps
        self.ranges: dict[str, tuple[int, int]] = {}
        self.lengths: dict[str, list[int]] = {}  # of each named size, in each run
        self.tensors: list[Value] = []  # the floats that a step may read
        self.sizes: list[Value] = []
        self.reads_data = False
        self.excused: frozenset[int] = frozenset()  # runs that may end in a status
        for name in "abc"[: d.number(1, 3)]:
            low = d.pick(0, 1, 1, 1, 2, 4)
            high = low + d.pick(3, 7, 8, 12, 15, 31 if name == "a" else 4)
            lengths = [low, high, *d.numbers(RUNS - 2, low, high)]
            self.ranges[name], self.lengths[name] = (low, high), d.random.permutation(lengths)

    def floats(self, *shape: int | str) -> Value:
        def make(run: int) -> np.ndarray:
            sizes = [self.lengths[size][run] if size in self.lengths else size for size in shape]
            return self.d.whole(sizes, -8, 8, np.float32) / np.float32(4)

        return self.input(shape, make)

    def tensor(self, rank: int = 0) -> Value:
        """One that there is already, or a new input."""
        known = [x for x in self.tensors if rank in (0, x.rank)]
        if known and self.d.number(0, 3):
            return self.d.pick(*known)
        sizes = [self.d.pick(*self.ranges, *self.ranges, 2, 3) for _ in range(rank or 3)]
        sizes = sizes[: rank or self.d.pick(1, 1, 2, 2, 3)]
        sizes[self.d.number(0, len(sizes) - 1)] = self.d.pick(*self.ranges)
        self.tensors.append(self.floats(*sizes))
        return self.tensors[-1]

    def data(self) -> Value:
        """A tensor whose elements may decide a size."""
        x = self.tensor()
        self.reads_data = True
        return x if x.is_exact else self.floats(self.d.pick(*self.ranges))

    def weights(self, *shape: int) -> Value:
        return self.constant(self.d.whole(shape, -1, 1), np.float32)

    def axis(self, x: Value) -> int:
        return self.d.number(-x.rank, x.rank - 1)

    def length(self, x: Value, axis: int) -> Value:
        if self.d.number(0, 3):
            return self.add("Gather", self.add("Shape", x), self.constant(axis))
        axis %= x.rank
        return self.add("Squeeze", self.add("Shape", x, start=axis, end=axis + 1))

    def vector(self, *sizes: Value | int) -> Value:
        if all(isinstance(size, int) for size in sizes):
            return self.constant(sizes)
        parts = [
            self.constant([n]) if isinstance(n, int) else self.add("Unsqueeze", n, self.vector(0))
            for n in sizes
        ]
        return parts[0] if len(parts) == 1 else self.add("Concat", *parts, axis=0)

    def along(self, x: Value, axis: int, size: Value, other: int | None = None) -> Value:
        """A vector with the size at the axis. Elsewhere it has `other`, or else the shape of x."""
        sizes = (self.length(x, k) if other is None else other for k in range(x.rank))
        return self.vector(*(size if k == axis % x.rank else n for k, n in enumerate(sizes)))

    def number(self, depth: int | None = None) -> Value:
        """An int64 scalar, which may be negative."""
        depth = self.d.pick(0, 1, 1, 1, 2, 2, 3) if depth is None else depth
        if self.sizes and not self.d.number(0, 5):
            return self.d.pick(*self.sizes)
        if depth:
            n = self.d.pick(*FORMULAS)(self, self.number(depth - 1))
        else:
            n = self.d.pick(*SOURCES)(self)
        if not self.always(lambda n: abs(n) <= LARGEST_SIZE, n):
            n = self.add("Mod", n, self.constant(self.d.number(5, 17)))
        self.sizes.append(n)
        return n

    def operand(self) -> Value:
        return self.number(0) if self.d.flag() else self.constant(self.d.number(1, 9))

    def at_least(self, n: Value, least: int) -> Value:
        if self.always(lambda n: n >= least, n):
            return n
        if self.d.number(0, 2):
            return self.add("Max", n, self.constant(least))
        return self.add("Add", self.add("Abs", n), self.constant(least))

    def at_most(self, n: Value, most: Value) -> Value:
        return n if self.always(lambda n, most: n <= most, n, most) else self.add("Min", n, most)

    def count(self, least: int = 0, most: int = LARGEST_SIZE) -> Value:
        return self.at_most(self.at_least(self.number(), least), self.constant(most))

    def condition(self, n: Value) -> Value:
        op = self.d.pick("Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal")
        middle = self.constant(n.runs[self.d.pick(*self.live)])
        truth = self.add(op, n, middle if self.d.number(0, 2) else self.number(0))
        if not self.d.number(0, 5):
            return self.add(self.d.pick("And", "Or", "Xor"), truth, self.condition(self.number(0)))
        return truth if self.d.number(0, 5) else self.add("Not", truth)

    def ramp(self, n: Value) -> Value:
        steps = self.add("Range", self.constant(0), n, self.constant(1))
        return self.add("Cast", steps, to=FLOAT)

    def spread(self, x: Value, rank: int, axis: int) -> Value:
        """The vector, along that axis of a tensor of that rank."""
        others = [k for k in range(rank) if k != axis % rank]
        return self.add("Unsqueeze", x, self.vector(*others)) if others else x

    def require_elements(self, x: Value) -> None:
        self.require(lambda x: x.size, x)


Step = Callable[[Graph, Value], Value]
SOURCES: list[Callable[[Graph], Value]] = []
FORMULAS: list[Step] = []
STEPS: list[Step] = []


def member(family: list, weight: int = 1) -> Callable:
    def enrol(function: Callable) -> Callable:
        family.extend([function] * weight)
        return function

    return enrol


# Where sizes come from


@member(SOURCES, 10)
def one_axis(g: Graph) -> Value:
    x = g.tensor()
    return g.length(x, g.axis(x))


@member(SOURCES, 2)
def whole_shape(g: Graph) -> Value:
    if not g.d.number(0, 4):
        return g.add("Size", g.tensor())
    shape = g.add("Shape", g.tensor())
    if g.d.flag():
        scaled = g.add("Mul", g.add("Cast", shape, to=FLOAT), g.constant(0.7, np.float32))
        shape = g.add("Cast", g.add(g.d.pick("Floor", "Ceil"), scaled), to=INT64)
    return g.add("Reduce" + g.d.pick("Min", "Max", "Prod", "Sum"), shape, keepdims=0)


@member(SOURCES, 2)
def given(g: Graph) -> Value:
    g.reads_data = True
    if g.d.flag():
        low, high = g.d.pick(-2, 0, 1), g.d.pick(3, 9, 20)
        return g.input([], lambda _: g.d.whole((), low, high))
    name = g.d.pick(*g.ranges)
    counts = g.input([name], lambda run: g.d.whole(g.lengths[name][run], 0, 3))
    if g.d.flag():
        return g.add("ReduceSum", counts, keepdims=0)
    g.require_elements(counts)
    if g.d.flag():
        return g.add("ReduceMax", counts, keepdims=0)
    return g.add("Gather", g.add("CumSum", counts, g.constant(0)), g.constant(-1))


@member(SOURCES, 2)
def measured(g: Graph) -> Value:
    x, kind = g.data(), g.d.number(0, 3)
    if kind == 0:
        return g.length(g.add("NonZero", g.add("Relu", x)), 1)
    if kind == 1:
        is_positive = g.add("Greater", x, g.constant(0, np.float32))
        return g.add("ReduceSum", g.add("Cast", is_positive, to=INT64), keepdims=0)
    g.require_elements(x)
    if kind == 2:
        return g.add("ArgMax", g.add("Reshape", x, g.vector(-1)), keepdims=0)
    rounded = g.add(g.d.pick("Ceil", "Round", "Floor"), g.add("Abs", x))
    return g.add("Cast", g.add(g.d.pick("ReduceSum", "ReduceMax"), rounded, keepdims=0), to=INT64)


# What is computed from them


@member(FORMULAS, 4)
def arithmetic(g: Graph, n: Value) -> Value:
    op = g.d.pick("Add", "Sub", "Sub", "Mul", "Min", "Max")
    return g.add(op, *[n, g.operand()][:: g.d.pick(1, -1)])


@member(FORMULAS, 3)
def divide(g: Graph, n: Value) -> Value:
    n, divisor = [n, g.operand()][:: g.d.pick(1, 1, 1, -1)]
    divisor = g.at_least(divisor, 1)
    divisor = divisor if g.d.number(0, 7) else g.add("Neg", divisor)
    if g.d.flag():
        return g.add("Div", n, divisor)
    return g.add("Mod", n, divisor, fmod=g.d.pick(0, 0, 1))


@member(FORMULAS)
def unary(g: Graph, n: Value) -> Value:
    if not g.d.number(0, 2):
        return g.add("Clip", n, g.constant(g.d.number(0, 3)), g.constant(g.d.number(4, 9)))
    if not g.d.number(0, 3):
        return g.add("Cast", g.add("Cast", n, to=TensorProto.INT32), to=INT64)
    return g.add("Neg", n) if g.d.flag() else g.add("Abs", g.add("Sub", n, g.operand()))


@member(FORMULAS)
def choose(g: Graph, n: Value) -> Value:
    if g.d.number(0, 3):
        return g.add("Where", g.condition(n), *[n, g.operand()][:: g.d.pick(1, -1)])
    return g.add("Add", n, g.add("Cast", g.condition(n), to=INT64))


@member(FORMULAS)
def round_up(g: Graph, n: Value) -> Value:
    """To a multiple, in the ways that exporters write it."""
    unit, kind = g.constant(g.d.pick(2, 3, 4, 8)), g.d.number(0, 2)
    if kind == 0:
        return g.add("Add", n, g.add("Mod", g.add("Sub", unit, g.add("Mod", n, unit)), unit))
    if kind == 1:
        return g.add("Mul", g.add("Div", g.add("Add", n, g.constant(unit.example - 1)), unit), unit)
    ratio = g.add("Div", g.add("Cast", n, to=FLOAT), g.add("Cast", unit, to=FLOAT))
    return g.add("Mul", g.add("Cast", g.add("Ceil", ratio), to=INT64), unit)


@member(FORMULAS, 4)
def through_floats(g: Graph, n: Value) -> Value:
    to, dtype = g.d.pick((FLOAT, np.float32), (FLOAT, np.float32), (DOUBLE, np.float64))

    def real(*choices: float) -> Value:
        return g.constant(g.d.pick(*choices), dtype)

    def positive() -> Value:
        return g.add("Cast", g.at_least(g.operand(), 1), to=to)

    steps = [
        lambda x: g.add("Mul", x, real(0.1, 0.25, 0.5, 0.7, 1.1, 1.5, 1 / 3, -0.5)),
        lambda x: g.add("Div", x, real(0.3, 1.5, 2, 3, 7)),
        lambda x: g.add(g.d.pick("Add", "Sub", "Min", "Max"), x, real(0.5, 1, 2.5, 6)),
        lambda x: g.add(g.d.pick("Div", "Mul", "Sub", "Min"), x, positive()),
        lambda x: g.add("Mul", x, g.add("Mul", g.add("Reciprocal", positive()), real(1, 5, 8))),
        lambda x: g.add("Sqrt", g.add("Abs", x)),
        lambda x: g.add("Pow", g.add("Abs", x), real(2, 0.5)),
        lambda x: g.add("Pow", real(2), g.add("Floor", g.add("Min", x, real(3, 4)))),
    ]
    x = g.add("Cast", n, to=to)
    for _ in range(g.d.pick(1, 1, 2)):
        x = g.d.pick(*steps)(x)
    rounding = g.d.pick("", "Floor", "Ceil", "Round")
    return g.add("Cast", g.add(rounding, x) if rounding else x, to=INT64)


# Operators that are given sizes


@member(STEPS, 2)
def arange(g: Graph, _: Value) -> Value:
    start, limit = g.d.pick(g.operand, lambda: g.constant(0))(), g.number()
    if not g.d.number(0, 3):
        ends = [g.add("Cast", n, to=FLOAT) for n in (start, limit)]
        return g.add("Range", *ends, g.constant(g.d.pick(1, 0.5, 1.5, -1), np.float32))
    delta = g.constant(g.d.pick(1, 1, 2, 3, -1, -2)) if g.d.number(0, 3) else g.count(1)
    return g.add("Cast", g.add("Range", start, limit, delta), to=FLOAT)


def resize_options(g: Graph) -> dict[str, object]:
    mode = g.d.pick("nearest", "nearest", "linear", "linear", "cubic")
    mappings = "half_pixel asymmetric align_corners pytorch_half_pixel half_pixel_symmetric"
    options = {"mode": mode, "coordinate_transformation_mode": g.d.pick(*mappings.split())}
    if mode == "nearest":
        rounding = g.d.pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
        return options | {"nearest_mode": rounding}
    return options | ({"exclude_outside": 1} if mode == "cubic" and g.d.flag() else {})


def as_image(g: Graph, x: Value) -> Value:
    g.require_elements(x)
    return g.add("Unsqueeze", x, g.vector(*range(4 - x.rank))) if x.rank < 4 else x


def from_image(g: Graph, image: Value, rank: int) -> Value:
    return g.add("Squeeze", image, g.vector(*range(4 - rank))) if rank < 4 else image


@member(STEPS, 2)
def resize_to_sizes(g: Graph, x: Value) -> Value:
    image, options = as_image(g, x), resize_options(g)
    sizes = [g.count(1, 20) if x.rank > 1 else 1, g.count(1, 20)]
    if g.d.number(0, 3):
        sizes = g.add("Concat", g.add("Shape", image, end=2), g.vector(*sizes), axis=0)
    else:
        sizes, options["axes"] = g.vector(*sizes), [2, 3]
    y = g.add("Resize", image, None, None, sizes, **options)
    return from_image(g, y, x.rank)


@member(STEPS, 2)
def resize_by_scales(g: Graph, x: Value) -> Value:
    image = as_image(g, x)
    if g.d.flag():
        scale = g.constant(g.d.pick(0.3, 0.5, 0.7, 1.1, 1.25, 1.5, 5 / 3, 2), np.float32)
    else:
        other = g.length(x, -1) if g.d.flag() else g.count(1)
        scale = g.add("Div", *(g.add("Cast", n, to=FLOAT) for n in (g.count(1, 20), other)))
        g.require(lambda scale: scale <= 8, scale)
    both = x.rank > 1 and g.d.flag()
    ones, scale = g.constant([1] * (3 - both), np.float32), g.add("Unsqueeze", scale, g.vector(0))
    scales = g.add("Concat", ones, *[scale] * (1 + both), axis=0)
    return from_image(g, g.add("Resize", image, None, scales, **resize_options(g)), x.rank)


@member(STEPS)
def resize_otherwise(g: Graph, x: Value) -> Value:
    """Antialiased, cropped, or with its aspect ratio kept."""
    image, roi, kind = as_image(g, g.tensor(2)), None, g.d.number(0, 2)
    options = {"mode": g.d.pick("linear", "cubic"), "axes": [2, 3]}
    if kind == 0:
        options["antialias"] = 1
    elif kind == 1:
        options["keep_aspect_ratio_policy"] = g.d.pick("not_larger", "not_smaller")
    else:
        options["coordinate_transformation_mode"] = "tf_crop_and_resize"
        roi = g.constant([0.25, 0.125, 0.75, 0.875], np.float32)
    sizes = g.vector(g.count(1, 12), g.count(1, 12))
    y = g.add("Resize", image, roi, None, sizes, **options)
    g.require_elements(y)
    return from_image(g, y, 2)


@member(STEPS, 3)
def pad(g: Graph, x: Value) -> Value:
    axis, mode = g.axis(x), g.d.pick("constant", "constant", "constant", "edge", "reflect", "wrap")
    amounts = [g.number(), g.d.pick(0, 1, None)][:: g.d.pick(1, -1)]
    pads = g.vector(*(g.number() if n is None else n for n in amounts))

    def is_defined(x: np.ndarray, pads: np.ndarray) -> bool:
        kept = x.shape[axis] + np.minimum(pads, 0).sum()
        if mode == "constant":
            return kept >= 0
        return x.size and kept > (max(*pads, 0) if mode != "edge" else 0)

    g.require(is_defined, x, pads)
    fill = g.constant(g.d.pick(0, -1), np.float32)
    return g.add("Pad", x, pads, fill, g.vector(axis), mode=mode)


@member(STEPS, 3)
def cut(g: Graph, x: Value) -> Value:
    step = g.d.pick(1, 1, 1, 2, 3, -1, -2, None)
    start = g.number() if g.d.flag() else g.d.pick(0, 1, -1, -3)
    is_open = isinstance(start, Value) and g.d.flag()
    end = (END if (step or 1) > 0 else -END) if is_open else g.number()
    return g.add("Slice", x, *map(g.vector, [start, end, g.axis(x), step or g.count(1)]))


@member(STEPS)
def top(g: Graph, x: Value) -> Value:
    x, axis = x if x.is_exact else g.floats(g.d.pick(*g.ranges)), -1 if g.d.flag() else 0
    k = g.vector(g.at_most(g.count(), g.length(x, axis)))
    values, indices = g.add_many("TopK", 2, x, k, axis=axis, largest=g.d.flag())
    return values if g.d.flag() else g.add("Cast", indices, to=FLOAT)


@member(STEPS, 2)
def repeat(g: Graph, x: Value) -> Value:
    if g.d.flag():
        return g.add("Tile", x, g.along(x, g.axis(x), g.count(0, 4), 1))
    x = g.add("Unsqueeze", x, g.vector(axis := g.d.number(0, x.rank)))
    return g.add("Expand", x, g.along(x, axis, g.count(0, 12), g.d.pick(1, None)))


@member(STEPS)
def split(g: Graph, x: Value) -> Value:
    axis = g.axis(x)
    if not g.d.number(0, 3):
        g.require(lambda x: x.shape[axis] >= 5, x)
        return g.d.pick(*g.add_many("Split", 3, x, axis=axis, num_outputs=3))
    whole = g.length(x, axis)
    first = g.at_most(g.count(), whole)
    parts = g.add_many("Split", 2, x, g.vector(first, g.add("Sub", whole, first)), axis=axis)
    return g.d.pick(*parts) if g.d.flag() else g.add("Concat", *parts[::-1], axis=axis)


@member(STEPS, 2)
def fold(g: Graph, x: Value) -> Value:
    """Into rows, after padding or cutting it to fit."""
    flat = g.add("Reshape", x, g.vector(-1))
    total, width = g.length(flat, 0), g.count(1, 9) if g.d.flag() else g.constant(g.d.number(2, 4))
    if g.d.flag():
        flat = g.add("Pad", flat, g.vector(0, g.add("Mod", g.add("Neg", total), width)))
    else:
        kept = g.add("Sub", total, g.add("Mod", total, width))
        flat = g.add("Slice", flat, g.vector(0), g.vector(kept))
    if g.d.flag():
        return g.add("Reshape", flat, g.vector(*[-1, width][:: g.d.pick(1, -1)]))
    rows = g.add("Div", g.length(flat, 0), width)
    return g.add("Reshape", flat, g.vector(rows, width), allowzero=1)


@member(STEPS)
def fill(g: Graph, _: Value) -> Value:
    shape = g.vector(*(g.count(0, 20) for _ in range(g.d.number(1, 2))))
    y = g.add("ConstantOfShape", shape, value=numpy_helper.from_array(np.float32([1.5])))
    return g.add("CumSum", y, g.constant(-1)) if g.d.flag() else y


@member(STEPS)
def one_hot(g: Graph, _: Value) -> Value:
    name = g.d.pick(*g.ranges)
    indices = g.input([name], lambda run: g.d.whole(g.lengths[name][run], -3, 9))
    levels = g.constant([0, 1], np.float32)
    return g.add("OneHot", indices, g.count(1, 20), levels, axis=g.d.pick(0, -1))


@member(STEPS)
def squeeze(g: Graph, x: Value) -> Value:
    """A rank cannot vary, so a run in which a size happens to be 1 may give a status instead."""
    has_ones = frozenset(run for run in g.live if 1 in x.runs[run].shape)
    if 2 * len(has_ones) > len(g.live):
        raise Unfit
    g.excused |= has_ones
    y = g.add("Squeeze", g.add("Unsqueeze", x, g.vector(g.d.number(0, x.rank))))
    return g.add("Concat", *flattened(g, y, g.add("Cast", g.add("Shape", y), to=FLOAT)), axis=0)


def flattened(g: Graph, *tensors: Value) -> list[Value]:
    return [g.add("Reshape", x, g.vector(-1)) for x in tensors]


# Operators that measure the data


@member(STEPS, 2)
def select(g: Graph, _: Value) -> Value:
    x = g.data()
    mask, kind = g.add("Greater", x, g.constant(g.d.pick(-1, 0, 1.5), np.float32)), g.d.number(0, 2)
    if kind == 0:
        g.require_elements(x)
        return g.add("GatherND", x, g.add("Transpose", g.add("NonZero", mask)))
    if kind == 1:
        return g.add("Compress", x, *flattened(g, mask))
    g.require_elements(x)
    levels = g.add("Cast", x, to=INT64)
    results = g.add_many("Unique", 4, levels, sorted=g.d.flag())
    return g.add("Cast", g.d.pick(*results), to=FLOAT)


@member(STEPS)
def suppress(g: Graph, _: Value) -> Value:
    g.reads_data, name = True, g.d.pick(*g.ranges)
    lengths = g.lengths[name]

    def make_boxes(run: int) -> np.ndarray:
        corners = g.d.whole((1, lengths[run], 2), 0, 3, np.float32)
        return np.concatenate([corners, corners + g.d.whole(corners.shape, 1, 4, np.float32)], -1)

    def make_scores(run: int) -> np.ndarray:
        return g.d.random.permutation(lengths[run]).astype(np.float32)[None, None]

    boxes, scores = g.input([1, name, 4], make_boxes), g.input([1, 1, name], make_scores)
    most = g.vector(g.count() if g.d.flag() else g.d.pick(3, END))
    kept = g.add("NonMaxSuppression", boxes, scores, most, g.constant([0.37], np.float32))
    rows = g.add("Gather", kept, g.constant(2), axis=1)
    return g.add("Gather", g.add("Squeeze", boxes, g.vector(0)), rows)


# Where sizes that were computed apart meet again


def fitted(g: Graph, x: Value, axis: int, size: Value) -> Value:
    """Makes the axis that long, in one of several ways."""
    kind, where = g.d.number(0, 2), g.vector(axis)
    if kind == 0:
        return g.add("Pad", x, g.vector(0, g.add("Sub", size, g.length(x, axis))), None, where)
    if kind == 1:
        longer = g.add("Pad", x, g.vector(0, size), None, where)
        return g.add("Slice", longer, g.vector(0), g.vector(size), where)
    g.require(lambda x: x.shape[axis], x)
    steps = g.add("Range", g.constant(0), size, g.constant(1))
    return g.add("Gather", x, g.add("Mod", steps, g.length(x, axis)), axis=axis)


def shaped_like(g: Graph, x: Value, but: int | None = None) -> Value:
    y = g.tensor(x.rank)
    for k in range(x.rank):
        if k != but and not g.always(lambda x, y, k=k: x.shape[k] == y.shape[k], x, y):
            y = fitted(g, y, k, g.length(x, k))
    return y


@member(STEPS, 3)
def combine(g: Graph, x: Value) -> Value:
    axis, op = g.axis(x), g.d.pick("Add", "Sub", "Max")
    if g.d.flag():
        return g.add(op, x, shaped_like(g, x))
    size = g.d.pick(*(n for n in [*g.sizes, g.length(x, axis)] if has_length(g, x, axis, n)))
    return g.add(op, x, g.spread(g.ramp(size), x.rank, axis))


def has_length(g: Graph, x: Value, axis: int, size: Value) -> bool:
    return g.always(lambda x, size: x.shape[axis] == size, x, size)


@member(STEPS)
def overlap(g: Graph, x: Value) -> Value:
    """Cuts two tensors to the shorter of them."""
    y, axis = g.tensor(1), g.axis(x)
    x_cut = g.add("Slice", x, g.vector(0), g.add("Shape", y), g.vector(axis))
    y_cut = g.add("Slice", y, g.vector(0), g.vector(g.length(x, axis)))
    return g.add("Add", x_cut, g.spread(y_cut, x.rank, axis))


@member(STEPS)
def broadcast_one(g: Graph, x: Value) -> Value:
    """One side has a size that is the other's in some runs, and 1 in the rest."""
    axis = g.axis(x)
    size = g.add("Where", g.condition(g.number(0)), g.length(x, axis), g.constant(1))
    y = g.spread(g.add("Add", g.ramp(size), g.constant(1, np.float32)), x.rank, axis)
    if g.d.number(0, 3):
        return g.add("Sub", *[x, y][:: g.d.pick(1, -1)])
    return g.add("Expand", y, g.add("Shape", x))


@member(STEPS, 2)
def join(g: Graph, x: Value) -> Value:
    axis = g.axis(x) % x.rank
    return g.add("Concat", *[x, shaped_like(g, x, axis)][:: g.d.pick(1, -1)], axis=axis)


@member(STEPS, 2)
def multiply(g: Graph, x: Value) -> Value:
    y = g.tensor(2)
    if not g.always(lambda x, y: x.shape[-1] == y.shape[0], x, y):
        y = fitted(g, y, 0, g.length(x, -1))
    g.require(
        lambda x, y: x.ndim == 2 or (x.size and y.size), x, y
    )  # or ONNX Runtime leaves it unset
    product = g.add("MatMul", x, y)
    product.is_exact &= g.always(lambda x, y: abs(x).sum() * abs(y).sum() < 4000, x, y)
    return product


@member(STEPS, 3)
def slide(g: Graph, x: Value) -> Value:
    spatial = 1 if x.rank == 1 else 2
    if x.rank > 2:
        raise Unfit
    kernel, margin = g.d.number(1, 3), g.d.flag()
    window = {"kernel_shape": [kernel] * spatial, "strides": [g.d.number(1, 3)] * spatial}
    op = g.d.pick("Conv", "Conv", "ConvTranspose", "MaxPool", "AveragePool")
    margin *= kernel == 3
    if op == "Conv" and not g.d.number(0, 3):
        window["auto_pad"] = g.d.pick("SAME_UPPER", "SAME_LOWER")
    else:
        window["pads"] = [margin] * 2 * spatial
    if op.endswith("Pool"):
        window["ceil_mode"] = g.d.flag()
    g.require(lambda x: x.size and min(x.shape) + 2 * margin >= kernel, x)
    weights = [g.weights(1, 1, *[kernel] * spatial)] if op.startswith("Conv") else []
    y = g.add(op, g.add("Unsqueeze", x, g.vector(0, 1)), *weights, **window)
    return g.add("Squeeze", y, g.vector(0, 1))


@member(STEPS, 2)
def summarize(g: Graph, x: Value) -> Value:
    axis, kind = g.axis(x), g.d.number(0, 4)
    if kind == 0:
        return g.add("Transpose", x)
    if kind == 1:
        return g.add("CumSum", x, g.constant(axis), reverse=g.d.flag())
    if kind == 2:
        return g.add("ReduceSum", x, g.vector(axis % x.rank))
    g.require_elements(x)
    if kind == 3:
        return g.add("Softmax", x, axis=axis)
    return g.add("Sub", x, g.add(g.d.pick("ReduceMean", "ReduceMax"), x, g.vector(axis)))


# Control flow


@member(STEPS, 2)
def branch(g: Graph, x: Value) -> Value:
    def build() -> Value:
        tensors, sizes = g.tensors.copy(), g.sizes.copy()
        y = g.d.pick(*g.steps)(g, x) if g.d.number(0, 2) else x
        g.tensors, g.sizes = tensors, sizes  # what a branch makes is not seen outside it
        return y

    return g.add_if(g.condition(g.number(g.d.flag())), build, build)


def loop(g: Graph, carried: str, body: str, before: str, after: str, **inputs: Value) -> Value:
    """The body makes $next from $last, which is $first at the start and $final at the end."""
    g.reads_data, count = True, g.count(0, 6)
    if g.d.flag():
        limits, again = '$count, ""', "Identity ($going)"
    else:
        limits, again = '"", $starts', "Less ($done, $count)"
        before += " $starts = Less ($zero, $count)"
    g.record({run: np.zeros(count.runs[run]) for run in g.live}, True)  # its turns are a size too
    text = f"""{before}
        $final = Loop ({limits}, $first) <body = turn (int64 $turn, bool $going, {carried} $last)
            => (bool $again, {carried} $next) {{
            $done = Add ($turn, $one) $again = {again} $real = Cast <to = 1> ($done) {body}
        }}> {after}"""
    return g.add_text(text, count=count, zero=g.constant(0), one=g.constant(1), **inputs)


@member(STEPS)
def grow(g: Graph, x: Value) -> Value:
    axis = g.axis(x) % x.rank
    piece = g.d.pick(
        "$piece = Mul ($source, $real)",
        "$piece = ReduceSum ($last, $axes)",
        "$ends = Unsqueeze ($done, $front) $piece = Slice ($source, $front, $ends, $axes)",
    )
    body = f"{piece} $next = Concat <axis = {axis}> ($last, $piece)"
    inputs = {"source": x, "axes": g.vector(axis), "front": g.vector(0)}
    before, after = "$first = Identity ($source)", "$y = Identity ($final)"
    return loop(g, f"float[{', '.join('?' * x.rank)}]", body, before, after, **inputs)


@member(STEPS)
def append(g: Graph, x: Value) -> Value:
    axis, stacks = g.axis(x) % x.rank, g.d.flag()
    piece = "$piece = Mul ($source, $real)"
    if not stacks and g.d.flag():
        piece = "$ends = Unsqueeze ($done, $front) $piece = Slice ($source, $front, $ends, $axes)"
    body = f"{piece} $next = SequenceInsert ($last, $piece)"
    before = "$first = " + g.d.pick("SequenceEmpty ()", "SequenceConstruct ($source)")
    after = f"$y = ConcatFromSequence <axis = {axis}, new_axis = {stacks}> ($final)"
    inputs = {"source": x, "axes": g.vector(axis), "front": g.vector(0)}
    return loop(g, f"seq(float[{', '.join('?' * x.rank)}])", body, before, after, **inputs)


def random_graph(d: Draw, steps: Sequence[Step]) -> tuple[Graph, list[Value]]:
    """The graph, and its outputs."""
    g, results, wanted = Graph(d, steps), [], d.pick(1, 1, 2, 2, 3, 4)
    for tries in range(1000):
        if len(results) == wanted or (results and tries > 20):
            break
        with g.attempt():
            y = d.pick(*steps)(g, results[-1] if results and d.number(0, 4) else g.tensor())
            has_elements = sum(y.runs[run].size > 0 for run in g.live - g.excused)
            is_tame = g.always(lambda y: not y.size or abs(y).max() < 1000, y)
            if len(g.live) < RUNS * 2 // 3 or has_elements < 3 or y.rank > 3 or not is_tame:
                raise Unfit
            g.tensors.append(y)
            results.append(y)
    read = {name for node in g.nodes for name in node.input}
    return g, [y for y in results if y is results[-1] or y.name not in read or not d.number(0, 3)]
