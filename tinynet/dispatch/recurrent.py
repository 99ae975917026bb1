"""One recurrent layer in one direction, over a batch of sequences that are packed by time."""

import operator
from collections.abc import Iterator, Sequence
from itertools import accumulate

from tinynet import cpu
from tinynet.core.checks import check_floats, check_shape
from tinynet.core.devices import is_array, namespace
from tinynet.core.dtypes import Array, float32
from tinynet.cpu.recurrent import GATES
from tinynet.dispatch.backends import backend, kernel

__all__ = ["recurrence", "recurrence_backward"]


def recurrence(
    cell: str,
    x: Array,
    state: Sequence[Array],
    weights: Sequence[Array],
    batch_sizes: Sequence[int],
    reverse: bool = False,
) -> tuple[Array, list[Array], list[Array]]:
    """Run a "tanh", "relu", "lstm" or "gru" cell. Returns ``(y, last state, history)``.

    x has a row for each sequence at step 0, then for each that is left at step 1, and so on, as
    `batch_sizes` counts them. y has h for each row. `state` is ``[h]``, or an LSTM's ``[h, c]``,
    each (batch, hidden). `weights` is ``[weight_ih, weight_hh, bias_ih, bias_hh]``, where a bias
    may be None. The history is what backward needs: the gates' activations and the h before each
    row, then an LSTM's c before it, or the state's share of a GRU's new gate.

    >>> x, one = np.array([[1.0], [2.0], [4.0]]), np.ones((1, 1))
    >>> y, _, _ = dispatch.recurrence("relu", x, [0 * one], [one, one, None, None], [1, 1, 1])
    >>> y.tolist()
    [[1.0], [3.0], [7.0]]
    """
    name = "recurrence"
    weight_ih, weight_hh, bias_ih, bias_hh = weights
    _check_arrays(name, x, *state, weight_ih, weight_hh)
    target = backend(name, x, *state, *weights)
    check_floats(name, x, *state, *weights)
    width, _ = _checked_state(name, cell, state, weight_hh, batch_sizes)
    if x.ndim != 2 or len(x) != sum(batch_sizes):
        raise ValueError(f"{name}: x must be a matrix of {sum(batch_sizes)} rows, but is {x.shape}")
    check_shape(name, "weight_ih", weight_ih, (width, x.shape[1]))
    check_shape(name, "bias_ih", bias_ih, (width,))
    check_shape(name, "bias_hh", bias_hh, (width,))
    return _recurrence[target](cell, x, state, weights, batch_sizes, bool(reverse))


def recurrence_backward(
    cell: str,
    dy: Array | None,
    dstate: Sequence[Array],
    weight_hh: Array,
    history: Sequence[Array],
    batch_sizes: Sequence[int],
    reverse: bool = False,
) -> tuple[Array, Array, list[Array]]:
    """The gradients of the input's share of the gates, of the state's, and of the first state.

    The shares are ``x @ weight_ih.T + bias_ih`` and ``h @ weight_hh.T + bias_hh``. `dstate` is the
    gradient of the last state, and a `dy` of None counts as 0.

    >>> x, one, sizes = np.array([[1.0], [2.0], [4.0]]), np.ones((1, 1)), [1, 1, 1]
    >>> *_, history = dispatch.recurrence("relu", x, [0 * one], [one, one, None, None], sizes)
    >>> dispatch.recurrence_backward("relu", x, [0 * one], one, history, sizes)[0].tolist()
    [[7.0], [6.0], [4.0]]
    """
    name = "recurrence_backward"
    _check_arrays(name, weight_hh, *dstate, *history)
    target = backend(name, weight_hh, dy, *dstate, *history)
    check_floats(name, weight_hh, dy, *dstate, *history)
    width, size = _checked_state(name, cell, dstate, weight_hh, batch_sizes)
    rows = sum(batch_sizes)
    shapes = [(rows, width), (rows, size)] + [(rows, size)] * (GATES[cell] > 1)
    if [array.shape for array in history] != shapes:
        found = [array.shape for array in history]
        raise ValueError(f"{name}: the history must have shapes {shapes}, but has {found}")
    check_shape(name, "dy", dy, (rows, size))
    version = _recurrence_backward[target]
    return version(cell, dy, dstate, weight_hh, history, batch_sizes, bool(reverse))


def _check_arrays(name: str, *arrays: Array) -> None:
    for array in arrays:
        if not is_array(array):
            raise TypeError(f"{name}: expected arrays, but got {type(array).__name__}")


def _checked_state(
    name: str, cell: str, state: Sequence[Array], weight_hh: Array, batch_sizes: Sequence[int]
) -> tuple[int, int]:
    """The sizes of all gates together, and of h."""
    if cell not in GATES:
        raise ValueError(f"{name}: the cell must be one of {list(GATES)}, but got {cell!r}")
    count = 2 if cell == "lstm" else 1
    if len(state) != count or state[0].ndim != 2:
        shapes = [array.shape for array in state]
        raise ValueError(f"{name}: a {cell} state is {count} of (batch, hidden), but got {shapes}")
    batch, size = state[0].shape
    check_shape(name, "c", state[-1], (batch, size))
    check_shape(name, "weight_hh", weight_hh, (GATES[cell] * size, size))
    sizes = list(map(operator.index, batch_sizes))
    if sizes[:1] != [batch] or sizes[-1] < 0 or sizes != sorted(sizes, reverse=True):
        raise ValueError(f"{name}: batch_sizes must start at {batch} and not grow, but are {sizes}")
    return GATES[cell] * size, size


def _steps(batch_sizes: Sequence[int], reverse: bool) -> Iterator[tuple[slice, slice]]:
    """For each step in turn: its rows, and the sequences that those belong to."""
    steps = list(zip(accumulate(batch_sizes), batch_sizes, strict=True))
    for end, count in reversed(steps) if reverse else steps:
        yield slice(end - count, end), slice(count)


def _split(gates: Array, count: int) -> list[Array]:
    size = gates.shape[1] // count
    return [gates[:, i * size : (i + 1) * size] for i in range(count)]


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + namespace(x).exp(-x))


def _linear(x: Array, weight: Array, bias: Array | None) -> Array:
    return x @ weight.T if bias is None else x @ weight.T + bias


@kernel(cpu.recurrence)
def _recurrence(
    cell: str,
    x: Array,
    state: Sequence[Array],
    weights: Sequence[Array],
    batch_sizes: Sequence[int],
    reverse: bool,
) -> tuple[Array, list[Array], list[Array]]:
    xp, wide, count = namespace(x), max(x.dtype, float32), GATES[cell]
    weight_ih, weight_hh, bias_ih, bias_hh = (w if w is None else w.astype(wide) for w in weights)
    state = [array.astype(wide) for array in state]
    h, c = state[0], state[-1]
    gates = _linear(x.astype(wide), weight_ih, bias_ih)
    y, previous, notes = (xp.zeros((len(x), h.shape[1]), wide) for _ in range(3))
    for rows, running in _steps(batch_sizes, reverse):
        previous[rows] = h[running]
        recurrent = _linear(h[running], weight_hh, bias_hh)
        sums = _split(gates[rows] + recurrent, count)
        if cell == "lstm":
            values = [_sigmoid(sums[0]), _sigmoid(sums[1]), xp.tanh(sums[2]), _sigmoid(sums[3])]
            input, forget, fresh, output = values
            notes[rows] = c[running]
            c[running] = forget * c[running] + input * fresh
            h[running] = output * xp.tanh(c[running])
        elif cell == "gru":
            reset, update = _sigmoid(sums[0]), _sigmoid(sums[1])
            notes[rows] = _split(recurrent, count)[2]
            fresh = xp.tanh(_split(gates[rows], count)[2] + reset * notes[rows])
            values = [reset, update, fresh]
            h[running] = fresh + update * (h[running] - fresh)
        else:
            values = [xp.tanh(sums[0]) if cell == "tanh" else xp.maximum(sums[0], 0)]
            h[running] = values[0]
        gates[rows], y[rows] = xp.concatenate(values, 1), h[running]
    history = [gates, previous, notes] if count > 1 else [gates, previous]
    return (
        y.astype(x.dtype, copy=False),
        [array.astype(x.dtype, copy=False) for array in state],
        [array.astype(x.dtype, copy=False) for array in history],
    )


@kernel(cpu.recurrence_backward)
def _recurrence_backward(
    cell: str,
    dy: Array | None,
    dstate: Sequence[Array],
    weight_hh: Array,
    history: Sequence[Array],
    batch_sizes: Sequence[int],
    reverse: bool,
) -> tuple[Array, Array, list[Array]]:
    xp, gates, previous, notes = namespace(weight_hh), history[0], history[1], history[-1]
    dstate = [array.copy() for array in dstate]
    dh, dc = dstate[0], dstate[-1]
    dinput, dhidden = (xp.zeros(gates.shape, gates.dtype) for _ in range(2))
    for rows, running in _steps(batch_sizes, not reverse):
        total = dh[running] if dy is None else dh[running] + dy[rows]
        values = _split(gates[rows], GATES[cell])
        if cell == "lstm":
            input, forget, fresh, output = values
            squashed = xp.tanh(forget * notes[rows] + input * fresh)
            dmemory = dc[running] + total * output * (1 - squashed * squashed)
            dc[running] = dmemory * forget
            parts = [
                dmemory * fresh * input * (1 - input),
                dmemory * notes[rows] * forget * (1 - forget),
                dmemory * input * (1 - fresh * fresh),
                total * squashed * output * (1 - output),
            ]
        elif cell == "gru":
            reset, update, fresh = values
            dfresh = total * (1 - update) * (1 - fresh * fresh)
            dreset = dfresh * notes[rows] * reset * (1 - reset)
            dupdate = total * (previous[rows] - fresh) * update * (1 - update)
            parts = [dreset, dupdate, dfresh]
        elif cell == "tanh":
            parts = [total * (1 - values[0] * values[0])]
        else:
            parts = [xp.where(values[0] > 0, total, 0)]
        dinput[rows] = xp.concatenate(parts, 1)
        if cell == "gru":
            parts[2] = dfresh * reset
        dhidden[rows] = xp.concatenate(parts, 1)
        carried = dhidden[rows] @ weight_hh
        dh[running] = carried + total * update if cell == "gru" else carried
    return dinput, dhidden, dstate
