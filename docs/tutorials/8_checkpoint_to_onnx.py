"""
8. From checkpoint to ONNX
==========================

Train a digit classifier, interrupt it, carry on, and hand the result to another runtime.
"""

# %%
# The data and the model
# ----------------------
# NumPy makes float64 and our layers are float32, so the images are converted first.
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from sklearn.datasets import load_digits

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader, TensorDataset, random_split
from tinynet.train import fit

tn.manual_seed(0)
digits = load_digits()
images = (digits.images[:, None] / 16).astype(np.float32)
training, held_out = random_split(TensorDataset(images, digits.target), [0.8, 0.2])


def make_model():
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(16 * 4 * 4, 10),
    )


print(tn.summary(make_model(), images[:1]))

# %%
# Training with a checkpoint
# --------------------------
# :func:`~tinynet.train.fit` is the loop of tutorial 3. Given a path, it saves after every epoch
# all that decides what happens next: the weights, the optimizer, the schedule and the random state.
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)


def accuracy(logits, labels):
    return (logits.argmax(1) == labels).float().mean()


def train(name, epochs):
    tn.manual_seed(1)
    model = make_model()
    optimizer = optim.Adam(model.parameters(), lr=0.01)
    history = fit(
        model,
        optimizer,
        F.cross_entropy,
        DataLoader(training, batch_size=64, shuffle=True),
        epochs,
        validation=DataLoader(held_out, batch_size=256),
        metrics={"accuracy": accuracy},
        scheduler=optim.lr_scheduler.CosineAnnealingLR(optimizer, 8),
        checkpoint=folder / name,
        progress=False,
    )
    return model, history


# %%
# We stop after three epochs, as a power cut might, and look at what is left. It is a safetensors
# file, so reading it cannot run code.
train("run.safetensors", epochs=3)
state = tn.load(folder / "run.safetensors")
print(list(state), "after epoch", state["epoch"])

# %%
# Carrying on
# -----------
# The same call finds the file and starts at epoch 4. The break leaves no mark: every weight equals
# that of a run that never stopped.
model, history = train("run.safetensors", epochs=8)
unbroken, _ = train("unbroken.safetensors", epochs=8)
assert all(map(tn.equal, model.parameters(), unbroken.parameters()))
print(f"held-out accuracy: {history['val_accuracy'][-1]:.1%}")
figure = history.plot()

# %%
# Folding
# -------
# In eval mode a BatchNorm only scales and shifts each channel, and the convolution before it can
# do that for nothing. :func:`~tinynet.layers.fold_batch_norm` makes a copy in which it does: note
# the convolution's 16 new biases.
folded = nn.fold_batch_norm(model, images[:1])
print(tn.summary(folded, images[:1]))

# %%
# ONNX
# ----
# The export runs an example through the model and writes down the ops. The example has one image,
# but the file takes any number, and running it does not need tinynet.
tn.onnx.export(folded, images[:1], folder / "digits.onnx")
session = onnxruntime.InferenceSession(folder / "digits.onnx", providers=["CPUExecutionProvider"])
[logits] = session.run(None, {"input": images[:10]})

print("digits:", logits.argmax(1))
assert tn.allclose(model.eval()(tn.tensor(images[:10])), logits, atol=1e-4)
scratch.cleanup()
