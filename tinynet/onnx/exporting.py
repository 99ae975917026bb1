"""`export`, and the names of a file's inputs, outputs and axes."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, cast

from tinynet.autograd.declaring import Function
from tinynet.core.checks import checked_axis, warn
from tinynet.core.tensor import Tensor, tensors_in
from tinynet.io.paths import Path, checked_path, write_atomically
from tinynet.layers.module import Module
from tinynet.layers.tracing import example_inputs, switched, with_tensors
from tinynet.onnx.probing import FreeAxes, probes
from tinynet.onnx.sizes import Size

try:
    from tinynet.onnx.builder import OPSET
    from tinynet.onnx.translator import Translator
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'tinynet.onnx needs the onnx package: run `pip install onnx`, or `pip install ".[onnx]"` '
        "in a checkout of tinynet.",
        name="onnx",
    ) from error

_SPELLINGS = {"args": "example_input", "f": "path"}
_WITHOUT_EFFECT = ("do_constant_folding", "dynamo", "verbose")


def _takes_pytorch_keywords(export: Function) -> Function:
    @functools.wraps(export)
    def call(
        *args: Any, export_params: bool = True, opset_version: Any = None, **named: Any
    ) -> Any:
        if not export_params:
            raise ValueError(
                "export: the file always holds the weights, but export_params is False"
            )
        if opset_version not in (None, OPSET):
            warn(f"export: the file is in opset {OPSET}, not in {opset_version} as asked")
        kept = {key: value for key, value in named.items() if key not in _WITHOUT_EFFECT}
        return export(*args, **{_SPELLINGS.get(key, key): value for key, value in kept.items()})

    return cast(Function, call)


@_takes_pytorch_keywords
def export(
    model: Module,
    example_input: Any,
    path: Path,
    *,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
) -> None:
    """Write `model`, as it computes in eval mode, to an ONNX file.

    `example_input` is its argument, or a tuple of them. Each is a tensor, or a tuple, list or dict
    of tensors. Whatever cannot be exported faithfully raises a ValueError that names the op and
    its line. PyTorch's ``args``, ``f``, ``opset_version``, ``export_params``, ``verbose``,
    ``do_constant_folding`` and ``dynamo`` are accepted too, but the file is always in opset 19.

    Args:
        input_names: Names for the input tensors, in order. By default a dict's tensors have their
            keys, and the others are "input", or if there are several "input_0" and so on.
        output_names: The same for the results.
        dynamic_axes: The axes that may have any size in the file, by input and with their names:
            ``{"input": {0: "batch", 1: "length"}}``. Axes of one name have one size. By default,
            the first axis of each input is free, as "batch".

    >>> import onnxruntime
    >>> axes = {"x": {0: "batch", 1: "length"}}
    >>> layer, example = nn.Linear(2, 4), tn.zeros(1, 5, 2)
    >>> tn.onnx.export(layer, example, "model.onnx", input_names=["x"], dynamic_axes=axes)
    >>> session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
    >>> session.run(None, {"x": np.ones((100, 9, 2), np.float32)})[0].shape
    (100, 9, 4)
    """
    arguments = example_inputs("export", model, example_input)
    inputs, path = tuple(tensors_in(arguments)), checked_path("export", path)
    input_names = _names("input", arguments, input_names, [])
    if dynamic_axes is None:
        free = _batch_axes(inputs)
    else:
        free = _declared_axes(inputs, input_names, dynamic_axes)

    def forward(*tensors: Tensor) -> Any:
        return model(*with_tensors(arguments, iter(tensors)))

    with switched(model, training=False):
        probed = probes(forward, inputs, free, only_small=dynamic_axes is None)
    traces = [probe.trace for probe in probed]
    output_names = _names("output", traces[0].returned, output_names, input_names)
    # PyTorch programs list the outputs' axes too. Here those follow from the inputs'.
    if unknown := set(dynamic_axes or ()) - {*input_names, *output_names}:
        raise ValueError(f"export: dynamic_axes has {unknown}, but the inputs are {input_names}")

    own = (*model.named_parameters(), *model.named_buffers())
    translator = Translator(probed, {id(x): f"model.{name}" for name, x in own})
    values = zip(*(trace.inputs for trace in traces), strict=True)
    symbols = list(map(translator.define, values, input_names))
    outputs = dict(zip(output_names, translator.run(traces), strict=True))
    axis_names = {Size(tuple(p.sizes[name] for p in probed)): name for name in probed[0].sizes}
    proto = translator.builder.model(type(model).__name__, symbols, outputs, axis_names)
    write_atomically(path, proto.SerializeToString())


def _keys(item: Any, path: str = "") -> list[str]:
    """For each tensor in `item`: its keys, such as "state.0", or "" if it is in no dict."""
    if isinstance(item, dict):
        paths = [f"{path}.{key}" if path else str(key) for key in item]
        return [key for pair in zip(item.values(), paths, strict=True) for key in _keys(*pair)]
    if isinstance(item, list | tuple):
        return [key for i, part in enumerate(item) for key in _keys(part, path and f"{path}.{i}")]
    return [path] if isinstance(item, Tensor) else []


def _names(kind: str, item: Any, given: Sequence[str] | None, taken: Sequence[str]) -> list[str]:
    keys = _keys(item)
    names = [kind] if len(keys) == 1 else [f"{kind}_{i}" for i in range(len(keys))]
    for i, key in enumerate(keys):
        if key and keys.count(key) == 1 and key not in (*taken, *names):
            names[i] = key
    if given is not None:
        if isinstance(given, str) or not all(isinstance(name, str) and name for name in given):
            raise TypeError(f"export: {kind}_names must be a list of names, but is {given!r}")
        if len(given) > len(names):
            raise ValueError(f"export: {kind}_names is {given}, but there are {len(names)} tensors")
        names[: len(given)] = given
    if len({*taken, *names}) < len(taken) + len(names):
        raise ValueError(f"export: each name may be used once, but they are {[*taken, *names]}")
    return names


def _batch_axes(inputs: Sequence[Tensor]) -> FreeAxes:
    lengths = {len(x) for x in inputs if x.ndim}
    if not inputs[0].ndim or len(lengths) > 1 or 0 in lengths:
        raise ValueError(
            "export: the inputs must have a batch of one size, not 0, on their first axis, but "
            f"their shapes are {[x.shape for x in inputs]}. Name other axes with dynamic_axes."
        )
    return [{0: "batch"} if x.ndim else {} for x in inputs]


def _declared_axes(inputs: Sequence[Tensor], names: list[str], declared: Any) -> FreeAxes:
    if not isinstance(declared, Mapping):
        raise TypeError(f"export: dynamic_axes must be a dict, but is {declared!r}")
    free: FreeAxes = []
    sizes: dict[str, int] = {}
    for x, name in zip(inputs, names, strict=True):
        axes = declared.get(name, {})
        axes = axes if isinstance(axes, Mapping) else {i: f"{name}_axis_{i}" for i in axes}
        try:
            free.append({checked_axis(i, x.ndim): str(label) for i, label in axes.items()})
        except (IndexError, TypeError) as error:
            raise ValueError(f"export: in dynamic_axes for {name!r}, {error}") from None
        for axis, label in free[-1].items():
            if sizes.setdefault(label, x.shape[axis]) != x.shape[axis] or not sizes[label]:
                raise ValueError(
                    f"export: the axis {label!r} must have one size in the example, and not 0, "
                    f"but has {sizes[label]} and, in {name!r}, {x.shape[axis]}"
                )
    return free
