"""Windows over one to three axes, and the ops that move or read pixels."""

from functools import partial
from itertools import product

import numpy as np
import op_references as ref
from op_rows.convolution import keys_filter
from op_samples import K, N, Sample, call, positive, refuse, row, small, x


def each(axes, *settings):
    return [np.broadcast_to(setting, axes) for setting in settings]


def conv3d(a, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    if a.ndim == 4:
        return conv3d(a[None], weight, bias, stride, padding, dilation, groups)[0]
    steps, gaps = each(3, stride, dilation)
    spans = gaps * np.subtract(weight.shape[2:], 1) + 1
    edges = (
        [((n - 1) // 2, n // 2) for n in spans]
        if padding == "same"
        else [(n, n) for n in each(3, padding)[0]]
    )
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(a, [(0, 0), (0, 0), *edges]), spans, (2, 3, 4)
    )
    windows = windows[(..., *(slice(None, None, step) for step in (*steps, *gaps)))]
    parts = zip(np.split(windows, groups, 1), np.split(weight, groups), strict=True)
    y = np.concatenate([np.einsum("ncdhwijk,ocijk->nodhw", *part) for part in parts], 1)
    return y if bias is None else y + ref.along(bias, 1, 5)


def conv_transpose(
    a, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1
):
    if a.ndim < weight.ndim:
        return conv_transpose(
            a[None], weight, bias, stride, padding, output_padding, groups, dilation
        )[0]
    steps, margins, extras, gaps = each(a.ndim - 2, stride, padding, output_padding, dilation)
    full = (
        np.subtract(a.shape[2:], 1) * steps + np.subtract(weight.shape[2:], 1) * gaps + 1 + extras
    )
    y = np.zeros((len(a), weight.shape[1] * groups, *full))
    for pixel, tap in product(np.ndindex(a.shape[2:]), np.ndindex(weight.shape[2:])):
        parts = zip(
            np.split(a[(..., *pixel)], groups, 1),
            np.split(weight[(..., *tap)], groups),
            strict=True,
        )
        y[(..., *(pixel * steps + tap * gaps))] += np.concatenate([u @ v for u, v in parts], 1)
    y = y[(..., *map(slice, margins, full - margins))]
    return y if bias is None else y + ref.along(bias, 1, y.ndim)


def windows_of(lengths, size, stride, padding, dilation, ceil_mode):
    """For each axis, the positions that each window visits, in the input or its padding."""
    axes = []
    for length, taps, step, margin, gap in zip(
        lengths, *each(len(lengths), size, stride or size, padding, dilation), strict=True
    ):
        last = length + margin - gap * (taps - 1) - 1 + (step - 1) * ceil_mode
        visits = [
            start + gap * np.arange(taps) for start in range(-margin, min(last + 1, length), step)
        ]
        axes.append([visited[visited < length + margin] for visited in visits])
    return axes


def adaptive_windows(a, axes, size):
    counts = size if isinstance(size, tuple) else (size,) * axes
    pairs = [
        (length, count or length) for length, count in zip(a.shape[-axes:], counts, strict=True)
    ]
    return [[np.arange(i * n // m, -(-(i + 1) * n // m)) for i in range(m)] for n, m in pairs]


def pooled(a, windows, reduce):
    """`reduce` gets the values in a window, their flat positions, and its size with the padding."""
    outer, lengths = a.shape[: -len(windows)], a.shape[-len(windows) :]
    flat, results = a.reshape(*outer, np.prod(lengths)), []
    for window in product(*windows):
        inside = [line[(line >= 0) & (line < n)] for line, n in zip(window, lengths, strict=True)]
        places = np.ravel_multi_index(np.ix_(*inside), lengths).ravel()
        results.append(reduce(flat[..., places], places, np.prod([len(line) for line in window])))
    return np.stack(results, -1).reshape(*outer, *map(len, windows))


def maxima(a, windows, return_indices):
    y = pooled(a, windows, lambda values, *_: values.max(-1))
    return (
        (y, pooled(a, windows, lambda values, places, _: places[values.argmax(-1)]))
        if return_indices
        else y
    )


def max_pool3d(a, size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False):
    return maxima(
        a, windows_of(a.shape[-3:], size, stride, padding, dilation, ceil_mode), return_indices
    )


def avg_pool(
    axes, a, size, stride=None, padding=0, ceil_mode=False, with_padding=True, divisor=None
):
    windows = windows_of(a.shape[-axes:], size, stride, padding, 1, ceil_mode)
    return pooled(
        a,
        windows,
        lambda values, places, count: (
            values.sum(-1) / (divisor or (count if with_padding else len(places)))
        ),
    )


def lp_pool(axes, a, p, size, stride=None):
    return avg_pool(axes, a**p, size, stride, divisor=1) ** (1 / p)


def adaptive_avg_pool(axes, a, size):
    return pooled(a, adaptive_windows(a, axes, size), lambda values, *_: values.mean(-1))


def adaptive_max_pool(axes, a, size, return_indices=False):
    return maxima(a, adaptive_windows(a, axes, size), return_indices)


def max_unpool(axes, a, indices, size, output_size=None):
    lengths = output_size or np.multiply(a.shape[-axes:], size)
    y = np.zeros((*a.shape[:-axes], np.prod(lengths)))
    np.put_along_axis(y, indices.reshape(*y.shape[:-1], -1), a.reshape(*y.shape[:-1], -1), -1)
    return y.reshape(*a.shape[:-axes], *lengths)


def unfold(a, size, dilation=1, padding=0, stride=1):
    """A convolution whose filters each pick one tap."""
    area, channels = np.prod(ref.pair(size)), a.shape[-3]
    filters = np.tile(np.eye(area), (channels, 1)).reshape(-1, 1, *ref.pair(size))
    y = ref.conv2d(a, filters, None, stride, padding, dilation, channels)
    return y.reshape(*y.shape[:-2], y.shape[-2] * y.shape[-1])


def fold(a, image, size, *options):
    pixels = np.prod(image)
    matrix = unfold(np.eye(pixels).reshape(pixels, 1, *image), size, *options)
    channels = a.shape[-2] // matrix.shape[1]
    columns = a.reshape(*a.shape[:-2], channels, *matrix.shape[1:])
    return np.einsum("...kl,pkl->...p", columns, matrix).reshape(*a.shape[:-2], channels, *image)


def pixel_shuffle(a, r):
    y = np.zeros((*a.shape[:-3], a.shape[-3] // r**2, a.shape[-2] * r, a.shape[-1] * r), a.dtype)
    for i, j in np.ndindex(r, r):
        y[..., i::r, j::r] = a[..., i * r + j :: r * r, :, :]
    return y


def pixel_unshuffle(a, r):
    y = np.zeros((*a.shape[:-3], a.shape[-3] * r**2, a.shape[-2] // r, a.shape[-1] // r), a.dtype)
    for i, j in np.ndindex(r, r):
        y[..., i * r + j :: r * r, :, :] = a[..., i::r, j::r]
    return y


def sampling_matrix(coordinates, length, mode, padding, corners):
    """For each coordinate, the weight of each pixel along an axis."""
    low, high = (0, length - 1) if corners else (-0.5, length - 0.5)

    def inside(at):
        if padding == "reflection":
            at = high - abs((at - low) % (2 * (high - low)) - (high - low))
        return at if padding == "zeros" else at.clip(0, length - 1)

    at, pixels = (low + (coordinates[..., None] + 1) / 2 * (high - low)), np.arange(length)
    if mode == "bicubic":
        taps = [np.floor(at) + tap for tap in range(-1, 3)]
        return sum(keys_filter(at - tap, -0.75) * (inside(tap) == pixels) for tap in taps)
    return (
        (inside(at).round() == pixels) * 1.0
        if mode == "nearest"
        else np.maximum(1 - abs(inside(at) - pixels), 0)
    )


def grid_sample(a, grid, mode="bilinear", padding="zeros", align_corners=False):
    weights = [
        sampling_matrix(grid[..., -1 - i], n, mode, padding, align_corners)
        for i, n in enumerate(a.shape[2:])
    ]
    return np.einsum(
        "nchw,nijh,nijw->ncij" if a.ndim == 4 else "ncdhw,nijkd,nijkh,nijkw->ncijk", a, *weights
    )


def affine_grid(theta, size, align_corners):
    lines = [np.linspace(-1, 1, n) * (1 if align_corners else (n - 1) / n) for n in size[2:]]
    points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(size[2:])], -1)
    return np.einsum("...j,nij->n...i", points, theta)


# fmt: off
SEQUENCE, IMAGE, VOLUME, FILTERS = x(2, 2, 7), x(1, 2, 4, 5), x(1, 2, 4, 3, 3), x(2, 2, 2, 1, 2)
row("conv3d", conv3d, call(x(N, 1, 2, 2, 2), x(2, 1, 2, 2, 1), x(2)), call(x(K, 3, 1, 2), x(2, K, 3, 1, 1), padding=(2, 0, 0)), call(VOLUME, x(2, 1, 2, 2, 1), x(2), (2, 1, 2), (1, 0, 1), (2, 1, 1), 2), call(VOLUME, FILTERS, padding="same"), call(x(1, 1, 2, 2, 2), x(2, 1, 1, 1, 1)),
    refuse(ValueError, x(1, 3, 4, 3, 3), FILTERS), refuse(ValueError, x(1, 2, 1, 3, 3), FILTERS), refuse(ValueError, VOLUME, FILTERS, x(3)), refuse(ValueError, VOLUME, FILTERS, stride=(0, 1, 1)), refuse(ValueError, VOLUME, FILTERS, padding=(-1, 0, 0)))
row("conv_transpose1d", conv_transpose, call(x(N, 2, 3), x(2, 3, 2), x(3), 2), call(x(2, K), x(2, 1, 3), x(2), 2, 1, 1, 2, 2), refuse(ValueError, SEQUENCE, x(3, 2, 2)), refuse(ValueError, SEQUENCE, x(2, 2, 2), output_padding=1))
row("conv_transpose3d", conv_transpose, call(x(N, 1, 2, 1, 2), x(1, 2, 2, 2, 1), x(2), 2), call(x(2, 3, 2, 2), FILTERS, x(4), (2, 1, 2), (1, 0, 1), (1, 0, 1), 2, (3, 1, 1)),
    refuse(ValueError, x(1, 3, 2, 2, 2), FILTERS), refuse(ValueError, VOLUME, FILTERS, x(3)), refuse(ValueError, VOLUME, FILTERS, output_padding=(1, 0, 0)), refuse(ValueError, VOLUME, FILTERS, padding=(3, 0, 0)))
row("max_pool3d", max_pool3d, call(x(N, 1, 2, 2, 4), 2), call(x(K, 3, 2, 3), 2, ceil_mode=True, return_indices=True), call(VOLUME, (2, 3, 2), 1, 1, (2, 1, 1), return_indices=True), refuse(ValueError, VOLUME, 5), refuse(ValueError, SEQUENCE, 2))
row("avg_pool1d", partial(avg_pool, 1), call(x(N, 2, 6), 2), call(x(2, K), 3, 2, 1, True, False), refuse(ValueError, SEQUENCE, (2, 2)))
row("avg_pool3d", partial(avg_pool, 3), call(x(N, 1, 2, 2, 4), 2), call(x(K, 4, 3, 2), (3, 2, 2), 2, 1, True, False), call(VOLUME, 3, 2, 1, True, True, 5), refuse(ValueError, VOLUME, 5))
for axes, sample, size in [(1, SEQUENCE, 3), (2, IMAGE, (3, None)), (3, VOLUME, (3, None, 2))]:
    even, line, wrong = x(N, 1, 4, *[2] * (axes - 1)), (1,) * (axes - 1), refuse(ValueError, x(2), 1)
    if axes != 2:
        row(f"adaptive_avg_pool{axes}d", partial(adaptive_avg_pool, axes), call(even, 2), call(x(K, *[2] * axes), 1), call(sample, size), refuse(ValueError, sample, 0), wrong)
    row(f"adaptive_max_pool{axes}d", partial(adaptive_max_pool, axes), call(even, 2), call(x(K, *[3] * axes), 2, True), call(sample, size, True), refuse(ValueError, sample, 0), wrong)
    row(f"lp_pool{axes}d", partial(lp_pool, axes), call(even, 2, 2), call(positive(K, *[3] * axes), 1.5, 2, 1), refuse(ValueError, sample, 0, 2))
    values, places = x(1, 2, *line, 2), np.array([[1, 2], [0, 3]]).reshape(1, 2, *line, 2)
    row(f"max_unpool{axes}d", partial(max_unpool, axes), call(values, places, 2), call(values, places, 2, output_size=(*[2] * (axes - 1), 5)),
        refuse(IndexError, values, places + 99, 2), refuse(ValueError, values, places[0], 2), refuse(ValueError, values, places, 2, output_size=[9] * axes))
row("unfold", unfold, call(x(N, 2, 3, 3), 2), call(x(K, 4, 3), (2, 3), (2, 1), (1, 2), (1, 2)), call(x(1, 1, 1, 1), 3, 2, 2), refuse(ValueError, IMAGE, 7), refuse(ValueError, x(4, 4), 2))
row("fold", fold, call(x(N, 4, 4), (3, 3), 2), call(x(12, 12), (4, 3), (2, 3), (2, 1), (1, 2), (1, 2)), refuse(ValueError, x(1, 4, 5), (3, 3), 2), refuse(ValueError, x(1, 5, 4), (3, 3), 2))
row("pixel_shuffle", pixel_shuffle, call(x(K, 8, 1, 2), 2), call(small(9, 2, K), 3), call(IMAGE, 1), refuse(ValueError, IMAGE, 2))
row("pixel_unshuffle", pixel_unshuffle, call(x(K, 2, 2, 4), 2), call(small(K, 3, 6), 3), refuse(ValueError, IMAGE, 2))
row("channel_shuffle", lambda a, groups: a[:, np.arange(a.shape[1]).reshape(groups, -1).T.ravel()], call(x(2, 6, K), 2), call(x(N, 6, 1, 2), 3), refuse(ValueError, IMAGE, 3))
GRID = Sample((1, 2, 3, 2), -1.8, 1.8)
row("grid_sample", grid_sample, call(x(N, 2, 2, 3), Sample((N, 1, 2, 2), -1.2, 1.2), align_corners=False), call(x(1, K, 2, 2, 2), Sample((1, 2, 1, 2, 3), -1.2, 1.2), align_corners=True),
    *[call(x(1, 2, 3, 4), GRID, *options) for options in [("bilinear", "border", True), ("bilinear", "reflection", False), ("nearest", "zeros", False), ("bicubic", "zeros", False), ("bicubic", "reflection", True)]],
    refuse(ValueError, IMAGE, x(2, 2, 3, 2)), refuse(ValueError, IMAGE, x(1, 2, 3, 3)), refuse(ValueError, IMAGE, GRID, "area"), refuse(ValueError, IMAGE, GRID, "nearest", "wrap"))
row("affine_grid", affine_grid, call(x(2, 2, 3), (2, 1, 3, 4), False), call(x(1, 3, 4), (1, 1, 2, 3, 2), True), refuse(ValueError, x(2, 2, 3), (1, 1, 3, 4), False))
