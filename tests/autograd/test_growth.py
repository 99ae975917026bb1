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


LOOKUPS = {
    "embedding": lambda table, ids: tn.functional.embedding(ids, table),
    "rows": lambda table, ids: table[ids],
    "index_select": lambda table, ids: table.index_select(0, ids),
    "gather": lambda table, ids: table.gather(0, ids[:, None]),
    "elements": lambda table, ids: table[ids, ids],
    "write": lambda table, ids: table.__setitem__(ids, 0),
    "scatter": lambda table, ids: table.scatter_(0, ids[:, None], 1),
}


@pytest.mark.parametrize("layout", [lambda x: x.T, lambda x: x.T.clone()[::2, 1:]])
@pytest.mark.parametrize("lookup", LOOKUPS)
def test_a_few_rows_cost_the_same_in_a_larger_table(kernels, lookup, layout):
    def cost(rows):
        table, ids = layout(tn.ones(16, rows)), tn.tensor([3, 0, 7])
        LOOKUPS[lookup](table, ids)
        return [f(lambda: LOOKUPS[lookup](table, ids)) for f in (peak_bytes, bytes_read_or_made)]

    def bytes_read_or_made(work):
        return 0 if lookup in ("write", "scatter") else bytes_written(work)  # they return the table

    small, large = cost(2000), cost(20000)
    assert large[0] < 1.5 * small[0] and large[1] == small[1]
