"""Every public name has an entry in the manual, with an example. `make docs` runs the examples."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

import tinynet as tn
from tinynet.autograd.recording import OPS

DOCS = Path(__file__).parents[2] / "docs"
MODULES = [
    "", ".autograd", ".cuda", ".data", ".dispatch", ".distributed", ".functional", ".gpuarray",
    ".layers", ".layers.init", ".layers.utils", ".onnx", ".optim", ".optim.lr_scheduler", ".train",
]  # fmt: skip
DIRECTIVE = re.compile(
    r"^\.\. (?:auto\w+|attribute|data):: ((?:\s*tinynet[\w.]+.*\n)+)((?:(?: .*)?\n)*)", re.MULTILINE
)


def public_names(module):
    """Those in `__all__`, or without it those that the module itself defines."""
    own = [k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    for name in getattr(module, "__all__", own):
        if not name.startswith("_") and not inspect.ismodule(getattr(module, name)):
            yield f"{module.__name__}.{name}"


def faults(names, text):
    """The names that have no entry in `text`, or one whose example does not use them."""
    examples = {
        name: " ".join(re.findall(r"^ *(?:>>>|\.\.\.) .*", body, re.MULTILINE))
        for heads, body in DIRECTIVE.findall(text)
        for name in re.findall(r"tinynet[\w.]+", heads)
    }
    return [n for n in names if not re.search(rf"\b{n.split('.')[-1]}\b", examples.get(n, ""))]


@pytest.fixture(scope="module")
def manual():
    pages = [*DOCS.glob("*.rst"), *DOCS.glob("reference/*.rst")]
    return "\nPage\n".join(page.read_text(encoding="utf-8") for page in pages)


@pytest.mark.parametrize("module", MODULES)
def test_each_public_name_has_an_entry_with_an_example(manual, module):
    names = list(public_names(importlib.import_module(f"tinynet{module}")))
    # The list of ops adds an entry for any whose docstring has an example.
    listed = [name for name, op in OPS.items() if f"{name}(" in str(op.__doc__).partition(">>>")[2]]
    missing = faults(names, manual)
    assert names and [name for name in missing if name.split(".")[-1] not in listed] == []


def test_so_has_each_member_of_tensor_and_module(manual):
    mirrored = set(tn.__all__) & set(OPS)  # the manual links these to their functions
    names = [f"tinynet.Tensor.{name}" for name in dir(tn.Tensor) if name not in mirrored]
    names += [f"tinynet.layers.Module.{name}" for name in dir(tn.layers.Module)]
    assert faults([name for name in names if "._" not in name], manual) == []


def test_a_missing_entry_or_example_is_noticed():
    text = (
        ".. autofunction:: tinynet.sin\n\n   Only words on sin.\n\n"
        ".. autofunction:: tinynet.cos\n\n   >>> tn.cos(tn.sin(x))\n\n"
        ".. autofunction:: tinynet.log\n\n   >>> tn.log1p(x)\n"
    )
    names = ["tinynet.sin", "tinynet.cos", "tinynet.log", "tinynet.exp"]
    assert faults(names, text) == ["tinynet.sin", "tinynet.log", "tinynet.exp"]
