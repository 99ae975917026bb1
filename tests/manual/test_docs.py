"""Every public name has a docstring with an example, which runs, and an entry in the manual."""

import doctest
import importlib
import inspect
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from released import MODULES, exported

import tinynet as tn
from tinynet.autograd.declaring import ALIASES, OPS

REPOSITORY = Path(__file__).parents[2]
NEW_MODULES = [  # since the release
    ".autograd.functional", ".compiling", ".distributions", ".func", ".layers.parametrizations",
    ".layers.parametrize", ".layers.rnn_utils", ".linalg", ".special", ".vision.datasets",
    ".vision.models", ".vision.transforms", ".vision.transforms.functional", ".vision.utils",
]  # fmt: skip
IMPORTS = dict(np=np, tn=tn, dispatch=tn.dispatch, F=tn.functional, nn=tn.layers, optim=tn.optim)


def is_ours(value):
    value = value.fget if isinstance(value, property) else value
    return callable(value) and str(getattr(value, "__module__", "")).startswith("tinynet.")


def own_members(kind):
    """The public methods and properties of a class that do not just override a public base's."""
    public_bases = [base for base in kind.__mro__[1:] if base in PUBLIC.values()]
    for name in dir(kind):
        is_inherited = any(hasattr(base, name) for base in public_bases) or name == "forward"
        is_abstract = (kind, name) == (tn.autograd.Function, "backward")  # the class shows it
        if not (name.startswith("_") or is_inherited or is_abstract) and is_ours(
            getattr(kind, name, None)
        ):
            yield name, getattr(kind, name)


PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (importlib.import_module(f"tinynet{suffix}") for suffix in MODULES + NEW_MODULES)
    for name in exported(module)
    if is_ours(getattr(module, name))
} | {"tinynet.compile": tn.compile}  # which is imported at first use
MEMBERS = {
    f"{name}.{member}": value
    for name, kind in PUBLIC.items()
    if inspect.isclass(kind)
    for member, value in own_members(kind)
}


def fault(name, docstring):
    """What is wrong with the docstring of `name`, if anything."""
    text, _, _ = (docstring or "").partition(">>>")
    test = doctest.DocTestParser().get_doctest(
        docstring or "", IMPORTS | {"__name__": "example"}, name, None, 0
    )
    own_name = name.rpartition(".")[2]
    if name.count(".") < 3 and (stem := own_name.removesuffix("_")) in ALIASES:
        own_name = f"({stem}|{ALIASES[stem]})_?"
    if own_name.removesuffix("_") in OPS:  # an in-place form may show its op's example
        own_name = own_name.removesuffix("_") + "_?"
    if not text.strip() or not any(re.search(rf"\b{own_name}\b", e.source) for e in test.examples):
        return "it needs some words, and an example that uses the name"
    report = []
    doctest.DocTestRunner().run(test, out=report.append)
    return "".join(report) or None


@pytest.mark.parametrize("name", PUBLIC | MEMBERS)
def test_each_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    if name == "tinynet.onnx.export":
        pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    threads = tn.get_num_threads()
    value = (PUBLIC | MEMBERS)[name]
    if name.startswith("tinynet.special."):  # SciPy's name for an op shows the op's example
        name = f"tinynet.special.{value.__name__}"
    found = fault(name, inspect.cleandoc(value.__doc__ or ""))
    tn.set_num_threads(threads)
    assert found is None


def test_a_missing_or_wrong_example_is_noticed():
    assert fault("tn.log", "Words.\n\n>>> tn.log(tn.ones(1))\ntensor([0.])") is None
    for text in (None, "Words.", ">>> tn.log", "Words.\n\n>>> y = tn.log1p", "A.\n\n>>> tn.log\n1"):
        assert fault("tn.log", text)


def test_the_manual_lists_each_public_name():
    pages = "".join(page.read_text(encoding="utf-8") for page in REPOSITORY.glob("docs/**/*.rst"))
    listed = set(re.findall(r"^\.\. auto\w+:: (\S+)", pages, re.MULTILINE))
    # The list of ops is generated, and what has two names needs one entry.
    shown = {*OPS.values(), *(PUBLIC[name] for name in listed & PUBLIC.keys())}
    assert [name for name, x in PUBLIC.items() if x not in shown] == []


def test_the_stubs_are_up_to_date():
    for path, text in runpy.run_path(str(REPOSITORY / "tools" / "stubs.py"))["stubs"]().items():
        assert path.read_text() == text, "run `make stubs`"
