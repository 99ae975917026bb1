"""What nGraph asks of BatchNorm: known values in inference, in float32 and float64."""

import numpy as np
import pytest
from batch_norm_reference import close

import tinynet as tn
from tinynet import functional as F

pytestmark = pytest.mark.parametrize("dtype", [tn.float32, tn.float64])

IMAGES = np.reshape(
    [0.54881352, 0.71518934, 0.60276335, 0.54488319, 0.42365479, 0.64589411, 0.4375872, 0.89177299],
    (2, 2, 2, 1),
)


def infer(dtype, eps, x=(1, 2, 3), mean=(0, 0, 0), var=None, weight=(1, 1, 1), bias=(0, 0, 0)):
    """The result for the two rows x and -x."""
    arguments = ([x, [-value for value in x]], mean, var or [1 - eps] * 3, weight, bias)
    y = F.batch_norm(*(tn.tensor(values, dtype=dtype) for values in arguments), eps=eps)
    assert y.dtype == dtype
    return y.tolist()


@pytest.mark.parametrize("eps", [0.0, 0.25])
def test_weight_bias_and_mean(device, dtype, eps):
    assert infer(dtype, eps, weight=[2, 3, 4]) == [[2, 6, 12], [-2, -6, -12]]
    assert infer(dtype, eps, bias=[2, -2, 3]) == [[3, 0, 6], [1, -4, 0]]
    assert infer(dtype, eps, mean=[-2, 2, -3]) == [[3, 0, 6], [1, -4, 0]]


def test_variance(device, dtype):
    assert infer(dtype, 0.0, var=[0.25, 0.0625, 4]) == [[2, 8, 1.5], [-2, -8, -1.5]]
    found = infer(dtype, 0.25, x=[3, 5, 1], var=[2, 6, 0])
    close(tn.tensor(found, dtype=dtype), [[2, 2, 2], [-2, -2, -2]], 0, rtol=np.finfo(dtype).eps)


def test_images(device, dtype):
    arguments = (IMAGES, [0.583388, 0.619252], [0.0119972, 0.0282681], [1, 1], [0, 0])
    y = F.batch_norm(*(tn.tensor(values, dtype=dtype) for values in arguments), eps=1e-3)
    expected = [-0.30327, 1.1561, -0.0963782, -0.434702, -1.4011, 0.548275, -1.06187, 1.59295]
    close(y.flatten(), expected, 1e-4, rtol=1e-3)


@pytest.mark.parametrize("tracked", [False, True])
def test_one_tensor_as_every_parameter(device, dtype, tracked):
    same = tn.ones(2, dtype=dtype, requires_grad=tracked)
    y = F.batch_norm(tn.tensor(IMAGES, dtype=dtype), same, same, same, same, eps=1e-3)
    expected = [
        0.54903894, 0.71533161, 0.60296183, 0.54511058, 0.42394274, 0.64607101, 0.43786817,
        0.89182704,
    ]  # fmt: skip
    assert y.dtype == dtype
    close(y.flatten(), expected, 1e-4, rtol=1e-3)


def test_finite_differences(device, dtype):
    x, same = tn.tensor(IMAGES, dtype=dtype), tn.tensor([0.7, 1.6], dtype=dtype)
    mean, var = tn.randn(2, dtype=dtype), tn.rand(2, dtype=dtype) + 0.5
    assert tn.autograd.gradcheck(lambda x, p: F.batch_norm(x, p, p, p, p), [x, same], order=2)
    assert tn.autograd.gradcheck(lambda x, p: F.batch_norm(x, mean, var, p, p), [x, same], order=2)
