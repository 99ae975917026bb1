"""The graph as Graphviz DOT."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

import tinynet as tn
from tinynet import layers as nn
from tinynet.autograd import draw, to_dot


def edges(dot):
    titles = dict(re.findall(r'(\d+) \[label="(.*?)\\n', dot))
    return sorted((titles[a], titles[b]) for a, b in re.findall(r"(\d+) -> (\d+)", dot))


def test_each_use_is_an_edge_even_after_backward():
    x = tn.ones(3, requires_grad=True)
    square = x * x
    total = (square + tn.ones(3)).sum()
    total.backward()
    dot = to_dot(total, {"x": x, "y": square, "constant": tn.ones(1)})
    assert edges(dot) == [("add", "sum"), ("x", "y = mul"), ("x", "y = mul"), ("y = mul", "add")]


def test_parameters_can_be_named_by_their_module():
    layer = nn.Linear(2, 3)
    dot = to_dot(layer(tn.ones(4, 2)), layer.named_parameters())
    assert edges(dot) == [("bias", "linear"), ("weight", "linear")]


def test_a_deep_graph_of_reused_nodes_is_walked_once():
    x = tn.ones((), requires_grad=True)
    for _ in range(3000):
        x = x + x
    assert to_dot(x).count("->") == 6000


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize("name", ['"]; 7 [label="', "end\\", r"\N\l", "<b>&lt;|{γ}", "a\nb"])
def test_graphviz_shows_a_name_as_it_is(name):
    x = tn.ones(2, requires_grad=True)
    svg = subprocess.check_output(["dot", "-Tsvg"], input=to_dot(x, {name: x}).encode())
    shown = [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]
    assert shown == [*name.split("\n"), "(2,)"]


def labels(dot):
    return [label.split("\\n") for label in re.findall(r'label="(.*?)"', dot)]


def test_a_drawing_has_the_values_and_gradients_that_tensors_hold():
    w = tn.tensor([1.0, -2.0], requires_grad=True)
    h = 3 * w
    h.retain_grad()
    loss = (h * h).sum()
    assert "grad" not in draw(loss, {"h": h})
    loss.backward()
    assert labels(draw(loss, {"h": h})) == [
        ["sum", "value 45"],
        ["mul", "(2,)"],
        ["h = mul", "value [3, -6]", "grad [6, -12]"],
        ["leaf", "value [1, -2]", "grad [18, -36]"],
    ]


def test_a_large_tensor_is_drawn_as_its_range():
    x = tn.arange(12.0).reshape(3, 4).requires_grad_()
    assert labels(draw(x, {"x": x})) == [["x", "value (3, 4): 0 to 11"]]


def test_an_overwritten_value_is_not_drawn_on_its_old_node():
    h = tn.ones(1, requires_grad=True) * 2
    h.retain_grad()
    h += 1
    assert [label[:2] for label in labels(draw(h))[:2]] == [["add_", "value [3]"], ["mul", "(1,)"]]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_a_notebook_gets_a_picture():
    x = tn.tensor(0.5, requires_grad=True)
    picture = ElementTree.fromstring(draw(x, {"γ": x})._repr_html_())
    assert [text.text for text in picture.iterfind(".//{*}text")] == ["γ", "value 0.5"]


def test_a_picture_without_graphviz_says_what_it_needs(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RuntimeError, match="draw: a picture needs Graphviz"):
        draw(tn.ones(1, requires_grad=True))._repr_svg_()


def test_bad_arguments_are_named():
    with pytest.raises(RuntimeError, match="to_dot: this tensor does not require a gradient"):
        to_dot(tn.ones(2))
    with pytest.raises(TypeError, match="to_dot: expected Tensors, but got float"):
        to_dot(tn.ones(2, requires_grad=True), {"x": 1.0})
