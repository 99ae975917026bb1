"""What the op table cannot say of linear algebra: special matrices, large ones, and faults."""

import numpy as np
import pytest
from op_calls import assert_close, gradients, values

import tinynet as tn
from tinynet import linalg
from tinynet.autograd import grad, gradcheck


def drawn(*shape, library=tn):
    return library.tensor(np.random.default_rng(0).normal(size=shape), requires_grad=True)


def definite(x):
    return x @ x.mT + tn.eye(x.shape[-1], dtype=x.dtype)


# Each is a function of any matrix, and does not hang on the signs of vectors.
THROUGH_SPECIAL_MATRICES = {
    "cholesky": lambda x: linalg.cholesky(definite(x)),
    "cholesky_solve": lambda x: tn.cholesky_solve(x, linalg.cholesky(definite(x), True), True),
    "cholesky_inverse": lambda x: linalg.cholesky(definite(x)).cholesky_inverse(),
    "eigh": lambda x: [part**2 for part in linalg.eigh(x + x.mT, "U")],
    "eigvalsh": lambda x: linalg.eigvalsh(x + x.mT),
    "logdet": lambda x: definite(x).logdet(),
    "matrix_exp": lambda x: (x * tn.tensor([[[3.0]], [[0.01]]])).matrix_exp(),
    "pinv of low rank": lambda x: linalg.pinv(x[..., :2] @ x[..., :2, :], rtol=1e-9),
    "lstsq": lambda x: linalg.lstsq(x[..., :2], x[..., 2:], driver="gels")[:2],
}


@pytest.mark.parametrize("name", THROUGH_SPECIAL_MATRICES)
def test_gradients_through_special_matrices(main_device, name):
    assert gradcheck(THROUGH_SPECIAL_MATRICES[name], [drawn(2, 3, 3)], order=2)


@pytest.mark.parametrize("shape", [(4, 2), (2, 2, 4), (3, 3)])
def test_decompositions_have_the_gradients_of_pytorch(main_device, shape):
    torch = pytest.importorskip("torch")

    def found(library):
        x = drawn(*shape, library=library)
        parts = [*library.svd(x), *library.linalg.eigh(x @ x.mT if shape[-1] > 2 else x.mT @ x)]
        squares = [part**2 for part in parts]
        return squares + gradients(squares, [x], library)

    assert_close(found(tn), found(torch))


def test_the_determinant_of_a_singular_matrix_has_its_cofactors_as_gradient(main_device):
    x = tn.tensor([[[1, 2], [2, 4]], [[0, 0], [0, 0]], [[1, 2], [3, 4]]], tn.float64)
    (found,) = grad(x.requires_grad_().det().sum(), x)
    assert_close([found], [np.array([[[4.0, -2], [-2, 1]], [[0, 0], [0, 0]], [[4, -3], [-2, 1]]])])


def test_equal_values_still_have_a_gradient(main_device):
    x = tn.eye(3, requires_grad=True)
    for function in (linalg.eigvalsh, linalg.svdvals):
        assert_close(grad(function(x).sum(), x), [np.eye(3)])


@pytest.mark.parametrize("upper", [False, True])
def test_a_large_triangle_is_solved_by_halves(main_device, upper):
    triangle = linalg.cholesky(definite(drawn(2, 101, 101)), upper)
    x = drawn(2, 101, 3)
    rubbish = tn.ones(101, 101).tril(-1) if upper else tn.ones(101, 101).triu(1)
    assert_close([linalg.solve_triangular(triangle + rubbish, triangle @ x, upper=upper)], [x])


def test_the_exponential_of_a_large_rotation(main_device):
    turned = linalg.matrix_exp(tn.tensor([[0, -100], [100, 0]], tn.float64))
    assert_close([turned], [np.array([[np.cos(100), -np.sin(100)], [np.sin(100), np.cos(100)]])])


def test_a_chain_is_multiplied_in_the_cheapest_order():
    tall = tn.ones(1, 1).expand(10**6, 1)  # its square would take 4 TB
    assert linalg.multi_dot([tall, tall.T, tall])[0].item() == 10**6


def test_faults_are_named(main_device):
    batch = tn.stack([tn.eye(2), tn.ones(2, 2)])
    with pytest.raises(linalg.LinAlgError, match="^solve: a matrix of the batch is singular"):
        linalg.solve(batch, tn.ones(2))
    with pytest.raises(RuntimeError, match="^cholesky: the matrix is not positive definite"):
        linalg.cholesky(batch[1])
    with pytest.raises(linalg.LinAlgError, match="^svdvals: the matrix holds NaN or infinity"):
        linalg.svdvals(batch[0] / 0)
    with pytest.raises(NotImplementedError, match="only in mode 'reduced'"):
        linalg.qr(drawn(3, 2), "complete").Q.sum().backward()
    assert batch.slogdet().logabsdet.tolist() == [0, -np.inf]


def test_the_ex_forms_report_a_fault_and_solve_the_rest(main_device):
    batch = tn.stack([tn.eye(3) * 4, tn.diag(tn.tensor([1.0, 0, 1]))])
    results = linalg.cholesky_ex(batch), linalg.inv_ex(batch), linalg.solve_ex(batch, tn.eye(3))
    assert [info.tolist() for _, info in results] == [[0, 2], [0, 1], [0, 1]]
    assert [x[0, 0, 0].item() for x, _ in results] == [2, 0.25, 0.25]
    with pytest.raises(linalg.LinAlgError):
        linalg.inv_ex(batch, check_errors=True)


def test_the_forms_that_only_choose_defaults(main_device):
    x = drawn(3, 3, 3)
    array = values(x)
    found = [linalg.norm(x), linalg.norm(x, 1, axis=1), linalg.norm(x[0], 1), linalg.diagonal(x)]
    wanted = [np.linalg.norm(array), abs(array).sum(1), abs(array[0]).sum(0).max()]
    assert_close(found, [*wanted, array.diagonal(0, 1, 2)])
    assert_close([linalg.cross(x, x.mT)], [np.cross(array, array.mT)])
    assert tn.qr(x[0, :, :2], some=False).Q.shape == (3, 3)
    assert not tn.svd(x, compute_uv=False).U.any()
    with pytest.raises(ValueError, match="one axis or two"):
        linalg.norm(x, 1)
