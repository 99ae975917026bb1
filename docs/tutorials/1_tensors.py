"""
1. Tensors and gradients
========================

A tensor is an array that remembers how it was computed, so it can tell you its gradients.
"""

# %%
# Arrays first
# ------------
# Tensors index and broadcast as NumPy's arrays do, and their methods have PyTorch's names.
import matplotlib.pyplot as plt
import numpy as np

import tinynet as tn

a = tn.arange(6.0).reshape(2, 3)
print(a - a.mean(0))
print(a @ a.T)
print(a[a > 2])

# %%
# Python floats become float32, and NumPy arrays keep their type. :func:`~tinynet.tensor` copies,
# while :func:`~tinynet.from_numpy` and :meth:`~tinynet.Tensor.numpy` share memory.
array = np.zeros(3)
tn.from_numpy(array)[1] = 7
print(array, tn.tensor(array).dtype, tn.tensor([0.5]).dtype)

# %%
# A gradient
# ----------
# Mark a tensor with ``requires_grad``, compute a number from it, and call
# :meth:`~tinynet.Tensor.backward`. For :math:`y = \sum_i x_i^2` the gradient is :math:`2x`.
x = tn.tensor([1.0, 2.0, 3.0], requires_grad=True)
y = (x * x).sum()
y.backward()
print(y)
print(x.grad)

# %%
# Gradients add up in ``.grad`` until you clear it. That is why a training step starts with
# ``zero_grad()``.
x.sum().backward()
print(x.grad)

# %%
# Gradients of gradients
# ----------------------
# :func:`tinynet.autograd.grad` returns gradients and leaves ``.grad`` alone. With
# ``create_graph=True`` they remember how they were computed too, so you can go on differentiating.
x = tn.linspace(-4, 4, 200, requires_grad=True)
y = tn.tanh(x)
for order in range(4):
    plt.plot(x.detach(), y.detach(), label=f"derivative {order}" if order else "tanh")
    (y,) = tn.autograd.grad(y.sum(), x, create_graph=True)
plt.legend()
plt.show()

# %%
# Gradient descent
# ----------------
# To fit a line, step its slope and intercept against the gradient of the error. The step itself
# is no part of the model, so it runs under :func:`~tinynet.no_grad`.
tn.manual_seed(0)
x = tn.randn(100)
y = 3 * x - 1 + 0.3 * tn.randn(100)

line = tn.zeros(2, requires_grad=True)
for step in range(41):
    loss = ((line[0] * x + line[1] - y) ** 2).mean()
    line.grad = None
    loss.backward()
    with tn.no_grad():
        line -= 0.1 * line.grad
    if step % 10 == 0:
        print(f"step {step:2}: loss {loss:.3f}, slope {line[0]:.2f}, intercept {line[1]:.2f}")

# %%
# All of training is this loop, with more parameters. The next tutorial shows what ``backward``
# does.
