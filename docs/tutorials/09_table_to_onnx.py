"""
9. From a DataFrame to a served model
=====================================

Train on a table with gaps and categories, survive an interruption, and answer requests from ONNX.
"""

# %%
# The table
# ---------
# We invent the customers of a subscription, and whether each has left. As in real tables, the
# columns have different scales, one has gaps, one is text, and the interesting class is the rare
# one.
import json
import tempfile
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from sklearn.metrics import roc_auc_score

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader, TensorDataset
from tinynet.train import evaluate, fit, predict

rng, count = np.random.default_rng(0), 4000
table = pd.DataFrame(
    {
        "months": rng.integers(1, 72, count),
        "bill": rng.lognormal(4, 0.4, count).round(2),
        "calls": rng.poisson(1.5, count).astype(float),
        "plan": rng.choice(["basic", "family", "business"], count),
    }
)
risk = table.calls * (table.plan != "business") + table.bill / 40 - table.months / 12 - 2.5
table["left"] = risk + rng.logistic(size=count) > 0
table.loc[rng.random(count) < 0.1, "calls"] = np.nan
print(table.head(), f"\n{table.left.mean():.0%} have left")

# %%
# From columns to tensors
# -----------------------
# Split the rows first, so that nothing is learned from those that will judge the model. Validation
# rows choose when to stop, and test rows are looked at once, at the end.
#
# pandas makes float64 and layers are float32, so the numbers are converted. Each category becomes
# an index, with 0 kept for one that training never saw.
training, validation, test = table[:2800], table[2800:3400], table[3400:]
NUMBERS = ["months", "bill", "calls"]
PLANS = {plan: index for index, plan in enumerate(sorted(set(training.plan)), 1)}


def encode(rows):
    plans = np.int64([PLANS.get(plan, 0) for plan in rows.plan])
    return {"numbers": rows[NUMBERS].to_numpy(np.float32), "plan": plans}


def batches(rows, **options):
    left = rows.left.to_numpy(np.float32)
    return DataLoader(TensorDataset(*encode(rows).values(), left), batch_size=64, **options)


# %%
# The model
# ---------
# Scaling the numbers and filling their gaps happen *inside* the model. The means and spreads are
# *buffers*: saved and exported with the weights, but not trained. So the server cannot prepare its
# input differently from the way that training did.


class Churn(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", tn.tensor(training[NUMBERS].mean().tolist()))
        self.register_buffer("spread", tn.tensor(training[NUMBERS].std().tolist()))
        self.plans = nn.Embedding(len(PLANS) + 1, 4, padding_idx=0)
        self.net = nn.Sequential(nn.Linear(10, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, numbers, plan):
        is_missing = numbers.isnan()
        scaled = ((numbers - self.mean) / self.spread).masked_fill(is_missing, 0)
        return self.net(tn.cat([scaled, is_missing.float(), self.plans(plan)], 1)).squeeze(1)


# %%
# Training
# --------
# :func:`~tinynet.train.fit` is the loop of the first tutorial. It calls the model with all but the
# last item of each batch. With a rare class, accuracy flatters a model that always says no, so we
# watch the AUC: the chance that a customer who left scores above one who stayed. ``patience`` stops
# training when that no longer improves, and leaves the best epoch's weights in the model.
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
loss = F.binary_cross_entropy_with_logits
metrics = {"auc": lambda scores, left: roc_auc_score(left, scores)}


def train(checkpoint, epochs):
    tn.manual_seed(0)
    model = Churn()
    history = fit(
        model,
        optim.Adam(model.parameters(), lr=0.003),
        loss,
        batches(training, shuffle=True),
        epochs,
        validation=batches(validation),
        metrics=metrics,
        patience=4,
        monitor="val_auc",
        mode="max",
        checkpoint=folder / checkpoint,
        progress=False,
    )
    return model, history


# %%
# After every epoch, the checkpoint gets all that decides what happens next. We stop after two, as a
# power cut might. The same call then finds the file, and carries on.
train("run.safetensors", epochs=2)
model, history = train("run.safetensors", epochs=50)
scores = evaluate(model, loss, batches(test), metrics=metrics)
print(f"stopped after {len(history['loss'])} epochs, with a test AUC of {scores['auc']:.3f}")
assert scores["auc"] > 0.85
figure = history.plot()

# %%
# Exporting
# ---------
# ONNX is a file format that many runtimes can run, without tinynet or even Python. The export sends
# an example through the model, and writes down the ops. The example has two rows, but the file
# takes any number. Always compare it with the model, on other rows than the example.
example = tuple(map(tn.tensor, encode(training[:2]).values()))
names = {"input_names": ["numbers", "plan"], "output_names": ["score"]}
tn.onnx.export(model, example, folder / "churn.onnx", **names)

session = onnxruntime.InferenceSession(folder / "churn.onnx", providers=["CPUExecutionProvider"])
[exported] = session.run(["score"], encode(test))
assert tn.allclose(predict(model, batches(test)), exported, atol=1e-4)

# %%
# Serving
# -------
# The server needs the file, ``encode`` and its two lists. It takes customers as JSON, and answers
# with the chance that each will leave. Python's own HTTP server does for a trial; in production,
# put the same lines in a web framework's handler.


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        rows = pd.DataFrame(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        [scores] = session.run(["score"], encode(rows))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps((1 / (1 + np.exp(-scores))).tolist()).encode())

    def log_message(self, *details):
        pass


customers = [
    {"months": 2, "bill": 90.0, "calls": 4, "plan": "basic"},
    {"months": 60, "bill": 40.0, "calls": None, "plan": "student"},  # a gap, and a new plan
]
with HTTPServer(("127.0.0.1", 0), Handler) as server:  # 0 takes any free port
    threading.Thread(target=server.handle_request).start()  # serve_forever would go on
    connection = HTTPConnection(*server.server_address, timeout=30)
    connection.request("POST", "/", json.dumps(customers))
    chances = json.load(connection.getresponse())
print([f"{chance:.1%}" for chance in chances])
assert chances[0] > 0.5 > chances[1]

# %%
# :doc:`/shipping` has more on checkpoints, the trainer and what can be exported.
#
# Exercises
# ---------
# 1. Did the interruption change the result? Train again without one, and compare the weights.
# 2. In eval mode a BatchNorm only scales and shifts, which the ``Linear`` before it could do for
#    nothing. Use :func:`~tinynet.layers.fold_batch_norm`, and check that the scores stay the same.
# 3. Which column matters most? Shuffle one at a time among the test rows, and see the AUC fall.
#
# Solutions
# ---------
# **1.** Not by a bit. The checkpoint holds the optimizer and the random state too.
unbroken, _ = train("unbroken.safetensors", epochs=50)
assert all(map(tn.equal, model.parameters(), unbroken.parameters()))

# %%
# **2.** The copy has no BatchNorm left.
folded = nn.fold_batch_norm(model, example)
print(folded.net)
assert not any(isinstance(layer, nn.BatchNorm) for layer in folded.modules())
assert tn.allclose(predict(folded, batches(test)), exported, atol=1e-4)

# %%
# **3.** ``months``, whose term varies most in the formula that made the table.
aucs = {}
for column in [*NUMBERS, "plan"]:
    shuffled = test.assign(**{column: rng.permutation(test[column].to_numpy())})
    aucs[column] = evaluate(model, loss, batches(shuffled), metrics=metrics)["auc"]
    print(f"{column:6} {aucs[column]:.3f}")
assert min(aucs, key=aucs.get) == "months"
scratch.cleanup()
