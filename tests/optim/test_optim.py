"""Optimizers and schedulers, step for step against PyTorch."""

import copy
import pickle

import numpy as np
import pytest
from op_calls import assert_close

import tinynet as tn
from tinynet import optim
from tinynet.optim import lr_scheduler

METHODS = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.8, "nesterov": True}),
    ("Adam", {}),
    ("Adam", {"betas": (0.5, 0.9), "eps": 0.01, "weight_decay": 0.1}),
    ("AdamW", {}),
    ("RMSprop", {}),
    ("RMSprop", {"momentum": 0.5, "weight_decay": 0.1}),
    ("RMSprop", {"centered": True, "alpha": 0.8, "eps": 0.01}),
    ("RMSprop", {"centered": True, "momentum": 0.9}),
    ("SGD", {"momentum": 0.9, "weight_decay": 0.1, "maximize": True}),
    ("Adam", {"amsgrad": True, "betas": (0.5, 0.5), "weight_decay": 0.1}),
    ("AdamW", {"amsgrad": True, "betas": (0.5, 0.5), "maximize": True}),
    ("Adagrad", {"lr_decay": 0.5, "initial_accumulator_value": 0.1, "weight_decay": 0.1}),
    ("Adadelta", {"rho": 0.8, "maximize": True}),
    ("Adamax", {"betas": (0.5, 0.7), "eps": 0.01}),
    ("NAdam", {"momentum_decay": 0.5, "weight_decay": 0.1, "decoupled_weight_decay": True}),
    ("RAdam", {"betas": (0.5, 0.9), "eps": 0.01, "weight_decay": 0.1}),
    ("ASGD", {"t0": 1, "lambd": 0.1}),
]


def start(t, name, options, dtype=np.float64):
    random = np.random.default_rng(0)
    arrays = [np.asarray(random.normal(size=s), dtype) for s in [(3, 11), (), (17,), (0,), (5, 4)]]
    parameters = [t.tensor(array) for array in arrays]
    parameters[-1] = parameters[-1].T  # so that its gradient lies differently in memory
    parameters = [p.requires_grad_() for p in parameters]
    groups = [{"params": parameters[:3]}, {"params": parameters[3:], "lr": 0.05}]
    return parameters, getattr(t.optim, name)(groups, **options)


def advance(parameters, optimizer, steps):
    for step in steps:
        optimizer.zero_grad()
        used = parameters if step % 3 else parameters[1:]  # the first falls behind
        sum((p.reshape(-1) * (step + 1)).sin().sum() for p in used).backward()
        optimizer.step()
    return parameters


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("name", "options"), METHODS)
def test_optimizer_follows_pytorch(device, name, options, dtype):
    ours, theirs = (start(t, name, options, dtype) for t in (tn, pytest.importorskip("torch")))
    for step in range(6):
        assert_close(advance(*ours, [step]), advance(*theirs, [step]), dtype)
    assert set(ours[1].state[ours[0][0]]) == set(theirs[1].state[theirs[0][0]])


@pytest.mark.parametrize(("name", "options"), METHODS)
def test_float16_is_stepped_in_float32(name, options):
    def stepped(dtype):
        p = tn.tensor([1.0, -2.0, 0.5], dtype=dtype, requires_grad=True)
        p.grad = tn.tensor([0, 2.0**-14, 300], dtype=dtype)
        getattr(optim, name)([p], **options).step()
        return p.detach()

    assert tn.equal(stepped(tn.float16), stepped(tn.float32).half())


@pytest.mark.parametrize(("name", "options"), METHODS)
def test_resumed_optimizer_continues_bit_for_bit(device, name, options):
    parameters, optimizer = start(tn, name, options)
    twins = copy.deepcopy(advance(parameters, optimizer, range(3)))
    resumed = getattr(optim, name)([{"params": twins[:3]}, {"params": twins[3:]}], lr=9)
    resumed.load_state_dict(optimizer.state_dict())
    advance(parameters, optimizer, range(3, 6))
    assert all(map(tn.equal, advance(twins, resumed, range(3, 6)), parameters))


@pytest.mark.parametrize("name", ["SGD", "Adam", "RMSprop"])
def test_an_empty_parameter_changes_no_bit_of_the_others(device, name):
    def stepped(*empty):
        tn.manual_seed(0)
        weight = tn.randn(1000, requires_grad=True)
        optimizer = getattr(optim, name)([*empty, weight], lr=0.1, weight_decay=0.3)
        return advance([*empty, weight], optimizer, [1, 2])[-1]

    assert tn.equal(stepped(tn.zeros(0, requires_grad=True)), stepped())


@pytest.mark.parametrize(("name", "options"), METHODS)
def test_optimizer_resumes_from_pytorchs_state(name, options):
    (ours, resumed), theirs = (start(t, name, options) for t in (tn, pytest.importorskip("torch")))
    for parameter, expected in zip(ours, advance(*theirs, range(3)), strict=True):
        parameter.data.copy_(expected.detach().numpy())
    resumed.load_state_dict(theirs[1].state_dict())
    assert_close(advance(ours, resumed, range(3, 6)), advance(*theirs, range(3, 6)))


@pytest.mark.parametrize(("name", "options"), METHODS)
def test_pytorch_resumes_from_our_state(name, options):
    torch = pytest.importorskip("torch")
    ours, (theirs, resumed) = (start(t, name, options) for t in (tn, torch))
    for parameter, expected in zip(theirs, advance(*ours, range(3)), strict=True):
        parameter.data.copy_(torch.tensor(expected.detach().numpy()))
    saved = ours[1].state_dict()
    for state in saved["state"].values():
        state |= {k: torch.tensor(x.numpy()) for k, x in state.items() if isinstance(x, tn.Tensor)}
    resumed.load_state_dict(saved)
    precision = np.float32 if name == "NAdam" else np.float64  # loading widens its mu_product
    assert_close(advance(*ours, range(3, 6)), advance(theirs, resumed, range(3, 6)), precision)


def test_state_that_does_not_fit_changes_nothing():
    def stepped(method, *shapes):
        optimizer = method(parameters := [tn.ones(s, requires_grad=True) for s in shapes])
        advance(parameters, optimizer, [1])
        return optimizer

    optimizer = stepped(optim.Adam, 2, 3)
    before = pickle.dumps(optimizer.state_dict())
    for other in (stepped(optim.Adam, 2), stepped(optim.Adam, 2, 4), stepped(optim.SGD, 2, 3)):
        with pytest.raises(ValueError, match="Adam.load_state_dict"):
            optimizer.load_state_dict(other.state_dict())
    assert pickle.dumps(optimizer.state_dict()) == before


@pytest.mark.parametrize(("name", "options"), METHODS)
def test_a_group_may_mix_types(device, name, options):
    def stepped(*dtypes):
        parameters = [tn.ones(5, dtype=dtype, requires_grad=True) for dtype in dtypes]
        return advance(parameters, getattr(optim, name)(parameters, **options), [1, 2])

    dtypes = (tn.float32, tn.float64, tn.float32)
    for found, dtype in zip(stepped(*dtypes), dtypes, strict=True):
        assert tn.equal(found, *stepped(dtype))


def test_a_refused_step_moves_no_parameter_and_is_not_counted():
    values = np.ones(2)
    first, second = tn.ones(2, requires_grad=True), tn.from_numpy(values).requires_grad_()
    optimizer = optim.Adam([first, second], lr=0.25, eps=0)
    (first.sum() + second.sum()).backward()
    second.array.flags.writeable = False
    with pytest.raises(ValueError, match="adam_step: .* read-only"):
        optimizer.step()
    assert first.tolist() == [1, 1]
    second.array.flags.writeable = True
    optimizer.step()
    assert first.tolist() + second.tolist() == pytest.approx([0.75] * 4)


def test_step_takes_a_closure_and_outdates_old_graphs():
    x = tn.ones((), requires_grad=True)
    old = x * x
    with tn.no_grad():
        loss = optim.SGD([x], 0.25).step(lambda: ((y := x * x).backward(), y)[1])
    assert (loss.item(), x.item()) == (1, 0.5)
    with pytest.raises(RuntimeError, match="overwritten"):
        old.backward()


def test_an_update_of_the_users_own_gets_gradients_and_outdates_old_graphs():
    class Halve(optim.Optimizer):
        def update(self, group, parameters):
            parameters[0].array /= 2

    x = tn.ones(1, requires_grad=True)
    old, optimizer = x * x, Halve([x], {})
    optimizer.step()
    x.backward()
    optimizer.step()
    assert x.item() == 0.5
    with pytest.raises(RuntimeError, match="overwritten"):
        old.backward()


def test_optimizer_of_the_users_own():
    class Sign(optim.Optimizer):
        @tn.no_grad()
        def step(self):
            for group in self.param_groups:
                for p in group["params"]:
                    p -= group["lr"] * p.grad.sign()

    x = tn.zeros(2, requires_grad=True)
    assert advance([x], Sign([x], {"lr": 0.5}), [1])[0].tolist() == [-0.5, -0.5]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: optim.SGD([]),
        lambda x: optim.SGD(x),
        lambda x: optim.SGD(tn.layers.Linear(1, 1)),
        lambda x: optim.SGD([x * 2]),
        lambda x: optim.SGD([x, x]),
        lambda x: optim.SGD({x}),
        lambda x: optim.SGD([x], lr=-1),
        lambda x: optim.SGD([x], nesterov=True),
        lambda x: optim.Adam([x], betas=(1, 0.9)),
        lambda x: optim.Adam([x], amsgard=True),
        lambda x: optim.Adadelta([x], rho=2),
        lambda x: optim.LBFGS([x], line_search_fn="armijo"),
        lambda x: optim.LBFGS([{"params": x}, {"params": []}]),
        lambda x: lr_scheduler.LinearLR(optim.SGD([x]), 2),
        lambda x: lr_scheduler.CyclicLR(optim.Adagrad([x]), 0, 1),
        lambda x: lr_scheduler.CyclicLR(optim.SGD([x]), 0, 1, mode="square"),
        lambda x: lr_scheduler.SequentialLR(
            sgd := optim.SGD([x]), [lr_scheduler.LinearLR(sgd)], [1]
        ),
        lambda x: lr_scheduler.SequentialLR(
            optim.SGD([x]), [lr_scheduler.LinearLR(optim.SGD([x]))], []
        ),
        lambda x: lr_scheduler.StepLR(optim.SGD([x]), 0),
        lambda x: lr_scheduler.StepLR([x], 1),
        lambda x: lr_scheduler.OneCycleLR(optim.SGD([x]), 1),
        lambda x: lr_scheduler.LambdaLR(optim.SGD([x]), [abs, abs]),
        lambda x: lr_scheduler.ReduceLROnPlateau(optim.SGD([x]), "lowest"),
    ],
)
def test_bad_settings_are_refused_by_name(mistake):
    with pytest.raises((TypeError, ValueError), match=r"^(SGD|Ada\w+|LBFGS|\w*LR\w*): "):
        mistake(tn.ones(2, requires_grad=True))


CYCLE = {"base_lr": 0.1, "max_lr": 1, "step_size_up": 2}
SCHEDULES = [
    ("StepLR", {"step_size": 3, "gamma": 0.5}),
    ("MultiStepLR", {"milestones": [2, 7, 7, 11]}),
    ("ExponentialLR", {"gamma": 0.9}),
    ("LambdaLR", {"lr_lambda": [lambda t: 1 / (t + 2), lambda t: t]}),
    ("CosineAnnealingLR", {"T_max": 20}),
    ("CosineAnnealingLR", {"T_max": 4, "eta_min": 1e-4}),
    ("ConstantLR", {"factor": 0.2, "total_iters": 4}),
    ("LinearLR", {"start_factor": 0.1, "end_factor": 0.8, "total_iters": 7}),
    ("LinearLR", {"start_factor": 1, "end_factor": 0, "total_iters": 4}),
    ("PolynomialLR", {"total_iters": 9, "power": 2}),
    ("MultiplicativeLR", {"lr_lambda": lambda t: 1 - 1 / (t + 2)}),
    ("CosineAnnealingWarmRestarts", {"T_0": 3, "eta_min": 1e-4}),
    ("CosineAnnealingWarmRestarts", {"T_0": 3, "T_mult": 2}),
    ("CyclicLR", {"base_lr": [0.1, 0.2], "max_lr": 1, "step_size_up": 3, "mode": "triangular2"}),
    ("CyclicLR", CYCLE | {"step_size_down": 5, "mode": "exp_range", "gamma": 0.9}),
    ("CyclicLR", CYCLE | {"scale_fn": lambda cycle: 1 / cycle, "cycle_momentum": False}),
    ("OneCycleLR", {"max_lr": [1, 2], "total_steps": 20}),
    ("OneCycleLR", {"max_lr": 1, "epochs": 4, "steps_per_epoch": 5, "three_phase": True}),
    ("OneCycleLR", {"max_lr": 1, "total_steps": 21, "anneal_strategy": "linear", "pct_start": 0.1}),
    ("OneCycleLR", {"max_lr": 1, "total_steps": 30, "cycle_momentum": False, "div_factor": 3}),
    ("ReduceLROnPlateau", {"patience": 1, "cooldown": 2, "min_lr": [0, 1e-3]}),
    ("ReduceLROnPlateau", {"mode": "max", "patience": 0, "threshold": 0.5, "factor": 0.5}),
    ("ReduceLROnPlateau", {"patience": 2, "threshold": 0.3, "threshold_mode": "abs"}),
]


def scheduled(t, method, name, options):
    optimizer = start(t, method, {"momentum": 0.5} if method == "SGD" else {})[1]
    return optimizer, getattr(t.optim.lr_scheduler, name)(optimizer, **options)


def trace(optimizer, scheduler, steps):
    """Every setting that a schedule may move, after each of `steps`."""
    rows = []
    for step in steps:
        for group in optimizer.param_groups:
            rows.append([group["lr"], *group.get("betas", [group.get("momentum")] * 2)])
        optimizer.step()
        scheduler.step(*[np.sin(step)] * ("Plateau" in type(scheduler).__name__))
        rows.append([*scheduler.get_last_lr(), scheduler.last_epoch])
    return rows


@pytest.mark.parametrize("method", ["SGD", "Adam"])
@pytest.mark.parametrize(("name", "options"), SCHEDULES)
def test_schedule_follows_pytorch(method, name, options):
    libraries = tn, pytest.importorskip("torch")
    ours, theirs = (trace(*scheduled(t, method, name, options), range(19)) for t in libraries)
    np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-16)


@pytest.mark.parametrize("at", [0, 3, 4, 7])
@pytest.mark.parametrize(("name", "options"), SCHEDULES)
def test_resumed_schedule_continues_exactly(name, options, at):
    first, second = (scheduled(tn, "SGD", name, options) for _ in range(2))
    trace(*first, range(at))
    for old, new in zip(first, second, strict=True):
        new.load_state_dict(pickle.loads(pickle.dumps(old.state_dict())))
    assert trace(*second, range(at, 19)) == trace(*first, range(at, 19))


@pytest.mark.parametrize("at", [3, 4, 7])
@pytest.mark.parametrize(("name", "options"), SCHEDULES[:-3])
def test_schedule_restarted_by_last_epoch_follows_pytorch(name, options, at):
    traces = []
    for t in (tn, pytest.importorskip("torch")):
        optimizer, scheduler = scheduled(t, "SGD", name, options)
        trace(optimizer, scheduler, range(at))
        # With these two, PyTorch leaves its own schedule when it is restarted.
        if t is tn or name not in ("ConstantLR", "CosineAnnealingWarmRestarts"):
            scheduler = type(scheduler)(optimizer, **options, last_epoch=at - 1)
        traces.append(trace(optimizer, scheduler, range(at, 19)))
    np.testing.assert_allclose(*traces, rtol=1e-10, atol=1e-16)


@pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch deprecates it
@pytest.mark.parametrize(("name", "options"), SCHEDULES[:-3])
def test_a_step_to_a_given_epoch_follows_pytorch(name, options):
    traces = []
    for t in (tn, pytest.importorskip("torch")):
        optimizer, scheduler = scheduled(t, "SGD", name, options)
        traces.append([])
        for epoch in [0, 1, 7, 3, 12, 2.5, 10.25][: 7 if "Restarts" in name else 5]:
            scheduler.step(epoch)
            traces[-1] += [*scheduler.get_last_lr(), scheduler.last_epoch]
    np.testing.assert_allclose(*traces, rtol=1e-10, atol=1e-16)
