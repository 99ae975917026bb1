"""
10. A new op
============

Give an op its gradient, have ``gradcheck`` catch a mistake in it, and train with it.
"""

# %%
# The op
# ------
# Anything that you compose from existing ops has a gradient already. Write an op of your own when
# the computation happens outside tinynet, or when you know a cheaper or steadier gradient. Ours is
# the Snake activation, a ramp with a ripple of frequency :math:`a`:
#
# .. math:: y = x + \frac{\sin^2 ax}{a} \qquad
#    \frac{\partial y}{\partial x} = 1 + \sin 2ax \qquad
#    \frac{\partial y}{\partial a} = \frac{x \sin 2ax}{a} - \frac{\sin^2 ax}{a^2}
#
# Compute the value on arrays, and give :func:`~tinynet.autograd.record` one rule for each input.
# This first try has a mistake in it.
import matplotlib.pyplot as plt

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.autograd import gradcheck, op, record


@op
def hasty_snake(x: tn.Tensor, a: tn.Tensor) -> tn.Tensor:
    y = x.array + x.xp.sin(a.array * x.array) ** 2 / a.array
    return record(
        "hasty_snake",
        y,
        (x, a),
        lambda grad: grad * (1 + tn.sin(2 * a * x)),
        lambda grad: grad * x * tn.sin(2 * a * x) / a,
    )


# %%
# The check
# ---------
# A net will often train, only worse, on a wrong gradient, so never judge one by the loss.
# :func:`~tinynet.autograd.gradcheck` is the check by finite differences that you wrote in
# :doc:`tutorial 3 </gallery/03_own_autograd>`.
tn.manual_seed(0)
x, a = tn.randn(5, 3), 0.5 + tn.rand(3)
try:
    gradcheck(hasty_snake, (x, a))
except RuntimeError as error:
    print(error)

# %%
# Input 1 is ``a``, and its rule lacks the second term. With that mended the check passes, and at
# second order too, because the rules are written in Tensor ops. Notice that ``a`` is broadcast over
# the rows and the rule does nothing about it: the engine sums over broadcast axes.


@op
def snake(x: tn.Tensor, a: tn.Tensor) -> tn.Tensor:
    y = x.array + x.xp.sin(a.array * x.array) ** 2 / a.array
    return record(
        "snake",
        y,
        (x, a),
        lambda grad: grad * (1 + tn.sin(2 * a * x)),
        lambda grad: grad * (x * tn.sin(2 * a * x) / a - (tn.sin(a * x) / a) ** 2),
    )


print(gradcheck(snake, (x, a), order=2))

# %%
# Why float64
# -----------
# A large step :math:`h` measures the curve rather than its slope, and a small one measures
# rounding. In float32 no step is good enough to expose a subtle mistake, which is why ``gradcheck``
# converts whatever you give it.
steps = [10 ** (-k / 2) for k in range(1, 21)]
plt.figure(figsize=(7, 3.2), layout="constrained")
for dtype in (tn.float32, tn.float64):
    u, k = x.to(dtype), a.to(dtype)
    exact = 1 + tn.sin(2 * k * u)
    slopes = [(snake(u + h, k) - snake(u - h, k)) / (2 * h) for h in steps]
    plt.loglog(steps, [(slope - exact).abs().max().item() for slope in slopes], ".-", label=dtype)
plt.xlabel("step h")
plt.ylabel("error of the finite difference")
plt.legend()
plt.show()

# %%
# As a layer
# ----------
# ``gradcheck`` takes a Module too, and then checks its parameters as well.


class Snake(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.frequency = nn.Parameter(tn.full((width,), 3.0))

    def forward(self, x):
        return snake(x, self.frequency)


model = nn.Sequential(nn.Linear(1, 16), Snake(16), nn.Linear(16, 1))
print(gradcheck(model, tn.randn(4, 1)))

t = tn.linspace(-3, 3, 200)[:, None]
target = 0.5 * t + tn.sin(4 * t)
optimizer = optim.Adam(model.parameters(), lr=0.02)
for _ in range(400):
    optimizer.zero_grad()
    F.mse_loss(model(t), target).backward()
    optimizer.step()

plt.figure(figsize=(7, 3.2), layout="constrained")
plt.plot(t, target, linewidth=5, alpha=0.3, label="target")
plt.plot(t, model(t).detach(), label="16 Snake units")
plt.legend()
plt.show()

# %%
# PyTorch's way works too
# -----------------------
# If you have a ``torch.autograd.Function``, change its base class to
# :class:`tinynet.autograd.Function`.


class Cube(tn.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x * x

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * 3 * x * x


print(gradcheck(Cube.apply, x, order=2))

# %%
# Or let tinynet find the gradient
# --------------------------------
# For a formula of element-wise ops, :class:`~tinynet.autograd.fused` derives the rules, and runs
# the value and each gradient as one pass over memory.


@tn.autograd.fused
def fused_snake(x, a):
    return x + tn.sin(a * x) ** 2 / a


print(tn.allclose(fused_snake(x, a), snake(x, a), atol=1e-6))
print(gradcheck(fused_snake, (x, a), order=2))

# %%
# To add an op to tinynet itself, put the function in ``tinynet/ops`` and give it a row in the op
# table, as ``CONTRIBUTING.md`` describes.
#
# Exercises
# ---------
# 1. Write softplus, :math:`\ln(1 + e^x)`, as an op whose value and gradient stay finite at 1000.
# 2. Rounding has a gradient of 0, so nothing before it can learn. Write a ``round`` that passes the
#    gradient straight through, as training for integer weights does. What does ``gradcheck`` say?
#
# Solutions
# ---------
# **1.** ``logaddexp`` never forms :math:`e^x`, and the derivative is the sigmoid.


@op
def softplus(x: tn.Tensor) -> tn.Tensor:
    return record("softplus", x.xp.logaddexp(0, x.array), (x,), lambda grad: grad * x.sigmoid())


large = tn.tensor(1000.0, requires_grad=True)
for y in (tn.log(1 + large.exp()), softplus(large)):
    (slope,) = tn.autograd.grad(y, large)
    print(y.item(), slope.item())
assert y == 1000 and slope == 1 and gradcheck(softplus, x, order=2)

# %%
# **2.** It objects, and rightly: this gradient is wrong on purpose.


@op
def round_through(x: tn.Tensor) -> tn.Tensor:
    return record("round_through", x.xp.round(x.array), (x,), lambda grad: grad)


assert tn.autograd.grad(3 * round_through(large), large)[0] == 3
try:
    gradcheck(round_through, x)
except RuntimeError as error:
    print(error)
else:
    raise AssertionError("gradcheck passed a wrong gradient")
