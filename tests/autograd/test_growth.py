"""Ten times the steps must cost about ten times the work."""

import pytest
from growth import bytes_written, peak_bytes, python_calls

import tinynet as tn
from tinynet.autograd import grad

PIECES = {
    "unbind": lambda x: x.unbind(1),
    "split": lambda x: x.split(1, 1),
    "chunk": lambda x: x.chunk(x.shape[1], 1),
    "rows": lambda x: list(x.transpose(0, 1)),
    "columns": lambda x: [x[:, t] for t in range(x.shape[1])],
    "windows": lambda x: [x[:, t : t + 3] for t in range(x.shape[1])],
}


def total_of(pieces):
    return sum(piece.sin().sum() for piece in pieces)


@pytest.mark.parametrize("measure", [bytes_written, python_calls])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("pieces", PIECES)
def test_backward_through_slices_is_linear(pieces, order, measure):
    def cost(steps):
        x = tn.randn(4, steps, 8, requires_grad=True)

        def run():
            (found,) = grad(total_of(PIECES[pieces](x * 1)), x, create_graph=order == 2)
            if order == 2:
                found.square().sum().backward()

        run()  # which fills the caches of plans
        return measure(run)

    assert cost(200) < 11 * cost(20)


def test_overlapping_slices_do_not_pile_up_in_memory():
    def peak(steps):
        x = tn.randn(steps, 256, requires_grad=True)
        total = sum((x[:t] * 2).sum() for t in range(steps))
        return peak_bytes(total.backward)

    assert peak(200) < 12 * peak(20)
