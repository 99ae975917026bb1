"""Write the .pyi files and the catalog, of the names that follow from the ops' declarations."""

import ast
import inspect
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tinynet
from tinynet.autograd.declaring import EXPORTS

PACKAGE = Path(__file__).parents[1] / "tinynet"
NOTICE = "# Written by `make stubs`, from the ops' declarations. Do not edit.\n"
METHODS_HEADER = """\
import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tinynet.autograd.engine import Tensors
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import Array, Dims, DType, Shape
from tinynet.core.random import Generator
from tinynet.core.tensor import Tensor
from tinynet.ops.decompositions import QR, USV
from tinynet.ops.pointwise import Operand
from tinynet.ops.reductions import Selection
from tinynet.ops.solving import SignedLog

class LazyMethod:
    def __init__(self, name: str, find: Callable[[str, str], Any]) -> None: ...

class TensorMethods:
"""


def home(value: Any) -> str:
    function = value.fget if isinstance(value, property) else value
    return getattr(function, "__module__", "")


def own(namespace: str) -> dict[str, Any]:
    """The exports, without any that the calling program has declared."""
    ours = ("tinynet", "numpy", "")
    return {name: x for name, x in EXPORTS[namespace].items() if home(x).partition(".")[0] in ours}


def exports(values: dict[str, Any]) -> str:
    lines = []
    for name, value in values.items():
        if not hasattr(value, "__name__"):
            lines.append(f"{name}: Any\n")
        elif value.__name__ == name:
            lines.append(f"from {value.__module__} import {name} as {name}\n")
        else:  # a stub exports an import only under its own name
            lines.append(
                f"from {value.__module__} import {value.__name__} as _{name}\n{name} = _{name}\n"
            )
    return "from typing import Any\n" + "".join(sorted(lines))


def package_stub() -> str:
    """The package's own imports and aliases, with the ops spelled out."""
    lines = []
    for node in ast.parse((PACKAGE / "__init__.py").read_text()).body:
        if isinstance(node, ast.ImportFrom):
            names = [alias.name for alias in node.names if not alias.asname]
            lines += [f"from {node.module} import {name} as {name}\n" for name in names]
    lines += [f"from tinynet import {name} as {name}\n" for name in tinynet._PACKAGES]
    for name, home in tinynet._FUNCTIONS.items():
        lines.append(f"from tinynet.{home} import {name} as {name}\n")
    lines += ["from tinynet.core.dtypes import Array, DType\n", exports(own("tn"))]
    lines += [f"{name}: DType\n" for name in ("bool", "long", "half", "float", "double")]
    return "".join(lines) + "__version__: str\n"


class _Builtins(ast.NodeTransformer):
    """Inside the class, its methods hide the built-in types of the same name."""

    def visit_Name(self, node: ast.Name) -> ast.Name:
        return ast.Name(f"builtins.{node.id}") if node.id in ("bool", "float", "int") else node


def method_stub(name: str, function: Any) -> Iterator[str]:
    if isinstance(function, property):
        yield "@property"
        function = function.fget
    definition: Any = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    arguments = definition.args
    arguments.args[0] = ast.arg("self")
    if "__signature__" in vars(function):  # variadic
        listed = arguments.args.pop()
        arguments.vararg = ast.arg("values", ast.Name("Any"))
        arguments.kwonlyargs, arguments.kw_defaults = [listed], [ast.Constant(...)]
    arguments.defaults = [ast.Constant(...) for _ in arguments.defaults]
    parameters, result = (
        ast.unparse(_Builtins().visit(x)) for x in (arguments, definition.returns)
    )
    is_plain = name == name.strip("_")  # operators and in-place forms would only repeat their op's
    summary = inspect.getdoc(function).split("\n\n")[0] if is_plain else ""
    yield f"def {name}({parameters}) -> {result}: " + (
        repr(" ".join(summary.split())) if summary else "..."
    )


def methods_stub() -> str:
    members = sorted(own("Tensor").items())
    methods = [(name, x) for name, x in members if inspect.isfunction(x) or isinstance(x, property)]
    lines = [line for name, function in methods for line in method_stub(name, function)]
    return METHODS_HEADER + textwrap.indent("\n".join(lines), "    ") + "\n"


def catalog() -> str:
    lines = ['"""Which family declares each name, so that it can be imported on first use."""', ""]
    lines.append("CATALOG = {")
    for namespace in EXPORTS:
        families = defaultdict(list)
        for name, value in sorted(own(namespace).items()):
            if home(value).startswith("tinynet.ops."):
                families[home(value).removeprefix("tinynet.ops.")].append(name)
        lines.append(f'    "{namespace}": {{')
        lines += [
            f'        "{key}": "{" ".join(names)}",' for key, names in sorted(families.items())
        ]
        lines.append("    },")
    return "\n".join(lines) + "\n}\n"


def stubs() -> dict[Path, str]:
    tinynet.ops.import_all()
    return {
        PACKAGE / "ops" / "catalog.py": NOTICE + catalog(),
        PACKAGE / "__init__.pyi": NOTICE + package_stub(),
        PACKAGE / "functional.pyi": NOTICE + exports(own("F")),
        PACKAGE / "core" / "methods.pyi": NOTICE
        + '# mypy: disable-error-code="misc"\n'
        + methods_stub(),
    }


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text)
