"""
2. Tensors and the chain rule
=============================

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
# The gradient of a number :math:`y` says how fast it changes with each input. Mark a tensor with
# ``requires_grad``, compute a number from it, and call :meth:`~tinynet.Tensor.backward`. For
# :math:`y = \sum_i x_i^2` the gradient is :math:`2x`.
x = tn.tensor([1.0, 2.0, 3.0], requires_grad=True)
(x * x).sum().backward()
print(x.grad)

# %%
# Gradients add up in ``.grad`` until you clear it. That is why a training step starts with
# ``zero_grad()``.
x.sum().backward()
print(x.grad)

# %%
# The chain rule
# --------------
# Take the smallest of models, :math:`wx + b`, with the input :math:`x = 3` and the target 8. Each
# step of its squared error becomes a box in a *graph*, which :func:`~tinynet.autograd.draw` shows.
# Only the blue *leaves* keep their gradients by themselves, so we ask the others to as well.
w = tn.tensor(4.0, requires_grad=True)
b = tn.tensor(1.0, requires_grad=True)
product = w * 3
guess = product + b
error = guess - 8
loss = error * error

names = {"w": w, "b": b, "product": product, "guess": guess, "error": error, "loss": loss}
for tensor in names.values():
    tensor.retain_grad()
loss.backward()
tn.autograd.draw(loss, names)

# %%
# Values flow to the right, and gradients to the left. Each ``grad`` is how fast the loss changes
# with that box, so the loss's own is 1. Two rules give all the others.
#
# *Along a path, rates multiply.* ``product`` changes 3 times as fast as ``w``, and the loss 10
# times as fast as ``product``. So the loss changes 30 times as fast as ``w``:
#
# .. math:: \frac{\partial\,\text{loss}}{\partial w}
#    = \frac{\partial\,\text{loss}}{\partial\,\text{product}} \cdot
#    \frac{\partial\,\text{product}}{\partial w} = 10 \cdot 3
#
# *Where a value is used twice, its paths add.* Two arrows leave ``error``. Each brings back the
# other factor, 5, so its gradient is 10.
#
# No box needs to know more than its own op and the gradient that reaches it. That is how one sweep
# finds the gradients of millions of parameters.
#
# Gradient descent
# ----------------
# To fit a line, step its slope and intercept against the gradient of the error. This is the work
# that the optimizer did in the first tutorial. The step is no part of the model, so it runs under
# :func:`~tinynet.no_grad`, where no graph is built.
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
# Gradients of gradients
# ----------------------
# :func:`tinynet.autograd.grad` returns gradients and leaves ``.grad`` alone. With
# ``create_graph=True`` they remember how they were computed too, so you can go on differentiating.
t = tn.linspace(-4, 4, 200, requires_grad=True)
curve = tn.tanh(t)
plt.figure(figsize=(7, 3.4), layout="constrained")
for order in range(4):
    plt.plot(t.detach(), curve.detach(), label=f"derivative {order}" if order else "tanh")
    (curve,) = tn.autograd.grad(curve.sum(), t, create_graph=True)
plt.legend()
plt.show()

# %%
# Exercises
# ---------
# 1. On paper, find the gradients of :math:`ab + a^2` at :math:`a = 2` and :math:`b = 5`. Then draw
#    the graph to check.
# 2. Three biases are added to each row of a (4, 3) matrix, and all of it is summed. What is their
#    gradient?
# 3. Newton's method finds a minimum by the step :math:`x \leftarrow x - f'(x) / f''(x)`. Use it on
#    :math:`f(x) = e^x - 2x`, without working out either derivative.
#
# Solutions
# ---------
# **1.** Three arrows leave :math:`a`, and bring back :math:`b + a + a = 9`. One leaves :math:`b`,
# and brings :math:`a = 2`.
a, b = tn.tensor(2.0, requires_grad=True), tn.tensor(5.0, requires_grad=True)
f = a * b + a * a
f.backward()
assert a.grad == 9 and b.grad == 2
tn.autograd.draw(f, {"a": a, "b": b, "f": f})

# %%
# **2.** Broadcasting uses each bias four times, and the four paths add.
bias = tn.zeros(3, requires_grad=True)
(tn.randn(4, 3) + bias).sum().backward()
print(bias.grad)
assert bias.grad.tolist() == [4, 4, 4]

# %%
# **3.** The minimum is at :math:`\ln 2`.
x = tn.tensor(0.0, requires_grad=True)
for _ in range(5):
    (slope,) = tn.autograd.grad(x.exp() - 2 * x, x, create_graph=True)
    (bend,) = tn.autograd.grad(slope, x)
    with tn.no_grad():
        x -= slope / bend
print(x.item())
assert abs(x.item() - np.log(2)) < 1e-6
