"""Pooling."""

from tinynet.core.dtypes import Array, Shape, int32
from tinynet.core.layout import CHANNELS_LAST
from tinynet.core.windows import Window
from tinynet.cuda.launch import Kernel, dense
from tinynet.cuda.windows import VARIANTS, channels_first, empty_images, filled, plan_for

_max_pool = Kernel("pooling.cu", "max_pool", VARIANTS)
_max_pool_backward = Kernel("pooling.cu", "max_pool_backward", VARIANTS)
_sum_pool = Kernel("pooling.cu", "sum_pool", VARIANTS)
_sum_pool_backward = Kernel("pooling.cu", "sum_pool_backward", VARIANTS)


def max_pool2d(x: Array, y_shape: Shape, window: Window) -> tuple[Array, Array]:
    images, positions = dense(x, CHANNELS_LAST), empty_images(y_shape, int32)
    plan = plan_for(x.shape, window, x.shape[1], images)
    return filled(_max_pool, plan, y_shape, images, positions), channels_first(positions)


def max_pool2d_backward(dy: Array, positions: Array, x_shape: Shape, window: Window) -> Array:
    inputs = dense(dy, CHANNELS_LAST), dense(positions, CHANNELS_LAST)
    plan = plan_for(x_shape, window, x_shape[1], *inputs)
    return filled(_max_pool_backward, plan, x_shape, *inputs)


def sum_pool2d(x: Array, scale: Array, y_shape: Shape, window: Window) -> Array:
    images = dense(x, CHANNELS_LAST)
    plan = plan_for(x.shape, window, x.shape[1], images)
    return filled(_sum_pool, plan, y_shape, images, dense(scale))


def sum_pool2d_backward(dy: Array, scale: Array, x_shape: Shape, window: Window) -> Array:
    images = dense(dy, CHANNELS_LAST)
    plan = plan_for(x_shape, window, x_shape[1], images)
    return filled(_sum_pool_backward, plan, x_shape, images, dense(scale))
