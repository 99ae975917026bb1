"""A model's layers, shapes and parameter counts, as a table."""

from contextlib import ExitStack
from typing import Any

from tinynet.core.modes import no_grad
from tinynet.core.tensor import tensors_in
from tinynet.layers.module import Module
from tinynet.layers.tracing import example_inputs, switched, with_tensors


class _Table(str):
    def __repr__(self) -> str:
        return str(self)  # so that a prompt or a notebook shows it without print


def summary(model: Module, example: Any) -> str:
    """A table of the layers as `example` meets them, with output shapes and parameter counts.

    `example` is an input or a tuple of arguments. It runs once, in eval mode. A parameter is
    counted in the first row that has it, and layers that were not called come last.

    >>> model = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, 1))
    >>> print(tn.summary(model, tn.zeros(8, 2)))
    Layer  Type         Output  Parameters
    0      Linear       (8, 4)          12
    1      BatchNorm1d  (8, 4)           8
    2      ReLU         (8, 4)           0
    3      Linear       (8, 1)           5
    25 parameters, 25 of them trainable
    """
    inputs = example_inputs("summary", model, example)
    names = {
        module: name or "(model)"
        for name, module in model.named_modules()
        if not list(module.children()) or list(module.parameters(recurse=False))
    }
    calls: list[tuple[Module, str]] = []

    def note(module: Module, args: Any, output: Any) -> None:
        calls.append((module, ", ".join(str(x.shape) for x in tensors_in(output))))

    with ExitStack() as hooks, switched(model, training=False), no_grad():
        for module in names:
            hooks.enter_context(module.register_forward_hook(note))
        model(*with_tensors(inputs, (x.clone() for x in tensors_in(inputs))))
    called = {module for module, _ in calls}
    calls += [(module, "not called") for module in names if module not in called]
    rows, counted = [("Layer", "Type", "Output", "Parameters")], set()
    for module, shapes in calls:
        own = {x for x in module.parameters(recurse=False) if x not in counted}
        counted |= own
        count = sum(x.numel() for x in own)
        rows.append((names[module], type(module).__name__, shapes, f"{count:,}"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        f"{layer:{widths[0]}}  {kind:{widths[1]}}  {output:{widths[2]}}  {size:>{widths[3]}}"
        for layer, kind, output, size in rows
    ]
    total = sum(x.numel() for x in counted)
    trainable = sum(x.numel() for x in counted if x.requires_grad)
    return _Table("\n".join([*lines, f"{total:,} parameters, {trainable:,} of them trainable"]))
