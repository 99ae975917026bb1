"""An optimizer's state comes back as it was saved, and no option is ignored."""

import io
from collections import deque

import numpy as np
import pytest
from exactness import exact
from growth import growth
from op_calls import assert_close

import tinynet as tn
from tinynet import optim


def through_a_file(state):
    tn.save(state, file := io.BytesIO())
    file.seek(0)
    return tn.load(file, "cpu")


def leaves(t=tn, dtype="float32"):
    return [t.tensor(np.arange(6, dtype=dtype).reshape(2, 3) + i).requires_grad_() for i in (1, 2)]


def stepped(optimizer, steps=2):
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    for _ in range(steps):
        optimizer.zero_grad()
        sum(p.sin().sum() for p in parameters).backward()
        optimizer.step()
    return parameters


def varied(p):
    return {
        "step": tn.tensor(2.5),
        "scale": 0.1,
        "rows": p.sum(1),  # which has a history
        "exp_avg": tn.ones(3, dtype=tn.float64),
        "count": tn.tensor([2**60 + 1]),
        "mask": p > 2,
        "numpy": [np.float32(1.5), np.arange(2)],
        "past": deque([p * 2, (p * 3, None)], maxlen=2),
        "nested": {"inner": {3: [tn.ones(())]}},
    }


class Inherits(optim.Adam):
    def update(self, group, parameters):
        raise NotImplementedError


@pytest.mark.parametrize("route", [lambda state: state, through_a_file])
@pytest.mark.parametrize("make", [lambda params: optim.Optimizer(params, {"lr": 1}), Inherits])
def test_a_users_state_comes_back_as_it_was(make, route, device):
    (a, b), (c, d) = old, new = leaves(), leaves()
    first, second = make(old), make(new)
    first.state.update({a: varied(a), b: tn.zeros(4), "shared": varied(b), "calls": 0})
    second.load_state_dict(route(first.state_dict()))
    assert exact(second.state_dict()) == exact(first.state_dict())
    assert list(second.state)[2:] == ["shared", "calls"] and second.state[c]["past"].maxlen == 2
    inner = second.state[c]["nested"]["inner"][3][0]
    assert inner.device == second.state["shared"]["rows"].device == d.device
    inner.zero_()
    assert first.state[a]["nested"]["inner"][3][0] == 1


def test_what_parameters_share_stays_shared():
    optimizer, clock = optim.Optimizer(parameters := leaves(), {}), tn.zeros(())
    optimizer.state.update({p: {"clock": clock} for p in parameters})
    optimizer.load_state_dict(optimizer.state_dict())
    first, second = (optimizer.state[p]["clock"] for p in parameters)
    assert first is second and first is not clock


def test_a_key_that_would_pass_for_a_parameter_is_refused():
    optimizer = optim.Optimizer(leaves(), {})
    optimizer.state[1] = 5
    with pytest.raises(ValueError, match="Optimizer.state_dict: .* has the key 1"):
        optimizer.state_dict()


def test_a_built_in_method_keeps_the_users_entries_and_converts_its_own():
    first, second = optim.Adam(leaves()), optim.Adam(wide := leaves(dtype="float64"))
    first.state[stepped(first)[0]]["seen"] = tn.tensor([1, 2])
    second.load_state_dict(first.state_dict())
    state = second.state[wide[0]]
    assert (state["exp_avg"].dtype, state["seen"].dtype, state["step"]) == ("f8", "i8", 2)


def test_a_subclass_that_calls_our_step_resumes_from_pytorchs_state():
    class Counts(optim.Adam):
        def step(self):
            self.state["calls"] = self.state.get("calls", 0) + 1
            super().step()

    theirs = (torch := pytest.importorskip("torch")).optim.Adam(leaves(torch), 0.1)
    ours = Counts([tn.tensor(p.detach().double()).requires_grad_() for p in stepped(theirs)])
    ours.load_state_dict(theirs.state_dict())
    assert_close(stepped(ours), stepped(theirs), np.float32)


def test_the_users_entries_do_not_damp_the_first_velocity():
    plain, noted = (optim.SGD(leaves(), 0.1, 0.9, 0.5) for _ in range(2))
    noted.state[noted.param_groups[0]["params"][0]]["note"] = 1
    assert all(map(tn.equal, stepped(plain), stepped(noted)))


def test_decoupled_weight_decay_is_honoured():
    torch = pytest.importorskip("torch")
    settings = {"lr": 0.1, "weight_decay": 0.5, "decoupled_weight_decay": True}
    ours, theirs = (t.optim.Adam([{"params": leaves(t)} | settings]) for t in (tn, torch))
    assert_close(stepped(ours), stepped(theirs), np.float32)
    for t in (tn, torch):
        saved = t.optim.AdamW(leaves(t), 0.1, weight_decay=0.5)
        resumed = optim.Adam([tn.tensor(p.detach()).requires_grad_() for p in stepped(saved)])
        resumed.load_state_dict(saved.state_dict())
        assert_close(stepped(resumed), stepped(saved), np.float32)


@pytest.mark.parametrize(
    ("method", "option"),
    [
        (optim.RAdam, {"amsgrad": True}),
        (optim.RMSprop, {"differentiable": True}),
        (optim.AdamW, {"decoupled_weight_decay": False}),
    ],
)
def test_an_option_that_is_not_honoured_is_refused_wherever_it_is_set(method, option):
    (key,), optimizer = option, method(parameters := leaves())
    with pytest.raises((TypeError, ValueError), match=key):
        method(leaves(), **option)
    with pytest.raises(ValueError, match=key):
        optimizer.add_param_group({"params": leaves()} | option)
    state = optimizer.state_dict()
    state["param_groups"][0] |= option
    with pytest.raises(ValueError, match=key):
        optimizer.load_state_dict(state)
    optimizer.param_groups[0] |= option
    with pytest.raises(ValueError, match=key):
        stepped(optimizer)
    assert all(map(tn.equal, parameters, leaves()))


@pytest.mark.parametrize("name", ["Adamax", "NAdam"])
def test_the_state_of_adams_relatives_is_refused(name):
    torch = pytest.importorskip("torch")
    stepped(theirs := getattr(torch.optim, name)(leaves(torch)))
    with pytest.raises(ValueError, match="parameter 0 has another optimizer's state"):
        optim.Adam(leaves()).load_state_dict(theirs.state_dict())


@pytest.mark.parametrize("name", ["Adam", "AdamW", "SGD"])
def test_a_state_without_the_later_options_loads_as_it_behaved(name):
    stepped(old := getattr(optim, name)(leaves(), 0.1, weight_decay=0.5))
    state, later = old.state_dict(), ("maximize", "amsgrad", "decoupled_weight_decay")
    state["param_groups"] = [{k: v for k, v in state["param_groups"][0].items() if k not in later}]
    new = getattr(optim, name)(leaves(), maximize=True)
    new.load_state_dict(state)
    assert exact(new.state_dict()["state"]) == exact(old.state_dict()["state"])
    assert new.state_dict()["param_groups"] == old.state_dict()["param_groups"]


def test_speed_hints_and_the_users_keys_stay():
    keys = {"alpha": "head", "betas": None, "fused": True, "capturable": True, "maximize": False}
    first, second = optim.SGD([{"params": leaves()} | keys]), optim.SGD(leaves())
    second.load_state_dict(through_a_file(first.state_dict()))
    assert second.param_groups[0].items() >= keys.items()


def test_a_group_that_was_edited_by_hand_still_counts():
    a, b = leaves()
    optimizer = optim.SGD([a])
    optimizer.param_groups[0]["params"].append(b)
    with pytest.raises(ValueError, match="only once"):
        optimizer.add_param_group({"params": b})
    optimizer.param_groups[0]["params"].pop()
    optimizer.add_param_group({"params": b})
    assert len(optimizer.param_groups) == 2


@pytest.mark.parametrize(
    "work",
    [
        lambda optimizer, groups: optim.Adam(groups),
        lambda optimizer, groups: [optimizer.add_param_group(group) for group in groups],
        lambda optimizer, groups: optimizer.step(),
        lambda optimizer, groups: optimizer.load_state_dict(optimizer.state_dict()),
        lambda optimizer, groups: optim.lr_scheduler.OneCycleLR(optimizer, 1, 9).state_dict(),
    ],
)
def test_work_is_linear_in_the_number_of_groups(work):
    def prepare(count):
        old, new = ([{"params": leaves()} for _ in range(count)] for _ in range(2))
        stepped(optimizer := optim.Adam(old), 1)
        return lambda: work(optimizer, new)

    assert growth(prepare, 20) < 12
