"""The containers find a child without a search, and stay true to their attributes."""

import copy
import random

import pytest
from growth import growth

from tinynet import layers as nn


def by_index(layers):
    return [layers[i] for i in range(len(layers))]


LIST_WORK = {
    "index": by_index,
    "len": lambda layers: [len(layers) for _ in layers],
    "reversed": lambda layers: list(reversed(layers)),
    "slices": lambda layers: [layers[i : i + 2] for i in range(len(layers))],
    "append": lambda layers: [layers.append(layer)[-1] for layer in layers],
    "replace": lambda layers: [layers.__setitem__(i, x) for i, x in enumerate(layers)],
    "add_module": lambda layers: [(layers.add_module(f"x{len(layers)}", x)) for x in layers],
    "insert": lambda layers: layers.insert(1, nn.ReLU()),
    "state": lambda layers: layers.load_state_dict(layers.state_dict()),
}


@pytest.mark.parametrize("work", LIST_WORK)
@pytest.mark.parametrize("kind", [nn.ModuleList, nn.Sequential])
def test_work_on_a_list_is_linear(kind, work):
    def prepare(count):
        layers = kind().extend(nn.PReLU() for _ in range(count))
        return lambda: LIST_WORK[work](layers)

    assert growth(prepare) < 12


@pytest.mark.parametrize(
    "work",
    [
        lambda named: list(named.items()),
        lambda named: [(key in named, "absent" in named, len(named)) for key in named],
        lambda named: [(named.pop(key), len(named)) for key in named],
        lambda named: nn.ModuleDict(named),
        lambda named: named.clear(),
    ],
)
def test_work_on_a_dict_is_linear(work):
    def prepare(count):
        named = nn.ModuleDict({f"x{i}": nn.ReLU() for i in range(count)})
        return lambda: work(named)

    assert growth(prepare) < 12


def test_a_shared_block_is_walked_once():
    def prepare(count):
        model = nn.Sequential(*[nn.Sequential(*(nn.PReLU() for _ in range(count)))] * count)
        return lambda: (list(model.parameters()), list(model.modules()))

    assert growth(prepare, 10) < 12


def test_positions_follow_any_change_of_attributes():
    draw, layers = random.Random(0), nn.ModuleList()
    for _ in range(500):
        name, action = draw.choice("012345ab"), draw.randrange(7)
        if action < 3:
            setattr(layers, name, draw.choice([nn.ReLU(), nn.ReLU(), None, 3]))
        elif action == 3 and hasattr(layers, name):
            delattr(layers, name)
        elif action == 4:
            layers.append(nn.ReLU())
        elif action == 5:
            copy.copy(layers).append(nn.ReLU())
        elif action == 6:
            layers = copy.deepcopy(layers[:4])
        assert by_index(layers) == list(layers) == list(layers.children())
