"""Make a pair of PyCUDA kernels into a differentiable op: softsign, x / (1 + |x|).

It needs a GPU, PyCUDA and nvcc.
"""

import argparse

import numpy as np

import tinynet as tn
from tinynet.gpuarray import from_gpuarray, to_gpuarray

SOURCE = """
__global__ void forward(const double* x, double* y, long long count) {
  const long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = x[i] / (1 + fabs(x[i]));
}

__global__ void backward(const double* x, const double* dy, double* dx, long long count) {
  const long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) dx[i] = dy[i] / ((1 + fabs(x[i])) * (1 + fabs(x[i])));
}
"""


def launch(kernel, *inputs):
    """A kernel sees only addresses, so its arrays must be dense and of the type it declares."""
    arrays = [to_gpuarray(x.detach().double().contiguous()) for x in inputs]
    result = to_gpuarray(tn.empty(inputs[0].shape, dtype=tn.float64, device=inputs[0].device))
    blocks = result.size // 256 + 1
    kernel(*arrays, result, np.int64(result.size), block=(256, 1, 1), grid=(blocks, 1))
    return from_gpuarray(result).to(inputs[0].dtype)


class Softsign(tn.autograd.Function):
    @staticmethod
    def forward(ctx, x, module):
        ctx.save_for_backward(x)
        ctx.module = module
        return launch(module.get_function("forward"), x)

    @staticmethod
    def backward(ctx, grad):
        return launch(ctx.module.get_function("backward"), *ctx.saved_tensors, grad), None


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    import pycuda.autoprimaryctx  # noqa: F401 - puts PyCUDA in the context that CuPy uses
    from pycuda.compiler import SourceModule

    module = SourceModule(SOURCE)
    x = tn.tensor([-3.0, 0.0, 1.0], device="cuda", requires_grad=True)
    y = Softsign.apply(x, module)
    y.sum().backward()
    print("softsign:", y.tolist())
    print("gradient:", x.grad.tolist())
    point = tn.randn(4, 5, dtype=tn.float64, device="cuda", requires_grad=True)
    agrees = tn.autograd.gradcheck(lambda x: Softsign.apply(x.T, module), [point])
    print("agrees with finite differences:", agrees)


if __name__ == "__main__":
    main()
