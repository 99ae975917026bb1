"""The text of one function of tinynet's, for the tutorials to show."""

import ast
import inspect
import pkgutil
import re
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]


def listing(name):
    """The language, the file and the code of ``tinynet.mul``, or of ``path/file.cpp function``."""
    path, _, function = name.rpartition(" ")
    if not path:
        found = inspect.unwrap(pkgutil.resolve_name(name))
        path, function = found.__module__.replace(".", "/") + ".py", found.__name__
    text = (REPOSITORY / path).read_text(encoding="utf-8")
    if not path.endswith(".py"):
        code = re.search(rf"^(template .*\n)?\w.* {function}\((.*\n)+?}}", text, re.MULTILINE)[0]
        return "cuda" if path.endswith(".cu") else "cpp", path, code
    [node] = [node for node in ast.parse(text).body if getattr(node, "name", "") == function]
    start = (node.decorator_list or [node])[0].lineno
    code = "\n".join(text.splitlines()[start - 1 : node.end_lineno])
    # A docstring keeps its first line: the rest is in the reference.
    return "python", path, re.sub(r'(""".*[^"\n])\n\n(?s:.*?)"""', r'\1"""', code, count=1)
