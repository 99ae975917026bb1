"""The graph as Graphviz DOT."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

import tinynet as tn
from tinynet import layers as nn
from tinynet.autograd import to_dot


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


def test_bad_arguments_are_named():
    with pytest.raises(RuntimeError, match="to_dot: this tensor does not require a gradient"):
        to_dot(tn.ones(2))
    with pytest.raises(TypeError, match="to_dot: expected Tensors, but got float"):
        to_dot(tn.ones(2, requires_grad=True), {"x": 1.0})
