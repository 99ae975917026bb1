"""LayerNorm, over the rows of a matrix. The portable version computes in float64."""

from tinynet import cpu
from tinynet.core.checks import check_floats, check_shape
from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, float64
from tinynet.dispatch.backends import Backend, backend, kernel


def layer_norm(x: Array, weight: Array | None, bias: Array | None, eps: float) -> Array:
    """Each row with mean 0 and variance 1, times `weight`, plus `bias`. Either may be None.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> dispatch.layer_norm(x, None, None, 0.0).round(4).tolist()
    [[-1.0, 1.0], [-1.0, 1.0]]
    """
    return _layer_norm[_checked("layer_norm", x, weight, bias, eps)](x, weight, bias, eps)


def layer_norm_backward(
    dy: Array, x: Array, weight: Array | None, eps: float
) -> tuple[Array, Array, Array]:
    """``(dx, dweight, dbias)``. The statistics are computed again.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> dx, dweight, dbias = dispatch.layer_norm_backward(x, x, np.ones(2), 0.0)
    >>> dweight.round(4), dbias
    (array([-4.,  8.]), array([4., 8.]))
    """
    name = "layer_norm_backward"
    target = backend(name, dy, x, weight)
    _checked(name, x, weight, None, eps)
    check_floats(name, dy, x)
    check_shape(name, "dy", dy, x.shape)
    return _layer_norm_backward[target](dy, x, weight, eps)


def _checked(name: str, x: Array, weight: Array | None, bias: Array | None, eps: float) -> Backend:
    target = backend(name, x, weight, bias)
    check_floats(name, x, weight, bias)
    if x.ndim != 2 or not eps >= 0:
        raise ValueError(f"{name}: expected a matrix and eps >= 0, but got {x.shape} and {eps}")
    check_shape(name, "weight", weight, x.shape[1:])
    check_shape(name, "bias", bias, x.shape[1:])
    return target


@kernel(cpu.layer_norm)
def _layer_norm(x: Array, weight: Array | None, bias: Array | None, eps: float) -> Array:
    y, _ = _standardized(x, eps)
    y = y if weight is None else y * weight
    return (y if bias is None else y + bias).astype(x.dtype)


@kernel(cpu.layer_norm_backward)
def _layer_norm_backward(
    dy: Array, x: Array, weight: Array | None, eps: float
) -> tuple[Array, Array, Array]:
    (y, scale), dy = _standardized(x, eps), dy.astype(float64)
    inner = dy if weight is None else dy * weight
    dx = scale * (inner - _row_mean(inner) - y * _row_mean(inner * y))
    return dx.astype(x.dtype), (dy * y).sum(0).astype(x.dtype), dy.sum(0).astype(x.dtype)


def _row_mean(x: Array) -> Array:
    return x.sum(1, keepdims=True) / max(x.shape[1], 1)


def _standardized(x: Array, eps: float) -> tuple[Array, Array]:
    xp, centred = namespace(x), x - x[:, :1].astype(float64)
    centred -= _row_mean(centred)
    spread = _row_mean(centred * centred) + eps
    scale = 1 / xp.sqrt(xp.where(spread == 0, xp.inf, spread))
    return centred * scale, scale
