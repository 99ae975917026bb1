"""Every row of the op table through tn.compile: a replay on new values gives the eager result."""

import warnings

import numpy as np
import pytest
from op_calls import Call, assert_close, public
from op_table import TABLE

import tinynet as tn

# These may stay eager, as the manual says: they read values in Python, or compute with NumPy.
EAGER = """allclose bincount cov ctc_loss det embedding_bag equal histc histogram lstsq matrix_exp
    multilabel_cross_entropy one_hot repeat_interleave tensor_split""".split()  # noqa: SIM905


def with_gradients(call):
    learned, op = call.learned, public(call.name, tn, tn.functional)

    def function(*given):
        inputs = [x.detach().requires_grad_(flag) for x, flag in zip(given, learned, strict=True)]
        outputs = call.run(op, inputs)
        tensors = [y for y in outputs if isinstance(y, tn.Tensor)]
        wanted = [x for x in inputs if x.requires_grad]
        total = sum((y * y.detach().cos()).sum() for y in tensors if y.requires_grad)
        found = tn.autograd.grad(total, wanted, allow_unused=True) if tn.is_tensor(total) else ()
        results = [y.detach() if isinstance(y, tn.Tensor) else y for y in outputs]
        return results + [gradient for gradient in found if gradient is not None]

    return function


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLE)
def test_a_replay_gives_what_the_op_does(main_device, name):
    for case in [case for case in TABLE[name][1] if not case.error]:
        first, second = Call(name, case, dtype=np.float32), Call(name, case, dtype=np.float32)
        second.draw(case)
        eager = with_gradients(first)
        compiled = tn.compile(eager)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(3):  # on the same values, so that nothing gives a stale one away
                compiled(*map(tn.tensor, first.arrays))
        if compiled.tape is None:
            (reason,) = [str(x.message) for x in caught if str(x.message).startswith("compile")]
            is_indexed = name in ("getitem", "index_put") and "reads a tensor's values" in reason
            assert name in EAGER or is_indexed or "shape depends on values" in reason, case
        results = []
        for function in (compiled, eager):
            tn.manual_seed(1)
            results.append(function(*map(tn.tensor, second.arrays)))
        assert_close(*results, np.float32)
