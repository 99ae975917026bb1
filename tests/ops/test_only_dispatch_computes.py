"""No op, forward or backward, computes on its arrays except through `dispatch`.

Every array that enters an op is sealed: it can be measured and viewed, and raises on anything else.
Only the functions of `dispatch` unseal their arguments, and they seal what they return.
"""

import numpy as np
import pytest
from op_calls import Call, gradients, mapped
from op_table import TABLE

import tinynet as tn
from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.core.tensor import tensors_in, wrap

VIEWING = {np.broadcast_to, np.may_share_memory}
COMPUTING = """argmax argmin argsort astype choose compress copy cumprod cumsum dot fill flatten
    nonzero put repeat round searchsorted sort take __setitem__""".split()  # noqa: SIM905


class Escaped(Exception):
    pass


def refuse(*args, **kwargs):
    raise Escaped("an op computed outside dispatch")


class Sealed(np.ndarray):
    __array_ufunc__ = refuse

    def __array_function__(self, function, types, args, kwargs):
        return sealed(function(*unsealed(args), **kwargs)) if function in VIEWING else refuse()

    def _viewed(self, result):
        is_view = np.may_share_memory(unsealed(self), unsealed(result))
        return result if is_view or not result.size else refuse()

    def __getitem__(self, index):
        return self._viewed(super().__getitem__(index))

    def reshape(self, *shape):
        return self._viewed(super().reshape(*shape))


for name in COMPUTING:
    setattr(Sealed, name, refuse)


def sealed(value):
    return mapped(lambda array: array.view(Sealed), value, np.ndarray)


def unsealed(value):
    return mapped(lambda array: array.view(np.ndarray), value, Sealed)


@pytest.fixture
def sealing(monkeypatch):
    def guarded(function):
        def call(*args, **kwargs):
            result = function(*unsealed(args), **unsealed(kwargs))
            # `transfer` may hand back its argument, and callers look for that.
            return args[0] if function.__name__ == "transfer" else sealed(result)

        return call

    for name in set(dispatch.__all__) - {"Window"}:
        monkeypatch.setattr(dispatch, name, guarded(getattr(dispatch, name)))
    tables = [tn.ops.resampling._linear_taps, tn.ops.resampling.average_taps]
    yield
    for table in tables:
        table.cache_clear()


def seal(array):
    return wrap(sealed(np.array(array)))


def run_sealed(function, arrays, learned):
    """Forward and two orders of backward. Each array that comes out must come from `dispatch`."""
    inputs = [seal(array).requires_grad_(flag) for array, flag in zip(arrays, learned, strict=True)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("op_calls.values", lambda x: unsealed(x.array))
        outputs = tensors_in(function(*inputs))
        first = gradients(outputs, inputs, layout=seal, create_graph=True)
        second = gradients(first, inputs, layout=seal, retain_graph=True)
        plain = gradients(outputs, inputs, layout=seal)
    for x in outputs + first + second + plain:
        if not isinstance(x.array, Sealed):
            raise Escaped("an array was made outside dispatch")


@pytest.mark.parametrize("name", TABLE)
def test_an_op_computes_only_through_dispatch(sealing, name):
    for case in TABLE[name][1]:
        if not case.error:
            call = Call(name, case)
            run_sealed(call, call.arrays, call.learned)


@pytest.mark.parametrize(
    "value, rule",
    [
        (lambda x: np.sin(x), lambda grad: grad),
        (lambda x: x + 1, lambda grad: grad),
        (lambda x: x.astype(np.float32), lambda grad: grad),
        (lambda x: x[[1, 0]], lambda grad: grad),
        (lambda x: x.T.reshape(-1).reshape(2, 2), lambda grad: grad),
        (lambda x: np.zeros(x.shape), lambda grad: grad),
        (lambda x: x.T, lambda grad: wrap(grad.array * 2)),
    ],
)
def test_an_op_that_does_not_is_caught(sealing, value, rule):
    @op
    def careless(x):
        return record("careless", value(x.array), (x,), rule)

    with pytest.raises(Escaped):
        run_sealed(careless, [np.ones((2, 2))], [True])
