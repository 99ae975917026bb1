"""BatchNorm, ReLU and max pooling as one op, which Sequential makes of those three layers.

With a positive weight, BatchNorm and ReLU keep the order of a channel's values. So the pooling
can come first, and the large normalised image is never written, read or saved.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet._dtypes import Array, float32, float64
from tinynet._geometry import Window
from tinynet._modes import mode
from tinynet._tensor import Tensor, wrap
from tinynet.autograd.engine import differentiate
from tinynet.autograd.recording import op, record
from tinynet.ops.batch_norm import array_of, batch_norm, check_arguments, track
from tinynet.ops.pooling import max_pool2d, pooling_window


@op
def pooled_batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    pool: tuple[Any, ...],
    momentum: float | None = 0.1,
    eps: float = 1e-5,
    *,
    unbiased: bool = True,
    window: int | None = None,
    num_batches_tracked: Tensor | None = None,
) -> Tensor:
    """Training :func:`batch_norm` with a ReLU, then :func:`max_pool2d`.

    `pool` holds the pooling's kernel_size, stride, padding, dilation and ceil_mode.
    """

    def unfused(x: Tensor, w: Any, b: Any, mean: Any = None, var: Any = None, **rest: Any) -> Any:
        y = batch_norm(x, mean, var, w, b, True, momentum, eps, activation="relu", **rest)
        return max_pool2d(y, *pool)

    x, scale, shift = input.array, array_of(weight), array_of(bias)
    running, pooling = (running_mean, running_var), pooling_window(*pool)
    if not _can_pool_first(x, scale, pooling):
        counting = {"window": window, "num_batches_tracked": num_batches_tracked}
        return unfused(input, weight, bias, *running, unbiased=unbiased, **counting)

    check_arguments(x, x.shape[1:2], 1, True, None, *running, weight, bias)
    (mean, var), count = dispatch.batch_norm_stats(x), x.size // x.shape[1]
    peaks, positions = dispatch.max_pool2d(x, pooling)

    def normalized() -> Any:
        return dispatch.batch_norm_forward(peaks, mean, var, scale, shift, eps, relu=True)

    def gradients(grad: Tensor, needed: Sequence[bool]) -> Any:
        if mode.grad_enabled:
            return differentiate(unfused, (input, weight, bias), grad, needed)
        # The result is computed again, since the user may overwrite it, as max pooling allows.
        dy = dispatch.activation_backward("relu", grad.array, normalized())
        sums = dispatch.batch_norm_sums(dy, peaks, mean, var, eps)  # dy is 0 off the peaks
        dx = dispatch.max_pool2d_backward(dy, positions, x.shape, pooling)
        dispatch.batch_norm_input_grad(dx, x, mean, var, scale, eps, sums, count, out=dx)
        dbias, dweight = sums if scale is None else sums.astype(scale.dtype)
        return wrap(dx), wrap(dweight), wrap(dbias)

    result = record("pooled_batch_norm", normalized(), (input, weight, bias), joint=gradients)
    correction = count / (count - 1) if unbiased else 1.0
    track(*running, mean, var, momentum, correction, num_batches_tracked, window)
    return result


def _can_pool_first(x: Array, weight: Array, pooling: Window) -> bool:
    return (
        isinstance(x, np.ndarray)  # a GPU would have to be asked for the weights' signs
        and x.dtype in (float32, float64)  # float16 would round unequal values into ties
        and x.ndim == 4
        and x.size > x.shape[1]
        and pooling.dilation == (1, 1)  # or a window could be all padding
        and (weight is None or bool((weight > 0).all()))
    )
