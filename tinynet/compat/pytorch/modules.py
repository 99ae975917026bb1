"""PyTorch's module paths, each of which leads to one of our modules."""

import importlib
import sys
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from tinynet.compat.pytorch import absent

# All paths here leave out the leading "torch." or "tinynet.". These are the same object as ours.
ALIASES = {
    "nn": "layers",
    "nn.functional": "functional",
    "nn.init": "layers.init",
    "nn.utils": "layers.utils",
    "nn.utils.rnn": "layers.rnn_utils",
    "utils": "compat.pytorch.utils",
    "utils.data": "data",
}
# PyTorch spreads a package over files, which programs import from. Each shows the whole package.
PARTS = {
    "nn": "modules parameter",
    "nn.modules": (
        "activation batchnorm container conv distance dropout flatten fold instancenorm linear "
        "loss module normalization padding pixelshuffle pooling rnn sparse transformer upsampling "
        "utils"
    ),
    "utils.data": "dataloader dataset sampler",
}
# Our modules, and the file here that has the names they need only for PyTorch's programs.
EXTRAS: dict[str, str] = {}

# The top-level names that this serves, and the path that each stands for.
roots = {"tinynet": ""}


def _join(*parts: str) -> str:
    return ".".join(filter(None, parts))


def _is_listed(path: str) -> bool:
    package, _, name = path.rpartition(".")
    return path in ALIASES or name in PARTS.get(package, "").split()


def _is_file(package: ModuleType, name: str) -> bool:
    return PathFinder.find_spec(name, vars(package).get("__path__", [])) is not None


def _module(path: str) -> ModuleType:
    """The module that PyTorch's `path` leads to."""
    package, _, name = path.rpartition(".")
    if path in ALIASES or not _is_listed(path):
        module = importlib.import_module(_join("tinynet", ALIASES.get(path, path)))
    elif package not in ALIASES and _is_file(_module(package), name):
        module = importlib.import_module(f"tinynet.{path}")
    else:
        module = ModuleType(f"tinynet.{path}")
    extend(module, path)
    return module


def extend(module: ModuleType, path: str) -> None:
    """Give `module` the further names that programs expect at PyTorch's `path`."""
    vars(module).setdefault("__path__", [])  # which lets an import look inside it
    known = vars(module).get("__getattr__")
    if getattr(known, "func", None) is not _attribute:
        vars(module)["__getattr__"] = partial(_attribute, module, path, known)


def _attribute(module: ModuleType, path: str, known: object, name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
    vars(module)[name] = value = _find(path, name, known)
    return value


def _find(path: str, name: str, known: object) -> object:
    if _is_listed(_join(path, name)):
        return _module(_join(path, name))
    if path in EXTRAS:
        extras = importlib.import_module(f"tinynet.compat.pytorch.{EXTRAS[path]}")
        if name in extras.__all__:
            return getattr(extras, name)
    if _is_listed(path) and path not in ALIASES:
        return getattr(_module(path.rpartition(".")[0]), name)
    if callable(known):
        try:
            return known(name)
        except AttributeError:
            pass
    raise AttributeError(absent.explain(_join("tinynet", path), name))


class _Importer:
    """Answers an import with a module that has another name."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        root, _, inner = name.partition(".")
        if root not in roots:
            return None
        inner = _join(roots[root], inner)
        package, _, last = inner.rpartition(".")
        if not _is_listed(inner):
            if root == "tinynet" and package not in ALIASES:
                return None
            if inner and (package in ALIASES or not _is_file(_module(package), last)):
                raise ModuleNotFoundError(absent.explain(name.rpartition(".")[0], last), name=name)
        elif root == "tinynet" and package not in ALIASES and _is_file(_module(package), last):
            return None
        return ModuleSpec(name, self, loader_state=inner)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        assert placeholder.__spec__ is not None
        sys.modules[placeholder.__name__] = _module(placeholder.__spec__.loader_state)


def install() -> None:
    sys.meta_path.insert(0, _Importer())
    for path in ("", "nn", "nn.functional", "nn.init", "nn.utils", "optim", "autograd", "cuda"):
        _module(path)
