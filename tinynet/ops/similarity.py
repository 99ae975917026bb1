"""Distances and likenesses between vectors, and the bilinear form."""

from collections.abc import Sequence

from tinynet import dispatch
from tinynet.autograd import fused, op
from tinynet.autograd.recording import record_outputs
from tinynet.core.checks import broadcast_shape, check_floats, check_shape
from tinynet.core.dtypes import float32, float64, result_type
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.distances import cdist
from tinynet.ops.pointwise import floats, where
from tinynet.ops.products import linear
from tinynet.ops.reductions import reduced_axes

_two_products = fused(lambda a, b, c, d: a * b + c * d)


def inner_products(a: Tensor, b: Tensor, dim: int) -> list[Tensor]:
    """``a . b``, ``a . a`` and ``b . b`` along `dim`, in float64, for tensors of one shape."""
    axes, kept = reduced_axes(a, dim)
    pairs = (a, b), (a, a), (b, b)
    sums = [
        dispatch.reduce("sum", axes, x.array, y.array, formula="mul", dtype=float64)
        for x, y in pairs
    ]

    def gradients(grads: list[Tensor | None], needed: Sequence[bool]) -> list[Tensor | None]:
        ab, aa, bb = (
            0.0 if g is None else g.reshape(kept).to(max(a.dtype, b.dtype)) for g in grads
        )
        terms = (b, ab, a, 2 * aa), (a, ab, b, 2 * bb)
        return [
            _two_products(*term) if need else None for term, need in zip(terms, needed, strict=True)
        ]

    return list(record_outputs("inner_products", sums, (a, b), gradients, saved=(a, b)))


@fused
def _cosine(dot: Tensor, aa: Tensor, bb: Tensor, eps: Tensor) -> Tensor:
    a, b = (where(squares < eps * eps, eps * eps, squares).sqrt() for squares in (aa, bb))
    return dot / a / b


@op(tn=True, F=True, widen=True)
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between the vectors along `dim`. A length counts as at least `eps`.

    The two tensors broadcast.

    >>> F.cosine_similarity(tn.tensor([[3.0, 4.0]]), tn.tensor([[1.0, 0.0]]))
    tensor([0.6])
    """
    shape = broadcast_shape([x1.array, x2.array])
    dtype = result_type(x1.array, x2.array)
    check_floats("cosine_similarity", x1.array if x1.dtype == dtype else x2.array)
    a, b = (x.expand(shape) for x in (x1, x2))
    return _cosine(*inner_products(a, b, dim), eps, dtype=dtype)


@op(tn=True, F=True, widen=True)
def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The `p`-norm of ``x1 - x2 + eps`` along the last axis.

    >>> F.pairwise_distance(tn.tensor([[3.0, 4.0]]), tn.zeros(1, 2))
    tensor([5.])
    """
    return (floats(x1) - x2 + eps).norm(p, -1, keepdim)


@op(tn=True, F=True, widen=True)
def pdist(input: Tensor, p: float = 2) -> Tensor:
    """The `p`-norm of the difference of each pair of rows, in the order (0, 1), (0, 2), ... (1, 2).

    >>> F.pdist(tn.tensor([[0.0], [1.0], [5.0]]))
    tensor([1., 5., 4.])
    """
    if input.array.ndim != 2 or p < 0:
        raise ValueError(f"expected a matrix and a p from 0 up, but got {input.shape} and {p}")
    rows = wrap(dispatch.arange(len(input), input.device))
    if p == 2 and input.dtype == float32:  # float64 has digits to spare for the quick way
        wide = input.double()
        distances = cdist(wide, wide, p, "use_mm_for_euclid_dist").float()
    else:
        distances = cdist(input, input, p, "donot_use_mm_for_euclid_dist")
    return distances[rows.unsqueeze(1) < rows]


@op(F=True, widen=True)
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``input1 @ weight[k] @ input2 + bias[k]`` for each output k, over the inputs' last axes.

    >>> F.bilinear(tn.tensor([1.0, 2.0]), tn.tensor([10.0]), tn.ones(3, 2, 1))
    tensor([30., 30., 30.])
    """
    left, right, shape = input1.array.shape, input2.array.shape, weight.array.shape
    if len(shape) != 3 or left[:-1] != right[:-1] or left[-1:] + right[-1:] != shape[1:]:
        raise ValueError(
            "expected inputs (..., A) and (..., B) and a weight (out, A, B), "
            f"but got {left}, {right} and {shape}"
        )
    check_floats("bilinear", input1.array, input2.array, weight.array)
    check_shape("bilinear", "bias", None if bias is None else bias.array, shape[:1])
    halfway = linear(input1, weight.transpose(1, 2).flatten(0, 1)).unflatten(-1, shape[::2])
    y = (halfway * input2.unsqueeze(-2)).sum(-1)
    return y if bias is None else y + bias
