"""The modules of earlier releases, which pickles and programs still name."""

import importlib
import sys
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType

from tinynet.compat.importing import after_import

# Each old module, and where its contents are now.
MOVED = {
    "_creation": ["ops.creation", "ops.importing", "ops.sampling"],
    "_devices": ["core.devices"],
    "_files": ["io.checkpoints"],
    "_geometry": ["core.windows"],
    "_graph": ["core.graph"],
    "_inspection": ["debug.summarizing", "debug.anomalies"],
    "_modes": ["core.modes"],
    "_profiler": ["debug.profiling"],
    "_random": ["core.random"],
    "_tensor": ["core.tensor"],
    "dispatch._backends": ["compat.backends"],
    "dispatch._checks": ["core.checks"],
    "dispatch.arrays": ["dispatch"],
    "dispatch.layer_norms": ["dispatch.normalization"],
    "dispatch.linear": ["dispatch"],
    "layers.batch_norm_diagnosis": ["layers.batch_norm.diagnosis"],
    "layers.batch_norm_sync": ["layers.batch_norm.sync"],
    "layers.batch_norm_tools": ["layers.batch_norm.tools"],
    "layers.batch_norm_variants": ["layers.batch_norm.variants"],
    "layers.folding": ["layers.batch_norm.folding"],
    "onnx._exporting": ["onnx.exporting"],
    "ops.elementwise": [
        "ops.pointwise",
        "ops.comparisons",
        "ops.conversions",
        "ops.rounding",
        "ops.trigonometry",
    ],
    "portable": ["compat.backends"],
}
# Modules that are still there, and where a part of their contents has gone.
SPLIT = {
    "autograd.recording": ["autograd.declaring"],
    "dispatch.pointwise": ["dispatch.shorthands"],
    "layers.activations": ["layers.dropout"],
    "layers.linear": ["layers.embeddings"],
    "layers.module": ["layers.state"],
    "layers.shapes": ["layers.pooling", "layers.resampling"],
    "ops.activations": ["ops.softmaxes", "ops.dropout"],
    "ops.indexing": ["ops.embeddings"],
    "ops.pooling": ["ops.adaptive_pooling"],
    "ops.reductions": ["ops.norms", "ops.scans", "ops.sorting"],
    "ops.resampling": ["ops.padding"],
    "ops.shape": ["ops.copying", "ops.splitting"],
}


def _find(old: str, homes: list[str], name: str) -> object:
    for home in homes:
        contents = vars(importlib.import_module(f"tinynet.{home}"))
        if name in contents and not name.startswith("__"):
            return contents[name]
    raise AttributeError(f"module 'tinynet.{old}' has no attribute {name!r}")


def _forward(old: str, module: ModuleType, homes: list[str]) -> None:
    vars(module)["__getattr__"] = partial(_find, old, homes)


class _Importer:
    """Makes an old module when it is first imported, so that they cost nothing until then."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        if package != "tinynet" or inner not in MOVED:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix("tinynet.")
        _forward(old, module, MOVED[old])


sys.meta_path.append(_Importer())
for _old, _homes in SPLIT.items():
    after_import(f"tinynet.{_old}", partial(_forward, _old, homes=_homes))
