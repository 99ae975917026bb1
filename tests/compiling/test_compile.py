"""What tn.compile replays, what it leaves eager, and what its callers can count on."""

import copy
import gc
import itertools
import pickle
import random
import sys
import time
import tracemalloc
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim

pytestmark = pytest.mark.filterwarnings("error")
SCALE = 2.0


def warmed(function, *args):
    compiled = tn.compile(function)
    for _ in range(4):
        compiled(*args)
    assert compiled.tape is not None
    return compiled


def python_calls(function, *args):
    calls = []
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    try:
        function(*args)
    finally:
        sys.setprofile(None)
    return calls


def test_a_replay_runs_no_python_for_its_ops():
    def chain(length):
        def function(x):
            for _ in range(length):
                x = (x @ x).tanh()
            return x

        return len(python_calls(warmed(function, tn.eye(3)), tn.eye(3)))

    assert chain(5) == chain(50)


def test_results_and_gradients_are_the_callers_to_keep():
    weight = tn.ones(3, requires_grad=True)

    def step(x):
        weight.grad = None
        (loss := (weight * x).sum()).backward()
        return loss

    step = warmed(step, tn.ones(3))
    kept = [(step(tn.full((3,), float(i))), weight.grad) for i in range(5)]
    assert [(a.item(), b.tolist()) for a, b in kept] == [(3 * i, [i] * 3) for i in range(5)]


def training(model, optimizer):
    def step(x):
        optimizer.zero_grad()
        model(x).square().sum().backward()
        optimizer.step()

    return step


@pytest.mark.parametrize("method", [optim.SGD, optim.Adam, optim.AdamW, optim.RMSprop])
def test_a_replay_runs_no_python_for_each_parameter(method):
    def calls(depth):
        model, x = nn.Sequential(*[nn.Linear(2, 2) for _ in range(depth)]), tn.ones(3, 2)
        return len(python_calls(warmed(training(model, method(model.parameters())), x), x))

    assert calls(1) == calls(10)


@pytest.mark.parametrize("way", ["grad", "view", "numpy", "copy", "compiled"])
def test_a_gradient_that_was_read_once_is_never_overwritten(way):
    model = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3))
    bias = model[1].bias = nn.Parameter(tn.ones(3))  # it shares memory with the weight's gradient
    step = warmed(training(model, optim.SGD(model.parameters())), tn.randn(4, 2))
    read = {
        "grad": lambda: bias.grad,
        "view": lambda: bias.grad[1:],
        "numpy": lambda: bias.grad.numpy(),
        "copy": lambda: tn.Tensor.__getstate__(bias)["_grad"],  # as copy.copy of a plain leaf does
        "compiled": warmed(lambda: bias.grad.detach()),
    }[way]
    for _ in range(3):
        step(tn.randn(4, 2))
    kept = read()
    values = kept.tolist()
    for _ in range(3):
        step(tn.randn(4, 2))
    assert kept.tolist() == values != read().tolist()


def test_a_gradient_that_is_also_returned_is_never_overwritten():
    weight = tn.ones(3, requires_grad=True)

    def step(x):
        weight.grad = None
        (weight * x).sum().backward()
        return weight.grad[1:]

    step = warmed(step, tn.ones(3))
    kept = [step(tn.full((3,), float(i))) for i in range(4)]
    assert [x.tolist() for x in kept] == [[i, i] for i in range(4)]


def test_a_gradient_that_is_stored_after_the_optimizers_step_waits_for_the_next():
    def trained(wrap):
        weight = nn.Parameter(tn.ones(3))
        optimizer = optim.SGD([weight], lr=0.1)

        @wrap
        def step():
            (gradient,) = tn.autograd.grad((weight * weight).sum(), [weight])
            optimizer.step()
            weight.grad = gradient

        for _ in range(9):
            step()
        return weight.tolist()

    assert trained(tn.compile) == trained(lambda step: step)


def test_a_bad_label_for_a_second_net_leaves_it_no_old_gradient():
    nets = nn.Linear(2, 2), nn.Linear(2, 2)
    optimizers = [optim.SGD(net.parameters()) for net in nets]

    def step(*labels):
        for net, optimizer, y in zip(nets, optimizers, labels, strict=True):
            optimizer.zero_grad()
            F.cross_entropy(net(tn.ones(1, 2)), y).backward()
            optimizer.step()

    with pytest.raises(IndexError):
        warmed(step, tn.tensor([0]), tn.tensor([1]))(tn.tensor([0]), tn.tensor([2]))
    assert nets[0].weight.grad is not None and nets[1].weight.grad is None


def test_a_rare_shapes_record_does_not_keep_the_optimizers_old_state():
    model = nn.Linear(2, 2)
    optimizer = optim.Adam(model.parameters())
    step = warmed(training(model, optimizer), tn.ones(3, 2))
    old = weakref.ref(optimizer.state[model.weight]["exp_avg"])
    optimizer.load_state_dict(optimizer.state_dict())
    for _ in range(4):
        step(tn.ones(5, 2))
    assert old() is None


def test_an_update_that_is_patched_on_the_optimizer_runs():
    model, seen = nn.Linear(2, 2), []
    optimizer = optim.SGD(model.parameters())
    step = warmed(training(model, optimizer), tn.ones(2))
    optimizer.update = lambda group, parameters: seen.append(len(parameters))
    for _ in range(5):
        step(tn.ones(2))
    assert seen == [2] * 5


def test_it_follows_globals_helpers_classes_and_small_arrays(monkeypatch):
    class Settings:
        __slots__ = ("offset",)
        power = 1

        @property
        def shift(self):
            return self.offset

    settings, table, items = Settings(), np.ones(2), [0.0]
    settings.offset = 0

    def helper(x):
        return x * SCALE

    def function(x):
        return helper(x) ** settings.power + settings.shift + float(table[1]) + sum(items)

    x = tn.full((2,), 3.0)
    compiled = warmed(function, x)
    changes = [
        lambda: monkeypatch.setitem(globals(), "SCALE", 5.0),
        lambda: setattr(Settings, "power", 2),
        lambda: setattr(settings, "offset", 7),
        lambda: table.fill(4),
        lambda: items.append(1.5),
    ]
    for change in changes:
        change()
        assert [compiled(x).tolist() for _ in range(4)] == [function(x).tolist()] * 4


def test_state_that_the_function_assigns_is_carried_on():
    class Stateful(nn.Module):
        def __init__(self):
            super().__init__()
            self.state = tn.zeros(2), tn.ones(2)

        def forward(self, x):
            self.state = self.state[1], self.state[0] + self.state[1] + x
            return self.state[1]

    eager, compiled = Stateful(), tn.compile(Stateful())
    with tn.no_grad():
        for i in range(12):
            if i == 8:
                eager.state = compiled.state = (tn.ones(2),) * 2
            assert tn.equal(compiled(tn.full((2,), i / 2)), eager(tn.full((2,), i / 2)))
    assert compiled.tape is not None


def test_arguments_may_be_nested_and_may_overlap():
    def function(batch, *, scale):
        batch["x"].mul_(scale)
        return batch["x"] + batch["more"][0], batch["x"]

    compiled = tn.compile(function)
    for shares in [False] * 4 + [True, False]:
        results = []
        for call in (compiled, function):
            memory = tn.arange(4.0)
            batch = {"x": memory[1:], "more": [memory[:3] if shares else tn.arange(3.0)]}
            total, same = call(batch, scale=3)
            assert same is batch["x"]
            results.append((total.tolist(), memory.tolist()))
        assert results[0] == results[1]
    assert compiled.tape is not None


def test_an_argument_that_the_function_also_reaches():
    fixed = tn.ones(2)
    compiled = warmed(lambda x: x - 2 * fixed, fixed)
    assert compiled(tn.zeros(2)).tolist() == [-2, -2]


def test_a_write_in_a_replay_is_seen_by_an_outer_backward():
    weight = tn.ones(2, requires_grad=True)
    halve = warmed(tn.no_grad()(lambda: weight.mul_(0.5) is None))
    loss = (weight * weight).sum()
    halve()
    with pytest.raises(RuntimeError, match="overwritten in place"):
        loss.backward()


def test_a_users_function_and_optimizer_work():
    class Reverse(tn.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, grad: -grad)

    class Decaying(optim.Optimizer):
        count = 0

        @tn.no_grad()
        def step(self):
            self.count += 1
            for parameter in self.param_groups[0]["params"]:
                parameter -= parameter.grad / self.count

    weight = tn.zeros(1, requires_grad=True)
    optimizer = Decaying([weight], {})

    def step():
        Reverse.apply(weight).sum().backward()
        optimizer.step()
        optimizer.zero_grad()

    step = warmed(step)
    step()
    assert weight.item() == pytest.approx(sum(1 / n for n in range(1, 6))) and weight.grad is None


class Counter:
    value = 0


def counts(x):
    Counter.value += 1
    return x * Counter.value


def appends(x, seen=[]):  # noqa: B006
    seen.append(x.sum())
    return x * len(seen)


NUMBERS = itertools.count()
EAGER = {
    "reads a tensor's values": lambda x: x * x.sum().item(),
    "reads a tensor's values.": lambda x: x if x.sum() > 0 else -x,
    "shape depends on values": lambda x: x[x > 0],
    "array directly": lambda x: x * float(x.array.max()),
    "Python's or NumPy's random": lambda x: x * (1 + 0 * random.random()),
    "Python's or NumPy's random numbers": lambda x: x * tn.tensor(np.random.rand(2) * 0),
    "seeds a generator": lambda x: tn.rand(2, generator=tn.manual_seed(0)),
    "something else each time": lambda x: x * tn.from_numpy(np.ones(2, np.float32)),
    "something else each time,": lambda x: (x * time.perf_counter()) * 0,
    "NUMBERS, a count": lambda x: x * (next(NUMBERS) >= 0),
    "backward has yet to go through": lambda x: x.detach().requires_grad_() * 2,
    "other than tensors": lambda x: np.ones(2),
    "Counter.value": counts,
    "at every call": appends,
}


@pytest.mark.parametrize("reason", EAGER)
def test_what_cannot_be_replayed_runs_eagerly_with_one_warning(reason):
    function, x = EAGER[reason], tn.ones(2)
    compiled = tn.compile(function)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(30):
            compiled(x)
    (warning,) = caught
    assert reason in str(warning.message) and compiled.tape is None
    assert f"{__file__}:{function.__code__.co_firstlineno}" in str(warning.message)
    assert function.__name__ in python_calls(compiled, x)


def test_a_gradient_for_a_graph_from_outside_is_not_lost():
    weight, compiled = tn.zeros(2, requires_grad=True), tn.compile(lambda x: x.sum().backward())
    with pytest.warns(UserWarning, match="cannot follow"):
        for _ in range(6):
            compiled(weight * 2)
    assert weight.grad.tolist() == [12, 12]


def test_an_audit_finds_what_no_guard_sees(monkeypatch):
    compiled = warmed(
        lambda x: x * np.tinynet_test_scale if hasattr(np, "tinynet_test_scale") else x * 1,
        tn.ones(1),
    )
    monkeypatch.setattr(np, "tinynet_test_scale", 2.0, raising=False)
    with pytest.warns(UserWarning, match="something else each time"):
        results = [compiled(tn.ones(1)).item() for _ in range(20)]
    assert results[-1] == 2


def test_arguments_that_always_differ_get_a_warning_and_a_bounded_cache():
    compiled = tn.compile(lambda x, number: x * number)
    with pytest.warns(UserWarning, match="differ at every call"):
        assert [compiled(tn.ones(1), i).item() for i in range(200)] == [*range(200)]
    assert len(compiled._signatures) <= 32


def test_a_record_does_not_keep_a_replaced_layer():
    model = nn.Sequential(nn.Linear(2, 2))
    infer = warmed(tn.no_grad()(lambda x: model(x)), tn.ones(1, 2))
    old = weakref.ref(model[0].weight)
    model[0] = nn.Linear(2, 2)
    for _ in range(2):
        infer(tn.ones(1, 2))
    gc.collect()
    assert old() is None


def test_a_record_does_not_keep_the_gradients_that_it_replaced():
    layer, gradients = nn.Linear(2, 2), []

    @tn.compile
    def step():
        layer.zero_grad()
        layer(tn.ones(2)).sum().backward()

    for _ in range(5):
        step()
        gradients.append(weakref.ref(layer.weight.grad))
    assert step.tape and [x() is None for x in gradients] == [True] * 4 + [False]


def test_recording_and_replaying_take_no_more_memory_than_an_eager_call():
    def function(x):
        for _ in range(20):
            x = (x @ x).softmax(1)
        return x

    def peak(call):
        tracemalloc.start()
        for _ in range(5):
            call(x)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    x = tn.ones(400, 400)
    assert peak(tn.compile(function)) < peak(function) + x.array.nbytes / 2


@pytest.mark.parametrize("zeroes_first", [True, False])
def test_a_recording_frees_the_old_gradients_when_an_eager_call_would(zeroes_first):
    layer = nn.Linear(1000, 1000)

    def step():
        loss = None if zeroes_first else layer(tn.ones(1000)).sum()
        layer.zero_grad()
        (layer(tn.ones(1000)).sum() if zeroes_first else loss).backward()

    tracemalloc.start()
    compiled = tn.compile(step)
    for _ in range(24):  # past the first audit
        compiled()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert compiled.tape and peak < 1.5 * layer.weight.array.nbytes


def test_a_gradient_may_be_read_after_it_was_dropped():
    weight = tn.ones(2, requires_grad=True)
    weight.grad = tn.zeros(2)

    @tn.compile
    def change(x):
        old, weight.grad = weight.grad, None
        (weight * x).sum().backward()
        return weight.grad - old

    assert [change(tn.full((2,), i**2.0))[0].item() for i in range(7)] == [0, 1, 3, 5, 7, 9, 11]
    assert change.tape is not None


def test_several_threads_may_call_it():
    model = nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 8))
    compiled, inputs = tn.compile(model), [tn.randn(32, 64) for _ in range(200)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(tn.no_grad()(lambda x: compiled(x)), inputs))
    assert compiled.tape is not None
    assert all(tn.allclose(y, model(x), atol=1e-6) for x, y in zip(inputs, results, strict=True))


def test_a_compiled_model_is_the_model():
    model = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Linear(4, 1))
    compiled, x = tn.compile(model, mode="max-autotune", fullgraph=True), tn.randn(5, 2)
    assert (
        isinstance(compiled, nn.Sequential)
        and compiled.state_dict().keys() == model.state_dict().keys()
    )
    optimizer = optim.SGD(compiled.parameters(), 0.1)
    for _ in range(3):
        F.mse_loss(compiled.train()(x), x[:, :1]).backward()
        optimizer.step()
        compiled.eval()
        with tn.no_grad():
            assert not model.training
            assert all(tn.allclose(compiled(x), model(x), atol=1e-5) for _ in range(5))
    assert compiled.tape is not None
    for twin in (copy.deepcopy(compiled), pickle.loads(pickle.dumps(compiled))):
        assert tn.equal(twin(x), model(x)) and twin[0] is not model[0]


def test_it_compiles_methods_and_takes_options():
    class Scaler:
        factor = 2

        @tn.compile(dynamic=False)
        def scale(self, x):
            return self.factor * x

    a, b = Scaler(), Scaler()
    b.factor = 3
    assert [x.scale(tn.ones(1)).item() for x in (a, b) * 5] == [2, 3] * 5
    assert tn.compile(abs, disable=True) is abs
    with pytest.raises(TypeError, match="compile: expected a function or a Module, but got int"):
        tn.compile(3)


def test_gradients_may_be_changed_between_two_steps_of_optimizers():
    def final(wrap):
        weight = tn.ones(2, requires_grad=True)
        optimizer = optim.SGD([weight], 0.1)

        @wrap
        def step():
            optimizer.zero_grad()
            (weight * weight).sum().backward()
            optimizer.step()
            weight.grad.mul_(0.5)
            optimizer.step()

        for _ in range(6):
            step()
        return weight.tolist()

    assert final(tn.compile) == final(lambda step: step)


@pytest.mark.parametrize("dtype", [tn.float32, tn.float64])
def test_inference_folds_and_packs_for_as_long_as_the_weights_stay(kernels, dtype):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(nn.Conv2d(3, 18, 3), nn.BatchNorm2d(18), nn.ReLU())
            self.winograd, self.norm = nn.Conv2d(18, 18, 3, 1, 1, bias=False), nn.BatchNorm2d(18)
            self.depthwise = nn.Sequential(
                nn.Conv2d(18, 18, 3, groups=18), nn.BatchNorm2d(18, affine=False)
            )
            self.grouped = nn.Conv2d(18, 70, 2, 2, groups=2)
            self.head = nn.Sequential(nn.Linear(70, 5), nn.BatchNorm1d(5))

        def forward(self, x):
            x = self.stem(x)
            x = self.norm.normalize(self.winograd(x), residual=x, activation="relu")
            return self.head(self.grouped(self.depthwise(x)).mean((2, 3)))

    if kernels == "portable":
        with pytest.warns(UserWarning, match="tuned kernels are not in use"):
            assert tn.compile(tn.exp)(tn.zeros(1)).item() == 1
        return
    model, x = Net().to(dtype), tn.randn(2, 3, 13, 15, dtype=dtype)
    compiled, other = tn.compile(model), Net().to(dtype)
    changes = [
        lambda: model.train()(x),
        lambda: model.winograd.weight.mul_(2),
        lambda: model.head[1].bias.data.add_(1),
        lambda: model.load_state_dict(other.state_dict()),
        lambda: setattr(model.norm, "eps", 0.5),
    ]
    with tn.no_grad():
        for change in changes:
            change()
            model.eval()
            assert all(tn.allclose(compiled(x), model(x), atol=1e-5) for _ in range(4))
    assert "batch_norm" in str(compiled.recorded) and "batch_norm" not in str(compiled.tape)


def fitted(data, compile, **options):
    tn.manual_seed(0)
    model = nn.Sequential(
        nn.Linear(2, 8, bias=False), nn.BatchNorm1d(8), nn.Dropout(0.1), nn.Linear(8, 1)
    )
    optimizer = optim.Adam(model.parameters(), 0.01)
    try:
        history = tn.train.fit(
            model, optimizer, F.mse_loss, data, 3, progress=False, compile=compile, **options
        )
    except RuntimeError as error:
        history = {"loss": [0.0], "error": str(error)}
    return history, nn.utils.parameters_to_vector(model.parameters())


@pytest.mark.parametrize("options", [{}, {"clip_norm": 0.1, "accumulate": 2}])
def test_fit_gives_the_same_run(options):
    data = [(tn.randn(8, 2), tn.randn(8, 1)) for _ in range(9)]
    history, weights = fitted(data, False, **options)
    assert python_calls(lambda: fitted(data, True, **options)).count("mse_loss") < 15
    found, found_weights = fitted(data, True, **options)
    assert found["loss"] == pytest.approx(history["loss"], rel=1e-4)
    assert tn.allclose(found_weights, weights, atol=1e-5)


def test_fit_stops_before_the_optimizer_on_a_loss_that_is_not_finite():
    data = [(tn.randn(8, 2), tn.randn(8, 1)) for _ in range(9)]
    data[7][1][0] = float("inf")
    (history, weights), (found, found_weights) = fitted(data, False), fitted(data, True)
    assert found["error"] == history["error"] and tn.allclose(found_weights, weights, atol=1e-5)


def test_a_new_object_is_not_taken_for_one_that_has_died():
    compiled = tn.compile(lambda x, settings: x * settings.factor)
    for factor in range(5):
        settings = SimpleNamespace(factor=factor)
        assert [compiled(tn.ones(1), settings).item() for _ in range(4)] == [factor] * 4
        del settings


def test_a_batch_norms_weight_may_turn_negative_before_a_pooling():
    model = nn.Sequential(nn.BatchNorm2d(3), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    x = tn.randn(4, 3, 6, 5)

    def separately(x):
        return model[2](model[1](model[0](x)))

    def with_gradient(forward):
        return lambda x: ((y := forward(x)).detach(), *tn.autograd.grad(y.sum(), model[0].weight))

    compiled = warmed(with_gradient(model), x)
    model.load_state_dict({"0.weight": tn.tensor([2.0, -1, 0]), "0.bias": tn.ones(3)}, strict=False)
    for found, wanted in zip(compiled(x), with_gradient(separately)(x), strict=True):
        assert tn.allclose(found, wanted, atol=1e-5)
