"""Programs that could trick a replay into a stale answer, or into needless eager calls."""

import copy
import sys
import warnings
from dataclasses import asdict, dataclass
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

import tinynet as tn
from tinynet import layers as nn
from tinynet import optim


def plain(value):
    if isinstance(value, list | tuple):
        return [number for item in value for number in plain(item)]
    return value.detach().reshape(-1).tolist() if isinstance(value, tn.Tensor) else [value]


def compared(warning=None):
    """Make a test of `program(wrap)`, which must yield the same with tn.compile as without."""

    def decorate(program):
        def run(wrap):
            tn.manual_seed(0)
            return [number for value in program(wrap) for number in plain(value)]

        def wrap(function):
            made.append(tn.compile(function))
            return made[-1]

        def test():
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                assert run(wrap) == pytest.approx(run(lambda x: x), rel=1e-4, abs=1e-6)
            if warning is None:
                assert not caught and all(x.tape is not None for x in made)
            else:
                assert caught and all(warning in str(x.message) for x in caught)

        made = []
        return test

    return decorate


def learner(kind=optim.SGD):
    weight = tn.ones(2, requires_grad=True)
    return weight, kind([weight], 0.1)


@compared("changes the grad mode, or an argument")
def test_a_write_to_a_dict_that_is_passed_in(wrap):
    function = wrap(lambda x, out: out.update(total=x.sum()))
    for _ in range(6):
        function(tn.rand(2), out := {})
        yield out["total"]


@compared("changes the grad mode")
def test_a_lasting_change_of_grad_mode(wrap):
    function = wrap(lambda x: tn.set_grad_enabled(False) and x + 1)
    for _ in range(6):
        with tn.enable_grad():
            yield function(tn.rand(2)), tn.is_grad_enabled()


@compared()
def test_the_gradient_of_an_argument(wrap):
    function, tensors = wrap(lambda x: x.grad * 2), [tn.zeros(2), tn.zeros(2)]
    for x in tensors:
        x.grad = tn.rand(2)
        yield [function(x) for _ in range(4)]


@compared("reaches an argument.factor")
def test_an_attribute_of_an_argument(wrap):
    function, x = wrap(lambda x: x * x.factor), tn.ones(1)
    for i in range(6):
        x.factor = max(i, 3)
        yield function(x)


@compared()
def test_an_argument_that_view_had_to_copy(wrap):
    function = wrap(lambda x: x * 2)
    for x in [tn.rand(2, 3).T.view(6) for _ in range(2)]:
        yield [function(x) for _ in range(4)]


@compared("an argument's memory")
def test_a_shallow_copy_of_an_argument(wrap):
    function = wrap(lambda x: copy.copy(x) * 2)
    for x in tn.rand(2), tn.rand(2):
        yield [function(x) for _ in range(4)]


@compared("other than tensors")
def test_a_result_with_attributes(wrap):
    class Output(dict):
        def __init__(self, **items):
            super().__init__(items)
            vars(self).update(items)

    function = wrap(lambda x: Output(y=x * 2))
    yield [function(tn.rand(2)).y for _ in range(6)]


@compared("changes Totals.total")
def test_a_tensor_in_a_class(wrap):
    class Totals:
        total = tn.zeros(2)

    @wrap
    def add(x):
        Totals.total = Totals.total + x

    for _ in range(20):
        add(tn.rand(2))
        yield Totals.total


@compared()
def test_a_gradient_that_is_set_by_hand(wrap):
    optimizer = optim.SGD([weight := tn.ones(2)], 0.1)

    @wrap
    def step(x):
        weight.grad = x * 2
        optimizer.step()
        optimizer.zero_grad()

    for _ in range(6):
        step(tn.rand(2))
        yield weight


@compared()
def test_steps_that_were_looked_up_earlier(wrap):
    weight, optimizer = learner()
    update, schedule = optimizer.step, optim.lr_scheduler.StepLR(optimizer, 5).step

    @wrap
    def step():
        weight.grad = None
        weight.square().sum().backward()
        update()
        schedule()

    for _ in range(12):
        step()
        yield weight


@compared("reads the settings that StepLR.step changes")
def test_a_rate_that_is_read_after_the_scheduler(wrap):
    _, optimizer = learner()
    scheduler = optim.lr_scheduler.StepLR(optimizer, 5)
    step = wrap(lambda: scheduler.step() or optimizer.param_groups[0]["lr"])
    yield [step() for _ in range(12)]


@compared()
def test_another_method_of_a_users_optimizer(wrap):
    class Climbing(optim.SGD):
        rho = 0.1

        @tn.no_grad()
        def climb(self):
            for parameter in self._parameters():
                parameter += self.rho

    weight, optimizer = learner(Climbing)
    step = wrap(lambda: optimizer.climb())
    for i in range(8):
        optimizer.rho = 1 + i // 5
        step()
        yield weight


@compared()
def test_a_compiled_function_inside_an_optimizer(wrap):
    damped = wrap(lambda x: x.mul_(0.5))

    class Damped(optim.SGD):
        def step(self):
            damped(self.param_groups[0]["params"][0].grad)
            super().step()

    weight, optimizer = learner(Damped)

    @wrap
    def step():
        optimizer.zero_grad()
        weight.square().sum().backward()
        optimizer.step()

    for _ in range(8):
        step()
        yield weight


@dataclass
class Settings:
    scale: float = 1.0


@pytest.mark.parametrize("way", ["getattr", "asdict", "get", "import", "code"])
def test_other_ways_to_reach_a_number(way, monkeypatch):
    settings, items, module = Settings(), {"scale": 1.0}, ModuleType("settings_of_a_test")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    module.scale, name, get = 1.0, "scale", items.get

    def imported():
        from settings_of_a_test import scale

        return scale

    read = {
        "getattr": lambda: getattr(settings, name),
        "asdict": lambda: sum(asdict(settings).values()),
        "get": lambda: get(name),
        "import": imported,
        "code": lambda: 1.0,
    }[way]
    compiled = tn.compile(lambda x: x * read())
    assert [compiled(tn.ones(1)).item() for _ in range(4)] == [1] * 4 and compiled.tape
    settings.scale = items["scale"] = module.scale = 2.0
    if way == "code":
        read.__code__ = (lambda: 2.0).__code__
    assert compiled(tn.ones(1)).item() == 2


@compared()
def test_numbers_that_only_share_a_methods_name(wrap):
    weight, optimizer = learner()
    trainer = SimpleNamespace(optimizer=optimizer, step=0)

    @wrap
    def update():
        trainer.optimizer.zero_grad()
        weight.square().sum().backward()
        trainer.optimizer.step()

    for trainer.step in range(6):
        globals()["step"] = trainer.step  # as a script's loop does
        update()
        yield weight


@compared("differ at every call")
def test_a_new_object_at_every_call(wrap):
    function = wrap(lambda settings: tn.ones(1) * settings.scale)
    yield [function(Settings(i)) for i in range(110)]


@compared()
def test_weights_that_change_behind_the_back_of_autograd(wrap):
    model, x = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3)).eval(), tn.randn(4, 2)
    data = model[0].weight.detach()
    data._counts_writes = False  # as `.data` is in a program written for PyTorch
    infer, halve = wrap(model), wrap(lambda: data.mul_(0.5))
    with tn.no_grad():
        for change in [halve] * 8 + [lambda: np.copyto(data.numpy(), 1)]:
            change()
            yield infer(x)


@compared()
def test_a_checkpoint_with_dropout(wrap):
    block = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.Tanh())

    @wrap
    def gradient(x):
        y = tn.autograd.checkpoint(block, tn.autograd.checkpoint(block, x))
        return tn.autograd.grad(y.sum(), block[0].weight)[0] + tn.rand(())

    yield [gradient(tn.rand(3, 4)) for _ in range(6)], tn.rand(1)


@compared()
def test_a_result_that_is_kept_before_one_optimizer_and_used_after_it(wrap):
    (a, first), (b, second), kept = learner(), learner(), SimpleNamespace(hidden=None)

    @wrap
    def step():
        kept.hidden = b * 2
        a.square().sum().backward()
        first.step()
        kept.hidden.square().sum().backward()
        second.step()

    for _ in range(10):
        step()
        yield a, b, kept.hidden


@compared()
def test_a_net_that_is_frozen_for_part_of_the_step(wrap):
    (a, first), (b, second) = learner(), learner()

    @wrap
    def step():
        for learned, frozen, optimizer in (a, b, first), (b, a, second):
            learned.requires_grad, frozen.requires_grad = True, False
            optimizer.zero_grad()
            (a * b).sum().backward()
            optimizer.step()

    for _ in range(6):
        step()
        yield a, b, a.requires_grad, b.requires_grad


@compared("catches an error")
def test_an_error_that_is_caught(wrap):
    @wrap
    def looked_up(index):
        try:
            return tn.ones(3)[index]
        except IndexError:
            return tn.zeros(1)

    yield [looked_up(tn.tensor([i])) for i in range(8, 0, -1)]


@compared("gives a result a gradient")
def test_a_retained_gradient(wrap):
    weight, _ = learner()

    @wrap
    def hidden():
        (y := weight * 2).retain_grad()
        y.sum().backward()
        return y

    yield [hidden().grad for _ in range(6)]


@compared("new data")
def test_a_gradient_that_gets_new_data_after_the_step(wrap):
    weight, optimizer = learner()

    @wrap
    def step():
        optimizer.zero_grad()
        weight.square().sum().backward()
        optimizer.step()
        weight.grad.data = weight.grad * 2

    for _ in range(6):
        step()
        yield weight, weight.grad


@compared("it changes")
def test_parameters_that_swap_places(wrap):
    pair = [learner()[0], learner()[0]]
    step = wrap(lambda: pair.reverse() or pair[0].sum().backward())
    for _ in range(20):
        step()
    yield [x.grad for x in pair]


@compared()
def test_a_layer_that_changes_its_class(wrap):
    compiled = wrap(layer := nn.Tanh())
    with tn.no_grad():
        for layer.__class__ in [nn.Tanh] * 4 + [nn.Sigmoid]:
            yield compiled(tn.ones(1))


@compared()
def test_common_lines_that_look_as_if_they_read_values(wrap):
    @wrap
    def function(x):
        x[x < 0.5] = 1
        shape = (x * 2 ** tn.arange(4)).requires_grad_()
        (slope,) = tn.autograd.grad(tn.distributions.Gamma(shape, 1).rsample().sum(), shape)
        return tn.normal(slope, x)

    yield [function(tn.rand(4)) for _ in range(6)]


@compared()
def test_an_attribute_that_is_named_like_a_tensors_own(wrap):
    (weight, _), probe = learner(), SimpleNamespace(_grad=None)
    weight.register_hook(lambda grad: setattr(probe, "_grad", grad))
    step = wrap(lambda x: (weight * x).sum().backward())
    for _ in range(8):
        step(tn.rand(2))
        yield probe._grad
