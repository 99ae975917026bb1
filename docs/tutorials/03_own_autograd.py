"""
3. Build your own autograd
==========================

Write ``backward`` yourself, in about fifty lines of NumPy. Check it, and train a net with it.
"""

# %%
# A value that remembers
# ----------------------
# The chain rule needs little from each op: which values went in, and a *rule* for each of them. A
# rule turns the gradient of the op's result into that input's share of it. For a product the share
# is the gradient times the other factor, and for a sum it is the gradient as it came.
#
# So let a ``Value`` hold an array, and pairs of a parent and its rule. We also number the values as
# they are made.
import itertools

import matplotlib.pyplot as plt
import numpy as np

clock = itertools.count()


class Value:
    def __init__(self, array, *links):
        self.array = np.asarray(array, dtype=float)
        self.links = links  # (parent, rule) for each input
        self.order = next(clock)

    def __add__(a, b):
        return Value(a.array + b.array, (a, lambda g: g), (b, lambda g: g))

    def __sub__(a, b):
        return Value(a.array - b.array, (a, lambda g: g), (b, lambda g: -g))

    def __mul__(a, b):
        return Value(a.array * b.array, (a, lambda g: g * b.array), (b, lambda g: g * a.array))

    def __matmul__(a, b):
        x, y = a.array, b.array
        return Value(x @ y, (a, lambda g: g @ y.T), (b, lambda g: x.T @ g))


def tanh(a):
    y = np.tanh(a.array)
    return Value(y, (a, lambda g: g * (1 - y * y)))


def mean(a):
    return Value(a.array.mean(), (a, lambda g: np.full(a.array.shape, g / a.array.size)))


# %%
# The matrix product is the same idea. In :math:`Z = XY`, the element :math:`X_{ij}` is used once in
# each :math:`Z_{ik}`, with the factor :math:`Y_{jk}`. Its paths add up to
# :math:`\sum_k G_{ik} Y_{jk}`, which is an element of :math:`G Y^\top`, where :math:`G` is
# the gradient of :math:`Z`.
#
# Undoing broadcasting
# --------------------
# When a bias is added to every row of a batch, its rule hands back a gradient for every row. Those
# are paths from one value, so they add. We do that in one place, and no rule has to.


def sum_to_shape(g, shape):
    g = g.sum(tuple(range(g.ndim - len(shape))))  # axes that broadcasting put in front
    stretched = tuple(axis for axis, size in enumerate(shape) if size == 1)
    return g.sum(stretched, keepdims=True)


# %%
# Backward
# --------
# Start at the output, whose gradient is 1, and pass shares to the parents. A value may pass its
# gradient on only when *all* its users have sent theirs. Every user was made after the value that
# it uses, so it is enough always to take the latest value that is waiting.


def backward(output):
    """The gradient of `output` at each value that it came from."""
    waiting, done = {output: np.ones_like(output.array)}, {}
    while waiting:
        value = max(waiting, key=lambda value: value.order)
        done[value] = g = waiting.pop(value)
        for parent, rule in value.links:
            share = sum_to_shape(rule(g), parent.array.shape)
            waiting[parent] = waiting.get(parent, 0) + share
    return done


# %%
# That is all of it. Here is the graph of the last tutorial, whose gradients were 30 and 10:
w, b = Value(4), Value(1)
error = w * Value(3) + b - Value(8)
gradients = backward(error * error)
print(gradients[w], gradients[b])

# %%
# Check it by finite differences
# ------------------------------
# One example proves little. But a gradient is a slope, and a slope can be measured, with no rules
# at all. Move one element a small step :math:`h` each way, and see how the output changes:
#
# .. math:: \frac{\partial f}{\partial x_i} \approx \frac{f(x + h e_i) - f(x - h e_i)}{2h}


def measured_gradient(f, inputs, x, h=1e-6):
    slopes = np.zeros_like(x.array)
    for i in np.ndindex(x.array.shape):
        middle = x.array[i]
        x.array[i] = middle + h
        above = f(*inputs).array
        x.array[i] = middle - h
        below = f(*inputs).array
        x.array[i] = middle
        slopes[i] = (above - below) / (2 * h)
    return slopes


def worst_error(f, *inputs):
    gradients = backward(f(*inputs))
    return max(abs(gradients[x] - measured_gradient(f, inputs, x)).max() for x in inputs)


# %%
# This function uses every op, broadcasts in both ways, and uses one value twice.
rng = np.random.default_rng(0)


def random(*shape):
    return Value(rng.normal(size=shape))


def everything(x, weight, bias, scale):
    hidden = tanh(x @ weight + bias)
    return mean(hidden * scale - hidden * hidden)


worst = worst_error(everything, random(5, 3), random(3, 4), random(4), random(5, 1))
print(f"backward and measurement differ by at most {worst:.0e}")
assert worst < 1e-8

# %%
# Why not always measure? It takes two runs of the model for each parameter, where ``backward``
# costs about two runs for them all.
#
# Train a net with it
# -------------------
# One hidden layer of 16 units, a squared error, and gradient descent:
x = Value(np.linspace(-3, 3, 60)[:, None])
target = Value(np.sin(2 * x.array))
w1, b1, w2, b2 = parameters = random(1, 16), random(16), Value(np.zeros((16, 1))), Value(0)


def net(x):
    return tanh(x @ w1 + b1) @ w2 + b2


plt.figure(figsize=(7, 3.2), layout="constrained")
plt.plot(x.array, target.array, "k.", label="target")
for step in range(3001):
    error = net(x) - target
    loss = mean(error * error)
    gradients = backward(loss)
    for parameter in parameters:
        parameter.array -= 0.05 * gradients[parameter]
    if step in (30, 300, 3000):
        plt.plot(x.array, net(x).array, label=f"step {step}: loss {loss.array:.3f}")
plt.legend()
plt.show()
assert loss.array < 0.02

# %%
# Exercises
# ---------
# 1. Add ``relu`` and division, and check them.
# 2. Break ``backward`` on purpose: take the *earliest* waiting value. On which graphs does
#    it go wrong?
# 3. ``parameter.array -= ...`` overwrites an array. What happens if you do that between computing
#    a loss and calling ``backward``?
#
# Solutions
# ---------
# **1.** A ReLU passes the gradient on where its input is positive. The divisor's rule comes from
# the derivative of :math:`1/b`.


def relu(a):
    return Value(np.maximum(a.array, 0), (a, lambda g: g * (a.array > 0)))


def divide(a, b):
    y = a.array / b.array
    return Value(y, (a, lambda g: g / b.array), (b, lambda g: -g * y / b.array))


worst = worst_error(lambda a, b: mean(divide(relu(a), b)), random(4, 3), Value([1, -2, 3]))
print(f"{worst:.0e}")
assert worst < 1e-8

# %%
# **2.** On those where a value is reached by a short path and a long one. It is taken when only the
# first share has come, and again for the second, which overwrites the first in ``done``.


def hasty_backward(output):
    waiting, done = {output: np.ones_like(output.array)}, {}
    while waiting:
        value = min(waiting, key=lambda value: value.order)
        done[value] = g = waiting.pop(value)
        for parent, rule in value.links:
            waiting[parent] = waiting.get(parent, 0) + rule(g)
    return done


a = Value(3)
y = a * a + a
print("right:", backward(y)[a], " hasty:", hasty_backward(y)[a])
assert backward(y)[a] == 7 != hasty_backward(y)[a]

# %%
# **3.** The rules read the arrays when they run, so the gradient is silently wrong. The next
# tutorial shows how tinynet notices.
a = Value(3)
y = a * a
a.array -= 1
print("the slope of a * a at 3 is 6, but backward says", backward(y)[a])
assert backward(y)[a] == 4
