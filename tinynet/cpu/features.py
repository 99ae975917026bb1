"""How an array with feature axes lies in memory, as BatchNorm's kernels walk it."""

import math
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from tinynet.core.dtypes import Shape
from tinynet.core.layout import order_of


class Features(NamedTuple):
    """An array with feature axes, as kernels/feature_walk.h sees it."""

    order: Shape  # the array's, or the one to copy it into
    sizes: Shape  # outer, groups, rows, lanes
    shape: Shape  # of a value for each feature
    feature_order: Shape | None  # the order that such values must lie in; None for row-major


@lru_cache(maxsize=4096)
def features_of(shape: Shape, strides: Shape, axes: Shape) -> Features:
    order = order_of(shape, strides)
    if len(_runs(shape, order, axes)) > 4:  # too mixed, so a copy puts the features last
        order = tuple(sorted(order, key=axes.__contains__))
    sizes = _runs(shape, order, axes)
    if len(sizes) <= 2:  # just rows and lanes
        sizes = [1, 1, *sizes]
    if len(sizes) == 3:
        sizes.append(1)
    inner = tuple(axes.index(axis) for axis in order if axis in axes)
    is_row_major = inner == tuple(range(len(axes)))
    feature_shape = tuple(shape[axis] for axis in axes)
    return Features(order, tuple(sizes), feature_shape, None if is_row_major else inner)


def _runs(shape: Shape, order: Shape, axes: Shape) -> list[int]:
    """The sizes of the alternating runs of reduced and feature axes, reduced ones first."""
    long_axes = [axis for axis in order if shape[axis] > 1]
    runs = groupby(long_axes, key=axes.__contains__)
    sizes = [math.prod(shape[axis] for axis in run) for _, run in runs]
    starts_reduced = long_axes and long_axes[0] not in axes
    return sizes if starts_reduced else [1, *sizes]
