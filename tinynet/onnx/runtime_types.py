"""Running a node in another type, where ONNX allows its own but ONNX Runtime has no kernel."""

import onnx
from onnx import TensorProto, helper

from tinynet.core.checks import warn

_SHORT = {TensorProto.INT16, TensorProto.UINT16}
_BYTES = {TensorProto.INT8, TensorProto.UINT8}
_UNSIGNED = {TensorProto.UINT32, TensorProto.UINT64}

# For each op, the types that ONNX Runtime 1.32 lacks on the CPU.
_MISSING = {
    **dict.fromkeys(["Clip", "Max", "Min", "Pad"], _SHORT),
    **dict.fromkeys(["ArgMax", "ArgMin"], _SHORT | _UNSIGNED),
    **dict.fromkeys(["Einsum", "Trilu"], _BYTES | _SHORT | _UNSIGNED),
    **dict.fromkeys(["CumSum", "ReduceMax", "ReduceMin", "ReduceSum"], _UNSIGNED),
    "ScatterElements": {TensorProto.FLOAT16},  # with a reduction
    "TopK": {TensorProto.UINT16} | _UNSIGNED,
    "Where": {TensorProto.BOOL, TensorProto.UINT64} | _SHORT,
    **dict.fromkeys(
        ["AveragePool", "Conv", "ConvTranspose", "Elu", "Erf", "GlobalAveragePool", "LeakyRelu"]
        + ["PRelu", "Resize", "Softplus", "Col2Im", "GridSample", "GRU", "LSTM", "RNN"]
        + ["Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Sinh", "Tan"]
        + ["HardSigmoid", "HardSwish"],
        {TensorProto.DOUBLE},
    ),
}
_ORDERING = ("ArgMax", "ArgMin", "ReduceMax", "ReduceMin", "TopK")


def runnable(graph: onnx.GraphProto, origins: dict[str, str]) -> list[onnx.NodeProto]:
    """The nodes of `graph`, whose types have been inferred, with casts around those in need."""
    types = {x.name: x.type.tensor_type.elem_type for x in (*graph.input, *graph.value_info)}
    types |= {x.name: x.data_type for x in graph.initializer}
    nodes, narrowed = [], []
    for node in graph.node:
        # The condition of a Where is the only input that comes before the data.
        first = int(node.op_type == "Where")
        own = types[node.input[first]] if node.op_type in _MISSING else TensorProto.UNDEFINED
        if own not in _MISSING.get(node.op_type, ()):
            nodes.append(node)
            continue
        if own == TensorProto.UINT64 and node.op_type in _ORDERING:
            raise ValueError(
                f"export: cannot export {origins[node.name]}: ONNX Runtime cannot order uint64"
            )
        if own == TensorProto.DOUBLE:
            narrowed.append(origins[node.name])
        nodes += _with_casts(node, types, first, own)
    if narrowed:
        warn(
            f"export: ONNX Runtime has no float64 kernel for {'; '.join(dict.fromkeys(narrowed))}. "
            "The file computes those in float32."
        )
    return nodes


def _with_casts(
    node: onnx.NodeProto, types: dict[str, int], first: int, own: int
) -> list[onnx.NodeProto]:
    other = (
        TensorProto.FLOAT if own in (TensorProto.DOUBLE, TensorProto.FLOAT16) else TensorProto.INT64
    )
    before, after = [], []
    for i, name in enumerate(list(node.input)):
        if i >= first and types.get(name) == own:
            node.input[i] = f"{node.name}_input_{i}"
            before.append(helper.make_node("Cast", [name], [node.input[i]], to=other))
    for i, name in enumerate(list(node.output)):
        if types[name] == own:
            node.output[i] = f"{name}_uncast"
            after.append(helper.make_node("Cast", [node.output[i]], [name], to=own))
    return [*before, node, *after]
