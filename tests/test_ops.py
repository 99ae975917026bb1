"""The generic tests, which run every row of the op table."""

import operator
import warnings

import numpy as np
import pytest
from op_table import TABLE, K, N, Sample

import tinynet as tn
from tinynet import functional as F
from tinynet.autograd.recording import OPS

TOLERANCE = {np.float32: 2e-5, np.float64: 1e-11}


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


def mapped(function, value, kind):
    """`value`, with `function` applied to each `kind` in it."""
    if isinstance(value, kind):
        return function(value)
    if isinstance(value, dict):
        return {key: mapped(function, item, kind) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(mapped(function, item, kind) for item in value)
    return value


class Call:
    """A case at one length and one float type: its arrays, and a way to call any op on them."""

    def __init__(self, name, case, length=3, dtype=np.float64):
        self.name, self.arrays, self.learned, self.symbols = name, [], [], set()
        self.length, self.dtype, self.random = length, dtype, np.random.default_rng(length)
        self.template = mapped(self._drawn, (case.args, case.kwargs), Sample | np.ndarray)

    def _drawn(self, sample):
        array = sample
        if isinstance(sample, Sample):
            self.symbols |= {N, K} & set(sample.shape)
            shape = [self.length if size in (N, K) else size for size in sample.shape]
            draw = self.random.uniform if sample.dtype is float else self.random.integers
            array = np.asarray(draw(sample.low, sample.high, shape), sample.dtype)
        is_float = array.dtype.kind == "f"
        self.arrays.append(array.astype(self.dtype) if is_float else array)
        self.learned.append(is_float and isinstance(sample, Sample) and not sample.fixed)
        return self.arrays[-1]

    def run(self, function, inputs):
        remaining = iter(inputs)
        args, kwargs = mapped(lambda _: next(remaining), self.template, np.ndarray)
        result = function(*args, **kwargs)
        return list(result) if isinstance(result, tuple) else [result]

    def tensors(self, library=tn):
        pairs = zip(self.arrays, self.learned, strict=True)
        return [library.tensor(array, requires_grad=learned) for array, learned in pairs]

    def reference(self):
        wide = [x.astype(float) if x.dtype.kind == "f" else x for x in self.arrays]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # such as the mean of nothing
            return [np.asarray(y) for y in self.run(TABLE[self.name][0], wide)]

    def __call__(self, *inputs, library=tn, functional=F):
        return self.run(public(self.name, library, functional), inputs)


def public(name, library, functional):
    """The op as a user reaches it. One that works in place gets a copy to write to."""
    if name == "getitem":
        return operator.getitem
    if name == "setitem":
        return lambda x, *args: (operator.setitem(y := x.clone(), *args), y)[1]
    if name.endswith("_"):
        return lambda x, *args, **kwargs: getattr(x.clone(), name)(*args, **kwargs)
    return next(getattr(m, name) for m in (functional, library, library.Tensor) if hasattr(m, name))


def at_every_length(name, case, dtype, lengths=(15, 17, 33)):
    """The case at length 3, either side of the vector widths, and empty."""
    first = Call(name, case, 3, dtype)
    lengths = [*lengths] * bool(first.symbols) + [0] * (first.symbols == {N})
    return [first, *(Call(name, case, length, dtype) for length in lengths)]


def values(x):
    return x.detach().cpu().numpy() if hasattr(x, "detach") else np.asarray(x)


def assert_close(got, expected, dtype=np.float64):
    assert len(got) == len(expected)
    for a, b in zip(map(values, got), map(values, expected), strict=True):
        assert (a.shape, a.dtype.kind) == (b.shape, b.dtype.kind)
        if a.dtype.kind == "f":
            # Integers give float32 results, whatever the case's float type is.
            tolerance = max(TOLERANCE[dtype], TOLERANCE[a.dtype.type])
            scale = np.abs(b[np.isfinite(b)]).max(initial=1)
            np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * scale)
        else:
            np.testing.assert_array_equal(a, b)


def gradients(outputs, inputs, library=tn, layout=None, **options):
    """Each learned input's gradient, from a random upstream one."""
    random, inputs = np.random.default_rng(1), [x for x in inputs if x.requires_grad]
    outputs = [y for y in outputs if getattr(y, "requires_grad", False)]
    upstream = [np.asarray(random.normal(size=y.shape), values(y).dtype) for y in outputs]
    found = [None] * len(inputs)
    if outputs:
        seeds = [(layout or library.tensor)(array) for array in upstream]
        found = library.autograd.grad(outputs, inputs, seeds, allow_unused=True, **options)
    return [library.zeros_like(x) if g is None else g for g, x in zip(found, inputs, strict=True)]


def test_every_op_has_a_row_with_a_call_and_a_refusal():
    own = {name for name, op in OPS.items() if op.__module__.startswith("tinynet.")}
    assert own == set(TABLE)
    assert set(F.__all__) <= own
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
            np.testing.assert_array_equal(values(x), original)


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
def test_layout_in_memory_makes_no_difference(device, name, case):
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
    call = Call(name, case)
    if case.error or not any(call.learned):
        return False
    return any(y.dtype.kind == "f" and y.size for y in call.reference())


@cases(is_differentiable)
def test_gradients_match_finite_differences(device, name, case):
    call = Call(name, case)
    assert tn.autograd.gradcheck(call, call.tensors(), order=2)


@cases(is_differentiable)
def test_fused_gradient_equals_the_differentiable_one(device, name, case):
    for call in at_every_length(name, case, np.float32):
        inputs = call.tensors()
        plain = gradients(call(*inputs), inputs, create_graph=True)
        assert_close(gradients(call(*inputs), inputs), plain, np.float32)


@cases(lambda _, case: case.in_pytorch and not case.error)
def test_agrees_with_pytorch(device, name, case):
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


@cases(lambda _, case: case.error)
def test_bad_input_is_refused_by_name(device, name, case):
    call = Call(name, case)
    with pytest.raises(case.error, match=f"^{name}: "):
        call(*call.tensors())
