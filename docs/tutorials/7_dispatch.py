"""
7. CPU and CUDA: dispatch, and adding a kernel
==============================================

One model runs on plain NumPy, on tuned C++ or on a GPU. See who chooses, and write a kernel.
"""

# %%
# Devices
# -------
# A tensor lives on one device, and ops run where their inputs are. tinynet never copies behind your
# back: mixing devices raises an error that names both.
import inspect

import matplotlib.pyplot as plt
import numpy as np

import tinynet as tn
from tinynet import cpu, cuda, dispatch
from tinynet import layers as nn
from tinynet.autograd import gradcheck, op
from tinynet.core.checks import check_floats
from tinynet.core.devices import namespace
from tinynet.cpu import library
from tinynet.dispatch.backends import PORTABLE, backend, portable_kernel

tn.manual_seed(0)
device = "cuda" if tn.cuda.is_available() else "cpu"
model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU()).to(device)
y = model(tn.randn(4, 3, 10, 10).to(device))
print("this page was run on", y.device, "with arrays of", type(y.array))

# %%
# Primitives
# ----------
# Most ops need no kernel of their own. They are made of a few primitives, which work on arrays of
# any layout and on either device. The chief one is ``map``, which runs a formula in one pass, and
# ``reduce`` can put a formula in front of a sum.
a, b = np.float32([[1, -2], [3, -4]]), np.float32([10, 20])
print(dispatch.map("where(a > 0, a * b, 0)", a, b))
print(dispatch.reduce("sum", [1], a, b, formula="abs(a - b)"))

# %%
# The front function
# ------------------
# An op hands its arrays to a function in ``tinynet.dispatch``. That states the kernel's contract,
# checks it, and asks ``backend`` which version to call. Compiled kernels trust their arguments,
# so these checks are all that stands between a wrong shape and a crash.
print(inspect.getsource(dispatch.softmax))
print(inspect.getsource(backend))

# %%
# The choice depends on the arrays alone. Whatever the tuned kernels do not cover goes to the
# portable ones:
for array in (np.ones(4, np.float32), np.ones(4), np.ones(4, np.float16), np.ones(0, np.float32)):
    print(f"{array.dtype} of shape {array.shape}:", backend("softmax", array))

# %%
# The portable kernel
# -------------------
# It is written once, against ``xp``, which is NumPy or CuPy. So it runs on either device.
print(inspect.getsource(PORTABLE["softmax"]))

# %%
# It is also the oracle for the others. The C++ kernels are compiled for several instruction sets,
# and the best that the processor has is chosen at import. Here is each one that this machine can
# run, in float32, against the portable kernel in float64.
logits = np.random.default_rng(0).normal(0, 3, (200, 33)).astype(np.float32)
exact = PORTABLE["softmax"](logits.astype(np.float64), 1, False)
chosen = library.instruction_set
plt.figure(figsize=(7, 3.2), layout="constrained")
for name in library.available():
    library.use(name)
    errors = abs(dispatch.softmax(logits, 1) / exact - 1).ravel()
    plt.hist(errors, np.geomspace(1e-9, 1e-5, 40), histtype="step", label=name)
    print(f"{name:9} largest relative error {errors.max():.1e}")
library.use(chosen)
plt.xscale("log")
plt.xlabel("relative error of softmax in float32")
plt.ylabel("elements")
plt.legend()
plt.show()

# %%
# Adding a kernel
# ---------------
# Take a moving median of three, which no primitive gives in one pass. First write the portable
# kernel, which would go in ``tinynet/dispatch/``. The decorator makes it a table of versions.


@portable_kernel
def _middle_of_three(x):
    xp = namespace(x)
    windows = xp.stack([x[:-2], x[1:-1], x[2:]])
    return windows.argsort(0)[1] + xp.arange(len(x) - 2)


# %%
# Beside it goes the front function.


def middle_of_three(x):
    """The position of the median of each three neighbours."""
    target = backend("middle_of_three", x)
    check_floats("middle_of_three", x)
    if x.ndim != 1 or len(x) < 3:
        raise ValueError(f"middle_of_three: expected a line of 3 or more, but got {x.shape}")
    return _middle_of_three[target](x)


# %%
# Last comes the op, in ``tinynet/ops/``. Indexing has a gradient already, so it needs no rule.


@op
def moving_median(x: tn.Tensor) -> tn.Tensor:
    return x[middle_of_three(x.array)]


print(moving_median(tn.tensor([1.0, 2, 99, 4, 5])))
print(gradcheck(moving_median, tn.randn(9), order=2))

# %%
# Tuning it
# ---------
# Stop there unless a profile asks for more. A tuned version is a function of the same name and
# signature in ``tinynet/cpu/`` or ``tinynet/cuda/``: a little Python that allocates the result, and
# an inner loop. Dropout is a short one to copy. On the CPU:
print(inspect.getsource(cpu.dropout))

# %%
# The loop is a template over float and double, on whole vectors, which the build compiles once for
# each instruction set. ``define(module, "dropout", dropout)`` at the foot of its file exports it.
#
# .. literalinclude:: /../tinynet/cpu/kernels/pointwise.cpp
#    :language: cpp
#    :start-at: void dropout(
#    :end-before: }  // namespace
#
# On the GPU, the Python side launches a kernel that CuPy compiles at first use:
print(inspect.getsource(cuda.dropout))

# %%
# .. literalinclude:: /../tinynet/cuda/kernels/pointwise.cu
#    :language: cuda
#    :start-at: __global__ void dropout(
#
# Export the function from ``cpu/__init__.py``, and change the decorator to
# ``@kernel(cpu.middle_of_three)``. A GPU uses the portable kernel until ``kernel`` is given a CUDA
# version too. The op's row in the test table then holds every version to the same reference.
# :doc:`/cuda` says how the CUDA kernels are tested without a GPU, and what has run on one.
