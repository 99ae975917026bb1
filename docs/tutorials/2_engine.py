"""
2. How the engine works
=======================

Follow one gradient through tinynet's own source. Every listing is printed from the installed code.
"""

# %%
# Forward builds a graph
# ----------------------
# An op computes its result at once. If an input needs a gradient, the op also leaves a *node* that
# points at its inputs' nodes. :func:`~tinynet.autograd.to_dot` writes that graph for Graphviz.
import inspect
import io
import subprocess

import matplotlib.pyplot as plt

import tinynet as tn
from tinynet.autograd import engine


def draw(output, names):
    dot = tn.autograd.to_dot(output, names).encode()
    png = subprocess.check_output(["dot", "-Tpng", "-Gdpi=150", "-Grankdir=LR"], input=dot)
    picture = plt.imread(io.BytesIO(png))
    plt.figure(figsize=(9, 9 * len(picture) / len(picture[0]))).add_axes((0, 0, 1, 1))
    plt.imshow(picture)
    plt.axis("off")
    plt.show()


w = tn.tensor([0.5, -1.0], requires_grad=True)
b = tn.tensor(0.25, requires_grad=True)
x = tn.tensor([2.0, 1.0])
h = tn.exp(w * x + b)
loss = (h * h).sum()
draw(loss, {"w": w, "b": b, "h": h, "loss": loss})

# %%
# The blue nodes are *leaves*: tensors that no op made. ``x`` needs no gradient, so it has no node,
# and ``h`` was used twice, so two edges leave it. You can walk the graph by hand:
node = loss.node
while node.parents:
    print(node, "came from", node.parents)
    node = node.parents[0]

# %%
# An op is a value and a rule
# ---------------------------
# Here is the whole of ``neg``. It has ``dispatch`` compute on the array, and hands ``record`` a
# rule that turns the gradient of its result into the gradient of its input: here, ``neg`` again.
# The line above it declares ``tn.neg``, ``x.neg()``, ``x.neg_()`` and ``-x``.
print(inspect.getsource(tn.neg))

# %%
# The rule is written in Tensor ops, so it can be recorded in its turn. That is all that higher
# derivatives need. An op with two inputs has two rules:
print(inspect.getsource(tn.mul))

# %%
# ``record`` makes the node
# -------------------------
# It returns early when no gradient is wanted. Otherwise it stores the parents and the rules, and
# notes the *version* of each tensor that a rule will read.
print(inspect.getsource(tn.autograd.record))

# %%
# Backward runs the rules in reverse order
# ----------------------------------------
# A node may pass its gradient on only when all its users have sent theirs. Nodes are numbered as
# they are made, and a user always comes after what it uses, so it is enough to take the highest
# number first. There is no recursion, and each node runs once however often it was used:


def gradients(output):
    pending, leaves = {output.node: tn.ones_like(output)}, {}
    while pending:
        node = max(pending, key=lambda node: node.order)
        gradient = pending.pop(node)
        if not node.parents:
            leaves[node] = gradient
            continue
        print(f"{node.name:>4} receives {gradient}")
        shares = engine.apply_rules(node, gradient, node.parents)
        for parent, share in zip(node.parents, shares, strict=True):
            if parent is not None:
                # Summing to the parent's shape undoes broadcasting, so no rule has to.
                pending[parent] = pending.get(parent, 0) + share.sum_to_size(parent.shape)
    return leaves


with tn.no_grad():
    ours = gradients(loss)
loss.backward()
print("by hand:", ours[w.node], ours[b.node])
print("engine: ", w.grad, b.grad)
assert tn.allclose(ours[w.node], w.grad) and tn.allclose(ours[b.node], b.grad)

# %%
# ``apply_rules``, which the outline borrows, is the chain rule itself:
print(inspect.getsource(engine.apply_rules))

# %%
# The real loop adds hooks, skips branches that lead to nothing wanted, and frees each node's saved
# values as soon as it has run.
print(inspect.getsource(engine._propagate))

# %%
# An error, never a wrong gradient
# --------------------------------
# A rule that reads an overwritten tensor would be silently wrong. Each write raises the tensor's
# version, and ``apply_rules`` compares that with the one that ``record`` noted.
h = w * 1
square = h * h
h[0] = 5
try:
    square.sum().backward()
except RuntimeError as error:
    print(error)

# %%
# A layer is no different
# -----------------------
# Layers call ops, some of which are fused into a single node for speed.
model = tn.layers.Sequential(tn.layers.Linear(4, 8), tn.layers.Tanh(), tn.layers.Linear(8, 3))
loss = tn.functional.cross_entropy(model(tn.ones(5, 4)), tn.zeros(5, dtype=tn.long))
draw(loss, model.named_parameters())
