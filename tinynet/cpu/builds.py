"""Finding and loading the compiled kernels, which are built once for each instruction set.

Only the build that suited the installing machine is a module. The others are in an archive beside
it, to save space.
"""

import functools
import importlib
import importlib.util
import os
from types import ModuleType

from numpy._core._multiarray_umath import __cpu_features__

# What each build needs of the processor, in NumPy's names. The slowest is first.
_NEEDS = {
    "baseline": (),
    "avx2": ("AVX2", "FMA3", "F16C"),
    "avx512": ("AVX512F", "AVX512BW", "AVX512DQ", "AVX512VL"),
}


@functools.cache
def _installed() -> dict[str, str]:
    """The file of each build that is a module."""
    specs = {name: importlib.util.find_spec(f"tinynet.cpu._{name}") for name in _NEEDS}
    return {name: spec.origin for name, spec in specs.items() if spec and spec.origin}


def runnable() -> list[str]:
    """The builds that this processor can run, slowest first."""
    if not _installed():
        return []
    return [name for name, needs in _NEEDS.items() if all(map(__cpu_features__.get, needs))]


@functools.cache
def load(name: str) -> ModuleType:
    if name in _installed():
        return importlib.import_module(f"tinynet.cpu._{name}")
    import tarfile
    import tempfile

    other, path = next(iter(_installed().items()))
    folder, filename = os.path.split(path)
    filename = filename.replace(other, name, 1)
    with tarfile.open(f"{folder}/spares.tar.xz") as archive, tempfile.TemporaryDirectory() as copy:
        with open(f"{copy}/{filename}", "wb") as file:
            file.write(archive.extractfile(filename).read())  # type: ignore[union-attr]
        spec = importlib.util.spec_from_file_location(f"tinynet.cpu._{name}", file.name)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return module
