"""Running a case of the op table, on tinynet or PyTorch, and comparing what comes out."""

import operator
import warnings

import numpy as np
from op_samples import K, N, Sample
from op_table import TABLE

import tinynet as tn
from tinynet import functional as F
from tinynet.autograd.declaring import OPS

TOLERANCE = {np.float32: 2e-5, np.float64: 1e-11}  # as a share of the largest value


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
        self.name, self.symbols = name, set()
        self.length, self.dtype, self.random = length, dtype, np.random.default_rng(length)
        self.draw(case)

    def draw(self, case):
        self.arrays, self.learned = [], []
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
    if name in tn.linalg.__all__ and getattr(tn.linalg, name) is OPS[name]:
        return getattr(library.linalg, name)
    owners = [m for m in (functional, library, library.Tensor) if hasattr(m, name)]
    return getattr(owners[0], name) if owners else OPS[name]  # one that only a layer calls


def values(x):
    return x.detach().cpu().numpy() if hasattr(x, "detach") else np.asarray(x)


def assert_close(got, expected, dtype=np.float64):
    assert len(got) == len(expected)
    for a, b in zip(map(values, got), map(values, expected), strict=True):
        assert (a.shape, a.dtype.kind) == (b.shape, b.dtype.kind)
        if (a == b).all():  # which is common, and quick to see
            continue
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
