"""The generic tests, which run every row of the op table."""

import warnings
from functools import partial

import numpy as np
import pytest
from op_calls import TOLERANCE, Call, assert_close, gradients, values
from op_samples import N, Sample
from op_table import EDGES, TABLE

import tinynet as tn
from tinynet import functional as F
from tinynet.autograd.declaring import OPS
from tinynet.core.dtypes import category

# The in-place forms that follow from a declaration are tested by the row of their op.
IN_PLACE = {name: name[:-1] for name in OPS if name.endswith("_") and name[:-1] in TABLE}


def cases(keep):
    return pytest.mark.parametrize(
        ("name", "case"),
        [
            pytest.param(name, case, id=f"{name}-{number}")
            for name, (_, listed) in TABLE.items()
            for number, case in enumerate(listed)
            if keep(name, case)
        ],
    )


def at_every_length(name, case, dtype, lengths=(15, 17, 33)):
    """The case at length 3, either side of the vector widths, and empty."""
    first = Call(name, case, 3, dtype)
    lengths = [*lengths] * bool(first.symbols) + [0] * (first.symbols == {N})
    return [first, *(Call(name, case, length, dtype) for length in lengths)]


def test_every_op_has_a_row_with_a_call_and_a_refusal():
    own = {name for name, op in OPS.items() if op.__module__.startswith("tinynet.")}
    assert own == set(TABLE) | set(IN_PLACE)
    assert {getattr(F, name).__name__ for name in F.__all__} <= own
    for name, (_, listed) in TABLE.items():
        assert {case.error is None for case in listed} == {True, False}, name


@cases(lambda _, case: not case.error)
def test_value_shape_and_type(device, name, case):
    for call in at_every_length(name, case, np.float32) + at_every_length(name, case, np.float64):
        inputs = call.tensors()
        outputs = call(*inputs)
        assert_close(outputs, call.reference(), call.dtype)
        has_floats = any(x.dtype.kind == "f" for x in inputs)
        for y in outputs + gradients(outputs, inputs):
            if isinstance(y, tn.Tensor):
                assert y.device.type == tn.device(device).type
                assert y.dtype.kind != "f" or y.dtype == (call.dtype if has_floats else np.float32)
        for x, original in zip(inputs, call.arrays, strict=True):
            assert values(x).tobytes() == original.tobytes()


EDGE_CASES = [
    pytest.param(name, case, id=f"{name}-{number}")
    for name, listed in EDGES.items()
    for number, case in enumerate(listed)
]


def assert_each_is_close(found, wanted, dtype):
    """Each value to its own size, where `assert_close` goes by the largest."""
    for a, b in zip(map(values, found), wanted, strict=True):
        with np.errstate(over="ignore"):
            rounded = b.astype(a.dtype)
        np.testing.assert_allclose(a, rounded, TOLERANCE[dtype], np.finfo(dtype).smallest_normal)


@pytest.mark.parametrize(("name", "case"), EDGE_CASES)
def test_tiny_huge_and_non_finite_values(device, name, case):
    for dtype in (np.float32, np.float64):
        call = Call(name, case, dtype=dtype)
        assert_each_is_close(call(*call.tensors()), call.reference(), dtype)


def test_log_of_one_plus_x_does_not_pass_for_log1p():
    call = Call("log1p", EDGES["log1p"][0])
    with pytest.raises(AssertionError):
        assert_each_is_close([tn.log(1 + call.tensors()[0])], call.reference(), np.float64)


def transposed(array):
    return tn.tensor(array.T.copy()).T


def channels_last(array):
    if array.ndim < 3:
        return tn.tensor(array)
    last = array.ndim - 1
    return tn.tensor(np.moveaxis(array, 1, -1).copy()).permute(0, last, *range(1, last))


def stepped_backwards(array):
    return tn.tensor(np.stack([np.flip(array)] * 2, -1))[(*[slice(None, None, -1)] * array.ndim, 1)]


def broadcast(array):
    return tn.tensor(array[:1]).expand(array.shape) if array.ndim else tn.tensor(array)


@cases(lambda _, case: not case.error)
def test_layout_in_memory_makes_no_difference(main_device, name, case):
    call = Call(name, case)
    for layout in (transposed, channels_last, stepped_backwards, broadcast):

        def dense(array, layout=layout):
            return tn.tensor(values(layout(array)).copy())

        results = []
        for make in (layout, dense):
            pairs = zip(call.arrays, call.learned, strict=True)
            inputs = [make(array).detach().requires_grad_(learned) for array, learned in pairs]
            outputs = call(*inputs)
            results.append(outputs + gradients(outputs, inputs, layout=make))
        assert_close(*results)


def is_differentiable(name, case):
    if case.error or not any((call := Call(name, case)).learned):
        return False
    return any(y.dtype.kind == "f" and y.size for y in call.reference())


@cases(is_differentiable)
def test_gradients_match_finite_differences(main_device, name, case):
    call = Call(name, case)
    assert tn.autograd.gradcheck(call, call.tensors(), order=2)


@cases(is_differentiable)
def test_fused_gradient_equals_the_differentiable_one(device, name, case):
    for call in at_every_length(name, case, np.float32):
        inputs = call.tensors()
        plain = gradients(call(*inputs), inputs, create_graph=True)
        assert_close(gradients(call(*inputs), inputs), plain, np.float32)


@cases(lambda _, case: case.in_pytorch and not case.error)
def test_agrees_with_pytorch(main_device, name, case):
    torch = pytest.importorskip("torch")
    calls = [Call(name, case, dtype=np.float32), *at_every_length(name, case, np.float64, [17])]
    for call in calls:
        inputs, theirs = call.tensors(), call.tensors(torch)
        outputs = call(*inputs)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            expected = call(*theirs, library=torch, functional=torch.nn.functional)
        assert [values(y).dtype for y in outputs] == [values(y).dtype for y in expected]
        assert_close(outputs, expected, call.dtype)
        assert_close(gradients(outputs, inputs), gradients(expected, theirs, torch), call.dtype)


def writes_in_place(name, case):
    return f"{name}_" in IN_PLACE and not case.error and isinstance(case.args[0], Sample)


@cases(writes_in_place)
def test_the_in_place_form_gives_what_its_op_does(main_device, name, case):
    call = Call(name, case)
    inputs, twins = call.tensors(), call.tensors()
    (wanted,), target = call(*twins), inputs[0].clone()
    write = partial(call.run, OPS[f"{name}_"], [target, *inputs[1:]])
    if wanted.shape != target.shape or category(wanted.dtype) > category(target.dtype):
        with pytest.raises((TypeError, ValueError), match=f"^{name}_: .*in place"):
            write()
        assert tn.equal(target, inputs[0])
        return
    assert write()[0] is target
    wanted = wanted.to(target.dtype)
    assert_close([target, *gradients([target], inputs)], [wanted, *gradients([wanted], twins)])


@cases(lambda _, case: case.error)
def test_bad_input_is_refused_by_name(main_device, name, case):
    call = Call(name, case)
    with pytest.raises(case.error, match=f"^{name}: "):
        call(*call.tensors())


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLE)
def test_the_same_on_every_set_of_cpu_kernels(kernels, name):
    """The tests above that take only each device's default kernels, for the sake of time."""
    for case in TABLE[name][1]:
        if case.error:
            test_bad_input_is_refused_by_name("cpu", name, case)
            continue
        test_layout_in_memory_makes_no_difference("cpu", name, case)
        if is_differentiable(name, case):
            test_gradients_match_finite_differences("cpu", name, case)
    for case in TABLE[name][1]:
        if case.in_pytorch and not case.error:
            test_agrees_with_pytorch("cpu", name, case)
