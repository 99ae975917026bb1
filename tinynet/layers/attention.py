"""Multi-head attention."""

import math
from collections.abc import Sequence
from typing import Any

from tinynet import functional as F
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import DType, Shape, bool_
from tinynet.core.tensor import Tensor
from tinynet.layers import init
from tinynet.layers.linear import Linear
from tinynet.layers.module import Module, Parameter
from tinynet.ops.attention import attention_and_weights
from tinynet.ops.copying import cat
from tinynet.ops.creation import empty, ones

__all__ = ["MultiheadAttention"]


class MultiheadAttention(Module):
    """Project a query, key and value, attend in `num_heads` heads, and project the joined result.

    Called as ``layer(query, key, value)``, it returns the result, which has the query's shape, and
    the attention weights. With L queries, S keys and a batch of N, the inputs are
    (L, N, embed_dim), (S, N, kdim) and (S, N, vdim). `batch_first` swaps their first two axes,
    and N may be left out. `dropout` is applied to the weights. `add_bias_kv` appends a learned
    key and value to every sequence, and `add_zero_attn` one of zeros.

    The call takes these too. A bool mask is true where a query may **not** look, a float one is
    added to the scores, and all that are given apply. A query that sees nothing has weights of 0.

    Args:
        key_padding_mask: (N, S), for all of a sequence's queries.
        need_weights: With False the weights are None, and memory is linear in the length.
        attn_mask: (L, S), or (N * num_heads, L, S).
        average_attn_weights: Whether the weights are (N, L, S), or (N, num_heads, L, S).
        is_causal: Hide from query i the keys after key i.

    >>> layer, x = nn.MultiheadAttention(8, 2, batch_first=True), tn.zeros(5, 2, 8)
    >>> y, weights = layer(x, x, x, is_causal=True)
    >>> y.shape, weights[0].tolist()
    ((5, 2, 8), [[1.0, 0.0], [0.5, 0.5]])
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        if embed_dim < 1 or num_heads < 1 or embed_dim % num_heads:
            raise ValueError(
                "MultiheadAttention: embed_dim must be a positive multiple of num_heads, "
                f"but they are {embed_dim} and {num_heads}"
            )
        if not 0 <= dropout <= 1:
            raise ValueError(f"MultiheadAttention: dropout must be from 0 to 1, but is {dropout}")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first

        def parameter(is_wanted: bool, *shape: int) -> Parameter | None:
            return Parameter(empty(shape, device=device, dtype=dtype)) if is_wanted else None

        is_packed = self.kdim == self.vdim == embed_dim
        self.in_proj_weight = parameter(is_packed, 3 * embed_dim, embed_dim)
        self.q_proj_weight = parameter(not is_packed, embed_dim, embed_dim)
        self.k_proj_weight = parameter(not is_packed, embed_dim, self.kdim)
        self.v_proj_weight = parameter(not is_packed, embed_dim, self.vdim)
        self.in_proj_bias = parameter(bias, 3 * embed_dim)
        self.bias_k = parameter(add_bias_kv, 1, 1, embed_dim)
        self.bias_v = parameter(add_bias_kv, 1, 1, embed_dim)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _given_arguments(self) -> dict[str, Any]:
        return vars(self) | {"bias": self.in_proj_bias, "add_bias_kv": self.bias_k is not None}

    def _reset_parameters(self) -> None:
        weights = self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        for initialise, parameters in (
            (init.xavier_uniform_, weights),
            (init.zeros_, (self.in_proj_bias, self.out_proj.bias)),
            (init.xavier_normal_, (self.bias_k, self.bias_v)),
        ):
            for parameter in parameters:
                if parameter is not None:
                    initialise(parameter)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        self._check_inputs(query, key, value)
        q, k, v = map(self._split_heads, self._project(query, key, value))
        mask = self._merge_masks(attn_mask, key_padding_mask, (*q.shape[:-1], k.shape[-2]))

        if self.bias_k is not None or self.add_zero_attn:
            length = k.shape[-2]
            if is_causal:  # as a mask, since every query sees the keys that are appended
                ahead = ones(q.shape[-2], length, dtype=bool_, device=q.device).triu(1)
                mask, is_causal = _merged(mask, ahead), False
            k, v = self._extend(k, self.bias_k), self._extend(v, self.bias_v)
            if mask is not None:
                mask = F.pad(mask, (0, k.shape[-2] - length))
        if mask is not None and mask.dtype == bool_:
            mask = ~mask

        p, weights = self.dropout if self.training else 0.0, None
        if need_weights:
            heads, weights = attention_and_weights(q, k, v, mask, p, is_causal)
            weights = weights.mean(-3) if average_attn_weights else weights
        else:
            heads = F.scaled_dot_product_attention(q, k, v, mask, p, is_causal)
        return self.out_proj(self._join_heads(heads)), weights

    def _check_inputs(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        for name, x in {"query": query, "key": key, "value": value}.items():
            _check_tensor(name, x)
        batch = 0 if self.batch_first else 1
        if not (
            query.ndim == key.ndim == value.ndim in (2, 3)
            and [x.shape[-1] for x in (query, key, value)] == [self.embed_dim, self.kdim, self.vdim]
            and key.shape[:-1] == value.shape[:-1]
            and (query.ndim == 2 or query.shape[batch] == key.shape[batch])
        ):
            axes = "N, {}" if self.batch_first else "{}, N"
            queries, keys = axes.format("L"), axes.format("S")
            raise ValueError(
                f"MultiheadAttention: with batch_first={self.batch_first}, query, key and value "
                f"must be ({queries}, {self.embed_dim}), ({keys}, {self.kdim}) and ({keys}, "
                f"{self.vdim}), or all lack N, but are {query.shape}, {key.shape} and {value.shape}"
            )

    def _project(self, query: Tensor, key: Tensor, value: Tensor) -> list[Tensor]:
        packed, bias = self.in_proj_weight, self.in_proj_bias
        if packed is not None and query is key is value:  # one large product beats three
            return list(F.linear(query, packed, bias).chunk(3, -1))
        separate = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        weights: Sequence[Any] = separate if packed is None else packed.chunk(3)
        biases = [None] * 3 if bias is None else bias.chunk(3)
        return list(map(F.linear, (query, key, value), weights, biases))

    def _split_heads(self, x: Tensor) -> Tensor:
        """A view that is (N, heads, positions, head_dim), or lacks N if x does."""
        x = x.unflatten(-1, (self.num_heads, self.head_dim))
        return x.transpose(-3, -2) if self.batch_first or x.ndim == 3 else x.permute(1, 2, 0, 3)

    def _join_heads(self, x: Tensor) -> Tensor:
        x = x.transpose(-3, -2) if self.batch_first or x.ndim == 3 else x.permute(2, 0, 1, 3)
        return x.flatten(-2)

    def _merge_masks(
        self, mask: Tensor | None, padding: Tensor | None, scores: Shape
    ) -> Tensor | None:
        """One mask that broadcasts to the shape of the `scores`."""
        *batch, heads, queries, keys = scores
        if mask is not None:
            for_each_head = (math.prod(batch) * heads, queries, keys)
            _check_mask("attn_mask", mask, (queries, keys), for_each_head)
            mask = mask.unflatten(0, (*batch, heads)) if mask.ndim == 3 else mask
        if padding is None:
            return mask
        _check_mask("key_padding_mask", padding, (*batch, keys))
        return _merged(mask, padding.unsqueeze(-2).unsqueeze(-2))

    def _extend(self, x: Tensor, bias: Tensor | None) -> Tensor:
        if bias is not None:
            learned = bias.view(self.num_heads, 1, self.head_dim)
            x = cat([x, learned.expand(*x.shape[:-2], 1, self.head_dim)], -2)
        return F.pad(x, (0, 0, 0, 1)) if self.add_zero_attn else x


def _check_tensor(name: str, x: object) -> None:
    if not isinstance(x, Tensor):
        raise TypeError(
            f"MultiheadAttention: {name} must be a Tensor, but got {type(x).__name__}. "
            "Convert it with tn.tensor(...)."
        )


def _check_mask(name: str, mask: Tensor, *shapes: Shape) -> None:
    _check_tensor(name, mask)
    if mask.dtype.kind not in "bf":
        raise TypeError(
            f"MultiheadAttention: {name} must be bool, and true where no query may look, or float, "
            f"but is {mask.dtype}"
        )
    if mask.shape not in shapes:
        wanted = " or ".join(map(str, shapes))
        raise ValueError(f"MultiheadAttention: {name} must be {wanted}, but is {mask.shape}")


def _merged(a: Tensor | None, b: Tensor) -> Tensor:
    """The mask that hides and adds what both do."""
    if a is None:
        return b
    if a.dtype == bool_:
        return a | b if b.dtype == bool_ else b.where(~a, -math.inf)
    return a.where(~b, -math.inf) if b.dtype == bool_ else a + b
