"""BatchNorm as the textbook has it, in float64 NumPy, and helpers for comparing with it."""

from types import SimpleNamespace

import numpy as np

import tinynet as tn


def host(x):
    """A Tensor, or an array on any device, as a NumPy array."""
    return x.detach().cpu().numpy() if isinstance(x, tn.Tensor) else tn.as_tensor(x).cpu().numpy()


def array(values):
    """A copy of `values` on the default device, for the array-level calls."""
    return None if values is None else tn.tensor(values).array


def leaf(values):
    return None if values is None else tn.tensor(values, requires_grad=True)


def close(found, expected, atol, rtol=0.0):
    found = host(found)
    assert found.shape == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=atol, equal_nan=False)


def reference(x, dy=None, weight=None, bias=None, eps=1e-5, axis=1, given=None, batch_stats=None):
    """Every quantity of both passes. `given` is a mean and a variance to use instead of x's."""
    x = np.asarray(x, np.float64)
    axes = [i % x.ndim for i in np.atleast_1d(axis)]
    reduced = tuple(i for i in range(x.ndim) if i not in axes)

    def spread(values):
        return np.expand_dims(np.asarray(values, np.float64), reduced)

    mean, var = (x.mean(reduced), x.var(reduced)) if given is None else given
    rstd = 1 / np.sqrt(np.asarray(var, np.float64) + eps)
    xhat = (x - spread(mean)) * spread(rstd)
    gamma = 1 if weight is None else spread(weight)
    result = SimpleNamespace(mean=mean, var=var, rstd=rstd, count=x.size // rstd.size, xhat=xhat)
    result.y = gamma * xhat + (0 if bias is None else spread(bias))
    if dy is not None:
        dy = np.asarray(dy, np.float64)
        result.dbias, result.dweight = dy.sum(reduced), (dy * xhat).sum(reduced)
        if given is None or batch_stats:
            dy = dy - (spread(result.dbias) + xhat * spread(result.dweight)) / result.count
        result.dx = gamma * spread(rstd) * dy
    return result


def in_layout(x, order):
    """A Tensor or array with the same shape and values, whose axes lie in memory in `order`."""
    back = np.argsort(order).tolist()
    if isinstance(x, tn.Tensor):
        return x.permute(order).contiguous().permute(back)
    return x.transpose(order).copy().transpose(back)


def channels_last(x):
    return in_layout(x, [0, *range(2, x.ndim), 1])
