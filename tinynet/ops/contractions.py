"""Products of vectors and of higher tensors, and products with a sum, written in `matmul`."""

import math
from collections.abc import Sequence
from typing import Any

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.recording import factors_needed
from tinynet.core.checks import as_shape, broadcast_shape, check_same_type, checked_axis
from tinynet.core.dtypes import Shape, bool_
from tinynet.core.tensor import Tensor
from tinynet.ops.products import bmm, matmul, mm, outer


@op(tn=True, method=True, aliases=("vdot",))
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The dot product of two vectors.

    >>> tn.dot(tn.tensor([1, 2]), tn.tensor([10, 100]))
    tensor(210)
    """
    if input.array.ndim != 1 or input.array.shape != tensor.array.shape:
        raise ValueError(f"expected vectors of one length, but got {input.shape}, {tensor.shape}")
    return matmul(input, tensor)


@op(tn=True, method=True)
def mv(input: Tensor, vec: Tensor) -> Tensor:
    """:func:`matmul` of a matrix and a vector.

    >>> tn.mv(tn.arange(4).reshape(2, 2), tn.tensor([10, 1]))
    tensor([ 1, 23])
    """
    if input.array.ndim != 2 or vec.array.ndim != 1:
        raise ValueError(f"expected (M, K) and (K,), but got {input.shape} and {vec.shape}")
    return matmul(input, vec)


@op(tn=True, method=True, widen=True)
def inner(input: Tensor, other: Tensor) -> Tensor:
    """The dot product of each line along the last axis of `input` with each one of `other`.

    >>> tn.inner(tn.ones(2, 3), tn.ones(4, 5, 3)).shape
    (2, 4, 5)
    """
    if not (input.array.ndim and other.array.ndim):
        return input * other
    if input.shape[-1] != other.shape[-1]:
        raise ValueError(f"the last axes must match, but got {input.shape} and {other.shape}")
    return tensordot(input, other, ([-1], [-1]))


@op(tn=True, widen=True)
def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """The sum of products over pairs of axes. The other axes of `a` come before those of `b`.

    `dims` is a list of axes for each tensor, or n for the last n of `a` and the first n of `b`.

    >>> tn.tensordot(tn.ones(2, 3, 4), tn.ones(4, 3, 5), ([1, 2], [1, 0])).shape
    (2, 5)
    """
    dims = dims.tolist() if isinstance(dims, Tensor) else dims
    if not isinstance(dims, Sequence):
        if dims < 0:
            raise ValueError(f"dims cannot be negative, but got {dims}")
        dims = [*range(-dims, 0)], [*range(dims)]
    left = [checked_axis(dim, a.array.ndim) for dim in as_shape((dims[0],))]
    right = [checked_axis(dim, b.array.ndim) for dim in as_shape((dims[1],))]
    if not len(left) == len(right) == len(set(left)) == len(set(right)):
        raise ValueError(f"dims must pair axes one to one, but got {dims}")
    for i, j in zip(left, right, strict=True):
        if a.shape[i] == b.shape[j]:
            continue
        if 1 not in (a.shape[i], b.shape[j]):
            raise ValueError(f"axis {i} of {a.shape} does not match axis {j} of {b.shape}")
        a, b = (x.sum(k, True, dtype=x.dtype) for x, k in ((a, i), (b, j)))  # one is broadcast
    rows = [axis for axis in range(a.ndim) if axis not in left]
    columns = [axis for axis in range(b.ndim) if axis not in right]
    product = matmul(_as_matrix(a, rows, left), _as_matrix(b, right, columns))
    return product.reshape([a.shape[i] for i in rows] + [b.shape[j] for j in columns])


def _as_matrix(x: Tensor, rows: list[int], columns: list[int]) -> Tensor:
    sizes = [math.prod(x.array.shape[axis] for axis in axes) for axes in (rows, columns)]
    return x.permute(rows + columns).reshape(sizes)


@op(tn=True, method=True, widen=True)
def kron(input: Tensor, other: Tensor) -> Tensor:
    """The Kronecker product: for each element of `input`, a block of `other` times that element.

    >>> tn.kron(tn.tensor([1, 10]), tn.tensor([1, 2, 3]))
    tensor([ 1,  2,  3, 10, 20, 30])
    """
    ndim = max(input.array.ndim, other.array.ndim)
    left, right = ((1,) * (ndim - x.ndim) + x.array.shape for x in (input, other))
    products = outer(input.flatten(), other.flatten()).reshape(left + right)
    paired = products.permute([axis for i in range(ndim) for axis in (i, ndim + i)])
    return paired.reshape([a * b for a, b in zip(left, right, strict=True)])


@op(tn=True, method=True, widen=True)
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product of 3-d vectors along `dim`, by default the first axis of size 3.

    >>> tn.cross(tn.tensor([1, 0, 0]), tn.tensor([0, 1, 0]))
    tensor([0, 0, 1])
    """
    a, b = input.array, other.array
    check_same_type("cross", a, b)
    if dim is None:
        dim = a.shape.index(3) if 3 in a.shape else 0
    axis = checked_axis(dim, a.ndim)
    if a.ndim != b.ndim or not a.shape[axis] == b.shape[axis] == 3:
        raise ValueError(f"both need size 3 on axis {dim}, but got {a.shape} and {b.shape}")
    product = dispatch.empty(broadcast_shape([a, b]), a.dtype, input.device)
    before: Any = (slice(None),) * axis
    x, y, z = ((*before, i, ...) for i in range(3))
    for i, j, k in ((x, y, z), (y, z, x), (z, x, y)):
        dispatch.map("a * b - c * d", a[j], b[k], a[k], b[j], out=product[i])
    rules = (lambda grad: cross(other, grad, axis), lambda grad: cross(grad, input, axis))
    return record("cross", product, (input, other), *rules, saved=factors_needed(input, other))


def _sum_with(input: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    """``beta * input + alpha * product``. With a `beta` of 0, NaN in `input` does not show."""
    check_same_type("add", input.array, product.array)
    shape: Shape = product.array.shape
    if broadcast_shape([input.array, product.array]) != shape:
        raise ValueError(f"input must broadcast to the product's {shape}, but is {input.shape}")
    if not input.is_floating_point():
        if beta % 1 or alpha % 1:
            raise TypeError(f"{input.dtype} needs a whole beta and alpha, but got {beta}, {alpha}")
        beta, alpha = input.dtype.type(beta).item(), input.dtype.type(alpha).item()
    if beta == 0:
        input = input.masked_fill(input.new_ones((), dtype=bool_), 0)
    elif beta != 1:
        input = input * beta
    return input + (product if alpha == 1 else product * alpha)


@op(tn=True, method=True, inplace=True, widen=True)
def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """``beta * input + alpha * mm(mat1, mat2)``. With a `beta` of 0, `input` may hold NaN.

    >>> tn.addmm(tn.tensor([0.0, 10.0]), tn.ones(1, 3), tn.ones(3, 2))
    tensor([[ 3., 13.]])
    """
    return _sum_with(input, mm(mat1, mat2), beta, alpha)


@op(tn=True, method=True, inplace=True, widen=True)
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """``beta * input + alpha * mv(mat, vec)``.

    >>> tn.addmv(tn.tensor([0.0, 10.0]), tn.ones(2, 3), tn.ones(3), alpha=2)
    tensor([ 6., 16.])
    """
    return _sum_with(input, mv(mat, vec), beta, alpha)


@op(tn=True, method=True, inplace=True, widen=True)
def addr(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """``beta * input + alpha * outer(vec1, vec2)``.

    >>> tn.addr(tn.tensor(100), tn.tensor([1, 10]), tn.arange(2)).tolist()
    [[100, 101], [100, 110]]
    """
    return _sum_with(input, outer(vec1, vec2), beta, alpha)


@op(tn=True, method=True, inplace=True, widen=True)
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """``beta * input + alpha * bmm(batch1, batch2)``.

    >>> tn.baddbmm(tn.ones(4), tn.ones(8, 2, 3), tn.ones(8, 3, 4)).shape
    (8, 2, 4)
    """
    return _sum_with(input, bmm(batch1, batch2), beta, alpha)


@op(tn=True, method=True, inplace=True, widen=True)
def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """``beta * input + alpha * bmm(batch1, batch2).sum(0)``.

    >>> tn.addbmm(tn.ones(1), tn.ones(8, 1, 3), tn.ones(8, 3, 1))
    tensor([[25.]])
    """
    left, right = batch1.array.shape, batch2.array.shape
    if not len(left) == len(right) == 3 or (left[0], left[2]) != right[:2]:
        raise ValueError(f"expected (B, M, K) and (B, K, N), but got {left} and {right}")
    return _sum_with(input, tensordot(batch1, batch2, ([0, 2], [0, 1])), beta, alpha)
