"""Tracing a model at several sizes of each free axis."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tinynet.core.dtypes import Array
from tinynet.core.tensor import Tensor
from tinynet.onnx.sealing import SealedTrace

FreeAxes: TypeAlias = list[dict[int, str]]  # for each input, the names of its free axes

_SMALL_SIZES = (2, 3, 7, 1)
_ENOUGH = 4  # sizes of one axis: two fix each rule, and the rest test it


class Probe(NamedTuple):
    sizes: dict[str, int]
    trace: SealedTrace


def probes(
    model: Callable[..., Any], inputs: tuple[Tensor, ...], free: FreeAxes, only_small: bool
) -> list[Probe]:
    """The example twice, then each free axis at other sizes, then all of them at once.

    Sizes on which the model fails are passed over, since it may want a multiple or have a limit.
    """
    given = {name: x.shape[i] for x, axes in zip(inputs, free) for i, name in axes.items()}  # noqa: B905
    copies: dict[int, Array] = {}
    found = [Probe(given, _checked(SealedTrace(model, inputs, copies))) for _ in range(2)]

    def attempt(changes: dict[str, int]) -> Exception | None:
        sizes = given | changes
        resized = tuple(_resized(x, axes, sizes) for x, axes in zip(inputs, free, strict=True))
        try:
            trace = SealedTrace(model, resized, copies)
        except Exception as error:
            return error
        found.append(Probe(sizes, _checked(trace)))
        return None

    working: dict[str, list[int]] = {}
    for name, n in given.items():
        usual = [*_SMALL_SIZES, *([] if only_small else [n // 2, n - 1, n + 1, 2 * n])]
        errors: dict[int, Exception | None] = {n: None}
        for size in [*usual, 2 * n, 3 * n, 4 * n]:
            is_wanted = size in usual or list(errors.values()).count(None) < _ENOUGH
            if size and size not in errors and is_wanted:
                errors[size] = attempt({name: size})
        working[name] = [size for size, error in errors.items() if error is None]
        if len(working[name]) < _ENOUGH - 1:
            size, error = next((size, error) for size, error in errors.items() if error)
            raise ValueError(
                f"export: the axis {name!r} must be free, but the model fails when its size is "
                f"{size}: {error}"
            ) from error
    for turn in range(3 if len(given) > 1 else 0):  # which tells a product of sizes from a sum
        others = enumerate(working.items(), turn)
        attempt({name: sizes[1 + i % (len(sizes) - 1)] for i, (name, sizes) in others})
    return found


def _resized(x: Tensor, axes: dict[int, str], sizes: dict[str, int]) -> Tensor:
    for axis, name in axes.items():
        x = x[(*[slice(None)] * axis, np.arange(sizes[name]) % x.shape[axis])]
    return x


def _checked(trace: SealedTrace) -> SealedTrace:
    if trace.leaks:
        raise ValueError(
            f"export: the model takes values out of a tensor ({trace.leaks[0]}), and the file "
            "would hold those of the example for ever. Keep to tensor ops, such as tn.where."
        )
    if trace.gaps:
        raise ValueError(f"export: {trace.gaps[0]}. Make a new tensor instead, as with tn.cat.")
    if not trace.outputs:
        raise TypeError(
            "export: the model must return tensors, alone or in tuples, lists or dicts, "
            f"but returned a {type(trace.returned).__name__}"
        )
    return trace
