"""The modules of earlier releases, which pickles and programs still name."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each old module, and where its contents are now.
MOVED = {
    "_creation": ["ops.creation"],
    "_devices": ["core.devices"],
    "_files": ["io.checkpoints"],
    "_geometry": ["core.windows"],
    "_graph": ["core.graph"],
    "_inspection": ["debug.summarizing", "debug.anomalies"],
    "_modes": ["core.modes"],
    "_profiler": ["debug.profiling"],
    "_random": ["core.random"],
    "_tensor": ["core.tensor"],
    "dispatch._checks": ["core.checks"],
    "layers.batch_norm_diagnosis": ["layers.batch_norm.diagnosis"],
    "layers.batch_norm_sync": ["layers.batch_norm.sync"],
    "layers.batch_norm_tools": ["layers.batch_norm.tools"],
    "layers.batch_norm_variants": ["layers.batch_norm.variants"],
    "layers.folding": ["layers.batch_norm.folding"],
    "onnx._exporting": ["onnx.exporting"],
    "ops.elementwise": ["ops.pointwise"],
}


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
        for home in MOVED[module.__name__.removeprefix("tinynet.")]:
            contents = vars(importlib.import_module(f"tinynet.{home}"))
            vars(module).update({k: v for k, v in contents.items() if not k.startswith("__")})


sys.meta_path.append(_Importer())
