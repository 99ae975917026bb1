"""Matrix products."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.autograd.recording import factors_needed
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.importing import as_tensor
from tinynet.ops.indexing import gathered
from tinynet.ops.pointwise import Operand
from tinynet.ops.shape import reshaped_to_read

_times = fused(lambda a, b: a * b)


def _product(a: Tensor, b: Tensor, flip_a: bool = False, flip_b: bool = False) -> Tensor:
    """a @ b, for equal leading axes. The flags transpose an operand, which gradients need."""
    left = a.array.swapaxes(-1, -2) if flip_a else a.array
    right = b.array.swapaxes(-1, -2) if flip_b else b.array
    product = dispatch.matmul(left, right)
    if not mode.grad_enabled:
        return wrap(product)
    return record(
        "matmul",
        product,
        (a, b),
        lambda g: _product(b, g, flip_b, True) if flip_a else _product(g, b, False, not flip_b),
        lambda g: _product(g, a, True, flip_a) if flip_b else _product(a, g, not flip_a, False),
        saved=factors_needed(a, b),
    )


def _times_vector(a: Tensor, b: Tensor) -> Tensor:
    product = dispatch.matmul(a.array, b.array[:, None]).reshape(len(a.array))
    rules = lambda g: _product(g[:, None], b[None]), lambda g: _times_vector(a.T, g)
    return record("matmul", product, (a, b), *rules, saved=factors_needed(a, b))


@op(tn=True, method=True, operator="matmul", widen=True)
def matmul(input: Operand, other: Operand) -> Tensor:
    """``input @ other``: matrices on the last two axes, and the rest broadcast.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.matmul(m, x)
    tensor([5., 8.])
    """
    a = input if isinstance(input, Tensor) else as_tensor(input)
    b = other if isinstance(other, Tensor) else as_tensor(other)
    left, right = a.array.shape, b.array.shape
    if not left or not right or left[-1] != right[-2:][0]:
        raise ValueError(f"expected (..., M, K) and (..., K, N), but got {left} and {right}")
    if len(left) == len(right) == 1 and a.dtype == b.dtype and a.is_floating_point():
        return _times.reduce("sum", (0,), a, b, keepdim=False)  # a single sum fills no tile
    if len(left) == 2 and len(right) == 1:
        return _times_vector(a, b)
    if len(right) == 1:
        return matmul(a, reshaped_to_read(b, (*right, 1))).reshape(left[:-1])
    if len(left) == 1:
        return matmul(a.unsqueeze(0), b).squeeze(-2)
    if left[:-2] == right[:-2]:
        return _product(a, b)
    if len(right) == 2:
        rows = reshaped_to_read(a, (math.prod(left[:-1]), left[-1]))
        return _product(rows, b).reshape(*left[:-1], right[1])
    batch = np.broadcast_shapes(left[:-2], right[:-2])
    return _product(a.expand(*batch, -1, -1), b.expand(*batch, -1, -1))


@op(tn=True, method=True)
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """:func:`matmul` of exactly two matrices.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.mm(m, m.T).tolist()
    [[35.0, 32.0], [32.0, 56.0]]
    """
    if input.array.ndim != 2 or mat2.array.ndim != 2:
        raise ValueError(f"expected (M, K) and (K, N), but got {input.shape} and {mat2.shape}")
    return matmul(input, mat2)


@op(tn=True, method=True)
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """:func:`matmul` of two equal batches of matrices.

    >>> tn.bmm(tn.ones(8, 2, 3), tn.ones(8, 3, 4)).shape
    (8, 2, 4)
    """
    if input.array.ndim != 3 or input.array.shape[:-2] != mat2.array.shape[:-2]:
        raise ValueError(f"expected (B, M, K), (B, K, N), but got {input.shape}, {mat2.shape}")
    return matmul(input, mat2)


@op(tn=True, method=True, aliases=("ger",))
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of each element of `input` times each element of `vec2`.

    >>> tn.outer(tn.tensor([1, 10]), tn.arange(3)).tolist()
    [[0, 1, 2], [0, 10, 20]]
    """
    if input.array.ndim != 1 or vec2.array.ndim != 1:
        raise ValueError(f"expected two vectors, but got shapes {input.shape} and {vec2.shape}")
    if input.dtype == vec2.dtype and input.is_floating_point():  # its gradients are products too
        return matmul(input.unsqueeze(1), vec2.unsqueeze(0))
    return input.unsqueeze(1) * vec2


@op(F=True, widen=True)
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``input @ weight.T + bias``, over the last axis of `input`.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> F.linear(x, tn.ones(2, 3), tn.tensor([0.0, 10.0]))
    tensor([ 1., 11.])
    """
    x, w = input.array, weight.array
    if w.ndim != 2 or x.shape[-1:] != w.shape[1:]:
        raise ValueError(
            "the last axis of the input must match the weight's (out_features, in_features), "
            f"but their shapes are {x.shape} and {w.shape}"
        )
    if x.ndim != 2:
        return _linear_of_rows(input, weight, bias)
    return record(
        "linear",
        dispatch.matmul(x, w.T, None if bias is None else bias.array),
        (input, weight, bias),
        lambda grad: _product(grad, weight),
        lambda grad: _product(grad, input, flip_a=True),
        bias_gradient,
        saved=factors_needed(input, weight),
    )


def _linear_of_rows(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """For any leading axes. It is one node, where reshaping around :func:`linear` makes three."""
    shape, (outputs, inputs) = input.array.shape, weight.array.shape
    count = math.prod(shape[:-1])
    x = reshaped_to_read(input, (count, inputs))
    y = dispatch.matmul(x.array, weight.array.T, None if bias is None else bias.array)
    saved = kept_x, kept_weight = factors_needed(x, weight)

    def gradients(grad: Tensor, needed: Sequence[bool]) -> list[Any]:
        grad = reshaped_to_read(grad, (count, outputs))
        return [
            reshaped_to_read(_product(grad, kept_weight), shape) if needed[0] else None,
            _product(grad, kept_x, flip_a=True) if needed[1] else None,
            bias_gradient(grad) if needed[2] else None,
        ]

    y = y.reshape(*shape[:-1], outputs)
    return record("linear", y, (input, weight, bias), joint=gradients, saved=saved)


def bias_gradient(grad: Tensor) -> Tensor:
    """The sum over every axis but 1."""
    axes = (0, *range(2, grad.array.ndim))
    return grad.sum(axes) if mode.grad_enabled else wrap(dispatch.reduce("sum", axes, grad.array))


@op(tn=True, widen=True)
def einsum(equation: str, *operands: Tensor) -> Tensor:
    """A sum of products in Einstein's notation, such as ``"bij,bjk->bik"``, from left to right.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.einsum("ij,ij->i", m, m)
    tensor([35., 56.])
    """
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        return einsum(equation, *map(as_tensor, operands[0]))
    terms, output = parsed_equation(equation, [as_tensor(x).ndim for x in operands])
    factors = [_diagonal(as_tensor(x), term) for x, term in zip(operands, terms, strict=True)]
    sizes: dict[str, int] = {}
    for x, term in factors:
        for letter, size in zip(term, x.shape, strict=True):
            if sizes.get(letter, 1) == 1:
                sizes[letter] = size
            elif size not in (1, sizes[letter]):
                raise ValueError(f"in {equation!r}, one axis has sizes {sizes[letter]} and {size}")
    factors = [(x.expand([sizes[letter] for letter in term]), term) for x, term in factors]

    def arranged(x: Tensor, term: str, *groups: str) -> Tensor:
        """With one axis for each group of letters, and summed over the letters in none."""
        kept = "".join(groups)
        rest = "".join(letter for letter in term if letter not in kept)
        x = x.permute([term.index(letter) for letter in kept + rest])
        x = x.sum(list(range(len(kept), len(term)))) if rest else x
        return x.reshape([math.prod(sizes[letter] for letter in group) for group in groups])

    def spread(x: Tensor, term: str, letters: list[str]) -> Tensor:
        """With one axis for each of `letters`, of length 1 if `term` lacks it."""
        return arranged(x, term, *[letter if letter in term else "" for letter in letters])

    a, left = factors[0]
    for position, (b, right) in enumerate(factors[1:], 2):
        later = output + "".join(term for _, term in factors[position:])
        kept = [i for i in dict.fromkeys(later) if i in left + right]
        inner = "".join(i for i in left if i in right and i not in later)
        if math.prod(sizes[i] for i in inner) == 1:  # nothing is summed
            a = spread(a, left, kept) * spread(b, right, kept)
            left = "".join(kept)
            continue
        batch = "".join(i for i in kept if i in left and i in right)
        rows = "".join(i for i in kept if i not in right)
        columns = "".join(i for i in kept if i not in left)
        a, b = arranged(a, left, batch, rows, inner), arranged(b, right, batch, inner, columns)
        left = batch + rows + columns
        a = _product(a, b).reshape([sizes[letter] for letter in left])
    return arranged(a, left, *output)


def parsed_equation(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """One letter for each axis of each operand and of the output; digits stand for ``...``."""
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    written, terms, digits = inputs.split(","), [], "9876543210"
    well_formed = all(re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", t) for t in [*written, output])
    for term, rank in zip(written, ranks, strict=False):
        terms.append(term.replace("...", digits[len(digits) - max(rank - len(term) + 3, 0) :]))
    if not well_formed or len(written) != len(ranks) or list(map(len, terms)) != ranks:
        raise ValueError(f"{equation!r} does not describe operands with {ranks} axes")
    counts = Counter("".join(terms))
    if not arrow:
        output = "..." + "".join(sorted(i for i in counts if i.isalpha() and counts[i] == 1))
    output = output.replace("...", "".join(digit for digit in digits if digit in counts))
    if len(set(output) & set(counts)) != len(output):
        raise ValueError(f"each output letter must come once, from an input, but got {equation!r}")
    return terms, output


def _diagonal(x: Tensor, term: str) -> tuple[Tensor, str]:
    """x with one axis for each letter that `term` repeats."""
    letters = "".join(dict.fromkeys(term))
    if letters == term:
        return x, term
    sizes = [x.shape[term.index(letter)] for letter in letters]
    if x.shape != tuple(sizes[letters.index(letter)] for letter in term):
        raise ValueError(f"axes with one letter must have one size, but {term!r} is {x.shape}")
    index = []
    for axis in map(letters.index, term):
        line = dispatch.arange(sizes[axis], x.device)
        index.append(line.reshape(sizes[axis], *[1] * (len(sizes) - axis - 1)))
    return gathered(x, tuple(index), tuple(sizes)), letters
