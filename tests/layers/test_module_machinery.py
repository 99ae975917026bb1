"""Hooks, members by name, saved state and computed weights: scripts that PyTorch runs too."""

import copy
from collections import OrderedDict

import numpy as np
import pytest
from op_calls import assert_close, values

import tinynet as tn
from tinynet import layers as nn

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:Full backward hook")


def plain(value):
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def agrees(script):
    def test():
        torch = pytest.importorskip("torch")
        assert plain(list(script(tn, nn))) == plain(list(script(torch, torch.nn)))

    return test


@agrees
def test_the_dicts_of_members_read_and_write_through(t, nn):
    model = nn.Sequential(OrderedDict(a=nn.Linear(1, 1), b=nn.BatchNorm1d(1), c=nn.ReLU()))
    yield [list(d) for d in (model._modules, model.b._parameters, model.b._buffers)]
    yield model.b._buffers["running_var"], "a" in model._modules, len(model._modules)
    yield [type(m).__name__ for m in reversed(model._modules.values())]
    model._modules["b"], model._modules["d"] = nn.Tanh(), nn.PReLU()
    del model._modules["c"]
    yield [type(m).__name__ for m in model]
    model.a._parameters["weight"] = t.ones(1, 1) * 3
    model.a._parameters.pop("bias")
    model.a.bias, model.a._buffers["count"] = None, t.zeros(1)
    yield model.a(t.ones(1)), list(dict(model.named_buffers()))
    model._modules = OrderedDict(z=model.d, a=model.a)
    yield [name for name, _ in model.named_children()], len(model)


@agrees
def test_members_by_path(t, nn):
    model = nn.Sequential(nn.ModuleDict({"x": nn.BatchNorm1d(1)}))
    model.tied, model.kept = model[0].x, nn.Buffer(t.ones(1), persistent=False)
    yield model.get_submodule("") is model, model.get_submodule("0.x") is model.tied
    yield model.get_parameter("0.x.weight"), model.get_buffer("kept"), list(model.state_dict())
    for kind in (model.named_modules, model.named_parameters, model.named_buffers):
        yield [name for name, _ in kind(remove_duplicate=False)]
    model.set_submodule("0.x", nn.Tanh())
    yield model[0].x._get_name(), str(model.type(t.float64).kept.dtype)[-7:]
    for find in (model.get_submodule, model.get_parameter, model.get_buffer):
        with pytest.raises(AttributeError):
            find("tied.eps")
    with pytest.raises(NotImplementedError):
        model[0]()


@agrees
def test_lists_of_modules(t, nn):
    def kinds(modules):
        return [type(m).__name__ for m in modules]

    layers = nn.ModuleList([nn.PReLU(), None, nn.Tanh()]) + nn.ModuleList([nn.PReLU()])
    yield kinds(layers), kinds(layers.children()), list(layers.state_dict())
    layers.insert(0, nn.ReLU())
    del layers[1]
    yield kinds(copy.deepcopy(layers)), kinds([layers.pop(2)]), list(layers.state_dict())
    chain = nn.Sequential(nn.ReLU()) * 2 + nn.Sequential(nn.Tanh())
    yield kinds([chain, *chain]), isinstance(chain, nn.ModuleList)


@agrees
def test_lists_and_dicts_of_parameters(t, nn):
    listed = nn.ParameterList([t.ones(1), nn.Parameter(t.zeros(2), False)]).append(t.ones(3))
    listed[0] = t.ones(1) * 2
    yield list(listed), list(listed[1:]), listed[-1], [p.requires_grad for p in listed.parameters()]
    named = nn.ParameterDict({"b": t.ones(1), "a": t.ones(2)})
    named["c"] = nn.Parameter(t.zeros(1))
    yield named.pop("b"), list(named.items()), "b" in named, list(named.state_dict()), named.a


@agrees
def test_forward_hooks_with_keywords_and_in_front(t, nn):
    class Scale(nn.Module):
        def forward(self, x, by=1):
            return x * by

    layer = Scale()
    layer.register_forward_pre_hook(lambda m, a, k: (a, {"by": k["by"] + 1}), with_kwargs=True)
    layer.register_forward_hook(lambda m, a, k, y: y - k["by"], with_kwargs=True)
    layer.register_forward_hook(lambda m, a, y: y * 10, prepend=True)
    yield layer(2, by=3), len(layer._forward_hooks)


@agrees
def test_backward_hooks_see_and_replace(t, nn):
    class Two(nn.Module):
        def forward(self, a, flag, b):
            return a * b, "text", a + b

    layer, seen = Two(), []
    layer.register_full_backward_pre_hook(lambda m, dy: (dy[0] * 2, *dy[1:]))
    layer.register_full_backward_hook(lambda m, dx, dy: seen.append((dx, dy)))
    layer.register_full_backward_hook(lambda m, dx, dy: (-dx[0], *dx[1:]))
    a, b = (t.tensor([value], requires_grad=True) for value in (2.0, 5.0))
    first, second = layer(a, True, b), layer(a, False, b.detach())
    (first[0] + 3 * first[2] + second[0] + second[2]).backward()
    yield seen, a.grad, b.grad
    model, seen = nn.Sequential(nn.BatchNorm1d(1), nn.ReLU()), []
    model[0].register_full_backward_hook(lambda m, dx, dy: seen.append((dx, dy)))
    model(t.tensor([[1.0], [3.0]])).sum().backward()
    yield seen


def test_a_backward_hook_allows_writes_in_place():
    layer, x = nn.ReLU(inplace=True), tn.tensor([-1.0, 1.0, 2.0], requires_grad=True)
    layer.register_backward_hook(lambda m, dx, dy: (dx[0].clamp(min=0),))  # guided backpropagation
    layer(x * 1).add_(1).backward(tn.tensor([1.0, -1.0, 3.0]))
    assert x.grad.tolist() == [0, 0, 3]


@agrees
def test_saved_state_follows_a_modules_own_rules(t, nn):
    class Renamed(nn.PReLU):
        def _load_from_state_dict(self, state, prefix, metadata, *rest):
            state[prefix + "weight"] = state.pop(prefix + "slope")
            super()._load_from_state_dict(state, prefix, metadata, *rest)

        def get_extra_state(self):
            return getattr(self, "note", None)

        def set_extra_state(self, state):
            self.note = state

    model = nn.Sequential(Renamed())
    model[0]._register_load_state_dict_pre_hook(
        lambda state, *_: state["0.weight"].add_(1) is None or None
    )
    given = {"0.slope": t.ones(1), "0._extra_state": "seen"}
    model.load_state_dict(given)
    yield list(given), list(model.state_dict(prefix="net.").items())
    yield model.state_dict(keep_vars=True)["0.weight"] is model[0].weight
    layer, weight = nn.PReLU(), t.ones(1, dtype=t.float64)
    layer.load_state_dict({"weight": weight}, assign=True)
    weight += 1
    yield layer.weight, layer.weight.requires_grad, layer.weight.dtype == t.float64
    with pytest.raises(RuntimeError):
        layer.load_state_dict({})


@agrees
def test_parameters_as_one_vector(t, nn):
    layer = nn.Linear(2, 2)
    nn.utils.vector_to_parameters(t.arange(6.0), layer.parameters())
    yield layer.weight, layer.bias, nn.utils.parameters_to_vector(layer.parameters())


def remove(nn, layer):
    return nn.utils.parametrize.remove_parametrizations(layer, "weight")


@pytest.mark.parametrize(
    "make",
    ["Linear(3, 2)", "Conv1d(2, 4, 2)", "ConvTranspose1d(2, 4, 2)"],
)
@pytest.mark.parametrize(
    ("apply", "undo"),
    [
        ("weight_norm({})", lambda nn, m: nn.utils.remove_weight_norm(m)),
        ("weight_norm({}, dim=None)", lambda nn, m: nn.utils.remove_weight_norm(m)),
        ("spectral_norm({}, 'weight', 2)", lambda nn, m: nn.utils.remove_spectral_norm(m)),
        ("parametrizations.weight_norm({}, dim=1)", remove),
        ("parametrizations.spectral_norm({})", remove),
    ],
)
def test_a_computed_weight_trains_as_in_pytorch(main_device, make, apply, undo):
    torch, results = pytest.importorskip("torch"), []
    text, libraries = "nn.utils." + apply.format(f"nn.{make}.double()"), (nn, torch.nn)
    ours, theirs = (eval(text, {"nn": library}) for library in libraries)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict({name: values(x) for name, x in theirs.state_dict().items()})
    for t, library, layer in zip((tn, torch), libraries, (ours, theirs), strict=True):
        x, optimizer = (
            t.tensor(np.arange(6.0).reshape(1, 2, 3)),
            t.optim.SGD(layer.parameters(), 0.1),
        )
        (layer(x).sin().sum() + layer(-x).cos().sum()).backward()  # twice, as a discriminator is
        optimizer.step()
        found = [layer.eval()(x), *[value.clone() for value in layer.state_dict().values()]]
        assert sorted(undo(library, layer).state_dict()) == ["bias", "weight"]
        results.append([*found, layer(x), layer.weight])
    assert_close(*results)
    assert type(ours) is type(eval(f"nn.{make}")) and not ours._forward_pre_hooks


@agrees
def test_parametrizations_stack_and_keep_the_parameter(t, nn):
    class Double(nn.Module):
        def forward(self, x):
            return 2 * x

        def right_inverse(self, y):
            return y / 2

    layer, tools = nn.PReLU(), nn.utils.parametrize
    weight = layer.weight
    for _ in range(2):
        tools.register_parametrization(layer, "weight", Double())
    yield layer.weight, layer.parametrizations.weight.original is weight, list(layer.state_dict())
    twin, layer.weight = copy.deepcopy(layer), t.ones(1) * 8
    yield weight, twin.weight, tools.is_parametrized(layer), isinstance(layer, nn.PReLU)
    with pytest.raises(ValueError):
        tools.register_parametrization(layer, "weight", nn.Unflatten(0, (1, 1)))
    yield tools.remove_parametrizations(layer, "weight", False).weight is weight, layer.weight


def test_the_newer_weight_norm_loads_the_older_ones_state():
    old, new = nn.utils.weight_norm(nn.Linear(3, 2)), nn.Linear(3, 2)
    nn.utils.parametrizations.weight_norm(new).load_state_dict(old.state_dict())
    assert tn.equal(new.weight, old.weight)
