"""Recurrent layers, and the cells that take one step of them."""

from collections.abc import Sequence
from typing import Any

from tinynet import functional as F
from tinynet.core.checks import mixed_types, warn
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import DType, Shape
from tinynet.core.tensor import Tensor
from tinynet.dispatch.recurrent import GATES
from tinynet.layers import init
from tinynet.layers.module import Module, Parameter
from tinynet.layers.rnn_utils import PackedSequence
from tinynet.ops.copying import cat, stack
from tinynet.ops.creation import empty, zeros
from tinynet.ops.recurrent import recurrence

__all__ = ["GRU", "GRUCell", "LSTM", "LSTMCell", "RNN", "RNNBase", "RNNCell", "RNNCellBase"]

_CELLS = {"RNN_TANH": "tanh", "RNN_RELU": "relu", "LSTM": "lstm", "GRU": "gru"}


class _Recurrent(Module):
    """What layers and cells share: their parameters, and the checks of what they are given."""

    def __init__(self, mode: str, input_size: int, hidden_size: int, bias: bool) -> None:
        super().__init__()
        if mode not in _CELLS:
            raise ValueError(self._message(f"mode must be one of {list(_CELLS)}, but is {mode!r}"))
        self._check_counts(input_size=input_size, hidden_size=hidden_size)
        self.mode, self.input_size, self.hidden_size = mode, input_size, hidden_size
        self.bias = bias

    def reset_parameters(self) -> None:
        """Draw every parameter again, uniform in ``±1 / sqrt(hidden_size)``.

        >>> layer = nn.GRU(3, 4)
        >>> layer.reset_parameters()
        >>> layer.weight_hh_l0.abs().max().item() <= 0.5
        True
        """
        bound = self.hidden_size**-0.5
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _message(self, message: str) -> str:
        return f"{type(self).__name__}: {message}"

    def _check_counts(self, **counts: Any) -> None:
        for name, count in counts.items():
            if not hasattr(count, "__index__"):
                raise TypeError(self._message(f"{name} must be an integer, but is {count!r}"))
            if count < 1:
                raise ValueError(self._message(f"{name} must be at least 1, but is {count}"))

    def _add_weights(self, suffix: str, inputs: int, projected: int, **options: Any) -> None:
        rows = GATES[_CELLS[self.mode]] * self.hidden_size
        shapes: dict[str, Shape] = {"weight_ih": (rows, inputs)}
        shapes["weight_hh"] = rows, projected or self.hidden_size
        if self.bias:
            shapes |= {"bias_ih": (rows,), "bias_hh": (rows,)}
        if projected:
            shapes["weight_hr"] = projected, self.hidden_size
        for name, shape in shapes.items():
            setattr(self, name + suffix, Parameter(empty(shape, **options)))

    def _weights(self, suffix: str) -> list[Any]:
        """Looked up at each call, since tools such as weight_norm replace them."""
        names = ["weight_ih", "weight_hh", "bias_ih", "bias_hh"]
        names += ["weight_hr"] * hasattr(self, f"weight_hr{suffix}")
        return [getattr(self, name + suffix, None) for name in names]

    def _check_input(self, x: Tensor, ranks: Sequence[int], layout: str, weight: Tensor) -> None:
        if not isinstance(x, Tensor):
            raise TypeError(self._message(f"the input must be a Tensor, but is {type(x).__name__}"))
        if x.ndim not in ranks or x.shape[-1] != self.input_size:
            wanted = f"({layout}, {self.input_size})"
            raise ValueError(self._message(f"expected {wanted}, but got shape {x.shape}"))
        if x.dtype != weight.dtype:
            raise TypeError(mixed_types(type(self).__name__, x.dtype, weight.dtype))

    def _first_state(self, hx: Any, x: Tensor, leading: Shape, projected: int = 0) -> list[Tensor]:
        """`hx` as a list, [h] or [h, c], which is zeros by default."""
        shapes = {"h": (*leading, projected or self.hidden_size)}
        if self.mode == "LSTM":
            shapes["c"] = (*leading, self.hidden_size)
        if hx is None:
            return [zeros(shape, dtype=x.dtype, device=x.device) for shape in shapes.values()]
        is_pair = self.mode == "LSTM" and isinstance(hx, list | tuple)
        state = list(hx) if is_pair else [hx]
        if len(state) != len(shapes) or not all(isinstance(part, Tensor) for part in state):
            wanted = "a pair of tensors, (h, c)" if self.mode == "LSTM" else "one tensor"
            found = ", ".join(type(part).__name__ for part in state)
            raise TypeError(self._message(f"the state must be {wanted}, but got {found}"))
        for (name, shape), part in zip(shapes.items(), state, strict=True):
            if part.shape != shape:
                rule = f"for an input of shape {x.shape}, {name} must have shape {shape}"
                raise ValueError(self._message(f"{rule}, but has {part.shape}"))
            if part.dtype != x.dtype:
                raise TypeError(self._message(f"{name} must be {x.dtype}, but is {part.dtype}"))
        return state


class RNNBase(_Recurrent):
    """What :class:`RNN`, :class:`LSTM` and :class:`GRU` share.

    ``layer(input, hx=None)`` gives ``(output, last state)``. The input is (length, batch,
    input_size), one sequence of (length, input_size), or a PackedSequence. The output has the last
    layer's h for each step, the two directions side by side. A state is (num_layers * directions,
    batch, hidden_size), without the batch for one sequence, and starts as zeros by default.

    Layer k has `weight_ih_lk`, `weight_hh_lk`, `bias_ih_lk` and `bias_hh_lk`, and the same again
    with ``_reverse``. Their rows hold the gates one after another.

    Args:
        mode: "RNN_TANH", "RNN_RELU", "LSTM" or "GRU".
        num_layers: How many are stacked, each reading the output of the one before.
        batch_first: The input and the output are (batch, length, ...). The state is as before.
        dropout: In training, the share of each layer's output to drop, but for the last one's.
        bidirectional: Also read each sequence from its end, with other weights.
        proj_size: Have an LSTM map each h to this smaller size, by `weight_hr_lk`.

    >>> isinstance(nn.GRU(3, 5), nn.RNNBase)
    True
    """

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(mode, input_size, hidden_size, bias)
        self._check_counts(num_layers=num_layers)
        if isinstance(dropout, bool) or not 0 <= dropout <= 1:
            raise ValueError(self._message(f"dropout must be from 0 to 1, but is {dropout}"))
        if not 0 <= proj_size < (hidden_size if mode == "LSTM" else 1):
            rule = "proj_size is for an LSTM, and must be less than hidden_size"
            raise ValueError(self._message(f"{rule}, but is {proj_size}"))
        if dropout and num_layers == 1:
            warn(self._message("dropout acts between layers, so with num_layers=1 it does nothing"))
        self.num_layers, self.batch_first, self.dropout = num_layers, batch_first, float(dropout)
        self.bidirectional, self.proj_size = bidirectional, proj_size
        inputs = input_size
        for layer in range(num_layers):
            for suffix in self._suffixes(layer):
                self._add_weights(suffix, inputs, proj_size, device=device, dtype=dtype)
            inputs = (proj_size or hidden_size) * len(self._suffixes(layer))
        self.reset_parameters()

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"] if self.bidirectional else [f"_l{layer}"]

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer and direction.

        >>> [weight.shape for weight in nn.GRU(2, 5, bias=False).all_weights[0]]
        [(15, 2), (15, 5)]
        """
        suffixes = [suffix for layer in range(self.num_layers) for suffix in self._suffixes(layer)]
        return [[w for w in self._weights(suffix) if w is not None] for suffix in suffixes]

    def flatten_parameters(self) -> None:
        """Nothing, since the kernels read the parameters where they lie. PyTorch programs call it.

        >>> nn.LSTM(3, 5).flatten_parameters()
        """

    def forward(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        count, weight = self.num_layers * len(self._suffixes(0)), self._weights("_l0")[0]
        output: Any
        if isinstance(input, PackedSequence):
            self._check_input(input.data, [2], "rows", weight)
            sizes = input.batch_sizes.tolist()
            state = self._first_state(hx, input.data, (count, sizes[0]), self.proj_size)
            data, state = self._run(input.data, _reordered(state, input.sorted_indices), sizes)
            output, state = input._replace(data=data), _reordered(state, input.unsorted_indices)
            return output, _returned(state)
        layout = "[batch,] length" if self.batch_first else "length, [batch]"
        self._check_input(input, [2, 3], layout, weight)
        if input.ndim == 2:
            state = self._first_state(hx, input, (count,), self.proj_size)
            output, state = self._run(input.unsqueeze(1), [part.unsqueeze(1) for part in state])
            return output.squeeze(1), _returned([part.squeeze(1) for part in state])
        x = input.transpose(0, 1) if self.batch_first else input
        output, state = self._run(
            x, self._first_state(hx, input, (count, x.shape[1]), self.proj_size)
        )
        return output.transpose(0, 1) if self.batch_first else output, _returned(state)

    def _run(
        self, x: Tensor, state: list[Tensor], batch_sizes: list[int] | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        cell, last_states = _CELLS[self.mode], []
        first_states = zip(*(part.unbind() for part in state), strict=True)
        for layer in range(self.num_layers):
            if layer and self.dropout and self.training:
                x = F.dropout(x, self.dropout)
            outputs = []
            for direction, suffix in enumerate(self._suffixes(layer)):
                first, weights = next(first_states), self._weights(suffix)
                output, *last = recurrence(cell, x, first, weights, direction == 1, batch_sizes)
                outputs.append(output)
                last_states.append(last)
            x = cat(outputs, -1) if self.bidirectional else outputs[0]
        return x, [stack(parts) for parts in zip(*last_states, strict=True)]

    def extra_repr(self) -> str:
        defaults = {"proj_size": 0, "num_layers": 1, "bias": True, "batch_first": False}
        defaults |= {"dropout": 0, "bidirectional": False}
        changed = [
            f"{k}={vars(self)[k]}" for k, value in defaults.items() if vars(self)[k] != value
        ]
        changed += ["nonlinearity='relu'"] * (self.mode == "RNN_RELU")
        return ", ".join([str(self.input_size), str(self.hidden_size), *changed])


def _reordered(state: list[Tensor], order: Tensor | None) -> list[Tensor]:
    return state if order is None else [part.index_select(1, order) for part in state]


def _returned(state: list[Tensor]) -> Any:
    return tuple(state) if len(state) == 2 else state[0]


def _rnn_mode(name: str, nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"{name}: nonlinearity must be 'tanh' or 'relu', but is {nonlinearity!r}")
    return f"RNN_{nonlinearity.upper()}"


class RNN(RNNBase):
    """Elman's recurrent layer: ``h = tanh(W_ih x + b_ih + W_hh h + b_hh)`` at each step.

    `nonlinearity` may be "relu" instead. :class:`RNNBase` has the shapes and the other arguments.

    >>> output, h = nn.RNN(3, 5, num_layers=2)(tn.ones(7, 4, 3))
    >>> output.shape, h.shape
    ((7, 4, 5), (2, 4, 5))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        mode = _rnn_mode("RNN", nonlinearity)
        super().__init__(mode, input_size, hidden_size, num_layers, *args, **kwargs)
        self.nonlinearity = nonlinearity


class LSTM(RNNBase):
    """Long short-term memory. Its state is a pair, (h, c), and each step computes::

        i, f, g, o = (W_ih x + b_ih + W_hh h + b_hh).chunk(4)
        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)

    :class:`RNNBase` has the shapes and the arguments, which follow its `mode`.

    >>> lstm = nn.LSTM(3, 5, batch_first=True, bidirectional=True)
    >>> output, (h, c) = lstm(tn.ones(4, 7, 3))
    >>> output.shape, h.shape
    ((4, 7, 10), (2, 4, 5))
    """

    def __init__(self, input_size: int, hidden_size: int, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", input_size, hidden_size, *args, **kwargs)


class GRU(RNNBase):
    """Gated recurrent units. Each step computes::

        a, b = (W_ih x + b_ih).chunk(3), (W_hh h + b_hh).chunk(3)
        r, z = sigmoid(a[0] + b[0]), sigmoid(a[1] + b[1])
        h = (1 - z) * tanh(a[2] + r * b[2]) + z * h

    :class:`RNNBase` has the shapes and the arguments, which follow its `mode`.

    >>> output, h = nn.GRU(3, 5)(tn.ones(7, 3))
    >>> output.shape, h.shape
    ((7, 5), (1, 5))
    """

    def __init__(self, input_size: int, hidden_size: int, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", input_size, hidden_size, *args, **kwargs)


class RNNCellBase(_Recurrent):
    """What the cells share. ``cell(input, hx=None)`` takes one step, and gives the next state.

    The input is (batch, input_size) and the state (batch, hidden_size), or both lack the batch.
    The parameters are `weight_ih`, `weight_hh`, `bias_ih` and `bias_hh`. Where the whole sequence
    is known beforehand, a layer is faster than a loop over its cell.

    >>> isinstance(nn.GRUCell(3, 5), nn.RNNCellBase)
    True
    """

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(mode, input_size, hidden_size, bias)
        self._add_weights("", input_size, 0, device=device, dtype=dtype)
        if not bias:
            self.bias_ih = self.bias_hh = None
        self.reset_parameters()

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        cell, weights = _CELLS[self.mode], self._weights("")
        self._check_input(input, [1, 2], "[batch]", weights[0])
        state = self._first_state(hx, input, input.shape[:-1])
        if input.ndim == 2:
            return _returned(list(recurrence(cell, input.unsqueeze(0), state, weights)[1:]))
        state = [part.unsqueeze(0) for part in state]
        _, *state = recurrence(cell, input[None, None], state, weights)
        return _returned([part.squeeze(0) for part in state])


class RNNCell(RNNCellBase):
    """One step of an :class:`RNN`. :class:`RNNCellBase` has the shapes.

    >>> nn.RNNCell(3, 5, nonlinearity="relu")(tn.ones(4, 3)).shape
    (4, 5)
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        mode = _rnn_mode("RNNCell", nonlinearity)
        super().__init__(mode, input_size, hidden_size, bias, device, dtype)
        self.nonlinearity = nonlinearity


class LSTMCell(RNNCellBase):
    """One step of an :class:`LSTM`, from (h, c) to (h, c). :class:`RNNCellBase` has the shapes.

    >>> cell, state = nn.LSTMCell(3, 5), None
    >>> for x in tn.ones(7, 4, 3):
    ...     state = cell(x, state)
    >>> state[0].shape
    (4, 5)
    """

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, *args: Any, **kwargs: Any
    ) -> None:
        super().__init__("LSTM", input_size, hidden_size, bias, *args, **kwargs)


class GRUCell(RNNCellBase):
    """One step of a :class:`GRU`. :class:`RNNCellBase` has the shapes.

    >>> nn.GRUCell(3, 5)(tn.ones(4, 3), tn.zeros(4, 5)).shape
    (4, 5)
    """

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, *args: Any, **kwargs: Any
    ) -> None:
        super().__init__("GRU", input_size, hidden_size, bias, *args, **kwargs)
