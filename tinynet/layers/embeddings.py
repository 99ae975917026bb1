"""Tables of learned vectors."""

from typing import Any, TypeVar, cast

from tinynet import functional as F
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import DType
from tinynet.core.tensor import Tensor
from tinynet.layers import init
from tinynet.layers.module import Module
from tinynet.layers.parameter import Parameter
from tinynet.ops.creation import empty
from tinynet.ops.importing import as_tensor

Self = TypeVar("Self", bound="_Table")

__all__ = ["Embedding", "EmbeddingBag"]


class _Table(Module):
    # For layers that were pickled without them.
    max_norm: float | None = None
    norm_type, scale_grad_by_freq, sparse = 2.0, False, False

    def __init__(
        self,
        shape: tuple[int, int],
        padding_idx: int | None,
        weight: Tensor | None,
        device: DeviceLike,
        dtype: DType | None,
    ) -> None:
        super().__init__()
        name, rows = type(self).__name__, shape[0]
        if padding_idx is not None and not -rows <= padding_idx < rows:
            raise IndexError(f"{name}: no padding_idx {padding_idx} in {rows} rows")
        if weight is not None and weight.shape != shape:
            raise ValueError(f"{name}: the weight must have shape {shape}, but has {weight.shape}")
        self.num_embeddings, self.embedding_dim = shape
        self.padding_idx = None if padding_idx is None else padding_idx % rows
        self.weight = Parameter(
            empty(shape, device=device, dtype=dtype) if weight is None else weight
        )
        if weight is None:
            self.reset_parameters()

    @classmethod
    def from_pretrained(
        cls: type[Self], embeddings: Tensor, freeze: bool = True, *args: Any, **options: Any
    ) -> Self:
        """A layer whose weight is the matrix `embeddings`. With `freeze` it is not learned.

        The other arguments are the constructor's, after the two sizes.

        >>> table = nn.Embedding.from_pretrained(tn.tensor([[1.0, 2.0], [3.0, 4.0]]))
        >>> table(tn.tensor([1]))
        tensor([[3., 4.]])
        """
        weight, make = as_tensor(embeddings), cast(Any, cls)
        if weight.ndim != 2:
            raise ValueError(f"from_pretrained: expected a matrix, but got shape {weight.shape}")
        return make(*weight.shape, *args, _weight=weight, **options).requires_grad_(not freeze)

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


class Embedding(_Table):
    """``weight[input]``: a learned vector for each id, from (...) to (..., embedding_dim).

    The ids are integers from 0 to ``num_embeddings - 1``. `weight` has a row for each, and starts
    standard normal. Row `padding_idx` starts at 0 and gets no gradient, so it stays there.
    :func:`~tinynet.functional.embedding` describes the other arguments.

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
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__((num_embeddings, embedding_dim), padding_idx, _weight, device, dtype)
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self.requires_grad_(not _freeze)

    def forward(self, input: Tensor) -> Tensor:
        options = self.max_norm, self.norm_type, self.scale_grad_by_freq
        return F.embedding(input, self.weight, self.padding_idx, *options)


class EmbeddingBag(_Table):
    """The "mean", "sum" or "max" of the :class:`Embedding` of each bag of ids.

    Call it with a row of ids for each bag, or with all the ids in one line and the `offsets` at
    which the bags start. :func:`~tinynet.functional.embedding_bag` describes the arguments.

    >>> nn.EmbeddingBag(10, 3)(tn.tensor([4, 9, 7]), offsets=tn.tensor([0, 2])).shape
    (2, 3)
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__((num_embeddings, embedding_dim), padding_idx, _weight, device, dtype)
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self.mode, self.include_last_offset = mode, include_last_offset

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        options = self.max_norm, self.norm_type, self.scale_grad_by_freq, self.mode, self.sparse
        bags = per_sample_weights, self.include_last_offset, self.padding_idx
        return F.embedding_bag(input, self.weight, offsets, *options, *bags)
