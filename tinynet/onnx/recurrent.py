"""The translation of a recurrent layer, whose length may be free."""

from typing import Any

import numpy as np

from tinynet.core.dtypes import float16, float32
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.translations import fixed, require, translates

# For each cell: ONNX's op, our gates in its order, and its attributes.
_CELLS: dict[str, tuple[str, list[int], dict[str, Any]]] = {
    "tanh": ("RNN", [0], {"activations": ["Tanh"]}),
    "relu": ("RNN", [0], {"activations": ["Relu"]}),
    "lstm": ("LSTM", [0, 3, 1, 2], {}),
    "gru": ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
}


@translates("recurrence")
def _recurrence(
    g: Builder, cell: str, x: Symbol, state: list[Symbol], weights: list[Any], reverse: bool
) -> list[str]:
    require(len(weights) == 4, "proj_size with a free length")
    kind, order, attributes = _CELLS[cell]
    (size,), dtype = fixed(state[0].shape[1:]), float32 if x.dtype == float16 else x.dtype
    rows = g.constant(np.arange(len(order) * size).reshape(-1, size)[order].reshape(1, -1))
    biases = [np.zeros(len(order) * size) if bias is None else bias for bias in weights[2:]]
    w, r, *b = (g("Gather", g.cast(part, dtype), rows) for part in (*weights[:2], *biases))
    first = [g("Unsqueeze", g.cast(part, dtype), g.ints([0])) for part in state]
    y, *last = g(
        kind, g.cast(x, dtype), w, r, g("Concat", *b, axis=1), None, *first,
        hidden_size=size, direction="reverse" if reverse else "forward",
        outputs=1 + len(state), **attributes,
    )  # fmt: skip
    # ONNX's results have an axis for the direction.
    names = [g("Squeeze", y, g.ints([1])), *(g("Squeeze", part, g.ints([0])) for part in last)]
    return [g.cast(Symbol(name, (), dtype), x.dtype) for name in names]
