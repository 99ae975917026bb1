"""``.. op-list::`` writes the reference of the ops from their declarations."""

import inspect
import sys
from collections import defaultdict

from sphinx.util.docutils import SphinxDirective

import tinynet as tn
from tinynet.autograd.declaring import ALIASES, EXPORTS, OPS

tn.ops.import_all()

HOMES = {"tn": "tinynet", "F": "tinynet.functional"}


def forms(name):
    """Each public way to call an op: as it is written, its full name, and its kind."""
    for spelling in (name, *(alias for alias, own in ALIASES.items() if own == name)):
        for short, home in HOMES.items():
            if spelling in EXPORTS[short]:
                yield f"{short}.{spelling}", f"{home}.{spelling}", "function"
        if hasattr(tn.Tensor, spelling):
            yield f"x.{spelling}", f"tinynet.Tensor.{spelling}", "method"
        if is_derived(f"{name}_"):
            yield f"x.{spelling}_", f"tinynet.Tensor.{spelling}_", "method"


def is_derived(name):
    """Whether `name` is an in-place form that follows from another op's declaration."""
    return name in OPS and inspect.unwrap(OPS[name]).__name__ != name


def is_listed(name):
    own = ALIASES.get(stem := name.removesuffix("_"), stem) + name[len(stem) :]
    # tn.qr, for one, has the name of an op in linalg but is another function.
    is_exported = own in OPS and any(names.get(own) is OPS[own] for names in EXPORTS.values())
    return is_derived(own) or is_exported


class OpList(SphinxDirective):
    def run(self):
        self.env.note_reread()  # at every build, since a new op changes no page
        families = defaultdict(list)
        for name, function in OPS.items():
            if is_listed(name) and not is_derived(name):
                families[function.__module__].append(name)
        text = ""
        for module, names in sorted(families.items()):
            title = module.rpartition(".")[2].replace("_", " ").capitalize()
            text += f"{title}\n{'-' * len(title)}\n\n{sys.modules[module].__doc__}\n\n"
            text += "".join(map(self.entry, names))
        return self.parse_text_to_nodes(text, allow_section_headings=True)

    def entry(self, name):
        (_, first, _), *others = forms(name)
        for _, full_name, kind in others:  # a link to any form leads to the one entry
            self.env.get_domain("py").note_object(full_name, kind, first)
        also = ", ".join(f"``{written}``" for written, _, _ in others)
        return f".. autofunction:: {first}\n\n" + (f"   Also {also}.\n\n" if others else "")


def skip_listed_methods(app, what, name, member, skip, options):
    return True if is_listed(name) and member is getattr(tn.Tensor, name, None) else None


def setup(app):
    app.add_directive("op-list", OpList)
    app.connect("autodoc-skip-member", skip_listed_methods)
