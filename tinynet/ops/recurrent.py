"""A recurrent layer over whole sequences, as one op."""

from collections.abc import Sequence
from typing import Any

from tinynet import dispatch
from tinynet.autograd import op
from tinynet.autograd.engine import rule_from
from tinynet.autograd.recording import record_outputs
from tinynet.core.dtypes import float16
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.copying import cat
from tinynet.ops.creation import zeros_like
from tinynet.ops.products import linear


@op
def recurrence(
    cell: str,
    input: Tensor,
    state: Sequence[Tensor],
    weights: Sequence[Any],
    reverse: bool = False,
    batch_sizes: Sequence[int] | None = None,
) -> tuple[Tensor, ...]:
    """Run a "tanh", "relu", "lstm" or "gru" cell along a sequence: ``(output, *last state)``.

    `input` is (length, batch, features), or with `batch_sizes` the data of a PackedSequence.
    `state` is ``[h]``, or an LSTM's ``[h, c]``. `weights` is ``[weight_ih, weight_hh, bias_ih,
    bias_hh]``, where a bias may be None. A fifth one projects an LSTM's h after each step.
    """
    if input.ndim != (3 if batch_sizes is None else 2):
        raise ValueError(f"expected (length, batch, features) or packed rows, not {input.shape}")
    if all(x is None or x.dtype == float16 for x in (input, *state, *weights)):
        state, weights = (
            [x.float() for x in state],
            [x if x is None else x.float() for x in weights],
        )
        results = recurrence(cell, input.float(), state, weights, reverse, batch_sizes)
        return tuple(x.half() for x in results)
    sizes = [input.shape[1]] * len(input) if batch_sizes is None else list(batch_sizes)
    if not sizes:
        raise ValueError(f"a sequence needs at least one step, but the input is {input.shape}")
    run = _in_plain_ops if len(weights) == 5 else _in_one_kernel
    y, *last = run(cell, input.flatten(0, -2), state, weights, sizes, reverse)
    return y.view(*input.shape[:-1], y.shape[1]), *last


def _in_one_kernel(
    cell: str,
    x: Tensor,
    state: Sequence[Tensor],
    weights: Sequence[Any],
    sizes: list[int],
    reverse: bool,
) -> Sequence[Tensor]:
    inputs = (x, *weights, *state)

    def formula(x: Tensor, *rest: Any) -> Any:
        return _in_plain_ops(cell, x, rest[4:], rest[:4], sizes, reverse)

    def gradients(grads: list[Tensor | None], needed: Sequence[bool]) -> Any:
        dy = grads[0]
        dlast = [zeros_like(s) if g is None else g for g, s in zip(grads[1:], state, strict=True)]
        if mode.grad_enabled:  # for a higher derivative
            dy = zeros_like(wrap(history[1])) if dy is None else dy
            return rule_from(formula, *inputs)([dy, *dlast], needed)
        dinput, dhidden, dfirst = dispatch.recurrence_backward(
            cell, _arrays([dy])[0], _arrays(dlast), weights[1].array, history, sizes, reverse
        )
        found: list[Any] = [
            dispatch.matmul(dinput, weights[0].array) if needed[0] else None,
            dispatch.matmul(dinput.T, x.array) if needed[1] else None,
            dispatch.matmul(dhidden.T, history[1]) if needed[2] else None,
            dispatch.reduce("sum", [0], dinput) if needed[3] else None,
            None,
        ]
        if needed[4]:
            is_known = needed[3] and dhidden is dinput
            found[4] = dispatch.copy(found[3]) if is_known else dispatch.reduce("sum", [0], dhidden)
        return [None if array is None else wrap(array) for array in found + dfirst]

    y, last, history = dispatch.recurrence(
        cell, x.array, _arrays(state), _arrays(weights), sizes, reverse
    )
    return record_outputs("recurrence", [y, *last], inputs, gradients, saved=inputs)


def _arrays(tensors: Sequence[Any]) -> list[Any]:
    return [x if x is None else x.array for x in tensors]


def _in_plain_ops(
    cell: str,
    x: Tensor,
    state: Sequence[Tensor],
    weights: Sequence[Any],
    sizes: list[int],
    reverse: bool,
) -> Sequence[Tensor]:
    weight_ih, weight_hh, bias_ih, bias_hh, *projection = weights
    order, outputs = -1 if reverse else 1, []
    for from_input in linear(x, weight_ih, bias_ih).split(sizes)[::order]:
        count = len(from_input)
        is_whole = count == sizes[0]
        running = state if is_whole else [part[:count] for part in state]
        new = _step(cell, from_input, linear(running[0], weight_hh, bias_hh), *running)
        if projection:
            new[0] = linear(new[0], projection[0])
        outputs.append(new[0])
        state = new if is_whole else [cat([a, b[count:]]) for a, b in zip(new, state, strict=True)]
    return [cat(outputs[::order]), *state]


def _step(cell: str, from_input: Tensor, from_state: Tensor, *state: Tensor) -> list[Tensor]:
    """The next state, from the two shares of the gates."""
    if cell == "lstm":
        input, forget, fresh, output = (from_input + from_state).chunk(4, 1)
        memory = forget.sigmoid() * state[1] + input.sigmoid() * fresh.tanh()
        return [output.sigmoid() * memory.tanh(), memory]
    if cell == "gru":
        a, b = from_input.chunk(3, 1), from_state.chunk(3, 1)
        reset, update = (a[0] + b[0]).sigmoid(), (a[1] + b[1]).sigmoid()
        fresh = (a[2] + reset * b[2]).tanh()
        return [fresh + update * (state[0] - fresh)]
    total = from_input + from_state
    return [total.tanh() if cell == "tanh" else total.relu()]
