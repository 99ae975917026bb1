"""Lists that are generated from the code: ``.. op-list::`` and ``.. mirrored-methods::``."""

import inspect
from collections import defaultdict

from sphinx.util.docutils import SphinxDirective

import tinynet as tn
from tinynet.autograd.recording import OPS


def links(name, function):
    """Each public way to call an op."""
    if getattr(tn, name, None) is function:
        yield f":func:`tn.{name} <tinynet.{name}>`"
    if getattr(tn.functional, name, None) is function:
        yield f":func:`F.{name} <tinynet.functional.{name}>`"
    if hasattr(tn.Tensor, name):
        yield f":meth:`x.{name} <tinynet.Tensor.{name}>`"
    if name in ("getitem", "setitem"):
        yield "``x[i]``" if name == "getitem" else "``x[i] = y``"


class OpList(SphinxDirective):
    def run(self):
        self.env.note_reread()  # at every build, since a new op changes no page
        families = defaultdict(list)
        for name, function in sorted(OPS.items()):
            calls = ", ".join(links(name, function))
            if calls and function.__module__.startswith("tinynet.ops."):
                summary = " ".join(inspect.getdoc(function).split("\n\n")[0].split())
                families[function.__module__].append(f"   * - {calls}\n     - {summary}\n")
        text = ""
        for module, rows in sorted(families.items()):
            title = f"``{module.removeprefix('tinynet.').replace('.', '/')}.py``"
            text += f"{title}\n{'-' * len(title)}\n\n.. list-table::\n   :widths: 1 2\n"
            text += f"   :width: 100%\n\n{''.join(rows)}\n"
        for module in (tn, tn.functional):  # an op with its own example needs no other entry
            for name in sorted(set(module.__all__) & set(OPS)):
                if ">>>" in inspect.getdoc(OPS[name]):
                    text += f".. autofunction:: {module.__name__}.{name}\n\n"
        return self.parse_text_to_nodes(text, allow_section_headings=True)


class MirroredMethods(SphinxDirective):
    """The Tensor methods that are functions too. A link to such a method leads here."""

    def run(self):
        names = [name for name in tn.__all__ if name in OPS and hasattr(tn.Tensor, name)]
        found = self.parse_text_to_nodes(", ".join(f":func:`~tinynet.{name}`" for name in names))
        found[0]["ids"].append("mirrored-methods")
        for name in names:
            self.env.get_domain("py").note_object(
                f"tinynet.Tensor.{name}", "method", "mirrored-methods"
            )
        return found


def setup(app):
    app.add_directive("op-list", OpList)
    app.add_directive("mirrored-methods", MirroredMethods)
