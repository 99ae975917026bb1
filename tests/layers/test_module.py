"""Module and the containers."""

import copy
import pickle
from collections import OrderedDict

import numpy as np
import pytest

import tinynet as tn
from tinynet import layers as nn


def tangled(t, nn):
    """A model with every way of holding things. It is built for PyTorch too."""

    class Tangled(nn.Module):
        def __init__(self):
            super().__init__()
            self.late = None
            self.register_buffer("count", t.zeros((), dtype=t.long))
            self.body = nn.Sequential(OrderedDict(a=nn.Linear(2, 2), b=nn.BatchNorm1d(2)))
            self.scale = nn.Parameter(t.ones(2))
            self.register_buffer("cache", t.ones(2), persistent=False)
            self.register_parameter("absent", None)
            self.plain, self.hidden = t.ones(1), [nn.Linear(1, 1)]
            self.list = nn.ModuleList([self.body.a, nn.PReLU()])
            self.list.insert(1, nn.LayerNorm(2))
            self.dict = nn.ModuleDict({"z": nn.Linear(2, 2), "y": nn.Embedding(2, 2)})
            self.dict["y"].weight = self.dict["z"].weight
            self.late = nn.Linear(2, 1, bias=False)

        def forward(self, x):
            return self.late(self.body(x) * self.scale)

    return Tangled()


@pytest.fixture
def model():
    return tangled(tn, nn)


def state(model):
    return {name: x.tolist() for name, x in model.state_dict().items()}


def test_names_and_order_are_pytorchs(model):
    torch = pytest.importorskip("torch")
    theirs = tangled(torch, torch.nn)
    assert list(model.state_dict()) == list(theirs.state_dict())
    for kind in ("parameters", "buffers", "children", "modules"):
        ours, expected = (dict(getattr(m, f"named_{kind}")()) for m in (model, theirs))
        assert list(ours) == list(expected)
        assert list(map(id, getattr(model, kind)())) == list(map(id, ours.values()))
    visited = [], []
    for m, names in zip((model, theirs), visited, strict=True):
        m.apply(lambda child, names=names: names.append(type(child).__name__))
    assert visited[0] == visited[1]
    model.load_state_dict({name: x.numpy() for name, x in theirs.state_dict().items()})
    assert state(model) == state(theirs)


def test_train_eval_freeze_and_zero_grad_reach_everything(model):
    assert not any(m.training for m in model.eval().modules())
    assert all(m.training for m in model.train().modules())
    model(tn.randn(3, 2)).sum().backward()
    model.zero_grad(set_to_none=False)
    assert model.scale.grad.tolist() == [0, 0]
    model.zero_grad()
    assert all(p.grad is None for p in model.parameters())
    assert not model.requires_grad_(False)(tn.randn(3, 2)).requires_grad


def test_conversion_keeps_identity_ties_and_integers(device):
    model = tangled(tn, nn)
    parameters = list(model.parameters())
    model(tn.randn(3, 2)).sum().backward()
    model.double()(tn.randn(3, 2, dtype=tn.float64)).sum().backward()
    assert list(map(id, model.parameters())) == list(map(id, parameters))
    assert {x.dtype for x in [*parameters, model.cache, model.scale.grad]} == {tn.float64}
    assert (model.count.dtype, model.plain.dtype) == (tn.int64, tn.float32)
    assert {x.device.type for x in model.cpu().state_dict().values()} == {"cpu"}
    with pytest.raises(TypeError, match="float type"):
        model.to(tn.int32)


def test_load_state_dict_copies():
    a, b = nn.Linear(2, 2), nn.Linear(2, 2).double()
    weight = a.weight
    a.load_state_dict(b.state_dict())
    assert a.weight is weight and weight.dtype == tn.float32 and tn.allclose(weight, b.weight)
    b.weight.data.zero_()
    assert weight.abs().sum() > 0


def test_load_state_dict_can_swap_a_models_own_tensors():
    model = nn.LayerNorm(2)
    model.load_state_dict({"weight": model.bias, "bias": model.weight})
    assert state(model) == {"weight": [0, 0], "bias": [1, 1]}


def test_load_state_dict_reports_every_fault_and_changes_nothing(model):
    before, given = state(model), {k: v + 1 for k, v in model.state_dict().items()}
    del given["count"]
    given |= {"extra": tn.ones(1), "late.weight": tn.ones(2), "body.a.bias": "text"}
    with pytest.raises(ValueError) as caught:
        model.load_state_dict(given)
    for fault in ("'count' is missing", "'extra' is unexpected", "(2,), not (1, 2)", "body.a.bias"):
        assert fault in str(caught.value)
    with pytest.raises(ValueError, match="late.weight"):
        model.load_state_dict(given, strict=False)
    assert state(model) == before
    missing, unexpected = model.load_state_dict({"scale": [5, 5], "x": 1}, strict=False)
    assert (len(missing), unexpected, model.scale.tolist()) == (len(before) - 1, ["x"], [5, 5])


def test_batch_norm_loads_without_its_counter():
    model = nn.Sequential(nn.BatchNorm1d(2), nn.SyncBatchNorm(2))
    model(tn.randn(3, 2))
    given = {name: x * 0 + 5 for name, x in model.state_dict().items() if "tracked" not in name}
    assert model.load_state_dict(given) == ([], [])
    assert model[1].running_var.tolist() == [5, 5] and model[1].num_batches_tracked == 1
    model.load_state_dict(given | {"0.num_batches_tracked": tn.tensor([9])})
    assert model[0].num_batches_tracked.tolist() == 9
    del given["0.running_var"]
    with pytest.raises(ValueError, match="'0.running_var' is missing$"):
        model.load_state_dict(given)


@pytest.mark.parametrize("tie", [lambda weight: weight, nn.Parameter])
@pytest.mark.parametrize("name", ["0.weight", "1.weight"])
def test_a_tied_weight_needs_one_of_its_names(name, tie):
    model = nn.Sequential(nn.Embedding(1, 2), nn.Linear(2, 1, bias=False))
    model[1].weight = tie(model[0].weight)
    assert model.load_state_dict({name: tn.ones(1, 2)}) == ([], [])
    assert state(model) == {"0.weight": [[1, 1]], "1.weight": [[1, 1]]}
    assert model.load_state_dict({}, strict=False).missing_keys == ["0.weight", "1.weight"]


def test_forward_hooks_see_and_replace():
    layer, seen = nn.Identity(), []
    with (
        layer.register_forward_pre_hook(lambda m, args: args[0] + 1),
        layer.register_forward_hook(lambda m, args, y: y * 10),
        layer.register_forward_hook(lambda m, args, y: seen.append((m, args, y))),
    ):
        assert layer(1) == 20
    assert layer(1) == 1 and seen == [(layer, (2,), 20)]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copy_is_independent_and_keeps_ties(duplicate):
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Linear(2, 2))
    model[2].weight = model[0].weight
    before, twin = state(model), duplicate(model)
    assert state(twin) == before and twin[2].weight is twin[0].weight
    twin(tn.randn(3, 2)).square().sum().backward()
    tn.optim.SGD(twin.parameters(), 0.1).step()
    assert state(model) == before != state(twin)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: setattr(m, "scale", tn.ones(2)), "is a Parameter"),
        (lambda m: setattr(m, "cache", 3), "is a buffer"),
        (lambda m: m.register_buffer("a.b", None), "dots"),
        (lambda m: m.register_buffer("x", np.ones(2)), "must be a Tensor"),
        (lambda m: m.add_module("forward", nn.ReLU()), "taken"),
        (lambda m: m.dict.update(keys=nn.ReLU()), "taken"),
        (lambda m: m.list.extend([nn.PReLU(), nn.ReLU]), "expected a Module"),
        (lambda m: m.body.insert(0, None), "expected a Module"),
        (lambda m: m.list[3], "no index 3"),
        (lambda m: nn.Sequential([nn.ReLU()]), "Unpack"),
        (lambda m: setattr(object.__new__(nn.Module), "child", m), "super"),
    ],
)
def test_mistakes_are_explained_and_change_nothing(model, mistake, message):
    before = state(model)
    with pytest.raises((AttributeError, IndexError, TypeError, ValueError), match=message):
        mistake(model)
    assert state(model) == before


def test_containers_behave_like_lists_and_dicts():
    a, b, c = nn.ReLU(), nn.Tanh(), nn.Flatten()
    chain = nn.Sequential(a, b, a)
    chain[-1] = c
    assert list(chain[1:].append(a)) == [b, c, a] and type(chain[:1]) is nn.Sequential
    assert list(chain.insert(-1, a)) == [a, b, a, c] and len(chain) == 4
    named = nn.ModuleDict([("b", b), ("a", a)])
    assert named.pop("b") is b and dict(named) == {"a": a} and "training" not in named
    assert named in {named} and named != nn.ModuleDict(named)


def test_repr_shows_the_tree_and_the_settings():
    assert repr(nn.Sequential(nn.Sequential(nn.Linear(2, 3)), nn.Tanh())).splitlines() == [
        "Sequential(",
        "  (0): Sequential(",
        "    (0): Linear(in_features=2, out_features=3, bias=True)",
        "  )",
        "  (1): Tanh()",
        ")",
    ]


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("training", [True, False])
def test_fusing_batch_norm_and_relu_changes_no_number(device, training, create_graph):
    fused = nn.Sequential(nn.BatchNorm2d(5), nn.ReLU(True), nn.ReLU(), nn.BatchNorm(5), nn.ReLU())
    for parameter in fused.double().train(training).parameters():
        nn.init.normal_(parameter)
    apart, (x, upstream) = copy.deepcopy(fused), tn.randn(2, 4, 5, 3, 3, dtype=tn.float64)
    x = y = x.detach().requires_grad_()
    for layer in apart:
        y = layer(y)
    results = []
    for model, output in ((apart, y), (fused, fused(x))):
        found = tn.autograd.grad(output, [x, *model.parameters()], upstream, None, create_graph)
        results.append(tn.cat([t.flatten() for t in [output, *found, *model.buffers()]]))
    assert results[0].allclose(results[1], 1e-12, 1e-12)
    assert output.grad_fn.name == "batch_norm" != y.grad_fn.name


@pytest.mark.parametrize("weights", [[0.5, 2, 1], [0.5, -2, 1], [0.5, 0, 1]])
@pytest.mark.parametrize("norm", [{}, {"momentum": None, "unbiased": False, "bias": False}])
@pytest.mark.parametrize("pool", [(2,), (3, 2, 1, 1, False, True), (2, 1, 1, 2)])
def test_fusing_a_max_pool_too_changes_no_number(device, weights, norm, pool):
    fused = nn.Sequential(nn.BatchNorm2d(3, **norm), nn.ReLU(), nn.MaxPool2d(*pool)).double()
    fused[0].weight.data = tn.tensor(weights, dtype=tn.float64)
    apart = copy.deepcopy(fused)
    for _ in range(2):
        x = (tn.randn(4, 3, 7, 6, dtype=tn.float64) * 2).round().requires_grad_()  # with ties
        together, y = fused(x), apart[2](apart[1](apart[0](x)))
        upstream, results = tn.randn_like(y), []
        assert (together.grad_fn.name == "pooled_batch_norm") == (
            len(pool) != 4 and device == "cpu"
        )
        for model, output in ((apart, y), (fused, together)):
            output.sub_(1)  # which max pooling allows
            found = tn.autograd.grad(output, [x, *model.parameters()], upstream)
            results.append(tn.cat([t.flatten() for t in [output, *found, *model.buffers()]]))
        assert results[0].allclose(results[1], 1e-12, 1e-12)


def test_a_max_pool_is_fused_only_with_a_batch_norm_that_trains_as_usual(main_device):
    x = tn.randn(4, 2, 4, 4)
    paused, renorm = nn.BatchNorm2d(2), nn.BatchRenorm(2)
    paused.track_running_stats = False
    for norm in (paused, renorm, nn.BatchNorm2d(2).eval(), nn.BatchNorm(4, axis=-1)):
        twin = copy.deepcopy(norm)
        y = nn.Sequential(norm, nn.ReLU(), nn.MaxPool2d(2))(x)
        assert tn.equal(y, nn.MaxPool2d(2)(twin(x).relu()))
        assert tn.equal(norm.running_mean, twin.running_mean)
    model = nn.Sequential(nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2, return_indices=True))
    assert len(model(x)) == 2


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("norm", [{}, {"momentum": None, "unbiased": False}, {"affine": False}])
def test_fusing_a_linear_too_changes_no_number(device, norm, create_graph):
    fused = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3, **norm), nn.ReLU()).double()
    apart = copy.deepcopy(fused)
    for _ in range(2):
        x = tn.randn(6, 4, dtype=tn.float64, requires_grad=True)
        together, y = fused(x), apart[2](apart[1](apart[0](x)))
        upstream, results = tn.randn_like(y), []
        assert together.grad_fn.name == "linear_batch_norm"
        for model, output in ((apart, y), (fused, together)):
            found = tn.autograd.grad(output, [x, *model.parameters()], upstream, None, create_graph)
            results.append(tn.cat([t.flatten() for t in [output, *found, *model.buffers()]]))
        assert results[0].allclose(results[1], 1e-12, 1e-12)


@pytest.mark.parametrize(
    ("norm", "x", "message"),
    [
        (nn.BatchNorm1d(3), lambda: tn.ones(2, 5), "^linear: the last axis"),
        (nn.BatchNorm1d(3), lambda: tn.ones(2, 4).double(), "^linear: .* one type"),
        (nn.BatchNorm1d(3), lambda: [[1.0] * 4] * 2, "^linear: input must be a Tensor"),
        (nn.BatchNorm1d(3), lambda: tn.ones(1, 4), "^batch_norm: .* more than one value"),
        (nn.BatchNorm1d(2), lambda: tn.ones(2, 4), "expects 2 channels"),
        (nn.BatchNorm2d(3), lambda: tn.ones(2, 4), "expects 4 axes"),
    ],
)
def test_a_linear_and_batch_norm_report_their_own_errors(norm, x, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nn.Sequential(nn.Linear(4, 3), norm, nn.ReLU())(x())
    assert norm.num_batches_tracked == 0


def test_the_input_of_a_frozen_linear_may_be_overwritten():
    model = nn.Sequential(nn.Linear(4, 3).requires_grad_(False), nn.BatchNorm1d(3), nn.ReLU())
    y = model(x := tn.randn(5, 4))
    x.zero_()
    y.sum().backward()
    assert model[1].bias.grad.tolist() == (y > 0).sum(0).tolist()


def subclassed(layer, method):
    def shifted(self, x):
        return getattr(base, method)(self, x) - 1

    base = type(layer)
    layer.__class__ = type("Shifted", (base,), {method: shifted})


@pytest.mark.parametrize("position", [0, 1, 2])
@pytest.mark.parametrize(
    "change",
    [
        lambda m: m.register_forward_hook(lambda m, args, y: y - 1),
        lambda m: m.register_forward_pre_hook(lambda m, args: -args[0]),
        lambda m: setattr(m, "forward", tn.neg),
        lambda m: setattr(m, "forward", copy.deepcopy(m).eval().forward),
        lambda m: subclassed(m, "forward"),
        lambda m: subclassed(m, "__call__"),
    ],
)
def test_nothing_is_fused_where_it_could_show(position, change):
    model, x = nn.Sequential(nn.BatchNorm2d(3), nn.ReLU(), nn.MaxPool2d(2)), tn.randn(8, 3, 2, 2)
    change(model[position])
    assert tn.equal(model(x), model[2](model[1](model[0](x))))
    model, x = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.ReLU()), tn.randn(8, 3)
    change(model[position])
    assert tn.equal(model(x), model[2](model[1](model[0](x))))
    assert model(x).grad_fn.name != "linear_batch_norm"


def test_a_buffer_expanded_only_by_new_axes_loads():
    model = nn.Module()
    model.register_buffer("positions", tn.arange(3).expand(1, -1))
    model.load_state_dict({"positions": [[4, 5, 6]]})
    assert model.positions.tolist() == [[4, 5, 6]]


def test_an_unwritable_buffer_stops_a_load_before_anything_changes():
    model = nn.Linear(1, 1, bias=False)
    model.register_buffer("spread", tn.zeros(1).expand(2))
    before = model.weight.item()
    with pytest.raises(ValueError, match="'spread' cannot be loaded"):
        model.load_state_dict({"weight": [[9.0]], "spread": [1.0, 2.0]})
    assert model.weight.item() == before


def test_reset_parameters_leaves_those_of_a_subclass_alone():
    class Adapted(nn.Linear):
        def reset_parameters(self):
            self.extra = nn.Parameter(tn.zeros(self.in_features))
            super().reset_parameters()

    assert Adapted(2, 3).extra.tolist() == [0, 0]


def test_a_buffer_is_never_learned_and_is_forgotten_when_deleted():
    model = nn.Module()
    model.register_buffer("kept", nn.Parameter(tn.ones(1)))
    assert not list(model.parameters()) and list(model.state_dict()) == ["kept"]
    del model.kept
    model.kept = tn.ones(1)
    assert not model.state_dict()


def test_a_copied_model_has_no_gradients():
    model = nn.Linear(1, 1)
    model(tn.ones(1)).backward()
    assert copy.deepcopy(model).weight.grad is None and model.weight.grad is not None
