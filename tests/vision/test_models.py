"""The ResNets, without their published weights, which tests/manual/test_pretrained.py loads."""

import subprocess
import sys

import pytest

import tinynet as tn

resnet = pytest.importorskip("tinynet.vision.models.resnet")


@pytest.mark.parametrize("name, count", [("resnet18", 11_689_512), ("resnet50", 25_557_032)])
def test_the_published_numbers_of_parameters(name, count):
    assert sum(p.numel() for p in getattr(resnet, name)().parameters()) == count


def test_the_options_shape_the_stages():
    options = dict(zero_init_residual=True, replace_stride_with_dilation=[False, True, True])
    model = resnet.ResNet(resnet.Bottleneck, [2, 1, 1, 1], 5, **options)
    x = tn.rand(2, 256, 3, 3)
    assert tn.equal(model.layer1[1](x), x)
    features = tn.nn.Sequential(*list(model.children())[:-2])
    assert features(tn.rand(1, 3, 32, 32)).shape == (1, 2048, 4, 4)


def test_a_missing_pillow_is_named():
    program = "import sys, tinynet; sys.modules['PIL'] = None; tinynet.vision"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert 'pip install ".[vision]"' in result.stderr.splitlines()[-1]
