"""
11. CPU and CUDA: dispatch, and adding a kernel
===============================================

One model runs on plain NumPy, on tuned C++ or on a GPU. See who chooses, and write a kernel.
"""

# %%
# Devices
# -------
# A tensor lives on one device, and ops run where their inputs are. tinynet never copies behind your
# back: mixing devices raises an error that names both.
import matplotlib.pyplot as plt
import numpy as np

import tinynet as tn
from tinynet import dispatch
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
#
# .. listing:: tinynet.dispatch.softmax
#    :mark: target
#
# .. listing:: tinynet.dispatch.backends.backend
#
# The choice depends on the arrays alone. Whatever the tuned kernels do not cover goes to the
# portable ones:
for array in (np.ones(4, np.float32), np.ones(4), np.ones(4, np.float16), np.ones(0, np.float32)):
    print(f"{array.dtype} of shape {array.shape}:", backend("softmax", array))

# %%
# The portable kernel
# -------------------
# It is written once, against ``xp``, which is NumPy or CuPy. So it runs on either device.
#
# .. listing:: tinynet/dispatch/softmaxes.py _softmax
#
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
# Take a moving median of three, and the position that it comes from. First write the portable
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
#
# .. listing:: tinynet.cpu.dropout
#
# The loop is a template over float and double, on whole vectors, which the build compiles once for
# each instruction set. ``define(module, "dropout", dropout)`` at the foot of its file exports it.
#
# .. listing:: tinynet/cpu/kernels/pointwise.cpp dropout
#
# On the GPU, the Python side launches a kernel that CuPy compiles at first use:
#
# .. listing:: tinynet.cuda.pointwise.dropout
#
# .. listing:: tinynet/cuda/kernels/pointwise.cu dropout
#
# Export the function from ``cpu/__init__.py``, and change the decorator to
# ``@kernel(cpu.middle_of_three)``. A GPU uses the portable kernel until ``cuda/versions.py`` lists
# one too. The op's row in the test table then holds every version to the same reference.
# :doc:`/cuda` says how the CUDA kernels are tested without a GPU, and what has run on one.
#
# Exercises
# ---------
# 1. Count the positive elements in each row of ``logits``, in one pass and with no temporary array.
# 2. The portable softmax first subtracts the largest value. What goes wrong without that?
# 3. The median of three needs no sorting. Write the *values* of ``moving_median`` as one formula of
#    ``minimum`` and ``maximum``, with :class:`~tinynet.autograd.fused`.
#
# Solutions
# ---------
# **1.** Put a formula in front of the sum.
counts = dispatch.reduce("sum", [1], logits, formula="where(a > 0, 1, 0)")
assert (counts.ravel() == (logits > 0).sum(1)).all()

# %%
# **2.** In float32, :math:`e^x` overflows above 88. A shift cancels in the quotient, and leaves no
# power above 1.
large = tn.tensor([100.0, 101.0])
print(large.exp() / large.exp().sum(), large.softmax(0))
assert tn.allclose(large.softmax(0), (large - 100).softmax(0))

# %%
# **3.** It is one pass on either device, and has a gradient, with no kernel at all. Look for such a
# formula before you write one.


@tn.autograd.fused
def median(a, b, c):
    return tn.maximum(tn.minimum(a, b), tn.minimum(tn.maximum(a, b), c))


x = tn.randn(50)
assert tn.equal(median(x[:-2], x[1:-1], x[2:]), moving_median(x))
