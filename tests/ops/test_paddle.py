"""PaddlePaddle's matrix ops: values and gradients against NumPy, and finite differences."""

import itertools
import tracemalloc

import numpy as np
import pytest
from batch_norm_reference import close, host, leaf

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn

slow = pytest.mark.slow


def uniform(*shapes):
    random = np.random.default_rng(0)
    return [random.random(shape, np.float32) - np.float32(0.5) for shape in shapes]


def check(function, inputs, dy, expected, gradients):
    """`function` gives `expected`, and sends `gradients` back from `dy`."""
    leaves = [leaf(values) for values in inputs]
    y = function(*leaves)
    y.backward(tn.tensor(dy))
    assert y.dtype == tn.float32
    for found, exact in zip([y, *(x.grad for x in leaves)], [expected, *gradients], strict=True):
        close(found, exact, 1e-6 * max(np.abs(exact).max(initial=0), 1))


def shrunk(full_size, *sizes):
    return sizes if full_size else tuple(min(size, 64) for size in sizes)


def bilinear(x, **options):
    return F.interpolate(x, mode="bilinear", coordinates="asymmetric", **options)


def resizing_matrix(before, after):
    matrix = np.zeros((after, before))
    for i in range(after):
        low, rest = divmod(i * before, after)
        matrix[i, low] += 1 - rest / after
        matrix[i, min(low + 1, before - 1)] += rest / after
    return matrix


@pytest.mark.parametrize("height, width", [(14, 16), (14, 30), (28, 16), (28, 30)])
def test_bilinear(main_device, full_size, height, width):
    rows, columns = resizing_matrix(height, 2 * height), resizing_matrix(width, 2 * width)
    for n, c in itertools.product([5, 10], [8, 16]) if full_size else [(1, 2)]:
        x, dy = uniform((n, c, height, width), (n, c, 2 * height, 2 * width))
        y, dx = rows @ x @ columns.T, rows.T @ dy @ columns
        check(lambda x: bilinear(x, scale_factor=2), [x], dy, y, [dx])


def test_bilinear_has_no_half_pixel_shift_and_repeats_the_last_index(device):
    x = tn.tensor([[[[0.0, 2, 6]]]])
    assert bilinear(x, size=(1, 6)).flatten().tolist() == [0, 1, 2, 4, 6, 6]
    x, dy = uniform((1, 2, 5, 7), (1, 2, 8, 3))
    rows, columns = resizing_matrix(5, 8), resizing_matrix(7, 3)
    y, dx = rows @ x @ columns.T, rows.T @ dy @ columns
    check(lambda x: bilinear(x, size=(8, 3)), [x], dy, y, [dx])


@pytest.mark.parametrize("height", [1, 3, 11, 73, 330])
@pytest.mark.parametrize("width", [1, 32, 100, 1000, 3210])
def test_add_bias_and_add_dot_mul(main_device, full_size, height, width):
    height, width = shrunk(full_size, height, width)
    a, b, dy, row = uniform(*[(height, width)] * 3, width)
    total = dy.sum(0, np.float64)
    check(lambda a, r: a.clone().add_(r, alpha=1.5), [a, row], dy, a + 1.5 * row, [dy, 1.5 * total])
    gradients = [dy, dy * row, (dy * b).sum(0, np.float64)]
    check(lambda a, b, r: a.clone().addcmul_(b, r), [a, b, row], dy, a + b * row, gradients)


def add_into(wide, narrow, part):
    wide = wide.clone()
    wide[:, part] += narrow
    return wide


def assign_into(wide, narrow, part):
    wide = wide.clone()
    wide[:, part] = narrow
    return wide


def add_from(wide, narrow, part):
    narrow = narrow.clone()
    narrow += wide[:, part]
    return narrow


def assign_from(wide, narrow, part):
    narrow = narrow.clone()
    narrow[:] = wide[:, part]
    return narrow


@pytest.mark.parametrize("height", [1, 11, 200])
@pytest.mark.parametrize(
    "total, offset, width", [(1, 0, 1), (32, 5, 17), (1000, 488, 512), (1000, 0, 1000)]
)
def test_at_offset(main_device, full_size, height, total, offset, width):
    height, part = height if full_size else min(height, 3), slice(offset, offset + width)
    wide, dy, narrow = uniform((height, total), (height, total), (height, width))
    inside = np.pad(np.ones(width, bool), (offset, total - offset - width))
    placed, cut = np.pad(narrow, [(0, 0), (offset, total - offset - width)]), dy[:, part]
    for function, upstream, expected, gradients in [
        (add_into, dy, wide + placed, [dy, cut]),
        (assign_into, dy, np.where(inside, placed, wide), [dy * ~inside, cut]),
        (add_from, cut, narrow + wide[:, part], [dy * inside, cut]),
        (assign_from, cut, wide[:, part], [dy * inside, 0 * cut]),
    ]:
        check(lambda a, b, f=function: f(a, b, part), [wide, narrow], upstream, expected, gradients)


@pytest.mark.parametrize("count", [1, 100, 80_000])
@pytest.mark.parametrize("rows, width", [(10, 20), (100, 50)])
def test_select_rows(main_device, full_size, count, rows, width):
    (count,) = shrunk(full_size, count)
    ids = np.random.default_rng(1).integers(-1, rows, count)
    table, dy = uniform((rows, width), (count, width))
    dy = np.rint(dy * 256) / 256  # so that float32 adds thousands of them exactly, in any order
    chosen = (ids[:, None] == np.arange(rows)).astype(np.float64)

    def select(table):
        return F.embedding(tn.tensor(ids), table, skip_index=-1)

    check(select, [table], dy, chosen @ table, [chosen.T @ dy])


def test_a_skipped_id_reads_nothing_and_other_bad_ids_raise(device):
    table = leaf(np.array([[np.nan, np.inf], [1, 2], [np.nan, np.inf]]))
    y = F.embedding(tn.tensor([-1, 1]), table, skip_index=-1)
    y.backward(tn.tensor(np.array([[np.nan, 5], [3, 4]])))
    assert y.tolist() == [[0, 0], [1, 2]]
    assert table.grad.tolist() == [[0, 0], [3, 4], [0, 0]]
    for bad in (-2, 3):
        with pytest.raises(IndexError, match=f"{bad} is out of range"):
            F.embedding(tn.tensor([0, bad]), table, skip_index=-1).tolist()
    for bad in (-1, 3):
        with pytest.raises(IndexError, match=f"{bad} is out of range"):
            tn.index_select(table, 0, tn.tensor([0, bad])).tolist()


def test_copy_by_row_index(main_device, full_size):
    count, rows, width = (1000, 1200, 1024) if full_size else (20, 24, 33)
    ids = np.random.default_rng(1).integers(0, rows, count)
    b, dy = uniform((rows, width), (count, width))
    db = np.zeros(b.shape)
    np.add.at(db, ids, dy)
    check(lambda b: tn.index_select(b, 0, tn.tensor(ids)), [b], dy, b[ids], [db])


@pytest.mark.parametrize("height, width", [(1, 4), (10, 40), (100, 100)])
@pytest.mark.parametrize("slopes", [1, 2, 4])
def test_param_relu(main_device, height, width, slopes):
    x, dy, w = uniform((height, width), (height, width), slopes)
    x[0, 0] = 0  # takes the slope
    factor = np.where(x > 0, 1, w[np.arange(width) // (width // slopes)])
    dw = (dy * np.minimum(x, 0)).reshape(height, slopes, -1).sum((0, 2), np.float64)
    check(F.prelu, [x, w], dy, x * factor, [dy * factor, dw])
    layer = nn.PReLU(slopes)
    layer.weight.data = tn.tensor(w)
    close(layer(tn.tensor(x)), x * factor, 1e-7)


@pytest.mark.parametrize("height, width", [(1, 16), (100, 1600), (520, 3200)])
@pytest.mark.parametrize("biases", [8, 16])
def test_shared_bias(main_device, full_size, height, width, biases):
    height, width = shrunk(full_size, height, width)
    x, dy, b = uniform((height, width), (height, width), biases)
    y = x + 0.5 * b[np.arange(width) // (width // biases)]
    db = 0.5 * dy.reshape(height, biases, -1).sum((0, 2), np.float64)
    check(lambda x, b: F.add_shared_bias(x, b, scale=0.5), [x, b], dy, y, [dy, db])


@pytest.mark.parametrize("function", [F.prelu, F.add_shared_bias])
def test_shared_values_must_divide_the_width(function):
    with pytest.raises(ValueError, match=rf"{function.__name__}: .* divides axis 1"):
        function(tn.zeros(2, 10), tn.zeros(4))


def random_labels(rows, classes):
    random = np.random.default_rng(1)
    return [random.integers(0, classes, random.integers(0, 6)).tolist() for _ in range(rows)]


def as_csr(labels, classes):
    """With any repeated id left in as a second entry."""
    sparse = pytest.importorskip("scipy.sparse")
    ids, starts = np.array(sum(labels, []), int), np.cumsum([0, *map(len, labels)])
    return sparse.csr_matrix((np.ones(len(ids)), ids, starts), (len(labels), classes))


def dense_loss(p, labels):
    """Each row's loss, and its gradient for p."""
    p, t = p.astype(np.float64), np.zeros(p.shape)
    for row, ids in enumerate(labels):
        t[row, ids] = 1
    return -(t * np.log(p) + (1 - t) * np.log1p(-p)).sum(1), (p - t) / (p * (1 - p))


@pytest.mark.parametrize("rows, classes", [(1, 1), (100, 100), (700, 1000), (2, 300_000)])
@pytest.mark.parametrize("form", ["lists", "csr"])
def test_multilabel_cross_entropy(main_device, full_size, rows, classes, form):
    rows, classes = shrunk(full_size, rows, classes)
    lists = random_labels(rows, classes)
    labels = lists if form == "lists" else as_csr(lists, classes)
    logits, dy = uniform((rows, classes), rows)
    exact = 1 / (1 + np.exp(-4 * logits.astype(np.float64)))
    p = exact.astype(np.float32)
    losses, dp = dense_loss(p, lists)
    loss = F.multilabel_cross_entropy
    check(lambda p: loss(p, labels, reduction="none"), [p], dy, losses, [dy[:, None] * dp])
    check(lambda p: loss(p, labels, reduction="sum"), [p], 1.0, losses.sum(), [dp])
    dlogits = dp * exact * (1 - exact) / rows
    check(lambda x: loss(x, labels, from_logits=True), [4 * logits], 1.0, losses.mean(), [dlogits])


def test_multilabel_cross_entropy_at_the_extremes(device):
    logits = leaf(np.array([[np.inf, -np.inf, 1000, -1000]], np.float32))
    loss = F.multilabel_cross_entropy(logits, [[0, 3]], from_logits=True)
    loss.backward()
    assert loss.item() == 2000 and logits.grad.tolist() == [[0, 0, 1, -1]]
    p = leaf(np.array([[1, 0, 1, 0]], np.float32))
    loss = F.multilabel_cross_entropy(p, [[0, 3]])
    loss.backward()
    assert loss.item() == 200
    close(p.grad, [[-1, 1, 1e12, -1e12]], 0, rtol=1e-6)


@pytest.mark.parametrize("shape", [(0, 3), (2, 0)])
@pytest.mark.parametrize("create_graph", [False, True])
def test_multilabel_cross_entropy_of_nothing(device, shape, create_graph):
    p = tn.zeros(shape, requires_grad=True)
    loss = F.multilabel_cross_entropy(p, [[]] * shape[0], reduction="sum")
    loss.backward(create_graph=create_graph)
    assert loss.item() == 0 and p.grad.shape == shape


def test_labels_as_users_bring_them(device):
    p, lists = tn.rand(2, 4), [[0, 3], [2, 2]]
    matrix = as_csr([[0, 1, 3], [2, 2]], 4)
    matrix.data[1] = 0  # a stored zero is no label
    expected = F.multilabel_cross_entropy(p, [[0, 3], [2]]).item()
    forms = [lists, [{0, 3}, (2,)], np.array(lists), tn.tensor(lists), list(tn.tensor(lists))]
    for labels in [*forms, matrix, matrix.tocsc(), matrix.astype(bool)]:
        assert F.multilabel_cross_entropy(p, labels).item() == expected


@pytest.mark.parametrize(
    "labels, error, message",
    [
        (lambda: [[0], [3]], IndexError, "3 is out of range"),
        (lambda: [[-1], []], IndexError, "-1 is out of range"),
        (lambda: [[0]], ValueError, "2 rows, but has 1"),
        (lambda: [0, 1], TypeError, "list of integer class ids"),
        (lambda: [[0.5], []], TypeError, "list of integer class ids"),
        (lambda: np.eye(2, 3, dtype=int), ValueError, "dense targets"),
        (lambda: as_csr([[0], [1]], 4), ValueError, "the input's shape"),
        (lambda: as_csr([[0], [1]], 3) / 2, ValueError, "holds 0.5"),
    ],
)
def test_bad_labels(labels, error, message):
    with pytest.raises(error, match=f"multilabel_cross_entropy: .*{message}"):
        F.multilabel_cross_entropy(tn.rand(2, 3), labels())


def test_logits_are_not_taken_for_probabilities(device):
    with pytest.raises(ValueError, match="-2.0 is out of range"):
        F.multilabel_cross_entropy(tn.tensor([[0.5, -2.0]]), [[0]]).item()


@pytest.mark.parametrize("size", [4000, pytest.param(10_000, marks=slow)])
@pytest.mark.parametrize("from_logits", [False, True])
def test_sparse_labels_need_only_the_input_and_its_gradient(size, from_logits):
    lists = random_labels(size, size)
    labels = as_csr(lists, size)
    values = np.random.default_rng(0).random((size, size), np.float32)
    x = tn.from_numpy(values.clip(0.01, 0.99, out=values)).requires_grad_()
    tracemalloc.start()
    try:
        loss = F.multilabel_cross_entropy(x, labels, from_logits, reduction="none")
        loss.sum().backward()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert values.nbytes <= peak <= 1.1 * values.nbytes  # the gradient, and a tenth of it
    p = 1 / (1 + np.exp(-values[-3:].astype(np.float64))) if from_logits else values[-3:]
    losses, dp = dense_loss(p, lists[-3:])
    close(loss[-3:], losses, 0, rtol=1e-6)
    close(x.grad[-3:], dp * p * (1 - p) if from_logits else dp, 0, rtol=1e-5)


@slow
def test_multilabel_cross_entropy_at_full_size(main_device, full_size):
    (size,) = shrunk(full_size, 10_000)
    lists, p = random_labels(size, size), tn.rand(size, size).clamp_(0.01, 0.99).requires_grad_()
    loss = F.multilabel_cross_entropy(p, as_csr(lists, size), reduction="none")
    loss.sum().backward()
    losses, dp = dense_loss(host(p[::37]), lists[::37])
    close(loss[::37], losses, 0, rtol=1e-6)
    close(p.grad[::37], dp, 0, rtol=1e-5)


LABELS, PART = [[0, 2, 2], [], [3]], slice(1, 3)
DIFFERENTIABLE = {
    "bilinear": (lambda x: bilinear(x, scale_factor=2), [(1, 2, 2, 3)]),
    "add_bias": (lambda a, b: a.clone().add_(b, alpha=0.5), [(3, 4), (4,)]),
    "add_dot_mul": (lambda a, b, c: a.clone().addcmul_(b, c), [(2, 3), (2, 3), (3,)]),
    "add_into": (lambda a, b: add_into(a, b, PART), [(2, 4), (2, 2)]),
    "assign_into": (lambda a, b: assign_into(a, b, PART), [(2, 4), (2, 2)]),
    "add_from": (lambda a, b: add_from(a, b, PART), [(2, 4), (2, 2)]),
    "assign_from": (lambda a, b: assign_from(a, b, PART), [(2, 4), (2, 2)]),
    "select_rows": (lambda t: F.embedding(tn.tensor([2, -1, 2, 0]), t, skip_index=-1), [(3, 2)]),
    "copy_by_row_index": (lambda b: tn.index_select(b, 0, tn.tensor([2, 0, 2])), [(3, 2)]),
    "param_relu": (F.prelu, [(3, 4), (2,)]),
    "shared_bias": (lambda x, b: F.add_shared_bias(x, b, 0.5), [(3, 4), (2,)]),
    "multilabel": (lambda x: F.multilabel_cross_entropy(x.sigmoid(), LABELS), [(3, 4)]),
    "multilabel_logits": (lambda x: F.multilabel_cross_entropy(x, LABELS, True, "none"), [(3, 4)]),
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_finite_differences(device, full_size, name):
    function, shapes = DIFFERENTIABLE[name]
    inputs = [tn.randn(shape) for shape in shapes]
    assert tn.autograd.gradcheck(function, inputs, order=2 if full_size else 1)
