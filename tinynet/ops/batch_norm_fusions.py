"""A training BatchNorm, its ReLU and a neighbouring layer as one op, as Sequential runs them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.engine import rule_from
from tinynet.autograd.layouts import like_images
from tinynet.core.capture import replayed
from tinynet.core.dtypes import Array, float32, float64, int64
from tinynet.core.tensor import Tensor, wrap
from tinynet.core.windows import Window
from tinynet.ops.activations import relu_gradient
from tinynet.ops.batch_norm import (
    Running,
    array_of,
    batch_norm,
    check_arguments,
    tensor_of,
    too_few_values,
)
from tinynet.ops.pooling import max_pool2d, pooling_window
from tinynet.ops.products import linear

_NONE = Running()


def _unfused(x: Tensor, weight: Any, bias: Any, eps: float, running: Running = _NONE) -> Tensor:
    options = {"training": True, "eps": eps, "activation": "relu", **running._asdict()}
    return batch_norm(x, weight=weight, bias=bias, **options)


@op
def linear_batch_norm(
    input: Tensor,
    matrix: Tensor,
    offset: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float = 1e-5,
    running: Running = _NONE,
) -> Tensor:
    """:func:`linear` of two or more rows, then BatchNorm and ReLU.

    One node in place of two spares a small net much of its Python.
    """
    scale, rows = array_of(weight), len(input.array)
    if rows < 2:
        raise ValueError(too_few_values(f"the input has shape {input.shape}"))
    hidden = dispatch.matmul(input.array, matrix.array.T, array_of(offset))
    y, mean, var = dispatch.batch_norm_train(hidden, scale, array_of(bias), eps, relu=True)

    def formula(x: Tensor, matrix: Tensor, offset: Any, weight: Any, bias: Any) -> Tensor:
        return _unfused(linear(x, matrix, offset), weight, bias, eps)

    def gradients(grad: Tensor, needed: Sequence[bool], output: Tensor) -> Any:
        dhidden, dweight, dbias = dispatch.batch_norm_backward(
            grad.array, hidden, mean, var, scale, eps, relu_output=output.array
        )
        dx = wrap(dispatch.matmul(dhidden, matrix.array)) if needed[0] else None
        dmatrix = wrap(dispatch.matmul(dhidden.T, input.array))
        # BatchNorm subtracts the mean, and the offset with it.
        doffset = wrap(dispatch.map("0", hidden[0])) if needed[2] else None
        return dx, dmatrix, doffset, tensor_of(dweight), tensor_of(dbias)

    inputs = (input, matrix, offset, weight, bias)
    result = record(
        "linear_batch_norm", y, inputs,
        joint=gradients, higher_order=rule_from(formula, *inputs), saved=inputs, save_output=True,
    )  # fmt: skip
    running.move(mean, var, rows)
    return result


@op
def pooled_batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    pool: tuple[Any, ...],
    eps: float = 1e-5,
    running: Running = _NONE,
) -> Tensor:
    """BatchNorm and ReLU, then :func:`max_pool2d` with the five arguments in `pool`.

    BatchNorm and ReLU keep the order of a channel's values, or reverse it. So the pooling can come
    first, and the large normalised image is never written, read or saved.
    """
    x, scale, shift, pooling = input.array, array_of(weight), array_of(bias), pooling_window(*pool)
    if not _can_pool_first(x, pooling):
        return max_pool2d(_unfused(input, weight, bias, eps, running), *pool)
    check_arguments(x, x.shape[1:2], 1, True, None, *running[:2], weight, bias)
    (mean, var), count = dispatch.batch_norm_stats(x), x.size // x.shape[1]
    peaks, positions = dispatch.max_pool2d(x, pooling)
    if scale is not None:
        _follow_signs(x, scale, pooling, peaks, positions)

    def normalized() -> Array:
        return dispatch.batch_norm_forward(peaks, mean, var, scale, shift, eps, relu=True)

    def formula(x: Tensor, weight: Any, bias: Any) -> Tensor:
        return max_pool2d(_unfused(x, weight, bias, eps), *pool)

    def gradients(grad: Tensor, needed: Sequence[bool]) -> Any:
        # The result is computed again, since the user may overwrite it, as max pooling allows.
        dy = relu_gradient(wrap(normalized()), grad).array
        sums = dispatch.batch_norm_sums(dy, peaks, mean, var, eps)  # dy is 0 off the peaks
        dx = dispatch.max_pool2d_backward(dy, positions, x.shape, pooling)
        dispatch.batch_norm_input_grad(dx, x, mean, var, scale, eps, sums, count, out=dx)
        sums = dispatch.copy(sums, dtype=None if scale is None else scale.dtype)
        return wrap(dx), wrap(sums[1]), wrap(sums[0])

    inputs = (input, weight, bias)
    result = record(
        "pooled_batch_norm", normalized(), inputs,
        joint=gradients, higher_order=rule_from(formula, *inputs), saved=inputs,
    )  # fmt: skip
    running.move(mean, var, count)
    return like_images(result, input)


@replayed
def _follow_signs(x: Array, weight: Array, pooling: Window, peaks: Array, positions: Array) -> None:
    """Pool again if need be: under a negative weight the least value wins, under 0 the first."""
    if dispatch.reduce("min", range(weight.ndim), weight).item() > 0:
        return
    signed = dispatch.map("a * sign(b)", x, weight.reshape(-1, 1, 1), dtype=x.dtype)
    dispatch.map("copy", dispatch.max_pool2d(signed, pooling)[1], out=positions)
    planes = dispatch.copy(x, (0, 1, 2, 3)).reshape(*x.shape[:2], -1)
    index = (0, 1, dispatch.copy(positions, dtype=int64))
    dispatch.map("copy", dispatch.gather(planes, index, peaks.shape), out=peaks)


def _can_pool_first(x: Array, pooling: Window) -> bool:
    return (
        isinstance(x, np.ndarray)  # a GPU would have to be asked for the weights' signs
        and x.dtype in (float32, float64)  # float16 would round unequal values into ties
        and x.ndim == 4
        and x.size > x.shape[1]
        and pooling.dilation == (1, 1)  # or a window could be all padding
    )
