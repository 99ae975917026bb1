"""Linear layers."""

import math

from tinynet import functional as F
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import DType, Shape
from tinynet.core.tensor import Tensor
from tinynet.layers import init
from tinynet.layers.module import Module
from tinynet.layers.parameter import Parameter
from tinynet.ops.creation import empty

__all__ = ["Bilinear", "Linear"]


class Weighted(Module):
    """A weight and an optional bias, both starting uniform in ±1 / sqrt(fan_in)."""

    def __init__(
        self, shape: Shape, biases: int | None, device: DeviceLike, dtype: DType | None
    ) -> None:
        super().__init__()
        self.weight = Parameter(empty(shape, device=device, dtype=dtype))
        self.bias = None if biases is None else Parameter(empty(biases, device=device, dtype=dtype))
        self.reset_parameters()

    def _fan_in(self) -> int:
        return math.prod(self.weight.shape[1:])

    def reset_parameters(self) -> None:
        """Draw the starting values again.

        >>> layer = nn.Linear(4, 2)
        >>> _ = nn.init.ones_(layer.weight)
        >>> layer.reset_parameters()
        >>> layer.weight.abs().max().item() <= 0.5  # 1 / sqrt(4)
        True
        """
        fan_in = self._fan_in()
        bound = fan_in**-0.5 if fan_in else 0
        init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            init.uniform_(self.bias, -bound, bound)


class Linear(Weighted):
    """``input @ weight.T + bias``, from (..., in_features) to (..., out_features).

    `weight` is (out_features, in_features), and `bias` is (out_features,) or, with ``bias=False``,
    None. Both start uniform in ``±1 / sqrt(in_features)``.

    >>> nn.Linear(3, 5)(tn.ones(8, 3)).shape
    (8, 5)
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        super().__init__((out_features, in_features), out_features if bias else None, device, dtype)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)


class Bilinear(Weighted):
    """``input1 @ weight[k] @ input2 + bias[k]`` for each output k, over the inputs' last axes.

    `weight` is (out_features, in1_features, in2_features). It and the bias start uniform in ``±1 /
    sqrt(in1_features)``.

    >>> nn.Bilinear(3, 4, 5)(tn.ones(8, 3), tn.ones(8, 4)).shape
    (8, 5)
    """

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        self.in1_features, self.in2_features = in1_features, in2_features
        self.out_features = out_features
        shape = out_features, in1_features, in2_features
        super().__init__(shape, out_features if bias else None, device, dtype)

    def _fan_in(self) -> int:
        return self.in1_features

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return F.bilinear(input1, input2, self.weight, self.bias)
