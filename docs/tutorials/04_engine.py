"""
4. The real engine
==================

Find each part of your own autograd in tinynet's source, and see what the real one adds.
"""

# %%
# Tensors and nodes
# -----------------
# Your ``Value`` was an array and a place in the graph at once, so the graph kept every array alive.
# tinynet splits the two. A *Tensor* holds the array. If it needs a gradient, it also has a *Node*,
# which holds the parents and the rules. An array that no rule reads is freed as soon as you drop
# its tensor, which is why the drawing has only a shape for the results that we did not name.
import tinynet as tn
from tinynet.autograd import engine

w = tn.tensor([0.5, -1.0], requires_grad=True)
b = tn.tensor(0.25, requires_grad=True)
x = tn.tensor([2.0, 1.0])
h = tn.exp(w * x + b)
loss = (h * h).sum()

h.retain_grad()
loss.backward(retain_graph=True)
tn.autograd.draw(loss, {"w": w, "b": b, "h": h, "loss": loss})

# %%
# ``x`` needs no gradient, so it has no node. You can walk the graph by hand:
node = loss.node
while node.parents:
    print(node, "came from", node.parents)
    node = node.parents[0]

# %%
# An op is a value and its rules
# ------------------------------
# Here is the whole of ``mul``, with your two rules in it. The listings on this page are tinynet's
# own source, and the marked lines are the ones that you have written already. The declaration on
# top makes ``tn.mul``, ``x.mul(y)``, ``x.mul_(y)`` and ``x * y`` from the one function.
#
# .. listing:: tinynet.mul
#    :mark: rules
#
# There is one difference. Your rules multiplied arrays, and these multiply Tensors. So a backward
# pass can be recorded like any other computation, and that is all that higher derivatives need.
#
# Making the node
# ---------------
# ``record`` is your ``Value.__init__``. It returns early when no gradient is wanted. ``joint`` and
# ``higher_order`` are for ops whose gradient is a kernel of its own: pass over them for now.
#
# .. listing:: tinynet.autograd.record
#    :mark: result = wrap(array)
#       parents = parents_of(inputs)
#       Node(name
#       node.rules = gradients
#
# Backward
# --------
# Your loop works on the real graph with hardly a change. ``apply_rules`` runs a node's rules.


def backward(output):
    waiting, done = {output.node: tn.ones_like(output)}, {}
    while waiting:
        node = max(waiting, key=lambda node: node.order)
        done[node] = g = waiting.pop(node)
        shares = engine.apply_rules(node, g, node.parents)
        for parent, share in zip(node.parents, shares, strict=True):
            if parent is not None:
                waiting[parent] = waiting.get(parent, 0) + share.sum_to_size(parent.shape)
    return done


with tn.no_grad():
    ours = backward(loss)
print("ours:   ", ours[w.node], ours[b.node])
print("tinynet:", w.grad, b.grad)
assert tn.allclose(ours[w.node], w.grad) and tn.allclose(ours[b.node], b.grad)

# %%
# And here is the real loop. Your ``waiting`` is its ``frontier``, which keeps a heap to find the
# latest node. The other lines run hooks, skip branches that lead to nothing wanted, and free what a
# node has saved as soon as it has run.
#
# .. listing:: tinynet.autograd.engine._propagate
#    :mark: frontier
#       results = apply_rules
#
# Overwritten values
# ------------------
# The last tutorial ended with a rule that read an overwritten array, and was silently wrong. In
# tinynet each write raises a tensor's *version*. ``record`` notes the version of all that the rules
# will read, and backward compares:
h = w * 1
square = h * h
h[0] = 5
try:
    square.sum().backward()
except RuntimeError as error:
    print(error)

# %%
# Only tinynet's own writes are counted. NumPy can write to the same memory unseen, and then the
# gradient is as wrong as yours was. So if you refill an array between forward and backward, give
# tinynet a copy of it, with ``tn.tensor``.
factors = x.numpy()
y = (w * x).sum()
factors[:] = 100
(wrong,) = tn.autograd.grad(y, w)
print("x was [2, 1], but the gradient is", wrong)

# %%
# A layer is no different
# -----------------------
# Layers call ops, some of which are fused into a single node for speed.
tn.manual_seed(0)
model = tn.layers.Sequential(tn.layers.Linear(4, 10), tn.layers.Tanh(), tn.layers.Linear(10, 3))
loss = tn.functional.cross_entropy(model(tn.randn(5, 4)), tn.tensor([0, 1, 2, 0, 1]))
loss.backward()
tn.autograd.draw(loss, model.named_parameters())

# %%
# :doc:`/architecture` lists the files of the core, in an order for reading.
#
# Exercises
# ---------
# 1. ``y = h + 1`` is followed by ``h[0] = 5``. Will backward from ``y`` raise?
# 2. Call ``backward`` twice on one loss. Which line of the real loop makes the second call fail?
# 3. Use the ``backward`` of this page to find the second derivative of :math:`x^3` at 2.
#
# Solutions
# ---------
# **1.** No. The rules of a sum read nothing, so nothing is saved and the gradient is still right.
h = w * 1
y = h + 1
h[0] = 5
assert tn.autograd.grad(y.sum(), w)[0].tolist() == [1, 1]

# %%
# **2.** ``node.free()``, which drops the rules and the tensors that they hold.
try:
    loss.backward()
except RuntimeError as error:
    print(error)
else:
    raise AssertionError("the graph was not freed")

# %%
# **3.** Run it outside ``no_grad``. The first gradient then has a graph of its own, to go back
# through.
x = tn.tensor(2.0, requires_grad=True)
first = backward(x * x * x)[x.node]
second = backward(first)[x.node]
print(first.item(), second.item())
assert first == 3 * 2**2 and second == 6 * 2
