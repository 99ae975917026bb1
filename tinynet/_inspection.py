"""Seeing inside a model: its layers and shapes, and where a NaN comes from."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from tinynet._graph import Node, clock
from tinynet._modes import no_grad, observe
from tinynet.autograd.recording import tensors_in
from tinynet.layers.module import Module
from tinynet.layers.tracing import example_inputs, switched, user_line


class _Table(str):
    def __repr__(self) -> str:
        return str(self)  # so that a prompt or a notebook shows it without print


def summary(model: Module, example: Any) -> str:
    """A table of the layers as `example` meets them, with output shapes and parameter counts.

    `example` is a tensor or a tuple of arguments. It runs once, in eval mode. A parameter is
    counted in the first row that has it, and layers that were not called come last.
    """
    inputs = example_inputs("summary", model, example)
    names = {
        module: name or "(model)"
        for name, module in model.named_modules()
        if not any(True for _ in module.children()) or list(module.parameters(recurse=False))
    }
    calls: list[tuple[Module, str]] = []

    def note(module: Module, args: Any, output: Any) -> None:
        calls.append((module, ", ".join(str(x.shape) for x in tensors_in(output))))

    with ExitStack() as hooks, switched(model, training=False), no_grad():
        for module in names:
            hooks.enter_context(module.register_forward_hook(note))
        model(*(x.clone() for x in inputs))
    called = {module for module, _ in calls}
    calls += [(module, "not called") for module in names if module not in called]
    rows, counted = [("Layer", "Type", "Output", "Parameters")], set()
    for module, shapes in calls:
        own = {x for x in module.parameters(recurse=False) if x not in counted}
        counted |= own
        count = sum(x.numel() for x in own)
        rows.append((names[module], type(module).__name__, shapes, f"{count:,}"))
    a, b, c, d = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [f"{row[0]:{a}}  {row[1]:{b}}  {row[2]:{c}}  {row[3]:>{d}}" for row in rows]
    total = sum(x.numel() for x in counted)
    trainable = sum(x.numel() for x in counted if x.requires_grad)
    return _Table("\n".join([*lines, f"{total:,} parameters, {trainable:,} of them trainable"]))


_origins: WeakKeyDictionary[Node, tuple[str, str]] = WeakKeyDictionary()  # an op and its line


@contextmanager
def detect_anomaly() -> Iterator[None]:
    """A context in which the first op to give a NaN raises, naming itself and its line.

    Run the forward pass inside it too, so that a NaN gradient can be traced to its line. It reads
    every result, so use it only to debug.
    """
    with observe(_checked):
        yield


def _checked(name: str, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    is_backward = bool(args) and isinstance(args[0], Node)
    was_given = _has_nan([args, kwargs])  # asked first, since the op may write over them
    start = next(clock)
    result = run(*args, **kwargs)
    if is_backward:
        node, _, parents = args
        name, line = _origins.get(node, (node.name, "a line outside detect_anomaly"))
        what = f"the gradient of {name}"
        results = [grad for grad, parent in zip(result, parents, strict=False) if parent]
    else:
        what, line, results = name, user_line(), tensors_in(result)
    if _has_nan(results):
        import linecache

        file, _, number = line.rpartition(":")
        source = linecache.getline(file, int(number)).strip() if file else ""
        verb = "was given a NaN, which no checked op made," if was_given else "made a NaN"
        raise RuntimeError(f"detect_anomaly: {what} {verb} at {line}\n    {source}".rstrip())
    # An op may record several nodes, and each must lead back to its line.
    fresh = [x._node for x in tensors_in(results)]
    fresh += [x._view.base._node for x in tensors_in(results) if x._view]
    while fresh:
        if (node := fresh.pop()) and node.order > start and node not in _origins:
            _origins[node] = name, line
            fresh += node.parents
    return result


def _has_nan(values: Any) -> bool:
    return any(x.dtype.kind == "f" and x.isnan().any() for x in tensors_in(values))
