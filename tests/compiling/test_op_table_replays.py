"""Every row of the op table through tn.compile: a replay on new values gives the eager result."""

import warnings

import numpy as np
import pytest
from op_calls import Call, assert_close, public
from op_table import TABLE

import tinynet as tn

# These read values in Python, for a shape or for a check, and so may stay eager.
READS_VALUES = set()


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


@pytest.mark.parametrize("name", TABLE)
def test_a_replay_gives_what_the_op_does(name):
    for case in [case for case in TABLE[name][1] if not case.error]:
        first, second = Call(name, case, dtype=np.float32), Call(name, case, dtype=np.float32)
        second.draw(case)
        eager = with_gradients(first)
        compiled = tn.compile(eager)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(3):  # on the same values, so that nothing gives a stale one away
                compiled(*map(tn.tensor, first.arrays))
        assert compiled.tape or name in READS_VALUES, [str(x.message) for x in caught]
        results = []
        for function in (compiled, eager):
            tn.manual_seed(1)
            results.append(function(*map(tn.tensor, second.arrays)))
        assert_close(*results, np.float32)
