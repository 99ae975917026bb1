"""An ONNX graph under construction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import onnx

from tinynet.core.dtypes import DType, bool_, float32, int32, int64
from tinynet.onnx.runtime_types import runnable
from tinynet.onnx.sizes import Size, rule_for
from tinynet.ops.importing import as_tensor

OPSET = 19


@dataclass(frozen=True)
class Symbol:
    """A tensor in the graph. Its shape holds integers and Sizes."""

    name: str
    shape: tuple[Any, ...]
    dtype: DType

    @property
    def ndim(self) -> int:
        return len(self.shape)


def element_type(dtype: DType) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(dtype)


class Builder:
    """``g("Add", x, 1)`` adds a node and returns the name of its output.

    Symbols and numbers among the inputs are converted to the type of `result`, the first output
    of the op that is being translated. Names are used as they are.
    """

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, onnx.TensorProto] = {}
        self.axes: dict[Size, tuple[str, int]] = {}  # a tensor and an axis that have each Size
        self.results = [Symbol("", (), float32)]
        self.origin = ""  # the op that is being translated, and its line
        self.origins: dict[str, str] = {}  # the same for each node

    @property
    def result(self) -> Symbol:
        return self.results[0]

    def __call__(self, kind: str, *inputs: Any, outputs: int = 0, **attributes: Any) -> Any:
        """With a count of `outputs`, it returns a list of names."""
        given = [self.cast(x, self.result.dtype) for x in inputs]
        names = [f"{kind}_{len(self.nodes)}_{i}" for i in range(outputs or 1)]
        while given and not given[-1]:
            given.pop()
        self.nodes.append(onnx.helper.make_node(kind, given, names, names[0], **attributes))
        self.origins[names[0]] = self.origin
        return names if outputs else names[0]

    def constant(self, array: Any, name: str | None = None) -> str:
        name = name or f"constant_{len(self.constants)}"
        self.constants[name] = onnx.numpy_helper.from_array(np.asarray(array), name)
        return name

    def cast(self, x: Any, dtype: DType) -> str:
        """The name of `x` as a tensor of this type. None is an input that is left out."""
        if x is None or isinstance(x, str):
            return x or ""
        if isinstance(x, Size):
            x = Symbol(self._measured(x), (), int64)
        if isinstance(x, Symbol) and dtype == bool_ and x.dtype in (int32, int64):
            # ONNX Runtime 1.23 would merge a cast to bool with an earlier one that truncates.
            return self("Not", self("Equal", x.name, self.cast(0, x.dtype)))
        if isinstance(x, Symbol):
            return x.name if x.dtype == dtype else self.converted(x.name, dtype)
        return self.constant(as_tensor(x, dtype, "cpu").numpy())

    def note_axes(self, x: Symbol) -> None:
        """From now on, the sizes of x can be read from it."""
        for axis, size in enumerate(x.shape):
            if isinstance(size, Size):
                self.axes.setdefault(size, (x.name, axis))

    def _measured(self, size: Size) -> str:
        rule = rule_for(size, list(self.axes))
        if rule is None:
            raise ValueError(
                f"it involves a number that takes the values {sorted(set(size.values))} as the "
                "input changes. Only a size, or a * size + b, or a sum or product of sizes, can "
                "follow a free axis"
            )
        parts = [
            self("Gather", self("Shape", name), self.cast(axis, int64))
            for name, axis in map(self.axes.__getitem__, rule.sizes)
        ]
        name = reduce(partial(self, rule.kind), parts)
        name = self("Mul", name, self.cast(rule.slope, int64)) if rule.slope != 1 else name
        return self("Add", name, self.cast(rule.offset, int64)) if rule.offset else name

    def converted(self, name: str, dtype: DType) -> str:
        return self("Cast", name, to=element_type(dtype))

    def ints(self, values: Sequence[Any]) -> str:
        """A vector of integers and Sizes."""
        if not any(isinstance(value, Size) for value in values):
            return self.constant(np.array(values, int64))
        parts = [self("Unsqueeze", self.cast(value, int64), self.ints([0])) for value in values]
        return self("Concat", *parts, axis=0)

    def arange(self, size: Any) -> str:
        """0, 1, 2 and so on, in int64, up to an integer or a Size."""
        return self("Range", *(self.cast(bound, int64) for bound in (0, size, 1)))

    def reshape(self, x: Any, shape: Sequence[Any]) -> str:
        free = [size for size in shape if isinstance(size, Size)]
        if len(free) > 1:  # ONNX can work out one of them
            free = [size for size in free if rule_for(size, list(self.axes)) is None]
        if len(free) == 1 and 0 not in shape:
            return self("Reshape", x, self.ints([-1 if size in free else size for size in shape]))
        return self("Reshape", x, self.ints(shape), allowzero=1)

    def reduce(self, kind: str, x: Any, axes: Sequence[int], keepdim: bool = True) -> str:
        options: Any = {"keepdims": int(keepdim), "noop_with_empty_axes": 1}
        return self(f"Reduce{kind}", x, self.ints(axes), **options)

    def model(
        self,
        name: str,
        inputs: Sequence[Symbol],
        outputs: dict[str, Symbol],
        axis_names: dict[Size, str],
    ) -> onnx.ModelProto:
        helper = onnx.helper
        self.nodes += [helper.make_node("Identity", [y.name], [key]) for key, y in outputs.items()]

        def described(label: str, x: Symbol) -> onnx.ValueInfoProto:
            sizes = [axis_names.get(size) if isinstance(size, Size) else size for size in x.shape]
            return helper.make_tensor_value_info(label, element_type(x.dtype), sizes)

        used, nodes = set(outputs), []
        for node in reversed(self.nodes):  # a translation that gave up has left some behind
            if not used.isdisjoint(node.output):
                used.update(node.input)
                nodes.append(node)
        graph = helper.make_graph(
            nodes[::-1],
            name,
            [described(x.name, x) for x in inputs],
            [described(label, y) for label, y in outputs.items()],
            [tensor for label, tensor in self.constants.items() if label in used],
        )
        model = helper.make_model_gen_version(
            graph, producer_name="tinynet", opset_imports=[helper.make_opsetid("", OPSET)]
        )
        try:  # many of ONNX's ops take fewer types and ranks than ours
            typed = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        except onnx.shape_inference.InferenceError as error:
            cause = str(error).splitlines()[0]
            blamed = (origin for node, origin in self.origins.items() if f" {node})" in cause)
            raise ValueError(f"export: cannot export {next(blamed, name)}: {cause}") from None
        del model.graph.node[:]
        model.graph.node.extend(runnable(typed.graph, self.origins))
        return model
