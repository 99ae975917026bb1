"""The longer references of the op table: plain NumPy loops that share no code with tinynet."""

import itertools
import math

import numpy as np


def pair(value):
    return (value, value) if isinstance(value, int) else tuple(value)


def along(values, axis, ndim):
    """`values`, shaped to broadcast along `axis`."""
    return np.reshape(values, [-1 if i == axis % ndim else 1 for i in range(ndim)])


def reduction(function):
    return lambda x, dim=None, keepdim=False: function(x, axis=dim, keepdims=keepdim)


def spread(function):
    def reference(x, dim=None, unbiased=True, keepdim=False, correction=None):
        ddof = int(unbiased) if correction is None else correction
        return function(x, axis=dim, ddof=ddof, keepdims=keepdim)

    return reference


def norm(x, p=2, dim=None, keepdim=False):
    if math.isinf(p):
        return (np.max if p > 0 else np.min)(abs(x), dim, keepdims=keepdim)
    if p == 0:
        return (x != 0).sum(dim, float, keepdims=keepdim)
    return (abs(x) ** p).sum(dim, keepdims=keepdim) ** (1 / p)


def selection(best, position, of_two):
    def reference(x, dim=None, keepdim=False):
        if isinstance(dim, np.ndarray):
            return of_two(x, dim)
        if dim is None:
            return best(x)
        return best(x, dim, keepdims=keepdim), position(x, dim, keepdims=keepdim)

    return reference


def sort(x, dim=-1, descending=False):
    order = np.argsort(-x if descending else x, dim, kind="stable")
    return np.take_along_axis(x, order, dim), order


def topk(x, k, dim=-1, largest=True):
    return tuple(part.take(range(k), dim) for part in sort(x, dim, largest))


def sum_to_size(x, size):
    x = x.sum(tuple(range(x.ndim - len(size))))
    return x.sum(tuple(i for i, length in enumerate(size) if length == 1), keepdims=True)


def flatten(x, start_dim=0, end_dim=-1):
    shape = list(x.shape or [1])
    merged = slice(start_dim, end_dim % len(shape) + 1)
    shape[merged] = [math.prod(shape[merged])]
    return x.reshape(shape)


def expand(x, size):
    old = (1,) * (len(size) - x.ndim) + x.shape
    return np.broadcast_to(x, [a if b == -1 else b for a, b in zip(old, size, strict=True)])


def split(x, sizes, dim=0):
    cuts = range(sizes, x.shape[dim], sizes) if isinstance(sizes, int) else np.cumsum(sizes)[:-1]
    return tuple(np.split(x, list(cuts), dim))


def gather(x, dim, index):
    result = np.zeros(index.shape)
    for place in np.ndindex(index.shape):
        source = list(place)
        source[dim] = index[place]
        result[place] = x[tuple(source)]
    return result


def scattered(x, dim, index, src=None, value=None):
    x = x.copy()
    for place in np.ndindex(index.shape):
        target = list(place)
        target[dim] = index[place]
        x[tuple(target)] = src[place] if np.ndim(src) else src or value
    return x


def assigned(x, index, value):
    x = x.copy()
    x[index] = value
    return x


def embedding(ids, table, padding_idx=None, skip_index=None):
    return table[ids] * (ids != skip_index)[..., None]


def shared(values, x):
    """One of `values` for each run of axis 1."""
    return along(np.repeat(values, x.shape[1] // len(values)), 1, x.ndim) if x.ndim > 1 else values


erf = np.vectorize(math.erf, otypes=[float])


def gelu(x, approximate="none"):
    if approximate == "tanh":  # (1 + tanh(u)) / 2, without its cancellation
        return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    return x * np.vectorize(math.erfc, [float])(-x / math.sqrt(2)) / 2


def softplus(x, beta=1, threshold=20):
    return np.where(beta * x > threshold, x, np.log1p(np.exp(beta * x)) / beta)


def softmax(x, dim):
    return np.exp(log_softmax(x, dim if x.ndim else None))


def attention(query, key, value, mask=0.0, is_causal=False, scale=None):
    weights = np.exp(query @ key.swapaxes(-1, -2) * (scale or 1 / math.sqrt(key.shape[-1])))
    weights = weights * (mask if np.asarray(mask).dtype == bool else np.exp(mask))
    weights = np.tril(weights) if is_causal else weights
    return np.nan_to_num(weights / weights.sum(-1, keepdims=True)) @ value


def conv2d(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    if x.ndim == 3:
        return conv2d(x[None], weight, bias, stride, padding, dilation, groups)[0]
    (down, across), (high, wide) = pair(stride), pair(dilation)
    height, width = high * (weight.shape[2] - 1) + 1, wide * (weight.shape[3] - 1) + 1
    if padding == "same":
        edges = [((span - 1) // 2, span // 2) for span in (height, width)]
    else:
        edges = [(size, size) for size in pair(0 if padding == "valid" else padding)]
    x = np.pad(x, [(0, 0), (0, 0), *edges])
    windows = np.lib.stride_tricks.sliding_window_view(x, (height, width), (2, 3))
    windows = windows[:, :, ::down, ::across, ::high, ::wide]
    parts = zip(np.split(windows, groups, 1), np.split(weight, groups), strict=True)
    y = np.concatenate([np.einsum("nchwij,ocij->nohw", *part) for part in parts], 1)
    return y if bias is None else y + along(bias, 1, 4)


def conv1d(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    padding = padding if isinstance(padding, str) else (0, padding)
    y = conv2d(x[..., None, :], weight[..., None, :], bias, stride, padding, dilation, groups)
    return y[..., 0, :]


def conv_transpose2d(
    x, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1
):
    if x.ndim == 3:
        options = (stride, padding, output_padding, groups, dilation)
        return conv_transpose2d(x[None], weight, bias, *options)[0]
    stride, dilation, (top, left) = np.array(pair(stride)), np.array(pair(dilation)), pair(padding)
    last = np.subtract(x.shape[2:], 1) * stride + np.subtract(weight.shape[2:], 1) * dilation
    height, width = last + 1 + pair(output_padding)
    y = np.zeros((len(x), weight.shape[1] * groups, height, width))
    for pixel, tap in itertools.product(np.ndindex(x.shape[2:]), np.ndindex(weight.shape[2:])):
        row, column = pixel * stride + tap * dilation
        inputs, filters = x[(..., *pixel)], weight[(..., *tap)]
        parts = zip(np.split(inputs, groups, 1), np.split(filters, groups), strict=True)
        y[..., row, column] += np.concatenate([a @ b for a, b in parts], 1)
    y = y[..., top : height - top, left : width - left]
    return y if bias is None else y + along(bias, 1, 4)


def _windows(image, kernel_size, stride, padding, dilation, ceil_mode):
    """For each axis, the positions that each window visits, in the image or its padding."""
    axes = []
    settings = map(pair, (kernel_size, stride or kernel_size, padding, dilation))
    for length, size, step, margin, gap in zip(image, *settings, strict=True):
        last = length + margin - gap * (size - 1) - 1 + (step - 1) * ceil_mode
        starts = range(-margin, min(last + 1, length), step)
        taps = [start + gap * np.arange(size) for start in starts]
        axes.append([visited[visited < length + margin] for visited in taps])
    return axes


def _pooled(x, rows, columns, reduce, dtype=float):
    """``reduce(values, their flat positions, the count with padding)`` for each window."""
    (height, width), y = x.shape[-2:], np.zeros((*x.shape[:-2], len(rows), len(columns)), dtype)
    for (i, down), (j, across) in itertools.product(enumerate(rows), enumerate(columns)):
        inside = [a * width + b for a in down if 0 <= a < height for b in across if 0 <= b < width]
        values = x.reshape(*x.shape[:-2], height * width)[..., inside]
        y[..., i, j] = reduce(values, np.array(inside), len(down) * len(across))
    return y


def max_pool2d(
    x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False
):
    windows = _windows(x.shape[-2:], kernel_size, stride, padding, dilation, ceil_mode)
    y = _pooled(x, *windows, lambda values, *_: values.max(-1))
    if not return_indices:
        return y
    return y, _pooled(x, *windows, lambda values, places, _: places[values.argmax(-1)], int)


def max_pool1d(x, kernel_size, stride=None, padding=0, dilation=1, **options):
    y = max_pool2d(x[..., None, :], (1, kernel_size), stride, (0, padding), dilation, **options)
    return tuple(part[..., 0, :] for part in y) if isinstance(y, tuple) else y[..., 0, :]


def avg_pool2d(
    x,
    kernel_size,
    stride=None,
    padding=0,
    ceil_mode=False,
    count_include_pad=True,
    divisor_override=None,
):
    def average(values, places, count):
        return values.sum(-1) / (divisor_override or (count if count_include_pad else len(places)))

    return _pooled(x, *_windows(x.shape[-2:], kernel_size, stride, padding, 1, ceil_mode), average)


def adaptive_avg_pool2d(x, size):
    counts = [count or length for count, length in zip(pair(size), x.shape[-2:], strict=True)]
    windows = [
        [range(i * length // count, math.ceil((i + 1) * length / count)) for i in range(count)]
        for count, length in zip(counts, x.shape[-2:], strict=True)
    ]
    return _pooled(x, *windows, lambda values, *_: values.mean(-1))


def pad(x, amounts, mode="constant", value=0):
    edges = np.zeros((x.ndim, 2), int)
    edges[x.ndim - len(amounts) // 2 :] = np.reshape(amounts, (-1, 2))[::-1]
    options = {"constant_values": value} if mode == "constant" else {}
    mode = {"replicate": "edge", "circular": "wrap"}.get(mode, mode)
    y = np.pad(x, edges.clip(0), mode, **options)
    crops = zip((-edges).clip(0), y.shape, strict=True)
    return y[tuple(slice(before, length - after) for (before, after), length in crops)]


def interpolate(
    x, size=None, scale_factor=None, mode="nearest", align_corners=False, coordinates=None
):
    wanted = np.broadcast_to(size or scale_factor, x.ndim - 2)
    for axis, (length, given) in enumerate(zip(x.shape[2:], wanted, strict=True), 2):
        count, ratio = (given, length / given) if size else (int(length * given), 1 / given)
        if mode == "nearest":
            source = np.floor(np.arange(count) * ratio)
        elif align_corners:
            source = np.linspace(0, length - 1, count)
        else:
            source = np.arange(count) * ratio + (0 if coordinates else ratio / 2 - 0.5)
        weights = np.array([np.interp(source, range(length), unit) for unit in np.eye(length)])
        x = np.moveaxis(np.moveaxis(x, axis, -1) @ weights, -1, axis)
    return x


def _standardized(x, axes, eps, where=True):
    mean, var = (f(x, axes, keepdims=True, where=where) for f in (np.mean, np.var))
    return (x - mean) / np.sqrt(var + eps)


def batch_norm(x, mean, var, weight=None, bias=None, training=False, eps=1e-5, **options):
    axes = np.atleast_1d(options.get("axis", 1)) % x.ndim
    others = tuple(i for i in range(x.ndim) if i not in axes)
    valid = np.expand_dims(options["mask"], tuple(axes)) if "mask" in options else True
    if training:
        y = _standardized(x, others, eps, valid)
    else:
        y = (x - np.expand_dims(mean, others)) / np.sqrt(np.expand_dims(var, others) + eps)
    y = y if weight is None else y * np.expand_dims(weight, others)
    y = y if bias is None else y + np.expand_dims(bias, others)
    y = (y + options.get("residual", 0)) * valid
    return y.clip(0) if options.get("activation") else y


def layer_norm(x, shape, weight=None, bias=None, eps=1e-5):
    y = _standardized(x, tuple(range(-len(shape), 0)), eps)
    return y * (1 if weight is None else weight) + (0 if bias is None else bias)


def group_norm(x, groups, weight=None, bias=None, eps=1e-5):
    parts = [_standardized(part, tuple(range(1, x.ndim)), eps) for part in np.split(x, groups, 1)]
    y = np.concatenate(parts, 1) * along(1 if weight is None else weight, 1, x.ndim)
    return y + along(0 if bias is None else bias, 1, x.ndim)


def reduced(losses, reduction):
    return {"mean": np.mean, "sum": np.sum, "none": np.asarray}[reduction](losses)


def nll_loss(log_p, target, weight=None, ignore_index=-100, reduction="mean", label_smoothing=0):
    axis = min(log_p.ndim - 1, 1)
    log_p, classes = np.moveaxis(log_p, axis, -1), log_p.shape[axis]
    weight = np.ones(classes) if weight is None else weight
    if target.dtype.kind == "f":
        wanted, counted = np.moveaxis(target, axis, -1), np.ones(log_p.shape[:-1])
        total = counted.sum()
    else:
        wanted, counted = target[..., None] == np.arange(classes), target != ignore_index
        total = ((wanted @ weight) * counted).sum()
    wanted = (1 - label_smoothing) * wanted + label_smoothing / classes
    losses = -(wanted * weight * log_p).sum(-1) * counted
    return losses.sum() / total if reduction == "mean" else reduced(losses, reduction)


def cross_entropy(logits, *args, **options):
    return nll_loss(np.log(softmax(logits, min(logits.ndim - 1, 1))), *args, **options)


def smooth_l1_loss(a, b, reduction="mean", beta=1.0):
    error = abs(a - b)
    return reduced(np.where(error < beta, error**2 / (2 * beta), error - beta / 2), reduction)


def binary_cross_entropy(p, target, weight=1, reduction="mean", pos_weight=1):
    losses = -pos_weight * target * np.log(p) - (1 - target) * np.log(1 - p)
    return reduced(weight * losses, reduction)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def multilabel_cross_entropy(p, labels, from_logits=False, reduction="mean"):
    target = np.array([np.isin(range(p.shape[1]), ids) for ids in labels], float)
    losses = binary_cross_entropy(sigmoid(p) if from_logits else p, target, reduction="none")
    return reduced(losses.sum(1), reduction)


def log_softmax(x, dim):
    shifted = x - x.max(dim, keepdims=True, initial=-math.inf)
    return shifted - np.log(np.exp(shifted).sum(dim, keepdims=True))


def logsumexp(x, dim, keepdim=False):
    return np.logaddexp.reduce(x, dim, keepdims=keepdim)


def binary_cross_entropy_with_logits(x, target, weight=None, reduction="mean", pos_weight=1):
    def term(share, sign):
        return np.where(share == 0, 0 * np.sign(x), share * np.logaddexp(0, sign * x))

    losses = term(pos_weight * target, -1) + term(1.0 - target, 1)
    return reduced(losses if weight is None else losses * weight, reduction)
