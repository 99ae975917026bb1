"""The layers, and the public names as a whole, against PyTorch."""

import inspect
import operator

import numpy as np
import pytest
from op_calls import assert_close, gradients, values

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet.optim import lr_scheduler

PUBLIC = {
    tn: """tensor from_numpy as_tensor from_dlpack zeros ones full empty zeros_like ones_like
        full_like empty_like arange linspace eye rand randn randint randperm manual_seed Generator
        get_rng_state set_rng_state float16 float32 float64 int8 uint8 int32 int64 bool long device
        cuda.is_available set_default_device set_num_threads exp log log1p erf sqrt rsqrt abs sin
        cos tanh sigmoid pow clamp maximum minimum where masked_fill eq sum mean var std max min
        amax amin argmax argmin logsumexp cumsum norm topk any all matmul einsum allclose reshape
        flatten squeeze unsqueeze permute transpose flip cat stack split chunk gather index_select
        no_grad enable_grad autograd.grad autograd.Function autograd.gradcheck data.DataLoader
        data.TensorDataset load""",
    tn.Tensor: """shape size ndim dim numel dtype device T data grad requires_grad requires_grad_
        retain_grad register_hook item tolist numpy detach clone contiguous float double long zero_
        fill_ copy_ add_ sub_ mul_ div_ addcmul_ clamp_ normal_ uniform_ to cpu cuda backward view
        view_as expand repeat""",
    nn: """Module Parameter Sequential ModuleList Identity Flatten Linear Conv1d Conv2d
        ConvTranspose2d MaxPool1d MaxPool2d AvgPool2d AdaptiveAvgPool2d Upsample Embedding Dropout
        BatchNorm BatchNorm1d BatchNorm2d BatchNorm3d LayerNorm GroupNorm ReLU LeakyReLU PReLU ELU
        GELU SiLU Softplus Sigmoid Tanh Softmax LogSoftmax init utils.clip_grad_norm_
        CrossEntropyLoss NLLLoss MSELoss L1Loss SmoothL1Loss BCELoss BCEWithLogitsLoss""",
    F: """linear conv1d conv2d conv_transpose2d max_pool1d max_pool2d avg_pool2d adaptive_avg_pool2d
        embedding dropout batch_norm layer_norm group_norm relu leaky_relu prelu elu gelu silu
        softplus sigmoid tanh softmax log_softmax pad one_hot interpolate cross_entropy nll_loss
        mse_loss l1_loss smooth_l1_loss binary_cross_entropy binary_cross_entropy_with_logits""",
    tn.optim: "SGD Adam AdamW RMSprop",
    lr_scheduler: "StepLR CosineAnnealingLR OneCycleLR ReduceLROnPlateau",
}


@pytest.mark.parametrize("owner", PUBLIC, ids=lambda owner: owner.__name__)
def test_promised_names_exist(owner):
    names = PUBLIC[owner].split() + getattr(owner, "__all__", [])
    assert len(operator.attrgetter(*names)(owner)) == len(names)


@pytest.mark.parametrize("owner", [nn, nn.init, nn.utils, F, tn.optim, lr_scheduler])
def test_arguments_have_pytorchs_order_and_defaults(owner):
    torch = pytest.importorskip("torch")
    path = owner.__name__.replace("tinynet.", "").replace("layers", "nn")
    peer = operator.attrgetter(path.replace("functional", "nn.functional"))(torch)
    compared = 0
    for name in getattr(owner, "__all__", [name for name in dir(owner) if name[0] != "_"]):
        try:
            ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (owner, peer))
        except (AttributeError, TypeError, ValueError):  # ours alone, or compiled in PyTorch
            continue
        positional = [key for key, p in ours.items() if p.kind == p.POSITIONAL_OR_KEYWORD]
        wanted = [key for key in theirs if key != "_stacklevel"]
        if name.endswith("Base"):  # no one makes these directly
            continue
        if "args" not in theirs and "process_group" not in theirs:  # we have only the one group
            assert positional == wanted[: len(positional)], name
        for key in ours.keys() & theirs.keys():
            a, b = (getattr(x.default, "__name__", x.default) for x in (ours[key], theirs[key]))
            assert a == b, (name, key)
        compared += 1
    assert compared >= 2


IMAGES, ROWS = (2, 4, 7, 6), (5, 4)
LAYERS = [
    (lambda nn: nn.Linear(4, 3), ROWS),
    (lambda nn: nn.Linear(6, 3, bias=False), IMAGES),
    (lambda nn: nn.Conv1d(4, 6, 3, 2, 1, 2, 2), (2, 4, 9)),
    (lambda nn: nn.Conv1d(4, 2, 4, padding="same", padding_mode="circular"), (4, 9)),
    (lambda nn: nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), 2, False), IMAGES),
    (lambda nn: nn.Conv2d(4, 2, 3, padding=(2, 1), padding_mode="reflect"), IMAGES),
    (lambda nn: nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, 2, True, 2), IMAGES),
    (lambda nn: nn.MaxPool1d(3, 2, 1, ceil_mode=True), (2, 4, 8)),
    (lambda nn: nn.MaxPool2d(2, 1, 1, 2), IMAGES),
    (lambda nn: nn.AvgPool2d(3, 2, 1, True, False), IMAGES),
    (lambda nn: nn.AvgPool2d(2, divisor_override=3), IMAGES),
    (lambda nn: nn.AdaptiveAvgPool2d((3, None)), IMAGES),
    (lambda nn: nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True), IMAGES),
    (lambda nn: nn.Upsample((3, 9)), IMAGES),
    (lambda nn: nn.BatchNorm1d(4, 0.1, 0.3), ROWS),
    (lambda nn: nn.BatchNorm2d(4, affine=False), IMAGES),
    (lambda nn: nn.BatchNorm3d(4, track_running_stats=False), (*IMAGES, 2)),
    (lambda nn: nn.LayerNorm((7, 6), 0.1, bias=False), IMAGES),
    (lambda nn: nn.LayerNorm(4, elementwise_affine=False), ROWS),
    (lambda nn: nn.GroupNorm(2, 4, 0.1), IMAGES),
    (lambda nn: nn.Flatten(), IMAGES),
    (lambda nn: nn.Unflatten(1, (2, 2)), IMAGES),
    (lambda nn: nn.Identity(1, a=2), ROWS),
    (lambda nn: nn.Sequential(nn.ReLU(), nn.Dropout().eval(), nn.Dropout2d().eval()), IMAGES),
    (lambda nn: nn.LeakyReLU(0.3), ROWS),
    (lambda nn: nn.PReLU(4, 0.1), IMAGES),
    (lambda nn: nn.ELU(0.5), ROWS),
    (lambda nn: nn.Sequential(nn.GELU("tanh"), nn.GELU(), nn.SiLU()), ROWS),
    (lambda nn: nn.Sequential(nn.Softplus(2, 1), nn.Sigmoid(), nn.Tanh()), ROWS),
    (lambda nn: nn.Sequential(nn.Softmax(-1), nn.LogSoftmax(0)), ROWS),
]


def assert_same_behaviour(ours, theirs, *arrays):
    torch = pytest.importorskip("torch")
    ours, theirs = ours.double(), theirs.double()
    assert list(ours.state_dict()) == list(theirs.state_dict())
    with torch.no_grad():
        for parameter in theirs.parameters():
            parameter.normal_(generator=torch.manual_seed(parameter.numel()))
    ours.load_state_dict({name: x.numpy() for name, x in theirs.state_dict().items()})
    results = []
    for t, layer in ((tn, ours), (torch, theirs)):
        inputs = [t.tensor(array, requires_grad=array.dtype.kind == "f") for array in arrays]
        y = layer(*inputs)
        results.append([y, *gradients([y], [*inputs, *layer.parameters()], t), *layer.buffers()])
    assert_close(*results)


@pytest.mark.parametrize(("build", "shape"), LAYERS)
def test_layer_agrees_with_pytorch(device, build, shape):
    x = np.random.default_rng(0).normal(size=shape)
    assert_same_behaviour(build(nn), build(pytest.importorskip("torch").nn), x)


def test_embedding_agrees_with_pytorch(device):
    ours, theirs = (m.Embedding(4, 3, -1) for m in (nn, pytest.importorskip("torch").nn))
    assert ours.weight[3].tolist() == [0, 0, 0]
    assert_same_behaviour(ours, theirs, np.array([[3, 0], [0, 1]]))


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("CrossEntropyLoss", {"weight": [1.0, 2, 3], "ignore_index": 1, "label_smoothing": 0.1}),
        ("NLLLoss", {"weight": [1.0, 2, 3], "ignore_index": 1}),
        ("MSELoss", {}),
        ("L1Loss", {}),
        ("SmoothL1Loss", {"beta": 0.25}),
        ("BCELoss", {"weight": [1.0, 2, 3]}),
        ("BCEWithLogitsLoss", {"weight": [1.0, 2, 3], "pos_weight": [2.0, 1, 4]}),
    ],
)
def test_loss_layer_agrees_with_pytorch(main_device, name, options, reduction):
    torch, layers = pytest.importorskip("torch"), []
    for t, module in ((tn, nn), (torch, torch.nn)):
        given = {k: t.tensor(v) if isinstance(v, list) else v for k, v in options.items()}
        layers.append(getattr(module, name)(**given, reduction=reduction))
    x, target = np.random.default_rng(0).random((2, 4, 3))
    assert_same_behaviour(*layers, x, np.arange(4) % 3 if "ignore_index" in options else target)


def initialised(scheme, *args, **options):
    def build(nn):
        layer = nn.Conv2d(20, 50, 4, bias=False)
        getattr(nn.init, scheme)(layer.weight, *args, **options)
        return layer

    return build


@pytest.mark.parametrize(
    "build",
    [
        lambda nn: nn.Linear(7, 9000),
        lambda nn: nn.Conv1d(4, 9000, 3, groups=2),
        lambda nn: nn.Conv2d(3, 9000, (2, 1)),
        lambda nn: nn.ConvTranspose2d(4, 9000, 1, groups=2),
        lambda nn: nn.Embedding(100, 100),
        lambda nn: nn.Sequential(
            nn.BatchNorm2d(3), nn.LayerNorm(3), nn.GroupNorm(1, 3), nn.PReLU()
        ),
        initialised("uniform_", -1, 3),
        initialised("normal_", 1, 3),
        initialised("trunc_normal_", 1, 2, 0, 3),
        initialised("constant_", 3),
        initialised("zeros_"),
        initialised("ones_"),
        initialised("xavier_uniform_", nn.init.calculate_gain("tanh")),
        initialised("xavier_normal_", 2),
        initialised("kaiming_uniform_", 0.7),
        initialised("kaiming_normal_", mode="fan_out", nonlinearity="relu"),
    ],
)
def test_starting_values_have_pytorchs_distribution(build):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    ours, theirs = build(nn).state_dict(), build(torch.nn).state_dict()
    for name, expected in theirs.items():
        a, b = (
            np.quantile(values(x), [0.05, 0.25, 0.5, 0.75, 0.95]) for x in (ours[name], expected)
        )
        np.testing.assert_allclose(a, b, atol=0.025 * np.ptp(b), err_msg=name)


@pytest.mark.parametrize(
    "clip",
    [
        lambda utils, p: utils.clip_grad_norm_(p, 0.5),
        lambda utils, p: utils.clip_grad_norm_(iter(p), 100),
        lambda utils, p: utils.clip_grad_norm_(p, 0.5, "inf"),
        lambda utils, p: utils.clip_grad_norm_(p[0], 0.5, 1),
        lambda utils, p: utils.clip_grad_value_(p, 2.5) or p[0],
    ],
)
def test_clipping_agrees_with_pytorch(device, clip):
    torch, results = pytest.importorskip("torch"), []
    for t, module in ((tn, nn), (torch, torch.nn)):
        a, b, unused = (t.tensor(v, requires_grad=True) for v in ([1.0, -2], 3.0, [1.0]))
        (a * a + b).sum().backward()
        results.append([clip(module.utils, [a, b, unused]), a.grad, b.grad])
    assert_close(*results)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: nn.Conv2d(3, 4, 1, groups=2),
        lambda: nn.Conv2d(1, 1, (1, 2, 3)),
        lambda: nn.Conv1d(1, 1, 1, padding_mode="edge"),
        lambda: nn.ConvTranspose2d(1, 1, 1, padding_mode="reflect"),
        lambda: nn.Embedding(2, 2, padding_idx=2),
        lambda: nn.GroupNorm(2, 3),
        lambda: nn.Dropout(1.5),
    ],
)
def test_bad_settings_are_refused_by_name(mistake):
    with pytest.raises((IndexError, ValueError), match=r"^[A-Z]\w+: "):
        mistake()
