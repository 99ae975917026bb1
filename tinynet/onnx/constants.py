"""Tensors that no op made and that do not depend on the input's values, though their shape may."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinynet.core.dtypes import Array, float64, int64
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.sizes import Size, rule_for


def written(g: Builder, x: Symbol, arrays: Sequence[Array], label: str | None) -> str:
    """The name in the graph of a tensor like x, which held `arrays` in the traces."""
    grows = [isinstance(size, Size) for size in x.shape]
    largest = max(arrays, key=np.size)
    # If it only repeats along the free axes, one slice of it is enough.
    seed = largest[tuple(slice(1) if is_free else slice(None) for is_free in grows)]
    if all(a is largest or _repeats(seed, a) for a in arrays) and _repeats(seed, largest):
        name = g.constant(seed, label)
        return g("Expand", name, g.ints(x.shape)) if any(grows) else name
    if pattern := _counted(g, x, arrays) or _triangular(g, x, arrays):
        return pattern
    raise ValueError(
        "it reads a tensor that changes from call to call but is not computed from the input, "
        "such as random numbers, state that forward updates, or a table made outside tensor ops"
    )


def _repeats(seed: Array, array: Array) -> bool:
    return np.array_equal(array, np.broadcast_to(seed, array.shape), equal_nan=True)


def _counted(g: Builder, x: Symbol, arrays: Sequence[Array]) -> str | None:
    """The same, if its elements go up in equal steps, as arange's do. The first may be a Size."""
    wide = float64 if x.dtype.kind == "f" else int64
    lines = [a.ravel().astype(wide) for a in arrays]
    longest = max(lines, key=len)
    if not all(np.isfinite(line).all() for line in lines):
        return None
    step = longest[1] - longest[0] if len(longest) > 1 else 0
    starts = [line[0].item() for line in lines if len(line)]
    start: Any = starts[0]
    if len(set(starts)) > 1:
        if len(starts) < len(lines) or not all(float(value).is_integer() for value in starts):
            return None
        start = Size(tuple(map(int, starts)))
        if rule_for(start, list(g.axes)) is None:
            return None
    for line in filter(len, lines):
        expected = (line[0] + step * np.arange(len(line))).astype(x.dtype)
        if not np.array_equal(line, expected):
            return None
    count = g("ReduceProd", g.ints([1, *x.shape]), keepdims=0)
    steps = g("Mul", g.converted(g.arange(count), wide), g.cast(step, wide))
    return g.reshape(g.converted(g("Add", steps, g.cast(start, wide)), x.dtype), x.shape)


def _triangular(g: Builder, x: Symbol, arrays: Sequence[Array]) -> str | None:
    """The same, for a matrix of one value below its diagonal, one on it and one above it."""
    largest = max(arrays, key=np.size)
    if x.ndim < 2 or min(largest.shape[-2:]) < 3 or any(size != 1 for size in x.shape[:-2]):
        return None
    three = largest[..., 1, :3].ravel()
    for array in arrays:
        rows, columns = np.indices(array.shape[-2:])
        if not _repeats(three[np.sign(columns - rows) + 1], array):
            return None
    rows = g("Unsqueeze", g.arange(x.shape[-2]), g.ints([1]))
    sides = g("Add", g("Sign", g("Sub", g.arange(x.shape[-1]), rows)), g.cast(1, int64))
    return g.reshape(g("Gather", g.constant(three), sides), x.shape)
