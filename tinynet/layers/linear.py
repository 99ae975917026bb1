"""Linear layers and embeddings."""

import math

from tinynet import functional as F
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import DType, Shape
from tinynet.core.tensor import Tensor
from tinynet.layers import init
from tinynet.layers.module import Module, Parameter
from tinynet.ops.creation import empty


class Weighted(Module):
    """A weight and an optional bias, both starting uniform in ±1 / sqrt(fan_in)."""

    def __init__(
        self, shape: Shape, biases: int | None, device: DeviceLike, dtype: DType | None
    ) -> None:
        super().__init__()
        self.weight = Parameter(empty(shape, device=device, dtype=dtype))
        self.bias = None if biases is None else Parameter(empty(biases, device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the starting values again.

        >>> layer = nn.Linear(4, 2)
        >>> _ = nn.init.ones_(layer.weight)
        >>> layer.reset_parameters()
        >>> layer.weight.abs().max().item() <= 0.5  # 1 / sqrt(4)
        True
        """
        fan_in = math.prod(self.weight.shape[1:])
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

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)


class Embedding(Module):
    """``weight[input]``: a learned vector for each id, from (...) to (..., embedding_dim).

    The ids are integers from 0 to ``num_embeddings - 1``. `weight` has a row for each, and starts
    standard normal. Row `padding_idx` starts at 0 and gets no gradient, so it stays there.

    >>> table = nn.Embedding(10, 3, padding_idx=0)
    >>> table(tn.tensor([[4, 9], [7, 0]])).shape
    (2, 2, 3)
    >>> table(tn.tensor([0])).tolist()
    [[0.0, 0.0, 0.0]]
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise IndexError(f"Embedding: no padding_idx {padding_idx} in {num_embeddings} rows")
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = padding_idx
        self.weight = Parameter(empty(num_embeddings, embedding_dim, device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the vectors again, from the standard normal distribution.

        >>> table = nn.Embedding(10, 2, padding_idx=0)
        >>> table.reset_parameters()
        >>> table.weight[0].tolist()
        [0.0, 0.0]
        """
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.data[self.padding_idx] = 0

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(input, self.weight, self.padding_idx)
