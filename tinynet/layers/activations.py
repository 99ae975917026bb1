"""Activations and dropout as layers."""

from tinynet import functional as F
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import DType
from tinynet.core.tensor import Tensor
from tinynet.layers.module import Module, Parameter
from tinynet.ops.creation import full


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

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.num_parameters = num_parameters
        self.weight = Parameter(full((num_parameters,), float(init), device=device, dtype=dtype))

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


class Dropout(Module):
    """In training, zeroes each element with probability `p` and divides the rest by ``1 - p``.

    In eval mode it does nothing. With `inplace` it overwrites its input.

    >>> layer = nn.Dropout(0.5)
    >>> sorted(set(layer(tn.ones(100)).tolist()))
    [0.0, 2.0]
    >>> layer.eval()(tn.ones(3))
    tensor([1., 1., 1.])
    """

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        if not 0 <= p <= 1:
            raise ValueError(f"Dropout: p must be between 0 and 1, but got {p}")
        self.p, self.inplace = p, inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.training, self.inplace)


class Dropout2d(Dropout):
    """In training, zeroes each whole channel of (N, C, H, W) with probability `p`.

    Like :class:`Dropout`, it divides the rest by ``1 - p``, and does nothing in eval mode.

    >>> nn.Dropout2d(0.5)(tn.ones(1, 4, 2, 2)).var((2, 3))  # each channel stays uniform
    tensor([[0., 0., 0., 0.]])
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout2d(input, self.p, self.training, self.inplace)
