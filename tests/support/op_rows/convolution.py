"""Convolution, pooling and resampling. test_op_options.py draws many more settings."""

import numpy as np
import op_references as ref
from op_samples import K, N, call, ours, refuse, row, small, x


def keys_filter(d, a):
    d = abs(d)
    return np.select(
        [d <= 1, d < 2], [(a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d - 1) * (d - 2) ** 2]
    )


def resizing_matrix(length, count, ratio, mode, align_corners, antialias):
    pixels, outputs = np.arange(length), np.arange(count)[:, None]
    centres = (
        outputs * (length - 1) / (count - 1) if align_corners else (outputs + 0.5) * ratio - 0.5
    )
    if mode == "nearest-exact":
        return pixels == np.floor(centres + 0.5)
    if mode == "area":
        weights = (pixels + 1 > outputs * length / count) & (
            pixels < (outputs + 1) * length / count
        )
    elif antialias:
        d = (pixels - centres) / max(ratio, 1)
        weights = keys_filter(d, -0.5) if mode == "bicubic" else np.maximum(1 - abs(d), 0)
    else:  # the edge pixels also stand for those beyond them
        extended = np.arange(-3, length + 3)
        weights = (
            keys_filter(extended - centres, -0.75) @ np.eye(length)[extended.clip(0, length - 1)]
        )
    return weights / weights.sum(1, keepdims=True)


def interpolate(
    a,
    size=None,
    scale_factor=None,
    mode="nearest",
    align_corners=False,
    recompute_scale_factor=False,
    antialias=False,
    **options,
):
    if recompute_scale_factor:
        return interpolate(a, [int(n * scale_factor) for n in a.shape[2:]], None, mode)
    if not antialias and mode not in ("nearest-exact", "area", "bicubic"):
        return ref.interpolate(a, size, scale_factor, mode, align_corners, **options)
    for axis, given in enumerate(np.broadcast_to(size or scale_factor, a.ndim - 2), 2):
        length = a.shape[axis]
        count, ratio = (given, length / given) if size else (int(length * given), 1 / given)
        matrix = resizing_matrix(length, count, ratio, mode, align_corners, antialias)
        a = np.moveaxis(np.moveaxis(a, axis, -1) @ matrix.T, -1, axis)
    return a


# fmt: off
IMAGE, FILTERS, SEQUENCE = x(2, 2, 5, 6), x(4, 2, 3, 2), x(2, 2, 7)
row("conv2d", ref.conv2d,
    call(x(N, 2, 4, 4), x(3, 2, 3, 3), x(3), padding=1), call(x(2, K, 4, 3), x(K, K, 3, 3), x(K), padding=1), call(x(1, 1, 3, K), x(2, 1, 1, 1)), call(x(2, 4, 4), FILTERS),
    call(IMAGE, FILTERS, x(4), (2, 1), (1, 2), (1, 2)), call(IMAGE, x(4, 1, 2, 2), x(4), groups=2), call(IMAGE, FILTERS, padding="same"), call(IMAGE, FILTERS, stride=3, padding="valid"),
    refuse(ValueError, x(1, 3, 5, 5), FILTERS), refuse(ValueError, x(1, 2, 2, 2), FILTERS), refuse(ValueError, IMAGE, FILTERS, x(3)), refuse(ValueError, IMAGE, FILTERS, stride=0),
    refuse(ValueError, IMAGE, FILTERS, padding=-1), refuse(ValueError, IMAGE, FILTERS, stride=2, padding="same"), refuse(ValueError, x(5, 5), FILTERS), refuse(TypeError, small(1, 2, 5, 5), FILTERS))
row("conv1d", ref.conv1d, call(x(N, 2, 5), x(3, 2, 3), x(3)), call(x(2, K), x(2, 2, 2), padding="same"), call(SEQUENCE, x(4, 1, 2), x(4), 2, 1, 2, 2), refuse(ValueError, SEQUENCE, x(2, 3, 2)), refuse(ValueError, IMAGE, x(2, 2, 2)))
row("conv_transpose2d", ref.conv_transpose2d,
    call(x(N, 2, 2, 3), x(2, 3, 2, 2), x(3), 2), call(x(1, K, 2, 2), x(K, K, 3, 3), x(K), 2, 1, 1), call(x(4, 2, 3), FILTERS), call(x(2, 4, 3, 2), FILTERS, x(4), (1, 2), (1, 0), (1, 1), 2, (2, 1)),
    refuse(ValueError, IMAGE, FILTERS), refuse(ValueError, x(1, 4, 2, 2), FILTERS, output_padding=1), refuse(ValueError, x(1, 4, 1, 1), FILTERS, padding=2))
row("max_pool2d", ref.max_pool2d, call(x(N, 2, 4, 4), 2), call(x(2, K, 5, 4), 3, 2, 1), call(x(2, 5, K), 2, ceil_mode=True, return_indices=True), call(IMAGE, (2, 3), 1, 1, 2), refuse(ValueError, IMAGE, 7), refuse(ValueError, IMAGE, 2, padding=2), refuse(ValueError, x(4, 4), 2))
row("max_pool1d", ref.max_pool1d, call(x(N, 2, 6), 2), call(x(2, K), 3, 2, 1, return_indices=True), call(SEQUENCE, 2, dilation=2, ceil_mode=True), refuse(ValueError, SEQUENCE, (2, 2)))
row("avg_pool2d", ref.avg_pool2d, call(x(N, 2, 4, 4), 2), call(x(2, K, 5, 4), 3, 2, 1), call(x(2, 5, K), 3, 2, 1, True, False), call(IMAGE, (2, 4), ceil_mode=True), call(IMAGE, 2, divisor_override=3), refuse(ValueError, IMAGE, 2, divisor_override=0), refuse(TypeError, small(1, 2, 2), 2))
row("adaptive_avg_pool2d", ref.adaptive_avg_pool2d, call(x(N, 2, 4, 4), 1), call(x(2, K, 4, 6), 2), call(x(2, 5, K), (3, 4)), call(IMAGE, (None, 4)), refuse(ValueError, IMAGE, 0))
row("pad", ref.pad,
    call(x(2, N), (1, 2)), call(x(N, 4), (-1, 2, 1, 0), value=3), call(small(N), (1, 0)), *[call(x(N, 2, 3, 4), (3, 1, 0, 2), mode) for mode in ("reflect", "replicate", "circular")], call(x(2, K), (-1, 1), "replicate"),
    refuse(ValueError, x(2), (1,)), refuse(ValueError, x(2), (-2, -1)), refuse(ValueError, x(2, 3), (3, 0), "reflect"), refuse(ValueError, x(2, 3), (1, 1), "edge"), refuse(ValueError, x(2, 3), (1, 1), "reflect", 1))
row("interpolate", interpolate,
    call(IMAGE, (3, 7), mode="nearest-exact"), call(x(1, 2, K), 2, mode="area"), call(x(1, K, 3, 4), (5, 3), mode="bicubic"), call(IMAGE, (2, 9), mode="bicubic", align_corners=True),
    call(IMAGE, (2, 9), mode="bilinear", antialias=True), call(IMAGE, scale_factor=0.7, mode="bicubic", antialias=True), call(IMAGE, scale_factor=1.3, mode="bilinear", recompute_scale_factor=True),
    call(x(N, 2, 2, 3), scale_factor=2), call(IMAGE, (3, 7)), call(x(1, 2, K), 5, mode="linear"), call(x(N, 2, 3, 2), scale_factor=(1.5, 2.6), mode="bilinear"), call(IMAGE, (1, 9), mode="bilinear", align_corners=True),
    call(x(1, 1, 2, 3, 2), 3, mode="trilinear"), ours(x(2, 2, 3, K), scale_factor=2, mode="bilinear", coordinates="asymmetric"),
    refuse(ValueError, IMAGE), refuse(ValueError, IMAGE, 2, 2), refuse(TypeError, IMAGE, 2.5), refuse(ValueError, SEQUENCE, 2, mode="bicubic"), refuse(ValueError, IMAGE, 2, antialias=True), refuse(ValueError, IMAGE, (2, 2, 2)), refuse(ValueError, IMAGE, 2, align_corners=True))
row("upsample", interpolate, call(x(N, 2, 2, 3), None, 2, "bilinear"), refuse(ValueError, IMAGE))
row("upsample_nearest", interpolate, call(x(N, 2, 3), 5), refuse(ValueError, IMAGE))
row("upsample_bilinear", lambda a, size: interpolate(a, size, None, "bilinear", True), call(x(1, K, 2, 3), (4, 2)), refuse(ValueError, SEQUENCE, 2))
