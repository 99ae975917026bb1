"""Every row of the op table, through export: the file agrees, or the op is refused by name."""

import warnings

import numpy as np
import pytest
from exported import Calls, loaded, results
from op_calls import Call, mapped, values
from op_samples import K, N, Sample
from op_table import TABLE

import tinynet as tn
from tinynet.core.tensor import tensors_in
from tinynet.dispatch.scalar_functions import FUNCTIONS

# Some float64 ops run in float32, and float16 ones may round more than once.
TOLERANCES = {np.float16: (2e-2, 2e-2), np.float32: (1e-4, 2e-5), np.float64: (1e-4, 2e-5)}


def free_axes(case):
    """The axes whose length the table leaves open."""
    shapes = []
    mapped(lambda x: shapes.append(x.shape), (case.args, case.kwargs), Sample | np.ndarray)
    axes = [{i: "n" for i, size in enumerate(shape) if size in (N, K)} for shape in shapes]
    return {f"x{i}": found for i, found in enumerate(axes) if found}


def outcome(name, case, path, is_free, dtype=np.float32):
    """None if the file agrees on other values, and other lengths. Otherwise the refusal."""
    call = Call(name, case, 4, dtype)
    example = tuple(x.detach() for x in call.tensors())
    names = [f"x{i}" for i in range(len(example))]
    axes = free_axes(case) if is_free else {}
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "export: ONNX Runtime has no float64")
            tn.onnx.export(Calls(call), example, path, input_names=names, dynamic_axes=axes)
    except (TypeError, ValueError) as error:
        assert str(error).startswith("export: ")
        return str(error)
    session = loaded(path)
    for length in (5, 17) if is_free else (4,):
        other = Call(name, case, length, dtype)
        other.arrays, other.learned, other.random = [], [], np.random.default_rng(99)
        mapped(other._drawn, (case.args, case.kwargs), Sample | np.ndarray)
        inputs = [x.detach() for x in other.tensors()]
        for found, wanted in zip(results(session, inputs), tensors_in(call(*inputs)), strict=True):
            np.testing.assert_allclose(found, values(wanted), *TOLERANCES[dtype], strict=True)
    return None


def usable_cases(name):
    return [case for case in TABLE[name][1] if not case.error and Call(name, case).arrays]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", TABLE)
def test_the_file_agrees_or_the_op_is_refused_by_name(name, dtype, tmp_path):
    for number, case in enumerate(usable_cases(name)[: None if dtype is np.float32 else 2]):
        path = tmp_path / f"{number}.onnx"
        can_be_free = dtype is np.float32 and free_axes(case)
        if can_be_free and outcome(name, case, path, True, dtype) is None:
            continue
        refusal = outcome(name, case, path, False, dtype)
        assert refusal is None or name in refusal


# Their formulas are written for ONNX by hand, where a plainer one would lose digits or signs.
@pytest.mark.parametrize(
    "name",
    ["atan2", "copysign", "erfc", "expm1", "floor_divide", "hypot", "log1p", "remainder", "trunc"],
)
def test_formulas_hold_from_tiny_to_huge_values(name, tmp_path):
    sizes = [0.0, 1e-12, 3e-8, 1e-4, 0.3, 1, 1.9, 2.5, 9, 30, 1e4, 1e20]
    x = tn.tensor([*sizes, *(-size for size in sizes)])
    function = getattr(tn, name)
    inputs = (x,) if name in ("erfc", "expm1", "log1p", "trunc") else (x[:, None], x)
    tn.onnx.export(Calls(function), inputs, tmp_path / "m.onnx", dynamic_axes={})
    (found,) = results(loaded(tmp_path / "m.onnx"), inputs)
    np.testing.assert_allclose(found, values(function(*inputs)), 5e-5, 1e-37)


def test_each_scalar_function_exports_or_is_known_not_to():
    """A refusal passes the test of the table, so a new function could go unnoticed there."""
    from tinynet.onnx.builder import Builder, Symbol
    from tinynet.onnx.formulas import _applied

    refused = set()
    for name, function in FUNCTIONS.items():
        try:
            _applied(Builder(), name, [Symbol("x", (), tn.float32)] * function.arity, tn.float32)
        except ValueError:
            refused.add(name)
    special = {"erfinv", "gcd", "left_shift", "lgamma", "ndtri", "polygamma", "right_shift"}
    assert {name for name in refused if not name.endswith("_slope")} == special
