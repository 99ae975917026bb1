"""Activations: the ReLUs, and the smooth ones."""

import math

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.autograd.declaring import method
from tinynet.autograd.engine import rule_from
from tinynet.autograd.layouts import like_operands
from tinynet.autograd.views import check_writable, record_write
from tinynet.core.checks import check_floats, checked_axis
from tinynet.core.modes import no_grad
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.pointwise import floats, from_input, private, where

# The saved output comes first in these, so that the gradient takes its layout.
_tanh_gradient = fused(lambda y, grad: grad * (1 - y * y))
_sigmoid_gradient = fused(lambda y, grad: grad * y * (1 - y))
_erf_gradient = fused(lambda x, grad: grad * (-x * x).exp() * (2 / math.sqrt(math.pi)))
relu_gradient = fused(lambda y, grad: where(y != 0, grad, 0))


@op(tn=True, F=True, method=True, inplace=True, pointwise=True, widen=True)
def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.tanh(x)
    tensor([-0.7616,  0.    ,  0.964 ])
    """
    y = dispatch.map("tanh", input.array)
    return record(
        "tanh", y, (input,), lambda grad, y: _tanh_gradient(y, grad), saved=(), save_output=True
    )


@op(tn=True, F=True, method=True, inplace=True, pointwise=True, widen=True)
def sigmoid(input: Tensor) -> Tensor:
    """``1 / (1 + exp(-input))``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.sigmoid(x)
    tensor([0.2689, 0.5   , 0.8808])
    """
    y = dispatch.map("sigmoid", input.array)
    return record(
        "sigmoid", y, (input,), lambda g, y: _sigmoid_gradient(y, g), saved=(), save_output=True
    )


@op(tn=True, method=True, inplace=True, pointwise=True)
def erf(input: Tensor) -> Tensor:
    """The error function.

    That is ``2 / sqrt(pi)`` times the integral of ``exp(-t * t)`` from 0 to `input`.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.erf(x)
    tensor([-0.8427,  0.    ,  0.9953])
    """
    return from_input("erf", input, _erf_gradient)


@op(tn=True, F=True, method=True, pointwise=True)
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """``max(input, 0)``. Its gradient at 0 is 0.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.relu(x)
    tensor([0., 0., 2.])
    """
    if not inplace:
        y = dispatch.map("maximum(a, 0)", input.array)
        return record(
            "relu", y, (input,), lambda grad, y: relu_gradient(y, grad), saved=(), save_output=True
        )
    check_writable(input)
    dispatch.map("maximum(a, 0)", input.array, out=input.array)
    output = input.detach()
    return record_write("relu", input, (input,), lambda grad: relu_gradient(output, grad))


@method
def relu_(self: Tensor) -> Tensor:
    """``relu``, written over this tensor, which it returns.

    >>> tn.tensor([-1.0, 1.0]).relu_()
    tensor([0., 1.])
    """
    return relu(self, inplace=True)


@op(F=True, pointwise=True)
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and `negative_slope` times it elsewhere.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> F.leaky_relu(x, 0.1)
    tensor([-0.1,  0. ,  2. ])
    """
    if inplace:
        return input._update(leaky_relu, negative_slope)
    return _leaked(input, input, float(negative_slope))


def _leaked(test: Tensor, x: Tensor, slope: float) -> Tensor:
    """x, times `slope` where `test` is not positive."""
    y = dispatch.map("leak", test.array, x.array, slope)
    return record("leaky_relu", y, (x,), lambda grad: _leaked(test, grad, slope), saved=(test,))


_prelu = fused(lambda x, slope: x * where(x > 0, 1, slope))


@op(F=True, pointwise=True, widen=True)
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """:func:`leaky_relu` with learned slopes. Neighbours along axis 1 share one if they are few.

    That is ``max(x, 0) + weight[c] * min(x, 0)`` for channel c.

    >>> F.prelu(-tn.ones(1, 4), tn.tensor([0.1, 0.5]))
    tensor([[-0.1, -0.1, -0.5, -0.5]])
    """
    check_floats("prelu", input.array, weight.array)
    return _prelu(input, _shared("weight", weight, input))


@op(F=True, pointwise=True, widen=True)
def add_shared_bias(input: Tensor, bias: Tensor, scale: float = 1) -> Tensor:
    """``input + scale * bias``, where each bias serves a run of neighbours along axis 1.

    >>> F.add_shared_bias(tn.zeros(1, 4), tn.tensor([1.0, 2.0]))
    tensor([[1., 1., 2., 2.]])
    """
    return input.add(_shared("bias", bias, input), alpha=scale)


def _shared(what: str, values: Tensor, x: Tensor) -> Tensor:
    """`values`, each repeated for its run of axis 1, shaped to broadcast against x."""
    count, width = values.array.size, x.array.shape[1] if x.ndim > 1 else 1
    if values.ndim > 1 or not count or width % count:
        raise ValueError(
            f"{what} must have one axis, whose length divides axis 1 of the input, "
            f"but their shapes are {values.shape} and {x.shape}"
        )
    if count == 1:
        return values.reshape(())
    runs = values.unsqueeze(1).expand(count, width // count).clone()
    return runs.reshape(width, *[1] * (x.ndim - 2))


@fused
def _elu_gradient(x: Tensor, alpha: Tensor, grad: Tensor) -> Tensor:
    is_positive = x > 0
    return grad * where(is_positive, 1, alpha * where(is_positive, 0, x).exp())


@op(F=True, pointwise=True)
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and ``alpha * (exp(input) - 1)`` elsewhere.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> F.elu(x)
    tensor([-0.6321,  0.    ,  2.    ])
    """
    if inplace:
        return input._update(elu, alpha)
    x, scale = private(input), float(alpha)
    y = dispatch.map("where(a > 0, a, b * expm1(a))", x.array, scale)
    return record("elu", y, (x,), lambda grad: _elu_gradient(x, scale, grad), saved=())


def _gelu_slope(x: Tensor) -> Tensor:
    def gradient(grad: Tensor) -> Tensor:
        return grad * (2 - x * x) * (x * x / -2).exp() / math.sqrt(2 * math.pi)

    return record("gelu_slope", dispatch.map("gelu_slope", x.array), (x,), gradient)


_gelu_gradient = fused(lambda x, grad: _gelu_slope(x) * grad)


@fused
def _tanh_gelu(x: Tensor) -> Tensor:
    """(1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel where x is far below 0."""
    return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))


@op(F=True, pointwise=True)
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """`input` times the normal distribution function of it, or the ``"tanh"`` estimate of that.

    That is ``input * (1 + erf(input / sqrt(2))) / 2``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> F.gelu(x)
    tensor([-0.1587,  0.    ,  1.9545])
    """
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', but got {approximate!r}")
    if approximate == "tanh":
        return _tanh_gelu(floats(input))
    return from_input("gelu", input, _gelu_gradient)


def _silu_slope(x: Tensor) -> Tensor:
    def gradient(grad: Tensor) -> Tensor:
        gate = sigmoid(x)
        return grad * gate * (1 - gate) * (2 + x * (1 - 2 * gate))

    return record("silu_slope", dispatch.map("silu_slope", x.array), (x,), gradient)


_silu_gradient = fused(lambda x, grad: _silu_slope(x) * grad)


@op(F=True, pointwise=True)
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """``input * sigmoid(input)``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> F.silu(x)
    tensor([-0.2689,  0.    ,  1.7616])
    """
    if inplace:
        return input._update(silu)
    return from_input("silu", input, _silu_gradient)


def log_one_plus_exp(x: Tensor) -> Tensor:
    """Without overflow. Its rule is smooth at 0, where those of maximum and abs are not."""
    y = dispatch.map("maximum(a, 0) + log1p(exp(-abs(a)))", x.array)
    return record("softplus", y, (x,), lambda grad: grad * sigmoid(x))


@fused
def _softplus_gradient(x: Tensor, beta: Tensor, threshold: Tensor, grad: Tensor) -> Tensor:
    return where(x * beta > threshold, grad, grad * sigmoid(x * beta))


@op(F=True, pointwise=True)
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """``log(1 + exp(beta * input)) / beta``, and `input` itself beyond `threshold`.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> F.softplus(x)
    tensor([0.3133, 0.6931, 2.1269])
    """
    numbers = float(beta), float(threshold)
    formula = "where(a * b > c, a, (maximum(a * b, 0) + log1p(exp(-abs(a * b)))) / b)"
    y = dispatch.map(formula, input.array, *numbers)

    def gradient(grad: Tensor) -> Tensor:
        return _softplus_gradient(input, *numbers, grad)

    return record("softplus", y, (input,), gradient, saved=(input,))


@fused
def _exponential_unit(x: Tensor, scale: Tensor, depth: Tensor, rate: Tensor) -> Tensor:
    is_positive = x > 0
    return where(is_positive, scale * x, depth * (where(is_positive, 0, x) * rate).expm1())


# These keep a mean of 0 and a variance of 1 from layer to layer (Klambauer et al., 2017).
_SELU_SCALE = 1.0507009873554805
SELU_DEPTH = _SELU_SCALE * 1.6732632423543772


@op(tn=True, F=True, pointwise=True)
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """``1.0507 * elu(input, alpha=1.6733)``, which keeps a net's activations normalised.

    >>> F.selu(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([-1.1113,  0.    ,  2.1014])
    """
    if inplace:
        return input._update(selu)
    return _exponential_unit(floats(input), _SELU_SCALE, SELU_DEPTH, 1.0)


@op(tn=True, F=True, pointwise=True)
def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and ``alpha * (exp(input / alpha) - 1)`` elsewhere.

    >>> F.celu(tn.tensor([-1.0, 0.0, 2.0]), 0.5)
    tensor([-0.4323,  0.    ,  2.    ])
    """
    if alpha == 0:
        raise ValueError("alpha must not be 0")
    if inplace:
        return input._update(celu, alpha)
    return _exponential_unit(floats(input), 1.0, float(alpha), 1 / alpha)


@fused
def _mish(x: Tensor) -> Tensor:
    """tanh(log(1 + e)) is n / (n + 2) for n = e * (e + 2). Beyond x = 20 that rounds to 1."""
    e = where(x > 20, 20, x).exp()
    n = e * (e + 2)
    return x * (n / (n + 2))


@op(F=True, pointwise=True)
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """``input * tanh(softplus(input))``.

    >>> F.mish(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([-0.3034,  0.    ,  1.944 ])
    """
    return input._update(mish) if inplace else _mish(floats(input))


_logsigmoid = fused(lambda x: -log_one_plus_exp(-x))
_softsign = fused(lambda x: x / (1 + x.abs()))
_tanhshrink = fused(lambda x: x - tanh(x))


@op(F=True, pointwise=True)
def logsigmoid(input: Tensor) -> Tensor:
    """``log(sigmoid(input))``, without its underflow.

    >>> F.logsigmoid(tn.tensor([-200.0, 0.0]))
    tensor([-200.    ,   -0.6931])
    """
    return _logsigmoid(floats(input))


@op(F=True, pointwise=True)
def softsign(input: Tensor) -> Tensor:
    """``input / (1 + |input|)``.

    >>> F.softsign(tn.tensor([-1.0, 0.0, 3.0]))
    tensor([-0.5 ,  0.  ,  0.75])
    """
    return _softsign(floats(input))


@op(F=True, pointwise=True)
def tanhshrink(input: Tensor) -> Tensor:
    """``input - tanh(input)``.

    >>> F.tanhshrink(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([-0.2384,  0.    ,  1.036 ])
    """
    return _tanhshrink(floats(input))


@op(F=True, widen=True)
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half of axis `dim`, times the sigmoid of its second half.

    >>> F.glu(tn.tensor([4.0, 6.0, 0.0, 99.0]))
    tensor([2., 6.])
    """
    check_floats("glu", input.array)
    axis = checked_axis(dim, input.ndim)
    if input.array.shape[axis] % 2:
        raise ValueError(f"axis {dim} must have an even length, but the shape is {input.shape}")
    before, half = (slice(None),) * axis, input.array.shape[axis] // 2
    first, second = (*before, slice(half)), (*before, slice(half, None))
    with no_grad():
        gate = sigmoid(input[second])
        y = input[first] * gate

    def gradient(grad: Tensor) -> Tensor:
        x, dx = input.array, dispatch.empty(input.array.shape, input.dtype, input.device)
        dispatch.map("mul", grad.array, gate.array, out=dx[first])
        dispatch.map("a * b * c * (1 - c)", grad.array, x[first], gate.array, out=dx[second])
        return wrap(dx)

    rule = rule_from(lambda whole: whole[first] * sigmoid(whole[second]), input)
    result = record("glu", y.array, (input,), gradient, higher_order=rule, saved=(input,))
    return like_operands(result, [input])
