"""The graph behind a tensor, written in Graphviz's DOT language."""

from collections.abc import Iterable, Mapping

from tinynet.core.tensor import Tensor

# Graphviz reads backslash escapes and HTML entities inside a label, and stops at a NUL.
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "&": "&amp;", "\n": r"\n", "\0": r"\\0"})


def to_dot(output: Tensor, names: Mapping[str, Tensor] | Iterable[tuple[str, Tensor]] = ()) -> str:
    r"""The graph behind `output` as DOT, labelled by `names`: a dict, or ``named_parameters()``.

    Pass the text to ``dot -Tsvg``, or to ``graphviz.Source`` in a notebook.

    >>> x = tn.tensor([1.0, 2.0], requires_grad=True)
    >>> print(tn.autograd.to_dot(x.exp(), {"x": x}), end="")
    digraph {
      node [shape=box, style="rounded,filled", fillcolor=white, fontname="sans-serif"]
      0 [label="exp\n(2,)"]
      1 -> 0
      1 [label="x\n(2,)", fillcolor=lightblue]
    }
    """
    named = dict(names)
    for x in (output, *named.values()):
        if not isinstance(x, Tensor):
            raise TypeError(f"to_dot: expected Tensors, but got {type(x).__name__}")
    name_of = {x.node: name for name, x in named.items()}
    nodes = [output._tracked_node("to_dot")]
    numbers = {nodes[0]: 0}
    lines = ['node [shape=box, style="rounded,filled", fillcolor=white, fontname="sans-serif"]']
    for number, node in enumerate(nodes):  # the list grows as parents are found
        title = str(name_of.get(node, node.name))
        if node in name_of and node.parents:
            title += f" = {node.name}"
        label = f"{title}\n{node.shape}".translate(_ESCAPES)
        attributes = f'label="{label}"'
        if not node.parents:
            attributes += ", fillcolor=lightblue"
        lines.append(f"{number} [{attributes}]")
        for parent in filter(None, node.parents):
            if parent not in numbers:
                numbers[parent] = len(nodes)
                nodes.append(parent)
            lines.append(f"{numbers[parent]} -> {number}")
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
