"""Activations as layers."""

from tinynet import functional as F
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import DType
from tinynet.core.tensor import Tensor
from tinynet.layers.module import Module
from tinynet.layers.parameter import Parameter
from tinynet.ops.creation import full

__all__ = [
    "CELU", "ELU", "GELU", "GLU", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh", "LeakyReLU",
    "LogSigmoid", "LogSoftmax", "Mish", "PReLU", "RReLU", "ReLU", "ReLU6", "SELU", "SiLU",
    "Sigmoid", "Softmax", "Softmax2d", "Softmin", "Softplus", "Softshrink", "Softsign", "Tanh",
    "Tanhshrink", "Threshold",
]  # fmt: skip


class ReLU(Module):
    """``max(x, 0)`` for each element. With `inplace` it overwrites its input.

    >>> nn.ReLU()(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([0., 0., 2.])
    """

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.relu(input, self.inplace)


class LeakyReLU(Module):
    """``x`` where it is positive, and ``negative_slope * x`` elsewhere.

    With `inplace` it overwrites its input.

    >>> nn.LeakyReLU(0.1)(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([-0.1,  0. ,  2. ])
    """

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__()
        self.negative_slope, self.inplace = negative_slope, inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.leaky_relu(input, self.negative_slope, self.inplace)


class PReLU(Module):
    """``x`` where it is positive, and ``weight * x`` elsewhere, with learned slopes `weight`.

    There are `num_parameters` slopes, which start at `init`. For an input (N, C, ...) that number
    must divide C: each slope serves a run of neighbouring channels.

    >>> nn.PReLU()(tn.tensor([-1.0, 0.0, 2.0])).detach()
    tensor([-0.25,  0.  ,  2.  ])
    """

    init = 0.25  # for layers that were pickled without it

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.num_parameters, self.init = num_parameters, init
        self.weight = Parameter(full((num_parameters,), float(init), device=device, dtype=dtype))

    def reset_parameters(self) -> None:
        """Set the slopes back to `init`.

        >>> nn.PReLU().reset_parameters()
        """
        self.weight.data.fill_(self.init)

    def forward(self, input: Tensor) -> Tensor:
        return F.prelu(input, self.weight)


class ELU(Module):
    """``x`` where it is positive, and ``alpha * (exp(x) - 1)`` elsewhere.

    With `inplace` it overwrites its input.

    >>> nn.ELU()(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([-0.6321,  0.    ,  2.    ])
    """

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__()
        self.alpha, self.inplace = alpha, inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.elu(input, self.alpha, self.inplace)


class GELU(Module):
    """``x * (1 + erf(x / sqrt(2))) / 2``: x times the normal distribution function of it.

    With ``approximate="tanh"``, the erf becomes ``tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))``.

    >>> nn.GELU()(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([-0.1587,  0.    ,  1.9545])
    """

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = approximate

    def forward(self, input: Tensor) -> Tensor:
        return F.gelu(input, self.approximate)


class SiLU(Module):
    """``x * sigmoid(x)`` for each element. With `inplace` it overwrites its input.

    >>> nn.SiLU()(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([-0.2689,  0.    ,  1.7616])
    """

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.silu(input, self.inplace)


class Softplus(Module):
    """``log(1 + exp(beta * x)) / beta``, a smooth ReLU. It is x where ``beta * x > threshold``.

    >>> nn.Softplus()(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([0.3133, 0.6931, 2.1269])
    """

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        super().__init__()
        self.beta, self.threshold = beta, threshold

    def forward(self, input: Tensor) -> Tensor:
        return F.softplus(input, self.beta, self.threshold)


class Sigmoid(Module):
    """``1 / (1 + exp(-x))`` for each element, from 0 to 1.

    >>> nn.Sigmoid()(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([0.2689, 0.5   , 0.8808])
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.sigmoid(input)


class Tanh(Module):
    """The hyperbolic tangent of each element, from -1 to 1.

    >>> nn.Tanh()(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([-0.7616,  0.    ,  0.964 ])
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.tanh(input)


class Softmax(Module):
    """``exp(x) / sum(exp(x))`` along `dim`, which turns scores into probabilities.

    Without `dim` it takes axis 0 of an input with one or three axes, and otherwise axis 1.

    >>> nn.Softmax(dim=0)(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([0.042 , 0.1142, 0.8438])
    """

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return F.softmax(input, self.dim)


class LogSoftmax(Module):
    """``x - log(sum(exp(x)))`` along `dim`: the log of :class:`Softmax`, without its underflow.

    Without `dim` it takes axis 0 of an input with one or three axes, and otherwise axis 1.

    >>> nn.LogSoftmax(dim=0)(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([-3.1698, -2.1698, -0.1698])
    """

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return F.log_softmax(input, self.dim)


class Hardtanh(Module):
    """``x``, kept between `min_val` and `max_val`. With `inplace` it overwrites its input.

    >>> nn.Hardtanh()(tn.tensor([-3.0, 0.5, 2.0]))
    tensor([-1. ,  0.5,  1. ])
    """

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__()
        self.min_val, self.max_val, self.inplace = min_val, max_val, inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.hardtanh(input, self.min_val, self.max_val, self.inplace)


class ReLU6(Hardtanh):
    """``min(max(x, 0), 6)``. With `inplace` it overwrites its input.

    >>> nn.ReLU6()(tn.tensor([-1.0, 2.0, 9.0]))
    tensor([0., 2., 6.])
    """

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(0.0, 6.0, inplace)


class Hardsigmoid(Module):
    """A ramp from 0 at -3 to 1 at 3. With `inplace` it overwrites its input.

    >>> nn.Hardsigmoid()(tn.tensor([-4.0, 0.0, 4.0]))
    tensor([0. , 0.5, 1. ])
    """

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.hardsigmoid(input, self.inplace)


class Hardswish(Module):
    """``x * hardsigmoid(x)``. With `inplace` it overwrites its input.

    >>> nn.Hardswish()(tn.tensor([-4.0, 1.5, 4.0]))
    tensor([-0.   ,  1.125,  4.   ])
    """

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.hardswish(input, self.inplace)


class Hardshrink(Module):
    """0 where ``abs(x) <= lambd``, and ``x`` elsewhere.

    >>> nn.Hardshrink()(tn.tensor([-2.0, 0.3, 1.0]))
    tensor([-2.,  0.,  1.])
    """

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = lambd

    def forward(self, input: Tensor) -> Tensor:
        return F.hardshrink(input, self.lambd)


class Softshrink(Module):
    """``x``, moved towards 0 by `lambd`, but not past it.

    >>> nn.Softshrink()(tn.tensor([-2.0, 0.3, 1.0]))
    tensor([-1.5,  0. ,  0.5])
    """

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = lambd

    def forward(self, input: Tensor) -> Tensor:
        return F.softshrink(input, self.lambd)


class Threshold(Module):
    """`value` where ``x <= threshold``, and ``x`` elsewhere. With `inplace` it overwrites its
    input.

    >>> nn.Threshold(0.5, 9)(tn.tensor([-2.0, 0.3, 1.0]))
    tensor([9., 9., 1.])
    """

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__()
        self.threshold, self.value, self.inplace = threshold, value, inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.threshold(input, self.threshold, self.value, self.inplace)


class RReLU(Module):
    """:class:`LeakyReLU` with random slopes from `lower` to `upper`, or in eval mode their mean.

    >>> nn.RReLU(0.1, 0.3).eval()(tn.tensor([-1.0, 2.0]))
    tensor([-0.2,  2. ])
    """

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, inplace: bool = False) -> None:
        super().__init__()
        self.lower, self.upper, self.inplace = lower, upper, inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.rrelu(input, self.lower, self.upper, self.training, self.inplace)


class SELU(Module):
    """``1.0507 * elu(x, alpha=1.6733)``. With `inplace` it overwrites its input.

    >>> nn.SELU()(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([-1.1113,  0.    ,  2.1014])
    """

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.selu(input, self.inplace)


class CELU(Module):
    """``x`` where it is positive, and ``alpha * (exp(x / alpha) - 1)`` elsewhere.

    With `inplace` it overwrites its input.

    >>> nn.CELU(0.5)(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([-0.4323,  0.    ,  2.    ])
    """

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__()
        self.alpha, self.inplace = alpha, inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.celu(input, self.alpha, self.inplace)


class Mish(Module):
    """``x * tanh(softplus(x))``. With `inplace` it overwrites its input.

    >>> nn.Mish()(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([-0.3034,  0.    ,  1.944 ])
    """

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.mish(input, self.inplace)


class LogSigmoid(Module):
    """``log(sigmoid(x))``, without its underflow.

    >>> nn.LogSigmoid()(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([-1.3133, -0.6931, -0.1269])
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.logsigmoid(input)


class Softsign(Module):
    """``x / (1 + abs(x))``, from -1 to 1.

    >>> nn.Softsign()(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([-0.5   ,  0.    ,  0.6667])
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.softsign(input)


class Tanhshrink(Module):
    """``x - tanh(x)``.

    >>> nn.Tanhshrink()(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([-0.2384,  0.    ,  1.036 ])
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.tanhshrink(input)


class GLU(Module):
    """The first half of axis `dim`, times the sigmoid of its second half.

    >>> nn.GLU()(tn.tensor([4.0, 6.0, 0.0, 99.0]))
    tensor([2., 6.])
    """

    def __init__(self, dim: int = -1) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return F.glu(input, self.dim)


class Softmin(Module):
    """:class:`Softmax` of ``-x``, so that the least value gets the largest share.

    >>> nn.Softmin(dim=0)(tn.tensor([-1.0, 0.0, 2.0]))
    tensor([0.7054, 0.2595, 0.0351])
    """

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return F.softmin(input, self.dim)


class Softmax2d(Module):
    """:class:`Softmax` over the channels of each pixel of (N, C, H, W) or (C, H, W).

    >>> nn.Softmax2d()(tn.ones(4, 1, 1)).flatten()
    tensor([0.25, 0.25, 0.25, 0.25])
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.softmax(input, -3)
