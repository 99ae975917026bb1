"""PyTorch's module paths, each of which leads to one of our modules.

All paths here leave out the leading "torch." or "tinynet.".
"""

import importlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from tinynet.compat.importing import after_import, loaded
from tinynet.compat.pytorch import absent

# Paths that lead to a module of another name.
ALIASES = {
    "amp": "compat.pytorch.amp",
    "cuda.amp": "compat.pytorch.amp",
    "hub": "compat.pytorch.hub",
    "nn": "layers",
    "nn.functional": "functional",
    "nn.init": "layers.init",
    "nn.utils": "layers.utils",
    "nn.utils.parametrizations": "layers.parametrizations",
    "nn.utils.parametrize": "layers.parametrize",
    "nn.utils.rnn": "layers.rnn_utils",
    "testing": "compat.pytorch.testing",
    "utils._pytree": "compat.pytorch.trees",
    "utils.checkpoint": "autograd.checkpointing",
    "utils.data": "data",
    "utils.model_zoo": "compat.pytorch.hub",
    "utils.tensorboard": "compat.pytorch.tensorboard",
}
# PyTorch spreads a package over files, which programs import from. Each shows the whole package.
PARTS = {
    "": "utils",
    "amp": "autocast_mode grad_scaler",
    "cuda.amp": "autocast_mode grad_scaler",
    "autograd": "grad_mode variable",
    "distributions": (
        "bernoulli beta categorical dirichlet distribution exponential gamma independent kl "
        "laplace log_normal multivariate_normal normal one_hot_categorical "
        "transformed_distribution transforms uniform"
    ),
    "nn": "common_types modules parallel parameter",
    "nn.modules": (
        "activation batchnorm container conv distance dropout flatten fold instancenorm linear "
        "loss module normalization padding pixelshuffle pooling rnn sparse transformer upsampling "
        "utils"
    ),
    "nn.parallel": "distributed",
    "nn.utils": "clip_grad convert_parameters spectral_norm weight_norm",
    "optim": "adadelta adagrad adam adamax adamw lbfgs nadam radam rmsprop sgd",
    "utils.data": "_utils dataloader dataset distributed sampler",
    "utils.data._utils": "collate",
    "utils.tensorboard": "writer",
    "vision.transforms": "transforms",
}
# Files of this folder, whose NAMES has what each path offers only for PyTorch's programs.
EXTRAS = {
    "": ("top_level", "hints", "typed"),
    "autograd": ("top_level", "hints", "typed"),
    "cuda": ("devices", "typed"),
    "distributed": ("devices",),
    "distributions": ("transforms",),
    "distributions.utils": ("transforms",),
    "func": (),
    "linalg": (),
    "nn": ("layers",),
    "nn.attention": ("hints",),
    "nn.functional": ("layers",),
    "nn.utils": ("layers",),
    "onnx": ("hints",),
    "optim.optimizer": ("layers",),
    "special": (),
    "utils": ("layers",),
    "utils.checkpoint": ("devices",),
}
# Those that programs also reach by our own names. The others are extended when asked for.
_OWN = [
    "", "autograd", "cuda", "nn", "nn.attention", "nn.functional", "nn.init", "nn.parameter",
    "nn.utils", "optim", "optim.lr_scheduler", "optim.optimizer",
]  # fmt: skip

roots = {"tinynet": ""}  # the top-level names that are served, and the path that each stands for
_NOTHING = object()


def _join(*parts: str) -> str:
    return ".".join(filter(None, parts))


def _is_part(path: str) -> bool:
    package, _, name = path.rpartition(".")
    return name in PARTS.get(package, "").split()


def _has_file(package: ModuleType, name: str) -> bool:
    spec = PathFinder.find_spec(name, loaded(package).get("__path__", []))
    return spec is not None and spec.origin is not None


def _module(path: str) -> ModuleType:
    """The module that `path` leads to."""
    package, _, name = path.rpartition(".")
    if path in ALIASES or not path:
        module = importlib.import_module(_join("tinynet", ALIASES.get(path, "")))
    elif _has_file(parent := _module(package), name):
        module = importlib.import_module(f"{parent.__name__}.{name}")
    elif isinstance(known := loaded(parent).get(name), ModuleType):
        module = known
    else:
        module = ModuleType(f"tinynet.{path}")
    return extend(module, path)


def extend(module: ModuleType, path: str) -> ModuleType:
    """Let `module` answer for the further names that programs expect at `path`."""
    loaded(module).setdefault("__path__", [])  # without which an import would not look inside it
    own = loaded(module).get("__getattr__")
    if getattr(own, "func", None) is not _attribute:
        loaded(module)["__getattr__"] = partial(_attribute, module, path, own)
    return module


def _is_listed(path: str) -> bool:
    return path in ALIASES or path in EXTRAS or path in PARTS or _is_part(path)


def _provided(path: str, name: str) -> object:
    """What these tables put at `path` under `name`, or `_NOTHING`."""
    if _is_listed(_join(path, name)):
        return _module(_join(path, name))
    for file in EXTRAS.get(path, ()):
        names = importlib.import_module(f"{__package__}.{file}").NAMES[path]
        if name in names:
            return names[name]
    return _NOTHING


def _attribute(
    module: ModuleType, path: str, own: Callable[[str], object] | None, name: str
) -> object:
    if name.startswith("__") and name != "__config__":
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
    if _is_part(path) and path != "utils":
        own = partial(getattr, _module(path.rpartition(".")[0]))
    if own is not None and not _is_listed(_join(path, name)):
        with suppress(AttributeError):
            return own(name)
    if (found := _provided(path, name)) is not _NOTHING:
        return loaded(module).setdefault(name, found)
    if "torch" in roots and (stand_in := absent.stand_in(_join(path, name))) is not None:
        return stand_in
    raise AttributeError(absent.explain(_join("tinynet", path), name))


class _Importer:
    """Answers an import with a module that has another name."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name in roots:
            return None if name == "tinynet" else self._spec(name, _module(roots[name]))
        root, _, inner = name.partition(".")
        if root not in roots:
            return None
        inner = _join(roots[root], inner)
        package, _, last = name.rpartition(".")
        parent = sys.modules[package]
        if isinstance(parent, absent.Refused):
            return self._spec(name, getattr(parent, last))
        is_renamed = parent.__name__ != package
        if _has_file(parent, last) and inner not in ALIASES:
            return self._spec(name, _module(inner)) if is_renamed else None
        found = loaded(parent).get(last)
        if not isinstance(found, ModuleType):
            found = _provided(inner.rpartition(".")[0], last)
        if isinstance(found, ModuleType):
            return self._spec(name, found)
        if "torch" in roots and (stand_in := absent.stand_in(inner, is_import=True)) is not None:
            return self._spec(name, stand_in)
        if is_renamed:  # another importer would load one of our files a second time
            raise ModuleNotFoundError(absent.explain(package, last), name=name)
        return None

    def _spec(self, name: str, module: object) -> ModuleSpec:
        return ModuleSpec(name, self, loader_state=module)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        assert placeholder.__spec__ is not None
        name, module = placeholder.__name__, placeholder.__spec__.loader_state
        sys.modules[name] = module
        if name == "torchvision":
            module.__version__ = importlib.import_module("importlib.metadata").version(name)
        # An import binds a module in its parent, where it would hide a function of the same name.
        path = name.partition(".")[2]
        for part in PARTS.get(path, "").split():
            if callable(loaded(module).get(part)):
                sys.modules[f"{name}.{part}"] = _module(f"{path}.{part}")


def install() -> None:
    sys.meta_path.insert(0, _Importer())
    for path in _OWN:
        home = ALIASES.get(path, path.replace("nn.", "layers."))
        after_import(_join("tinynet", home), partial(extend, path=path))
