"""Each layer passes its settings on as PyTorch's does. The op table checks the maths."""

import numpy as np
import pytest
from op_calls import assert_close, gradients
from test_layers import assert_same_behaviour

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn

ROWS, SEQUENCES, IMAGES, VOLUMES = (5, 4), (2, 4, 7), (2, 4, 6, 4), (2, 4, 4, 5, 3)
BY_AXES = {1: SEQUENCES, 2: IMAGES, 3: VOLUMES}
FAMILIES = [
    "ConvTranspose{}d(4, 2, 3, 2, 1, 1, 2, True, 2)",
    "Conv{}d(4, 2, 2, padding='same', padding_mode='replicate')",
    "MaxPool{}d(2, 1, 1, 2, ceil_mode=True)",
    "AvgPool{}d(3, 2, 1, True, False)",
    "AdaptiveAvgPool{}d(3)",
    "AdaptiveMaxPool{}d(3)",
    "LPPool{}d(2, 2, 2, True)",
    "InstanceNorm{}d(4, 0.1, 0.3, True, True)",
    "InstanceNorm{}d(4, track_running_stats=True).eval()",
    "ZeroPad{}d((1, -1))",
    "ConstantPad{}d(1, 2.5)",
    "ReflectionPad{}d(2)",
    "ReplicationPad{}d(2)",
    "CircularPad{}d(2)",
    "Dropout{}d(1.0)",
]
ACTIVATIONS = """Hardtanh(-0.5,2) ReLU6() Hardswish() Hardshrink(0.3) Softshrink(0.3)
    RReLU(0.1,0.5).eval() SELU() CELU(0.5) Mish() LogSigmoid() Softsign() Tanhshrink() GLU(1)
    Threshold(0.1,2) Softmin(0) AlphaDropout().eval() RMSNorm(4) RMSNorm((5,4),0.1,False)"""
ON_IMAGES = """Softmax2d() PixelShuffle(2) PixelUnshuffle(2) ChannelShuffle(2) Unfold(2,2,1,3)
    LocalResponseNorm(3,0.5,0.6,2) UpsamplingNearest2d(5) UpsamplingBilinear2d(None,2)
    Upsample(None,1.3,'bicubic',False,True) GroupNorm(2,4,bias=False)"""
LAYERS = [
    *[(text.format(axes), [shape]) for text in FAMILIES for axes, shape in BY_AXES.items()],
    *[(text, [ROWS]) for text in ACTIVATIONS.split()],
    *[(text, [IMAGES]) for text in ON_IMAGES.split()],
    ("InstanceNorm1d(4, affine=True)", [(4, 7)]),
    ("Fold((3, 4), 2, 1, 1, 2)", [(2, 8, 6)]),
    ("Bilinear(4, 3, 2)", [ROWS, (5, 3)]),
    ("CosineSimilarity(0, 2.0).eval()", [(40, 2), (40, 2)]),
    ("PairwiseDistance(3, 0.1, True)", [ROWS, ROWS]),
    ("HuberLoss('sum', 0.5)", [ROWS, ROWS]),
    ("KLDivLoss(reduction='batchmean', log_target=True)", [ROWS, ROWS]),
    ("TripletMarginLoss(2, 1, 0.1, True, False)", [ROWS] * 3),
    ("TripletMarginWithDistanceLoss(distance_function=nn.CosineSimilarity())", [ROWS] * 3),
    ("MarginRankingLoss(0.5, reduce=False)", [ROWS] * 3),
    ("MultiLabelSoftMarginLoss(t.arange(4.0), False)", [ROWS, ROWS]),
    ("MSELoss(False)", [ROWS, ROWS]),
    ("L1Loss(size_average=False, reduce=False)", [ROWS, ROWS]),
    ("SmoothL1Loss(True, True, 'sum', 0.5)", [ROWS, ROWS]),
]
pytestmark = pytest.mark.filterwarnings("ignore:(size_average|Using padding=)")


def in_both(text):
    torch = pytest.importorskip("torch")
    return [eval(f"nn.{text}", {"nn": m, "t": t}) for t, m in ((tn, nn), (torch, torch.nn))]


@pytest.mark.parametrize(("text", "shapes"), LAYERS)
def test_layer_agrees_with_pytorch(main_device, text, shapes):
    random = np.random.default_rng(0)
    assert_same_behaviour(*in_both(text), *(random.normal(size=shape) for shape in shapes))


SCORES, SIGNS = np.random.default_rng(0).normal(size=ROWS), np.array([1, -1, -1, 1, 1])
IDS, BAGS = np.array([3, 0, 3, 1, 2, 3]), np.array([0, 2, 2])


@pytest.mark.parametrize(
    ("text", "arrays"),
    [
        ("CrossEntropyLoss(None, False, 3)", [SCORES, IDS[:5]]),
        ("NLLLoss(reduce=False)", [SCORES, IDS[:5]]),
        ("MultiMarginLoss(2, 0.5, t.arange(4.0))", [SCORES, IDS[:5]]),
        ("HingeEmbeddingLoss(0.5)", [SCORES.T, SIGNS]),
        ("CosineEmbeddingLoss(-0.5, False)", [SCORES, SCORES[::-1].copy(), SIGNS]),
        ("PoissonNLLLoss(False, True, eps=0.1)", [abs(SCORES), abs(SCORES) * 3]),
        ("GaussianNLLLoss(full=True, eps=0.5)", [SCORES, -SCORES, abs(SCORES)]),
        ("Embedding(4, 3, 1, 0.9, 1, True)", [IDS]),
        ("Embedding.from_pretrained(t.eye(4), False, 3)", [IDS]),
        ("EmbeddingBag(4, 3, 0.9, padding_idx=3)", [IDS, BAGS]),
        ("EmbeddingBag(4, 3, mode='max', padding_idx=0)", [IDS.reshape(2, 3)]),
        ("EmbeddingBag(4, 3, mode='sum')", [IDS, BAGS, SCORES.ravel()[:6]]),
    ],
)
def test_layer_with_targets_or_ids_agrees_with_pytorch(main_device, text, arrays):
    ours, theirs = in_both(text)
    assert_same_behaviour(ours, theirs, *arrays)
    assert_close(list(ours.parameters()), list(theirs.parameters()))  # max_norm writes to them


@pytest.mark.parametrize("options", ["", "1, 'none', True", "reduction='sum', zero_infinity=True"])
def test_ctc_after_a_log_softmax_agrees_with_pytorch(main_device, options):
    torch, random, results = pytest.importorskip("torch"), np.random.default_rng(0), []
    logits, labels = random.normal(size=(30, 4, 5)), random.integers(2, 5, (4, 9))
    spans = [30, 22, 3, 5 if options else 25]  # five frames cannot hold nine labels
    for t, loss in zip((tn, torch), in_both(f"CTCLoss({options})"), strict=True):
        x = t.tensor(logits, requires_grad=True)
        y = loss(x.log_softmax(2), t.tensor(labels), spans, [9, 4, 0, 9])
        results.append([y, *gradients([y], [x], t)])
    assert_close(*results)


def test_ctc_takes_impossible_classes_and_targets(main_device):
    log_p = tn.tensor([[1.0, 0.0], [0.0, 1.0]]).log().requires_grad_()
    assert F.ctc_loss(log_p, tn.tensor([1]), [2], [1]).item() == 0
    assert F.ctc_loss(log_p, tn.tensor([1, 1]), [2], [2]).item() == np.inf
    (grad,) = tn.autograd.grad(F.ctc_loss(log_p, tn.tensor([1]), [2], [1]), log_p)
    assert grad.tolist() == [[-1, 0], [0, -1]]


@pytest.mark.parametrize(
    "name",
    [
        "ReLU6",
        "Hardtanh",
        "Hardswish",
        "Hardsigmoid",
        "SELU",
        "CELU",
        "Mish",
        "RReLU",
        "AlphaDropout",
    ],
)
def test_in_place_is_the_same_and_its_result_may_be_overwritten(main_device, name):
    x, results = tn.linspace(-7, 7, 20, requires_grad=True), []
    for inplace in (False, True):
        tn.manual_seed(0)
        y = getattr(nn, name)(inplace=inplace)(given := x * 1)
        assert (y is given) == inplace
        results.append([y.mul_(2), *tn.autograd.grad(y.sum(), x)])
    assert_close(*results)


def test_random_layers_have_the_right_distribution():
    logits = tn.tensor([0.2, 0.3, 0.5]).log().expand(20_000, 3)
    assert_near(F.gumbel_softmax(logits, hard=True).mean(0), [0.2, 0.3, 0.5])
    y = nn.AlphaDropout(0.3)(tn.randn(100_000))
    assert_near([y.mean(), y.var(), (y == y.mode()[0]).float().mean()], [0, 1, 0.3])
    slopes = -nn.RReLU(0.2, 0.6)(-tn.ones(20_000))
    assert_near([slopes.min(), slopes.mean(), slopes.max()], [0.2, 0.4, 0.6])


def assert_near(found, wanted):
    np.testing.assert_allclose([float(value) for value in found], wanted, atol=0.015)


def test_a_hard_choice_has_the_soft_ones_gradient():
    x, found = tn.randn(3, 4, requires_grad=True), []
    for hard in (False, True):
        tn.manual_seed(1)
        found.append(tn.autograd.grad(F.gumbel_softmax(x, 0.5, hard)[:, 0].sum(), x)[0])
    assert tn.equal(*found) and found[0].any()


def test_output_size_chooses_among_the_sizes_that_shrink_alike():
    x = tn.randn(1, 1, 6, 7)
    up = nn.ConvTranspose2d(1, 1, 3, 2)
    assert up(nn.Conv2d(1, 1, 3, 2)(x), output_size=x.shape).shape == x.shape
    y, indices = nn.MaxPool2d(2, return_indices=True)(x)
    assert tn.equal(nn.MaxUnpool2d(2)(y, indices, x.shape).flatten()[indices], y)
    with pytest.raises(ValueError, match="output_size must be"):
        up(y, (9, 9))


def test_a_reduction_in_the_place_of_size_average_is_noticed():
    with pytest.raises(TypeError, match="reduction='sum'"):
        nn.MSELoss("sum")
    assert F.mse_loss(tn.ones(3), tn.zeros(3), size_average=False).item() == 3


@pytest.mark.parametrize("shape", [(3, 7), (7, 3), (4, 2, 3)])
def test_orthogonal_weights(main_device, shape):
    w = nn.init.orthogonal_(tn.empty(shape), 2).flatten(1)
    gram = w @ w.T if len(w) < w.shape[1] else w.T @ w
    assert tn.allclose(gram, 4 * tn.eye(len(gram)), atol=1e-5)


def test_orthogonal_weights_favour_no_sign():
    corners = [nn.init.orthogonal_(tn.empty(2, 2))[0, 0].item() for _ in range(100)]
    assert abs(np.mean(corners)) < 0.25


def test_dirac_filters_copy_their_input():
    layer, x = nn.Conv2d(4, 4, 3, padding=1, groups=2, bias=False), tn.randn(1, 4, 3, 3)
    nn.init.dirac(layer.weight, 2)
    assert tn.equal(layer(x), x)
