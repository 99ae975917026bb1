"""The stand-in for `cupy.linalg`, with its trap: a fault raises only under `cupyx.errstate`."""

import contextlib
from types import SimpleNamespace

import numpy as np

from emulation import arrays

# Each function, and its parameters in CuPy's order.
FUNCTIONS = {
    "cholesky": "a",
    "det": "a",
    "eigh": "a UPLO",
    "eigvalsh": "a UPLO",
    "inv": "a",
    "qr": "a mode",
    "slogdet": "a",
    "solve": "a b",
    "svd": "a full_matrices compute_uv",
}
_settings = {"linalg": "ignore"}


@contextlib.contextmanager
def _errstate(*, linalg):
    outer, _settings["linalg"] = _settings["linalg"], linalg
    try:
        yield
    finally:
        _settings["linalg"] = outer


cupyx = SimpleNamespace(errstate=_errstate)


def _on_gpu(name):
    def call(*operands, **options):
        assert set(options) <= set(FUNCTIONS[name].split())
        values, raises = arrays._host(operands), _settings["linalg"] == "raise"
        if name == "solve" and values[0].shape[:-1] != values[1].shape[:-1]:
            raise ValueError("CuPy's solve does not broadcast")
        arrays.emulator.waits += raises
        try:
            results = getattr(np.linalg, name)(*values, **options)
        except np.linalg.LinAlgError:
            if raises:
                raise
            results = np.zeros_like(values[-1])
        if isinstance(results, tuple):
            return tuple(map(arrays._wrapped, results))
        return arrays._wrapped(results)

    return call


globals().update({name: _on_gpu(name) for name in FUNCTIONS})
