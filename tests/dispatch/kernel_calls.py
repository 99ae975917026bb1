"""A random, valid call for each dispatch function: any shapes, strides, types and axes."""

import math

import numpy as np
from hypothesis import strategies as st

from tinynet import portable
from tinynet.core.windows import Window, output_size
from tinynet.dispatch.shorthands import ACTIVATIONS

FLOATS = ["float32", "float64", "float32", "float16"]
SIZES = [2, 1, 3, 4, 5, 7, 8, 15, 16, 17, 31, 33, 48, 64, 70, 130, 1100]  # around vector widths
CALLS = {}


class Maker:
    """Draws the parts of one call, evenly: Hypothesis's own choices cluster in a short run."""

    def __init__(self, choices, limit):
        self.limit = limit  # on the elements of an array, roughly
        self.choices, self.random = choices, np.random.default_rng(choices.getrandbits(32))
        self.dtype = self.pick(*FLOATS)
        self.is_dense = self.flag()  # so that the fastest paths come up often

    def pick(self, *options):
        return self.choices.choice(options)

    def flag(self):
        return self.pick(False, True)

    def shuffled(self, items):
        return tuple(self.choices.sample(items, len(items)))

    def maybe(self, value):
        return value if self.flag() else None

    def shape(self, low=0, high=5, limit=150_000):
        shape, limit = [], min(limit, self.limit)
        for _ in range(self.choices.randint(low, high)):
            shape.append(self.pick(*(n for n in SIZES if n * math.prod(shape) <= limit)))
        if shape and self.random.random() < 0.04:
            shape[0] = 0
        return self.shuffled(shape)

    def axis(self, ndim):
        return self.choices.randrange(-ndim, ndim)

    def axes(self, ndim):
        return tuple(i - ndim * self.flag() for i in range(ndim) if self.flag())

    def array(self, shape, dtype=None, *, positive=False, special=False, written=False):
        values = self.random.standard_normal(shape)
        dtype = np.dtype(dtype or self.dtype)
        values = np.array(values * 40 if dtype.kind != "f" else values)
        if dtype.kind in "bu":
            values = np.array(values > 0 if dtype.kind == "b" else abs(values))
        if special and dtype.kind == "f" and values.size and self.pick(False, False, True):
            odd = self.random.choice([np.nan, np.inf, -np.inf, 0, -0.0, 100, -100], 2)
            values.flat[self.random.integers(0, values.size, 2)] = odd
        return self.laid_out((abs(values) + 0.5 if positive else values).astype(dtype), written)

    def laid_out(self, values, written=False):
        """`values` inside a buffer of their own: permuted, spaced, reversed or misaligned."""
        values, ndim = np.asarray(values), np.ndim(values)
        kinds = ["permuted", "sliced", "shifted"] + ["broadcast"] * (not written)
        kind = self.pick("dense", "last", *([] if self.is_dense else kinds))
        order, steps = list(range(ndim)), [1] * ndim
        if kind == "last":
            order = order[:1] + order[2:] + order[1:2]
        if kind in ("permuted", "sliced"):
            order = self.shuffled(order)
        if kind == "sliced":
            steps = [self.pick(1, -1, 2) for _ in order]
        sizes = [values.shape[i] * abs(steps[i]) for i in order]
        offset = self.pick(values.itemsize, 1) if kind == "shifted" else 0
        buffer = np.zeros(offset + math.prod(sizes) * values.itemsize, np.uint8)
        whole = np.ndarray(sizes, values.dtype, buffer, offset).transpose(np.argsort(order))
        view = whole[(*(slice(None, None, step) for step in steps), ...)]
        view[...] = values
        if kind == "broadcast":
            kept = (slice(None) if self.flag() else slice(1) for _ in order)
            view = np.broadcast_to(view[(*kept, ...)], values.shape)
        return view

    def window(self, pooling):
        """A window, and the (H, W) of an image that it fits."""
        if self.flag():
            window = self.pick(
                *([Window((2, 2), (2, 2))] * pooling), Window((3, 3), padding=(1, 1))
            )
        else:
            size = (self.pick(1, 2, 3, 5), self.pick(1, 2, 3, 5))
            stride, dilation = ((self.pick(1, 1, 2, 3), self.pick(1, 1, 2, 3)) for _ in range(2))
            padding = tuple(self.pick(*range(n // 2 + 1 if pooling else n + 1)) for n in size)
            window = Window(size, stride, padding, dilation, pooling and self.flag())
        least = [d * (n - 1) + 1 - 2 * p for n, _, p, d in zip(*window[:4], strict=True)]
        extra = [n for n in (0, 1, 2, 5, 8, 13, 27) if n * n < self.limit / 4]
        return window, tuple(max(n, 1) + self.pick(*extra) for n in least)


def call(function):
    CALLS[function.__name__] = function
    return function


def calls(name, limit=math.inf):
    """The strategy for the arguments of the dispatch function `name`."""
    return st.randoms(use_true_random=True).map(lambda choices: CALLS[name](Maker(choices, limit)))


def _operands(m, written=False):
    shape, dtype = m.shape(), m.pick(m.dtype, m.dtype, "int64")
    other = shape if m.flag() else tuple(m.pick(n, 1) for n in shape[m.pick(0, 1) :])
    pair = [m.array(shape, dtype, special=True, written=written), m.array(other, dtype)]
    return dict(zip("ab", pair if written or m.flag() else pair[::-1], strict=True))


@call
def arithmetic(m):
    in_place = m.flag()
    operands = _operands(m, in_place)
    if in_place and operands["a"].ndim:  # perhaps a view of the memory that is being written
        operands["b"] = m.pick(operands["b"], operands["a"], operands["a"][::-1], operands["a"][:1])
    kind = m.pick("add", "sub", "mul", *["div"] * (operands["a"].dtype.kind == "f"))
    if m.pick(False, False, True):
        operands["b" if in_place else m.pick("a", "b")] = m.pick(3, np.int64(3))
    return dict(operands, kind=kind, in_place=in_place)


@call
def where(m):
    operands = _operands(m)
    return dict(condition=np.asarray(m.array(operands["b"].shape) > 0), **operands)


STORED = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
EXACT = ["copy", "abs", "a * a", "a > 2", "maximum(a, 1)", "where(a != 0, a, 7)", "logical_not"]
EXACT += ["0"]
FLOAT_FORMULAS = ["a * b + 1", "where(a > b, a, b)", "a // b", "a % b", "tanh(a) * sigmoid(b)"]
FLOAT_FORMULAS += ["sin(a) + cos(b)", "round(a) - floor(b)", "sign(a) * erf(b)", "minimum", "le"]
FLOAT_FORMULAS += ["atan2", "hypot", "fmod", "copysign", "lerp(a, b, 0.75)", "ceil(a) - trunc(b)"]
FLOAT_FORMULAS += ["hardswish(a) + hardsigmoid(b)", "hardswish_slope(a) * b", "clamp(a, b, 1)"]
INTEGER_FORMULAS = ["a * b - a", "a // b", "a % b", "-a", "bitwise_xor", "a ** 3", "a / 7", "ne"]
INTEGER_FORMULAS += ["fmod", "gcd", "left_shift", "right_shift", "logical_xor", "clamp(a, b, 9)"]


def _program(m, written=False):
    """A formula, and inputs that it suits."""
    if m.pick(False, False, True):
        return m.pick(*EXACT), [m.array(m.shape(), m.pick(*STORED), special=True, written=written)]
    a, b = _operands(m, written).values()
    formula = m.pick(*(FLOAT_FORMULAS if a.dtype.kind == "f" else INTEGER_FORMULAS))
    return formula, [a, m.pick(b, b, m.array(b.shape, m.pick("int8", "bool")), 3)]


@call
def map(m):
    (formula, inputs), out = _program(m, written=True), None
    if m.flag() and not formula.startswith(("a / 7", "copy")):  # no NaN or fraction for an integer
        dtype = m.pick(inputs[0].dtype, "float64", "bool")
        out = m.pick(inputs[0], m.array(inputs[0].shape, dtype, written=True))
    return dict(formula=formula, inputs=inputs, out=out)


@call
def reduce(m):
    formula, inputs = _program(m)
    kind = m.pick("sum", "max", "min", "argmax", "argmin", "any", "all", "mean")
    if kind.startswith("arg"):
        formula, inputs = "copy", inputs[:1]
    if kind in ("any", "all", "mean"):
        formula = "a / 2" if kind == "mean" else "a > 0"
    shape = np.broadcast_shapes(*[np.shape(x) for x in inputs])
    axes = tuple(axis for axis in m.axes(len(shape)) if shape[axis] or kind == "sum")
    return dict(kind=kind, axes=axes, inputs=inputs, formula=formula, keepdims=m.flag())


def _places(m, dtype):
    """An array, an index into it, and the shape that this gathers."""
    shape, index, sizes = m.shape(limit=20_000), [], []
    followed = list(m.shuffled(range(len(shape))))
    for _ in range(m.pick(0, 1, 2, 3)):
        if followed and m.flag():
            index.append(followed.pop())
            sizes.append(shape[index[-1]] + m.pick(0, 2))
        else:
            sizes.append(m.pick(1, 3, 20))
            own = [m.pick(size, 1) for size in shape[m.pick(0, 1) :]]
            index.append(m.laid_out(m.random.integers(0, sizes[-1], own)))
    return m.array(sizes, dtype, written=True), index, shape


@call
def gather(m):
    x, index, shape = _places(m, m.pick(*STORED))
    return dict(x=x, index=index, shape=shape, order=m.maybe(m.shuffled(range(len(shape)))))


@call
def scatter(m):
    add = m.flag()
    x, index, shape = _places(m, m.pick("float64", "int64", "int32") if add else m.pick(*STORED))
    return dict(x=x, index=index, values=m.array(shape, x.dtype), add=add)


@call
def nonzero(m):
    return dict(mask=m.array(m.shape(1), "bool"))


@call
def scan(m):
    kind = m.pick("sum", "sum", "prod", "max", "min")
    x = m.array(m.shape(1), m.pick(*STORED), special=True)
    arguments = dict(kind=kind, x=x, axis=m.axis(x.ndim), reverse=m.flag())
    if kind == "sum" and x.dtype.kind == "f" and m.flag():
        arguments["x"] = m.array(x.shape, x.dtype)
        arguments["factors"] = m.laid_out(m.random.uniform(-1, 1, x.shape).astype(x.dtype))
    return arguments


@call
def search(m):
    values = m.array(m.shape(1, limit=20_000), m.pick(*STORED), special=True)
    rows = m.pick((), values.shape[:-1])
    ordered = np.sort(m.array((*rows, m.pick(0, 1, 2, 7, 40)), values.dtype, special=True))
    return dict(ordered=m.laid_out(ordered), values=values, right=m.flag())


@call
def sort(m):
    x = m.array(m.shape(1), m.pick(*STORED), special=True)
    axis = m.axis(x.ndim)
    count = min(m.pick(0, 1, 3, 30, math.inf), x.shape[axis])
    return dict(x=x, axis=axis, descending=m.flag(), count=count)


@call
def resample(m):
    x = m.array(m.shape(1, 4, 20_000), special=True)
    x = x if x.size else m.array((3,))
    axis, shape = m.axis(x.ndim), (m.pick(1, 2, 17), m.pick(1, 2, 5))
    weights = m.laid_out(m.array(shape) * (m.random.random(shape) > 0.3))
    sources = m.laid_out(m.random.integers(0, x.shape[axis], shape))
    return dict(x=x, axis=axis, sources=sources, weights=weights)


@call
def random(m):
    options = dict(dtype=np.dtype(m.pick("f4", "f8")), device="cpu", key=m.choices.getrandbits(64))
    return dict(options, kind=m.pick("uniform", "normal"), shape=m.shape(), offset=m.pick(0, 2**40))


@call
def full(m):
    return dict(shape=m.shape(), value=m.pick(0, 1), dtype=np.dtype(m.pick(*STORED)), device="cpu")


@call
def zeros(m):
    return dict(like=m.array(m.shape(0, 2), m.pick(m.dtype, "int64")), shape=m.shape())


@call
def copy(m):
    x = m.array(m.shape(), m.pick(m.dtype, m.dtype, *STORED), special=True)
    return dict(x=x, order=m.maybe(m.shuffled(range(x.ndim))))


@call
def sum(m):
    x = m.array(m.shape(), m.pick(m.dtype, m.dtype, "int8"), special=True)
    return dict(x=x, axes=m.axes(x.ndim))


@call
def index_add(m):
    values, size = m.array(m.shape(1, 4, 20_000)), m.pick(1, 3, 20)
    axis = m.axis(values.ndim)
    indices = m.laid_out(m.random.integers(0, size, values.shape[axis]))
    return dict(values=values, indices=indices, axis=axis, size=size)


@call
def check_range(m):
    x = m.array(m.shape(), m.pick("int64", "int64", m.dtype))
    low, high = m.pick(-math.inf, -1000, -50), m.pick(1000, 50.5, math.inf)
    return dict(what="index", x=x, low=low, high=high, skip=m.maybe(int(x.max(initial=0))))


@call
def matmul(m):
    (rows, inner, columns), leading = m.shape(3, 3, 1_500_000), m.pick((), (), (3,), (2, 1, 2))
    a, b = m.array((*leading, rows, inner)), m.array((*leading, inner, columns))
    return dict(a=a, b=b, bias=m.maybe(m.array(columns)))


def _convolution(m):
    """The arrays x, weight and dy, and the settings."""
    (window, image), groups, n = m.window(False), m.pick(1, 1, 2, 5), m.pick(2, 1, 3, 0)
    inputs, outputs = (
        m.pick(*(k for k in SIZES if k * groups <= min(m.limit / 20, 70))) for _ in range(2)
    )
    x = m.array((n, inputs * groups, *image))
    dy = m.array((n, outputs * groups, *output_size(window, image)))
    return (
        x,
        m.array((outputs * groups, inputs, *window.size)),
        dy,
        dict(window=window, groups=groups),
    )


@call
def conv2d(m):
    x, weight, _, settings = _convolution(m)
    return dict(settings, x=x, weight=weight, bias=m.maybe(m.array(len(weight))))


@call
def conv2d_input_grad(m):
    x, weight, dy, settings = _convolution(m)
    return dict(settings, dy=dy, weight=weight, bias=m.maybe(m.array(x.shape[1])), x_shape=x.shape)


@call
def conv2d_weight_grad(m):
    x, _, dy, settings = _convolution(m)
    return dict(settings, dy=dy, x=x)


def _pooling(m):
    """The input's shape, the output's, and the window."""
    (window, image), leading = m.window(True), m.shape(2, 2, 140)
    return leading + image, leading + output_size(window, image), window


@call
def max_pool2d(m):
    shape, _, window = _pooling(m)
    x = m.array(shape, special=True)
    return dict(x=m.laid_out(np.rint(x)) if m.flag() else x, window=window)  # rounding makes ties


@call
def max_pool2d_backward(m):
    shape, pooled, window = _pooling(m)
    positions = m.laid_out(portable.max_pool2d(m.array(shape), pooled, window)[1], written=True)
    return dict(dy=m.array(pooled), positions=positions, x_shape=shape, window=window)


@call
def sum_pool2d(m):
    shape, pooled, window = _pooling(m)
    return dict(x=m.array(shape, special=True), scale=m.array(pooled[2:]), window=window)


@call
def sum_pool2d_backward(m):
    shape, pooled, window = _pooling(m)
    return dict(dy=m.array(pooled), scale=m.array(pooled[2:]), x_shape=shape, window=window)


@call
def activation(m):
    in_place, kind = m.flag(), m.pick(*ACTIVATIONS)
    x = m.array(m.shape(), special=True, written=in_place)
    return dict(kind=kind, x=x, slope=m.pick(0.1, -2.0), in_place=in_place)


@call
def activation_backward(m):
    shape, kind = m.shape(), m.pick(*ACTIVATIONS)
    return dict(kind=kind, dy=m.array(shape), saved=m.array(shape, special=True), slope=0.1)


@call
def dropout(m):
    key = m.choices.getrandbits(64)
    return dict(x=m.array(m.shape(), special=True), p=m.pick(0.3, 0, 0.9, 1), key=key)


@call
def softmax(m):
    x = m.array(m.shape(1), special=True)
    return dict(x=x, axis=m.axis(x.ndim), log=m.flag())


@call
def softmax_backward(m):
    shape = m.shape(1)
    return dict(dy=m.array(shape), y=m.array(shape), axis=m.axis(len(shape)), log=m.flag())


@call
def cross_entropy(m):
    rows, classes = m.shape(2, 2)
    classes, ignored = max(classes, 1), m.pick(-100, 0)
    labels = np.where(m.random.random(rows) < 0.2, ignored, m.random.integers(0, classes, rows))
    logits = m.array((rows, classes), special=True)
    return dict(logits=logits, labels=m.laid_out(labels), ignore_index=ignored, mean=m.flag())


@call
def layer_norm(m):
    x = m.array(m.shape(2, 2), special=True)
    weight, bias = (m.maybe(m.array(x.shape[1])) for _ in range(2))
    return dict(x=x, weight=weight, bias=bias, eps=m.pick(1e-2, 0.25))


@call
def layer_norm_backward(m):
    x = m.array(m.shape(2, 2), special=True)
    return dict(dy=m.array(x.shape), x=x, weight=m.maybe(m.array(x.shape[1])), eps=1e-2)


def _rows(m, *state):
    """For each entry of `state`, an array of that kind. A mean square exceeds its mean's square."""
    rows = []
    for shape in [m.shape(0, 4, 80_000) for _ in range(m.pick(1, 3))]:
        row = [m.array(shape, written=True), m.array(shape)]
        for kind in state:
            row.append(m.array(shape, positive=kind == "square", written=True))
            row[-1][...] *= 20 if kind == "square" else 0.25
        rows.append(row)
    return rows


@call
def sgd_step(m):
    momentum = m.pick(0.9, 0.0)
    settings = dict(dampening=m.pick(0.0, 0.1), weight_decay=m.pick(0.0, 0.1), nesterov=m.flag())
    return dict(settings, rows=_rows(m, *["velocity"] * bool(momentum)), lr=0.1, momentum=momentum)


@call
def adam_step(m):
    settings = dict(lr=0.1, beta1=0.9, beta2=0.99, eps=1e-3, weight_decay=m.pick(0.0, 0.1))
    return dict(settings, rows=_rows(m, "mean", "square"), step=m.pick(1, 50), decoupled=m.flag())


@call
def rmsprop_step(m):
    momentum, centered = m.pick(0.0, 0.9), m.flag()
    rows = _rows(m, "square", *["velocity"] * bool(momentum), *["mean"] * centered)
    settings = dict(lr=0.1, alpha=0.9, eps=1e-3, weight_decay=m.pick(0.0, 0.1))
    return dict(settings, rows=rows, momentum=momentum, centered=centered)


def _batch_norm(m, *names, dtype=None, in_place=None):
    """The arguments in `names`, and perhaps an `out`, which may be the argument `in_place`."""
    shape = m.shape(1)
    axis = m.pick(m.axis(len(shape)), m.axes(len(shape)), min(1, len(shape) - 1))
    features = tuple(shape[i] for i in sorted(np.array(axis, int, ndmin=1) % len(shape)))

    def like_x(**options):
        return m.array(shape, dtype, **options)

    def per_feature(**options):
        return m.array(features, m.pick("float32", "float64", m.dtype), **options)

    makers = dict(
        # In backward, whether an infinite x gives inf or NaN depends on the order of the terms.
        x=lambda: like_x(special="dy" not in names, written=in_place == "x"),
        dy=lambda: like_x(written=in_place == "dy"),
        residual=lambda: m.maybe(like_x()),
        relu_output=lambda: m.maybe(like_x()),
        mean=per_feature,
        var=lambda: per_feature(positive=True),
        weight=lambda: m.maybe(per_feature()),
        bias=lambda: m.maybe(per_feature()),
        sums=lambda: m.array((2, *features), m.pick("float64", "float32")),
        eps=lambda: m.pick(1e-2, 0.25),
    )
    arguments = {name: makers.get(name, m.flag)() for name in names}
    if in_place:
        own = arguments[in_place]
        arguments["out"] = m.pick(None, own, like_x(written=True), own[::-1])
    return dict(arguments, axis=axis)


_BACKWARD = ("dy", "x", "mean", "var", "eps", "relu_output")


@call
def batch_norm_stats(m):
    return _batch_norm(m, "x")


@call
def batch_norm_forward(m):
    names = ("x", "mean", "var", "weight", "bias", "eps", "residual", "relu")
    return _batch_norm(m, *names, dtype=m.pick(m.dtype, m.dtype, "int8"), in_place="x")


@call
def batch_norm_train(m):
    return _batch_norm(m, "x", "weight", "bias", "eps", "residual", "relu")


@call
def batch_norm_backward(m):
    return _batch_norm(m, *_BACKWARD, "weight", "batch_stats", "weight_grads", in_place="dy")


@call
def batch_norm_sums(m):
    return _batch_norm(m, *_BACKWARD)


@call
def batch_norm_input_grad(m):
    return dict(_batch_norm(m, *_BACKWARD, "weight", "sums", in_place="dy"), count=m.pick(1, 7.0))


@call
def batch_norm_update(m):
    shape, wide = m.shape(0, 3, 5000), m.pick("float64", m.dtype)
    momentum, window = m.pick(0.1, 0, 1, None), m.pick(None, None, 0, 3)
    counter = m.laid_out(np.int64(m.pick(0, 2, 10)), written=True)
    return dict(
        running_mean=m.array(shape, written=True),
        running_var=m.array(shape, positive=True, written=True),
        mean=m.array(shape, wide, special=True),
        var=m.array(shape, wide, special=True, positive=True),
        momentum=momentum,
        correction=m.pick(1.0, 1.5),
        counter=counter if momentum is None or window is not None else m.maybe(counter),
        window=window,
    )
