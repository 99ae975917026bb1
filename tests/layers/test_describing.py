"""A layer's repr, and its path in an error."""

import inspect

import pytest

import tinynet as tn
from tinynet import layers as nn

REQUIRED = dict(kernel_size=3, padding=1, dim=1, unflattened_size=(2, 2))
OTHERS = dict(reduction="sum", padding_mode="reflect", approximate="tanh", nonlinearity="relu")
LAYERS = [
    kind
    for name in nn.__all__
    if inspect.isclass(kind := getattr(nn, name)) and issubclass(kind, nn.Module)
    if not name.startswith(("Module", "Parameter", "Transformer")) and not name.endswith("Base")
]


@pytest.mark.parametrize(
    "layer, expected",
    [
        (nn.ReLU(), "ReLU()"),
        (nn.BatchNorm2d(4, momentum=None), "BatchNorm2d(num_features=4, momentum=None)"),
        (nn.BatchNorm1d(4, affine=False), "BatchNorm1d(num_features=4, affine=False)"),
        (nn.GhostBatchNorm(4, eps=0.5), "GhostBatchNorm(num_features=4, eps=0.5)"),
        (
            nn.Conv2d(1, 2, 3, padding=(0, 1), bias=False),
            "Conv2d(in_channels=1, out_channels=2, kernel_size=(3, 3), padding=(0, 1), bias=False)",
        ),
    ],
)
def test_a_repr_has_what_differs_from_the_defaults(layer, expected):
    assert repr(layer) == expected


@pytest.mark.parametrize("kind", LAYERS)
def test_no_changed_setting_is_missing_from_a_repr(kind):
    parameters = [p for p in inspect.signature(kind).parameters.values() if "*" not in str(p)]
    given = {p.name: REQUIRED.get(p.name, 4) for p in parameters if p.default is p.empty}
    if issubclass(kind, nn.InstanceNorm1d | nn.InstanceNorm2d | nn.InstanceNorm3d):
        given["affine"] = True  # or there is no bias to leave out
    for name, default in ((p.name, p.default) for p in parameters if p.name not in given):
        if isinstance(default, bool) and not name.startswith("_"):
            changed = not default
        elif isinstance(default, float):
            changed = default / 2 + 0.01
        elif (changed := OTHERS.get(name)) is None or "Transpose" in kind.__name__:
            continue
        assert f"{name}={changed!r}" in repr(kind(**given, **{name: changed}))


class Net(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.parts = nn.ModuleDict({"body": nn.Sequential(*layers)})

    def forward(self, x):
        return self.parts["body"](x)


@pytest.mark.parametrize(
    "layers, shape, position",
    [
        ([nn.Linear(4, 8), nn.Linear(9, 2)], (3, 4), 1),
        ([nn.Linear(5, 8), nn.BatchNorm1d(8), nn.ReLU()], (3, 4), 0),  # these three would fuse
        ([nn.Linear(4, 8), nn.BatchNorm1d(9), nn.ReLU()], (3, 4), 1),
        ([nn.BatchNorm2d(3), nn.ReLU(), nn.MaxPool2d(2)], (2, 4, 6, 6), 0),
        ([nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(7)], (2, 4, 6, 6), 2),
        ([nn.Tanh(), nn.Flatten(5)], (3, 4), 1),
    ],
)
def test_a_shape_error_names_the_layer_once(layers, shape, position):
    with pytest.raises((ValueError, IndexError)) as raised:
        Net(*layers)(tn.ones(shape))
    place = f"'parts.body.{position}' ({type(layers[position]).__name__})"
    assert str(raised.value).endswith(f"\nThis was in the layer {place} of Net.")
    assert str(raised.value).count("This was in") == 1


def test_a_layer_by_itself_has_no_path():
    with pytest.raises(ValueError) as raised:
        nn.Linear(2, 2)(tn.ones(3))
    assert "This was in" not in str(raised.value)
