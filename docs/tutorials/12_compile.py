"""
12. Inside tn.compile
=====================

Record a training step as a list of kernels, and watch a few passes make that list shorter.
"""

# %%
# Recording
# ---------
# A small net's step is mostly Python. :func:`tinynet.compile` writes down the kernels that the step
# calls, as a *tape*, improves that list in a few passes, and replays it. Here we print the tape
# before and after each pass.
#
# The model is one weight matrix, and the step computes an accuracy that nobody uses.
import tinynet as tn
from tinynet import compiling, optim
from tinynet import functional as F
from tinynet import layers as nn

tn.manual_seed(0)
weight = tn.randn(4, 2, requires_grad=True)
optimizer = optim.SGD([weight], lr=0.1)


@tn.compile
def step(x, y):
    optimizer.zero_grad()
    guess = tn.tanh(0.5 * (x @ weight))
    (guess.sign() == y).float().mean()
    loss = (guess - y).square().sum()
    loss.backward()
    optimizer.step()
    return loss


x = tn.randn(32, 4)
y = x[:, :2].sign()
for _ in range(3):
    step(x, y)
print(step.recorded)

# %%
# ``in0`` and ``in1`` are the arguments, ``s0`` is state that outlives the call, and the rest are
# temporaries. Backward is there too, as more steps: a tape knows nothing of gradients. At the end
# it hands the gradient to the optimizer, which reads its settings afresh at every step.
#
# Dropping dead steps
# -------------------
# The first pass walks backwards, and keeps a step only if a later one needs what it writes. The
# accuracy goes.
lean = compiling.drop_dead_steps(step.recorded)
print(lean)

# %%
# Fusing
# ------
# Each element-wise step costs a pass over memory. Where that repeats no work, its formula moves
# into the step that reads it. A result that both forward and backward read stays.
fused = compiling.fuse_maps(lean)
print(fused)

# %%
# Planning memory
# ---------------
# Now each temporary gets an offset, after the ``@``, in one arena. Once its last reader has run,
# its place is used again, while it is still in the cache. The loss and the gradient stay outside,
# since the caller may keep them.
planned = compiling.place_in_arena(fused)
print(planned)
print(f"{len(step.recorded.steps)} steps have become {len(planned.steps)}")
print(f"the arena has {planned.arena_size} bytes")

# %%
# Inference
# ---------
# One more pass serves a tape that changes no weights. It folds each BatchNorm into the layer before
# it, and packs the filters of convolutions. The results are constants, ``c0`` and so on, which are
# made again when a weight changes.
model = tn.compile(nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU()).eval())
with tn.no_grad():
    for _ in range(3):
        model(tn.randn(1, 3, 8, 8))
print(model.recorded, compiling.prepare_weights(model.recorded), sep="\n\n")

# %%
# A tape is never stale
# ---------------------
# A number in your code is written into the tape, so a guard watches it. When it changes, the call
# is recorded again. :doc:`/compile` says how far the guards reach.
settings = {"temperature": 1.0}
soften = tn.compile(lambda scores: F.softmax(scores / settings["temperature"], 0))
for temperature in (1.0, 4.0):
    settings["temperature"] = temperature
    for _ in range(4):
        soften(tn.tensor([1.0, 2.0]))
    print(soften.tape, end="\n\n")

# %%
# Exercises
# ---------
# 1. How many kernels does ``(2 * x + 1).tanh() * x`` take, before and after the passes? And if the
#    function also returns ``2 * x + 1``?
# 2. Does compiling change what a net learns? Train the same weight with and without it.
#
# Solutions
# ---------
# **1.** Four become one. A value that is returned must be written to memory, so then there are two.


def one_result(x):
    return (2 * x + 1).tanh() * x


def two_results(x):
    inner = 2 * x + 1
    return inner, inner.tanh() * x


lengths = []
for function in map(tn.compile, (one_result, two_results)):
    for _ in range(4):
        function(x)
    print(function.tape, end="\n\n")
    lengths.append([str(tape).count(" = ") for tape in (function.recorded, function.tape)])
assert lengths == [[4, 1], [4, 2]]

# %%
# **2.** By rounding at most.


def trained(wrap):
    weight = tn.zeros(4, 2, requires_grad=True)
    optimizer = optim.SGD([weight], lr=0.01)

    @wrap
    def step(x, y):
        optimizer.zero_grad()
        (tn.tanh(x @ weight) - y).square().sum().backward()
        optimizer.step()

    for _ in range(50):
        step(x, y)
    return weight


eager, compiled = trained(lambda step: step), trained(tn.compile)
print(f"the weights differ by {(eager - compiled).abs().max():.0e}")
assert tn.allclose(eager, compiled, atol=1e-5)
