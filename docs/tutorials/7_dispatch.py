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
from tinynet._devices import namespace
from tinynet.dispatch._backends import backend
from tinynet.dispatch._checks import check_floats

import tinynet as tn
from tinynet import cpu, dispatch, portable
from tinynet import layers as nn
from tinynet.autograd import gradcheck, op, record
from tinynet.cpu import library
from tinynet.cuda import pointwise

tn.manual_seed(0)
device = "cuda" if tn.cuda.is_available() else "cpu"
model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU()).to(device)
y = model(tn.randn(4, 3, 10, 10).to(device))
print("this page was run on", y.device, "with arrays of", type(y.array))

# %%
# The front function
# ------------------
# An op hands its arrays to a function in ``tinynet.dispatch``. That states the kernel's contract,
# checks it, and asks ``backend`` for the module to call. Compiled kernels trust their arguments,
# so these checks are all that stands between a wrong shape and a crash.
print(inspect.getsource(dispatch.softmax))
print(inspect.getsource(backend))

# %%
# The choice depends on the arrays alone. Whatever the tuned kernels do not cover goes to the
# portable ones:
for array in (np.ones(4, np.float32), np.ones(4), np.ones(4, np.float16), np.ones(0, np.float32)):
    print(f"{array.dtype} of shape {array.shape}:", backend("softmax", array).__name__)

# %%
# The portable kernel
# -------------------
# It is written once, against ``xp``, which is NumPy or CuPy. So it runs on either device.
print(inspect.getsource(portable.softmax))

# %%
# It is also the oracle for the others. The C++ kernels are compiled for several instruction sets,
# and the best that the processor has is chosen at import. Here is each one that this machine can
# run, in float32, against the portable kernel in float64.
logits = np.random.default_rng(0).normal(0, 3, (200, 33)).astype(np.float32)
exact = portable.softmax(logits.astype(np.float64), 1, False)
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
# Take soft thresholding, which moves each value towards 0 by at most :math:`t`. First write the
# portable kernel, which would go in ``tinynet/portable/``:


def shrink_kernel(x, threshold):
    return x - namespace(x).clip(x, -threshold, threshold)


portable.shrink = shrink_kernel  # in the source, an import in portable/__init__.py

# %%
# Then the front function, in ``tinynet/dispatch/``. ``tuned_types=()`` says that there is no tuned
# version yet.


def shrink_front(x, threshold):
    """x moved towards 0 by at most `threshold`."""
    kernels = backend("shrink", x, tuned_types=())
    check_floats("shrink", x)
    if not threshold >= 0:
        raise ValueError(f"shrink: threshold must not be negative, but got {threshold}")
    return kernels.shrink(x, float(threshold))


# %%
# Last comes the op, in ``tinynet/ops/``, as in the tutorial before.


@op
def shrink(x: tn.Tensor, threshold: float = 0.5) -> tn.Tensor:
    y = shrink_front(x.array, threshold)
    return record("shrink", y, (x,), lambda grad: grad * (x.abs() > threshold))


print(shrink(tn.linspace(-1, 1, 9)))
print(gradcheck(shrink, tn.randn(3, 4), order=2))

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
print(inspect.getsource(pointwise.dropout))

# %%
# .. literalinclude:: /../tinynet/cuda/kernels/pointwise.cu
#    :language: cuda
#    :start-at: __global__ void dropout(
#
# Export the function from ``cpu/__init__.py`` and drop ``tuned_types=()``. A GPU uses the portable
# kernel until ``cuda/_tuned.py`` exports one too. The op's row in the test table then holds every
# version to the same reference. :doc:`/cuda` says how the CUDA kernels are tested without a GPU,
# and what has run on one.
