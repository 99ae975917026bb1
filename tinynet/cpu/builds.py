"""Finding and loading the compiled kernels, which are built once for each instruction set.

An installation has the build that suited its machine, and perhaps a compressed spare.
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
    """The file of each build: a module, or an archive beside one."""
    specs = {name: importlib.util.find_spec(f"tinynet.cpu._{name}") for name in _NEEDS}
    modules = {name: spec.origin for name, spec in specs.items() if spec and spec.origin}
    folders = {os.path.dirname(path) for path in modules.values()}
    archives = {name: f"{folder}/_{name}.tar.xz" for name in _NEEDS for folder in folders}
    return {name: path for name, path in archives.items() if os.path.exists(path)} | modules


def suits(name: str) -> bool:
    """Whether this processor could run the build of that name."""
    return name in _NEEDS and all(map(__cpu_features__.get, _NEEDS[name]))


def runnable() -> list[str]:
    """The installed builds that this processor can run, slowest first."""
    return [name for name in _NEEDS if suits(name) and name in _installed()]


@functools.cache
def load(name: str) -> ModuleType:
    path = _installed()[name]
    if not path.endswith(".tar.xz"):
        return importlib.import_module(f"tinynet.cpu._{name}")
    import tarfile
    import tempfile

    with tarfile.open(path) as archive, tempfile.TemporaryDirectory() as folder:
        (member,) = archive
        with open(f"{folder}/{member.name}", "wb") as file:
            file.write(archive.extractfile(member).read())  # type: ignore[union-attr]
        spec = importlib.util.spec_from_file_location(f"tinynet.cpu._{name}", file.name)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return module
