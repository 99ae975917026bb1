"""The graph behind a tensor, written in Graphviz's DOT language."""

from collections.abc import Iterable, Mapping

import numpy as np

from tinynet.core.tensor import Tensor

Names = Mapping[str, Tensor] | Iterable[tuple[str, Tensor]]

# Graphviz reads backslash escapes and HTML entities inside a label, and stops at a NUL.
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "&": "&amp;", "\n": r"\n", "\0": r"\\0"})
_MOST_SHOWN = 8  # values of one tensor


class Drawing(str):
    """DOT, which a notebook shows as a picture."""

    def _repr_svg_(self) -> str:
        import subprocess

        try:
            svg = subprocess.check_output(["dot", "-Tsvg"], input=self, encoding="utf-8")
        except FileNotFoundError:
            raise RuntimeError("draw: a picture needs Graphviz's `dot` on the PATH") from None
        return svg[svg.index("<svg") :]

    _repr_html_ = _repr_svg_


def draw(output: Tensor, names: Names = ()) -> str:
    r""":func:`to_dot` with values and gradients. As a notebook cell's result, it is a picture.

    They are shown for `output`, the leaves and what `names` holds, as their ``.grad`` stands. So
    call ``backward`` first, after ``retain_grad`` on those that are no leaves. A tensor of more
    than eight elements shows its shape and range. The picture needs Graphviz.

    >>> x = tn.tensor(3.0, requires_grad=True)
    >>> (y := x * x).backward()
    >>> print(tn.autograd.draw(y, {"x": x}).splitlines()[-2])
      1 [label="x\nvalue 3\ngrad 6", fillcolor=lightblue]
    """
    return Drawing(_dot("draw", output, dict(names), with_values=True))


def to_dot(output: Tensor, names: Names = ()) -> str:
    r"""The graph behind `output` as DOT, labelled by `names`: a dict, or ``named_parameters()``.

    Pass the text to ``dot -Tsvg``. In a notebook, use :func:`draw`.

    >>> x = tn.tensor([1.0, 2.0], requires_grad=True)
    >>> print(tn.autograd.to_dot(x.exp(), {"x": x}), end="")
    digraph {
      node [shape=box, style="rounded,filled", fillcolor=white, fontname="sans-serif"]
      0 [label="exp\n(2,)"]
      1 -> 0
      1 [label="x\n(2,)", fillcolor=lightblue]
    }
    """
    return _dot("to_dot", output, dict(names), with_values=False)


def _dot(caller: str, output: Tensor, named: dict[str, Tensor], with_values: bool) -> str:
    for x in (output, *named.values()):
        if not isinstance(x, Tensor):
            raise TypeError(f"{caller}: expected Tensors, but got {type(x).__name__}")
    name_of = {x.node: name for name, x in named.items()}
    tensor_of = {x.node: x for x in (output, *named.values())}
    nodes = [output._tracked_node(caller)]
    numbers = {nodes[0]: 0}
    lines = ['node [shape=box, style="rounded,filled", fillcolor=white, fontname="sans-serif"]']
    if with_values:
        lines.append("rankdir=LR; ranksep=0.3; node [fontsize=11]")
    for number, node in enumerate(nodes):  # the list grows as parents are found
        title = str(name_of.get(node, node.name))
        if node in name_of and node.parents:
            title += f" = {node.name}"
        details = str(node.shape)
        tensor = tensor_of.get(node, node.grad_owner() if node.grad_owner else None)
        if with_values and tensor is not None and tensor.node is node:  # not since overwritten
            details = f"value {_summary(tensor)}"
            if tensor.grad is not None:
                details += f"\ngrad {_summary(tensor.grad)}"
        label = f"{title}\n{details}".translate(_ESCAPES)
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


def _summary(x: Tensor) -> str:
    values = x.detach().cpu().array
    if values.size > _MOST_SHOWN:
        return f"{x.shape}: {values.min():.3g} to {values.max():.3g}"
    return np.array2string(values, separator=", ", formatter={"all": "{:.3g}".format})
