"""Indexing by PyTorch's rules, writes at indices, and views that the op table cannot show."""

import warnings

import numpy as np
import pytest
from growth import peak_bytes
from op_calls import assert_close, gradients, mapped, values

import tinynet as tn
from tinynet.autograd import grad, gradcheck
from tinynet.ops.places import set_pytorch_indexing

S = np.s_
BYTES = np.array([1, 0, 2], np.uint8)
DIFFERING = [
    S[0, :, [1, 2]],
    S[[0, 1], :, 2],
    S[:, 1, :, [[0], [1]]],
    S[0, :, [1, 2], None, [0, 1]],
    S[:, 0, ..., np.array([True, False])],
    S[:, BYTES],
    S[1, np.array(1, np.uint8)],
    [[0, 1], [2, 0]],
    [S[:], [2, 0]],
    [0, None, ...],
    [np.array([1, 0]), np.array(2)],
    [[0, 1]] * 32,
]


@pytest.fixture
def as_pytorch():
    set_pytorch_indexing(True)
    yield
    set_pytorch_indexing(False)


@pytest.mark.parametrize("index", DIFFERING, ids=range(len(DIFFERING)))
def test_with_the_switch_indexing_is_as_in_pytorch(main_device, as_pytorch, index):
    torch = pytest.importorskip("torch")

    def results(library):
        x = library.tensor(np.arange(48.0).reshape(2, 3, 4, 2), requires_grad=True)
        place, written = mapped(library.tensor, index, np.ndarray), x.clone()
        written[place] = -x.detach()[place]
        return [x[place], written, *gradients([x[place], written], [x], library)]

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ours = results(tn)
        warnings.simplefilter("ignore")
        assert_close(ours, results(torch))


def test_with_the_switch_a_negative_step_raises(as_pytorch):
    with pytest.raises(ValueError, match="step must be positive"):
        tn.ones(3)[::-1]


def test_without_it_indexing_is_as_in_numpy():
    x = tn.zeros(2, 3, 4)
    assert x[[[0, 1], [1, 0]]].shape == (2, 2, 3, 4)
    with pytest.warns(UserWarning, match="as in NumPy"):
        assert x[0, :, [1, 2]].shape == (2, 3)


@pytest.mark.parametrize("index", [S[:, [1, 1, 0]], S[1:, [[2], [2]], [0, 1, 0]], S[[0, 0], :, 1]])
@pytest.mark.filterwarnings("ignore:an integer and an index")
def test_only_the_last_writer_gets_the_gradient(main_device, index):
    def assigned(source):
        x = tn.zeros(3, 3, 2, dtype=source.dtype)
        x[index] = source
        return x

    source = tn.randn(np.zeros((3, 3, 2))[index].shape, requires_grad=True)
    assert gradcheck(assigned, [source])


def test_a_scattered_product_has_derivatives_at_zeros(main_device):
    groups = tn.tensor([0, 0, 1, 1, 1, 2, 2, 2])
    inputs = [tn.tensor(x, requires_grad=True) for x in ([2.0, 3, 0], [0.0, 2, 0, 0, 3, 1, 2, 3])]
    assert gradcheck(lambda x, src: x.scatter_reduce(0, groups, src, "prod"), inputs, order=2)


def test_scattered_extremes_keep_nan_and_share_ties(device):
    src = tn.tensor([1.0, 1.0, np.nan, 5.0], requires_grad=True)
    best = tn.zeros(2).scatter_reduce(0, tn.tensor([0, 0, 1, 1]), src, "amax", include_self=False)
    assert_close([best, *grad(best[0], src)], [np.array([1, np.nan]), np.array([0.5, 0.5, 0, 0])])


def test_adding_in_place_costs_only_the_rows_that_it_touches():
    table, rows = tn.zeros(1000, 1000), tn.tensor([3, 3])
    assert peak_bytes(lambda: table.index_add_(0, rows, tn.ones(2, 1000))) < table.numel()
    assert table.sum() == table[3].sum() == 2000


def test_a_refused_write_changes_nothing(main_device):
    x = tn.zeros(3)
    for name in ("index_add_", "index_copy_", "scatter_add_", "scatter_"):
        with pytest.raises(IndexError, match=f"^{name}: index 3 is out of range"):
            getattr(x, name)(0, tn.tensor([0, 3]), tn.ones(2))
    assert not x.any()


VIEWS = {
    "diagonal": lambda x: x.diagonal(1),
    "unfold": lambda x: x.unfold(1, 2, 2),
    "as_strided": lambda x: x.as_strided((2, 2), (5, 2)),
    "strided transpose": lambda x: x.T.as_strided((2, 2), (1, 4)),
    "narrow": lambda x: x.narrow(1, 1, 2).mT,
    "chunk": lambda x: x.chunk(2, 1)[1],
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_write_to_a_view_reaches_its_base_and_the_gradient(main_device, name):
    def results(library, view):
        x = library.tensor(np.arange(12.0).reshape(3, 4), requires_grad=True)
        y = x * 1
        earlier = view(y)
        view(y).mul_(view(x))
        return [y, earlier, *gradients([y, earlier], [x], library)]

    positions = values(VIEWS[name](tn.arange(12).reshape(3, 4)))
    wanted = np.arange(12.0)
    wanted[positions] **= 2
    found = results(tn, VIEWS[name])
    assert_close(found[:2], [wanted.reshape(3, 4), wanted[positions]])
    if name != "chunk":  # PyTorch refuses to write to those
        assert_close(found, results(pytest.importorskip("torch"), VIEWS[name]))


def test_overlapping_windows_add_their_gradients_and_cannot_be_written_to():
    x = tn.zeros(4, requires_grad=True)
    for windows in (x.unfold(0, 2, 1), x.as_strided((3, 2), (1, 1))):
        assert grad(windows.sum(), x)[0].tolist() == [1, 2, 2, 1]
        with pytest.raises(RuntimeError, match="read-only"):
            windows.detach().add_(1)


def test_a_change_of_shape_in_place_keeps_the_graph_and_earlier_views(main_device):
    torch = pytest.importorskip("torch")

    def results(library):
        x = library.tensor(np.arange(9.0).reshape(3, 3), requires_grad=True)
        y = x * 2
        row = y[0]
        assert y.t_().unsqueeze_(0).transpose_(0, 2).squeeze_() is y
        y.t_()[0].mul_(x[1])
        return [y, row, *gradients([y, row], [x], library)]

    assert_close(results(tn), results(torch))


def test_a_change_of_shape_in_place_never_gives_a_wrong_gradient():
    x, factor = tn.ones(2, 2, requires_grad=True), tn.arange(4.0).reshape(2, 2)
    total = (x * factor).sum()
    factor.t_()
    with pytest.raises(RuntimeError, match="overwritten"):
        total.backward()
    with pytest.raises(RuntimeError, match="^unsqueeze_: a leaf"):
        x.unsqueeze_(0)


def test_a_view_as_another_type_shares_the_bytes(main_device):
    x = tn.ones(2)
    x.view(tn.int32).sub_(1 << 23)
    assert x.tolist() == [0.5, 0.5]
    assert x.view(tn.uint8).shape == (8,)


def test_an_empty_tensor_in_cat_gets_an_empty_gradient(main_device):
    parts = [tn.zeros(0, requires_grad=True), tn.ones(2, 3, requires_grad=True)]
    assert [g.shape for g in grad(tn.cat(parts, 1).sum(), parts)] == [(0,), (2, 3)]


def test_lists_of_positions_and_ranges(main_device):
    assert_close([tn.tril_indices(3, 4, 1)], [np.array(np.tril_indices(3, 1, 4))])
    assert_close([tn.triu_indices(4, 3, -1)], [np.array(np.triu_indices(4, -1, 3))])
    assert_close([tn.logspace(-2, 3, 7, 2, dtype=tn.float64)], [np.logspace(-2, 3, 7, base=2)])
    with pytest.raises(TypeError, match="whole exponents"):
        tn.logspace(0, 1.5, 2, dtype=tn.int64)
    with pytest.raises(ValueError, match="^broadcast_shapes: "):
        tn.broadcast_shapes((2,), (3,))
