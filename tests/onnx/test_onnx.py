"""Exported files run in ONNX Runtime, at batch sizes that the exporter never saw."""

import copy
import re

import numpy as np
import pytest
from exported import Calls, check, loaded, normal, results, trained

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet.autograd.declaring import OPS

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

IMAGE, ROW, SEQUENCE, VOLUME = (4, 7, 6), (6,), (4, 6), (4, 3, 5, 4)


LAYERS = [
    ("Linear(6, 3)", ROW), ("Linear(6, 3, bias=False)", SEQUENCE), ("Linear(6, 2)", IMAGE),
    ("Identity()", ROW), ("Flatten()", IMAGE), ("Flatten(0, 1)", IMAGE), ("Dropout(0.5)", ROW),
    ("Sequential(nn.Conv2d(4, 3, 3), nn.BatchNorm2d(3), nn.ReLU())", IMAGE),
    ("Conv1d(4, 6, 3, 2, 1, groups=2)", SEQUENCE), ("Conv1d(4, 2, 4, padding='same')", SEQUENCE),
    ("Conv2d(4, 6, (3, 2), (2, 1), (1, 2), (1, 2), 2, bias=False)", IMAGE),
    ("Conv2d(4, 2, (2, 3), padding='same')", IMAGE),
    *((f"Conv2d(4, 2, 3, padding=(1, 2), padding_mode={mode!r})", IMAGE)
      for mode in ("reflect", "replicate", "circular")),
    ("ConvTranspose2d(4, 6, (3, 2), 2, (1, 0), (1, 0), 2, dilation=(1, 2))", IMAGE),
    ("ConvTranspose2d(4, 2, 2, (1, 2), 1, (2, 3), dilation=(3, 4))", IMAGE),
    ("MaxPool1d(2)", SEQUENCE), ("MaxPool1d(3, 2, 1, ceil_mode=True)", ROW),
    ("MaxPool1d(2, return_indices=True)", SEQUENCE), ("MaxPool2d(2, return_indices=True)", IMAGE),
    ("MaxPool2d(3, 2, 1)", IMAGE), ("MaxPool2d(2, 2, 1, ceil_mode=True)", IMAGE),
    ("MaxPool2d(2, 3, 0, 3, ceil_mode=True)", IMAGE), ("MaxPool2d((3, 2))", SEQUENCE),
    ("AvgPool2d(2)", IMAGE), ("AvgPool2d(3, 2, 1, ceil_mode=True)", IMAGE),
    ("AvgPool2d(3, 2, 1, count_include_pad=False)", IMAGE),
    ("AvgPool2d(2, divisor_override=3)", IMAGE),
    ("AdaptiveAvgPool2d(1)", IMAGE), ("AdaptiveAvgPool2d((3, 4))", IMAGE),
    ("AdaptiveAvgPool2d((None, 2))", SEQUENCE),
    ("Upsample(scale_factor=2)", IMAGE), ("Upsample((10, 5))", IMAGE),
    ("Upsample(scale_factor=2, mode='bilinear')", IMAGE),
    ("Upsample(scale_factor=(1.5, 0.7), mode='bilinear')", IMAGE),
    ("Upsample(scale_factor=2.1, mode='bilinear')", IMAGE),
    ("Upsample((14, 18), mode='bilinear', align_corners=True)", IMAGE),
    ("Upsample((9, 4), mode='bilinear', align_corners=True)", IMAGE),
    ("Upsample(12, mode='linear')", SEQUENCE),
    ("Upsample(scale_factor=2, mode='trilinear')", (2, 2, 3, 2)),
    ("BatchNorm1d(6)", ROW), ("BatchNorm1d(4, affine=False)", SEQUENCE),
    ("BatchNorm2d(4, eps=0.1, activation='relu')", IMAGE), ("BatchNorm3d(2)", (2, 2, 3, 2)),
    ("BatchNorm(6, axis=-1, scale=False)", IMAGE), ("BatchNorm((4, 6))", SEQUENCE),
    ("BatchNorm2d(4, track_running_stats=False)", IMAGE),
    ("LayerNorm(6)", SEQUENCE), ("LayerNorm((7, 6), elementwise_affine=False)", IMAGE),
    ("GroupNorm(2, 4)", IMAGE), ("GroupNorm(2, 6, affine=False)", ROW),
    ("GhostBatchNorm(6, 2)", ROW), ("BatchRenorm(4)", IMAGE), ("Dropout2d()", IMAGE),
    ("SyncBatchNorm(4)", IMAGE), ("Unflatten(1, (2, -1))", ROW),
    ("ReLU()", ROW), ("ReLU(inplace=True)", ROW), ("LeakyReLU(0.2, inplace=True)", ROW),
    ("PReLU()", ROW), ("PReLU(2)", IMAGE), ("ELU(0.5)", ROW), ("GELU()", ROW),
    ("GELU('tanh')", ROW), ("SiLU()", ROW), ("Softplus(2, 1)", ROW), ("Sigmoid()", ROW),
    ("Tanh()", ROW), ("Softmax(1)", IMAGE), ("LogSoftmax(-1)", SEQUENCE),
    *((f"{name}()", ROW) for name in (
        "CELU", "GLU", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh", "LogSigmoid", "Mish",
        "RReLU", "ReLU6", "SELU", "Softshrink", "Softsign", "Tanhshrink", "AlphaDropout",
        "Dropout1d", "FeatureAlphaDropout",
    )),
    ("Mish(inplace=True)", ROW), ("Softmax2d()", IMAGE), ("Softmin(1)", ROW),
    ("Threshold(0.1, 2)", ROW), ("Dropout3d()", VOLUME), ("RMSNorm(6)", SEQUENCE),
    ("Conv3d(4, 2, 2, 2, 1, groups=2)", VOLUME), ("ConvTranspose1d(4, 2, 3, 2, 1, 1)", SEQUENCE),
    ("ConvTranspose3d(4, 2, 2, (1, 2, 2))", VOLUME), ("LocalResponseNorm(2, 1)", IMAGE),
    *((layer.format(count), shape) for count, shape in enumerate([SEQUENCE, IMAGE, VOLUME], 1)
      for layer in (
        "CircularPad{}d(1)", "ConstantPad{}d(1, 2)", "ReflectionPad{}d(2)", "ReplicationPad{}d(1)",
        "ZeroPad{}d(1)", "InstanceNorm{}d(4, affine=True)", "AdaptiveAvgPool{}d(2)",
        "AdaptiveMaxPool{}d(2)", "AvgPool{}d(3, 2, 1, True)", "LPPool{}d(2, 2)", "MaxPool{}d(2)",
    )),
    ("InstanceNorm2d(4, track_running_stats=True)", IMAGE), ("ChannelShuffle(2)", IMAGE),
    ("UpsamplingBilinear2d(9)", IMAGE), ("UpsamplingNearest2d(scale_factor=3)", IMAGE),
    ("Upsample((5, 9), mode='bicubic')", IMAGE), ("Fold((3, 4), 2)", SEQUENCE),
    ("Unfold((2, 3), 2, 1, 2)", IMAGE), ("PixelShuffle(2)", IMAGE),
    ("PixelUnshuffle(2)", (1, 4, 6)),
    ("RNN(6, 3)", SEQUENCE), ("GRU(6, 3, batch_first=True)", SEQUENCE), ("LSTM(6, 3)", ROW),
    ("LSTM(6, 3, batch_first=True, proj_size=2)", SEQUENCE),
    ("RNNCell(6, 3)", ROW), ("GRUCell(6, 3)", ROW), ("LSTMCell(6, 3)", ROW),
    ("TransformerEncoderLayer(6, 2, 8)", SEQUENCE),
    ("TransformerEncoder(nn.TransformerEncoderLayer(6, 2, 8, batch_first=True), 2)", SEQUENCE),
]  # fmt: skip


@pytest.mark.parametrize(("layer", "shape"), LAYERS, ids=str)
def test_layer(layer, shape, tmp_path):
    check(trained(eval(f"nn.{layer}")), normal(shape), tmp_path / "m.onnx")


OF_SEVERAL_INPUTS = [
    ("MSELoss()", "x, y"), ("L1Loss(reduction='sum')", "x, y"),
    ("SmoothL1Loss(reduction='none', beta=0.5)", "x, y"),
    ("BCELoss(tn.rand(6))", "x.sigmoid(), y.sigmoid()"),
    ("BCEWithLogitsLoss(pos_weight=tn.rand(6))", "x, y.sigmoid()"),
    ("NLLLoss(tn.rand(6))", "x, y.argmax(1)"),
    ("CrossEntropyLoss(ignore_index=2, reduction='none')", "x, y.argmax(1)"),
    ("HuberLoss(delta=0.5)", "x, y"), ("GaussianNLLLoss()", "x, y, y.exp()"),
    ("KLDivLoss(reduction='batchmean')", "x.log_softmax(1), y.softmax(1)"),
    ("PoissonNLLLoss(full=True)", "x, y.exp()"), ("SoftMarginLoss()", "x, y.sign()"),
    ("CosineEmbeddingLoss()", "x, y, y[:, 0].sign()"), ("HingeEmbeddingLoss()", "x, y.sign()"),
    ("MarginRankingLoss()", "x, y, y.sign()"), ("MultiLabelSoftMarginLoss()", "x, y.sigmoid()"),
    ("Bilinear(6, 6, 2)", "x, y"), ("CosineSimilarity()", "x, y"), ("PairwiseDistance()", "x, y"),
    ("MaxUnpool1d(2)", "*F.max_pool1d(x[:, None], 2, return_indices=True)"),
    ("MaxUnpool2d((2, 1))", "*F.max_pool2d(x.view(-1, 1, 2, 3), (2, 1), return_indices=True)"),
    ("MaxUnpool3d(1)", "*F.max_pool3d(x.view(-1, 1, 1, 2, 3), 1, return_indices=True)"),
    ("MultiheadAttention(6, 2)", "x, y, y"), ("TransformerDecoderLayer(6, 2, 8)", "x, y"),
    ("TransformerDecoder(nn.TransformerDecoderLayer(6, 2, 8), 1)", "x, y"),
    ("Transformer(6, 2, 1, 1, 8)", "x, y"),
]  # fmt: skip


@pytest.mark.parametrize(("layer", "arguments"), OF_SEVERAL_INPUTS)
def test_loss_or_other_layer_of_several_inputs(layer, arguments, tmp_path):
    model = Calls(eval(f"lambda x, y, loss: loss({arguments})"), eval(f"nn.{layer}"))
    check(model, normal(ROW, ROW), tmp_path / "m.onnx")


def test_embedding(tmp_path):
    model = Calls(
        lambda ids, table: (table(ids.abs()), F.embedding(ids, table.weight, skip_index=-1)),
        nn.Embedding(5, 3, padding_idx=0),
    )
    check(model, lambda n: (tn.randint(-1, 5, (n, 4), dtype=tn.int32),), tmp_path / "m.onnx")


def test_batch_norm_with_mask_and_residual(tmp_path):
    model = Calls(lambda x, y, norm: norm(x, y[:, 0] > 0, y), trained(nn.BatchNorm(4)))
    check(model, normal(SEQUENCE, SEQUENCE), tmp_path / "m.onnx")


def test_batch_statistics_of_rows(tmp_path):
    check(nn.BatchNorm1d(6, track_running_stats=False), normal(ROW), tmp_path / "m.onnx", [5, 11])


def test_every_layer_has_a_case():
    tested = {layer.partition("(")[0] for layer, _ in LAYERS + OF_SEVERAL_INPUTS} | {"Embedding"}
    kinds = [getattr(nn, name) for name in nn.__all__]
    layers = [k for k in kinds if isinstance(k, type) and hasattr(k, "forward")]
    abstract = {"Module", "RNNBase", "RNNCellBase"}
    abstract |= {"ModuleDict", "ModuleList", "ParameterDict", "ParameterList"}
    refused = {"CTCLoss", "EmbeddingBag", "MultiMarginLoss"}
    refused |= {"TripletMarginLoss", "TripletMarginWithDistanceLoss"}
    assert {kind.__name__ for kind in layers} - tested == abstract | refused


# Of x and y, both (N, 4, 6).
EXPRESSIONS = [
    "x + y, x - 2, 3 - x, x * y, x / 4, 1 / x, -x, x.add(y, alpha=2), x**2, 2**x, x * np.sqrt(2)",
    "x * np.arange(6, dtype='f4'), x + [1, 2, 3, 4, 5, 6], x.long() * 0.5, x.long() / 2",
    "x.abs().sqrt(), x.abs().rsqrt(), x.exp(), x.abs().log(), x.sin(), x.cos(), x.erf(), x.sign()",
    "(x.abs() * 1e-6).log1p() * 1e6, (x * 1e-6).expm1() * 1e6, x.long().relu()",
    "x.maximum(y), x.minimum(0.5), x.clamp(-1, 1), x.clamp(max=y), tn.where(x > y, x, 0)",
    "x < y, x <= 0, x >= y, x.long() == 0, x.long() != y.long(), x.long() > 0.5",
    "(x > 0) & (y > 0), (x > 0) | (y > 0), (x > 0) ^ (y > 0), ~(x > 0), x.long() & 3, ~x.long()",
    "(x > 0) * (y > 0), (x > 0) + (y > 0), (x > 0).maximum(y > 0), (x > 0).min(y > 0)",
    "(x > 1).amax(1), (x > -1).amin(), (x > 1).max(2), x.sum().cumsum(0), x.sum().transpose(0, 0)",
    "x.log().isnan(), (1 / x.relu()).isfinite(), x.masked_fill(y > 0, -np.inf)",
    "tn.where(x > 0, y > 0, y < -1), x.double(), x.int(), x.detach().clone().contiguous()",
    "x.view(x.size(0), -1), x.reshape(len(x) * 4, 6), x.view(-1, 3), x.flatten(), x.view_as(y)",
    "x.unsqueeze(1), x[:, :1].squeeze(1), x.permute(2, 0, -2), x.transpose(0, -1), x.T",
    "(x[:, 0] @ y[:, 0].T).view(len(x), 1, len(x))",
    "x[:, :1].expand(-1, 3, -1), x.repeat(2, 1, 1, 3), x.flip(0, 2), x.triu(1), x.tril()",
    "tn.cat([x, y], 1), tn.cat([x, y]).chunk(2), tn.stack([x, y], -1), x.split([1, 3], 1)",
    "x.split(4, -1), x.chunk(3, 2), tn.cat([x, y.long()], -1)",
    "x[0], x[-1], x[1:], x[len(x) - 1], x[:, -1], x[..., ::-2], x[:, None, 1:3, 0], x[:, 9:]",
    "x[:, [2, 0]], x[..., tn.tensor([[1], [5]])], x[:, -9::-1], x[:, 2:-9:-1], x[:, 1, 2]",
    "x[tn.arange(len(x)), y[:, :, 0].argmax(1)], x[0, [1, 2]]",
    "x.gather(2, y.argmax(2, True)), x.index_select(1, tn.tensor([3, 3]))",
    "F.one_hot(x.argmax(1), 4)",
    "x.sum(), x.sum((0, 2), True), x.mean(0), x.mean(-1), (x > 0).sum(1), x.cumsum(1)",
    "x.var(1), x.std((0, 2)), x.var(False), x.var(2, correction=2, keepdim=True)",
    "x.norm(), x.norm(1, 1), x.norm(3, 2), x.norm(np.inf, (1, 2)), x.logsumexp(2)",
    "x.amax(1), x.amin(), x.max(), x.max(1), x.min(2, True), x.max(y), x.argmax(), x.argmin(0)",
    "x.topk(2), x.topk(1, 1, False), (x > 1).any(1), (x > -1).all(2), F.softmax(x), x.softmax(0)",
    "x @ y.transpose(1, 2), x @ tn.ones(6), tn.einsum('bij,bkj->bik', x, y)",
    "tn.einsum('...j,...J', x, y), F.add_shared_bias(x, tn.tensor([1.0, 2.0]), 0.5)",
    "F.pad(x, (1, 2, -1, 1), value=3), F.pad(x, (2, -1), 'reflect')",
    "F.interpolate(x[:, None], scale_factor=2, mode='bilinear', coordinates='asymmetric')",
    "x.sum(0) / len(x), x + tn.zeros_like(x), tn.ones(len(x), 2), tn.eye(2).expand(len(x), 2, 2)",
    "x.sort(1), x.argsort(0, True), x.round(), x.square(), F.normalize(x), x.roll((1, -2), (1, 2))",
    "tn.logical_and(x > 0, y.long()), tn.logical_or(x.long(), y > 0), tn.logical_not(x.long())",
    "x.unbind(1), x.bmm(y.transpose(1, 2)), x[0].mm(y[0].T), tn.outer(x[:, 0, 0], y[0, 0])",
    "F.scaled_dot_product_attention(x, y, y, is_causal=True), (x * 1).exp_()",
    "F.scaled_dot_product_attention(x, y, x, y[..., :4] > 0.5, scale=1)",
    "F.scaled_dot_product_attention(x[:, :2], y, y, x[:, :2, :4])",
    "x[::2], x[:5], x[:-2], x % 2, x // 0.3, x.long() // -2, (x * 9).long() % 4",
    "tn.arange(len(x)) // 8, tn.ones(len(x), len(x)).triu(-8), tn.eye(len(x)), tn.tensor(len(x))",
    "tn.autograd.fused(lambda a, b: a / (1 + b.abs()))(x, y)",
    "{'first': x, 'again': x, 'fixed': tn.eye(2)}",
    "(x * 1).add_(y).sub_(1).mul_(y).div_(2).addcmul_(x, y, value=3).clamp_(-1, 1).relu_()",
    "(x * 1).masked_fill_(y > 0, 2), (x * 1).copy_(y[:, :1]), (x * 1).fill_(3)",
]  # fmt: skip


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_ops(expression, tmp_path):
    model = Calls(eval(f"lambda x, y: [{expression}]"))
    check(model, normal(SEQUENCE, SEQUENCE), tmp_path / "m.onnx")


@pytest.mark.parametrize("eps", [0, 1e-50, 1e-12])
@pytest.mark.parametrize(
    "layer",
    [
        "LayerNorm(6, eps)",
        "GroupNorm(2, 4, eps)",
        "BatchNorm(4, eps)",
        "BatchNorm(6, eps, axis=-1)",
        "BatchNorm(4, eps, track_running_stats=False)",
    ],
)
def test_a_constant_channel_needs_no_eps(layer, eps, tmp_path):
    def inputs(batch):
        x = tn.full((batch, *SEQUENCE), 0.1)
        if getattr(norm, "running_var", None) is None:
            x[:, 2:] = tn.randn(batch, 2, 6)
        return (x,)

    norm = trained(eval(f"nn.{layer}"))
    if getattr(norm, "running_var", None) is not None:
        norm.running_mean[:2], norm.running_var[:2] = 0.1, 0
    check(norm, inputs, tmp_path / "m.onnx")


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "i4", "u4", "i8"])
def test_every_integer_type_runs(dtype, tmp_path):
    def forward(x):
        moved = x.tril(), x.triu(1), F.pad(x, (1, 1)), tn.where(x > 3, x, 1), x.clamp(2, 5)
        return *moved, x.argmax(1), x.sort(1).values, tn.einsum("bij,bkj->bik", x, x)

    check(Calls(forward), lambda n: (tn.randint(7, (n, 3, 3), dtype=dtype),), tmp_path / "m.onnx")


def test_a_linear_of_integers_runs(tmp_path):
    model = Calls(lambda x: F.linear(x, tn.arange(6).reshape(2, 3), tn.arange(2)))
    check(model, lambda n: (tn.randint(7, (n, 3)),), tmp_path / "m.onnx")


def test_float64_runs_and_says_where_it_loses_digits(tmp_path):
    model = nn.Sequential(nn.Conv2d(4, 2, 3), nn.GELU(), nn.AvgPool2d(2), nn.PReLU()).double()
    with pytest.warns(UserWarning, match="no float64 kernel for conv2d.*gelu.*in float32"):
        check(model, lambda n: (tn.randn(n, *IMAGE).double(),), tmp_path / "m.onnx")


def test_float16_takes_numbers_that_it_cannot_hold(tmp_path):
    x, path = tn.tensor([[1024.0, -1024.0] * 40_000]).half(), tmp_path / "m.onnx"
    with np.errstate(all="ignore"):
        tn.onnx.export(Calls(lambda x: (x[:, :1] / 65536, (x / 1024).var(1))), x, path)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    assert [y.item() for y in session.run(None, {"input": x.numpy()})] == [2**-6, 1]


def residual(x, layer):
    out = layer(x)
    before = out * 2
    out += x
    out **= 2
    return before, F.relu(out, inplace=True)


def accumulates(x, layer):
    total = tn.zeros(len(x), 6)
    for step in range(3):
        total += layer(x) * step
    return total


def assembles(x, layer):
    out = tn.zeros(x.size(0), 9)
    out[:, 1:7] = layer(x)
    out[..., -1] = 5
    out[:, :2] = out[:, :2] + x[:, 4:]
    return out


def writes_its_input(x, layer):
    x -= 1
    return layer(x.view(-1, 2, 3).relu_().flatten(1))


def reuses_a_scratch_tensor(x, layer):
    scratch = tn.ones(6)
    first = x * scratch
    scratch[2:] *= 3
    return first + x * scratch


def has_a_dead_branch(x, layer):
    _ = x % 2
    return layer(x) * layer.weight.detach().sum().item() + layer.weight.T[0] % 2


@pytest.mark.parametrize(
    "forward",
    [
        residual,
        accumulates,
        assembles,
        writes_its_input,
        reuses_a_scratch_tensor,
        has_a_dead_branch,
    ],
)
def test_hand_written_forward(forward, tmp_path, main_device):
    check(Calls(forward, nn.Linear(6, 6)), normal(ROW), tmp_path / "m.onnx")


def writes_through_a_view(x):
    y = x * 2
    y[:, :2].mul_(0)
    return y


def reads_an_old_view(x):
    y = x * 2
    view = y[:, :2]
    y += 1
    return view


def fills_a_view_of_a_constant(x):
    y = tn.zeros(len(x), 12)
    y[:, :6].copy_(x)
    return y


def swaps_data(x):
    y = x * 2
    y.data = x * 3
    return y


class Doubles(tn.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2


@tn.autograd.op
def in_numpy(x):
    return tn.from_numpy(x.array * 2)


LEAK = r"takes values out of a tensor \(.*test_onnx.py:\d+"
REFUSED = [
    (lambda x: x / x.max().item(), LEAK),
    (lambda x: x if x.sum() > 0 else -x, LEAK),
    (lambda x: x + tn.tensor(x.numpy()), LEAK),
    (lambda x: x + np.asarray(x), LEAK),
    (lambda x: x + tn.tensor(x), LEAK),
    (lambda x: x + tn.Tensor(x), LEAK),
    (lambda x: x + x.tolist()[0][0], LEAK),
    (lambda x: x + float(x.array[0, 0]), LEAK),
    (lambda x: x + copy.deepcopy(x), LEAK),
    (lambda x: x + tn.full((6,), x[0, 0]), LEAK),
    (lambda x: x * tn.allclose(x, x), LEAK),
    (lambda x: x[:, : x[0].argmax()], LEAK),
    (lambda x: x[:, :1].expand(-1, x[0].argmax() + 1), LEAK),
    (lambda x: in_numpy(x) + 1, r"cannot export test_onnx.in_numpy, at .*test_onnx.py:\d+"),
    (lambda x: tn.linalg.inv(x[:, :4].view(-1, 2, 2)), "inv.*no translation"),
    (lambda x: x.sigmoid().bernoulli(), "bernoulli"),
    (lambda x: x[x > -9], "getitem.*mask"),
    (lambda x: x[:100], "getitem.*fixed place"),
    (lambda x: x * (len(x) % 3), "mul.*a sum or product of sizes"),
    (lambda x: x * (1 / len(x)), "mul.*only whole numbers"),
    (lambda x: x[:, 0] + tn.tensor(np.sqrt(np.arange(len(x)))), "add.*outside tensor ops"),
    (lambda x: x.split(100)[0], "split.*free axis"),
    (lambda x: x.view(4, 6), "must be free.*size is 2"),
    (lambda x: x[:, :1].squeeze(), "squeeze"),
    (lambda x: x if len(x) > 1 else -x, "other ops at {'batch': 1}"),
    (lambda x: tn.stack(list(x)), "other ops"),
    (lambda x: x + tn.randn_like(x), "add.*random"),
    (lambda x: F.dropout(x), "dropout.*training=self.training"),
    (lambda x: F.one_hot(x.argmax(1) * 0), "one_hot"),
    (lambda x: F.cross_entropy(x, x.argmax(1), label_smoothing=0.1), "label_smoothing"),
    (lambda x: x[:, :1].expand(-1, 0), "expand.*empty axis"),
    (lambda x: x[:, :0].mean(1), "mean.*empty axis"),
    (lambda x: tn.einsum("bi,bi->b", x[:, :0], x[:, :0]), "einsum.*empty axis"),
    (lambda x: x.abs().to(np.dtype("u8")).argmax(1), "argmax.*cannot order uint64"),
    (Doubles.apply, "the Function Doubles"),
    (writes_through_a_view, "after mul_ wrote"),
    (reads_an_old_view, "after add_ wrote"),
    (fills_a_view_of_a_constant, "after copy_ wrote"),
    (swaps_data, LEAK),
]


@pytest.mark.parametrize(("forward", "message"), REFUSED)
def test_what_cannot_be_exported_raises(forward, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        tn.onnx.export(Calls(forward), tn.randn(4, 6), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_a_graph_that_onnx_would_reject_is_not_written(tmp_path):
    model = Calls(lambda x: (x + 1).sum().softmax(0) * 2)
    with pytest.raises(ValueError, match=r"cannot export softmax, at .*test_onnx.py:\d+: .*rank"):
        tn.onnx.export(model, tn.ones(2, 3), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_state_that_forward_updates_is_refused(tmp_path):
    calls = tn.zeros(())
    with pytest.raises(ValueError, match="state that forward updates"):
        tn.onnx.export(Calls(lambda x: x * calls.add_(1)), tn.ones(1, 2), tmp_path / "m.onnx")


def test_bad_examples(tmp_path):
    path = tmp_path / "m.onnx"
    with pytest.raises(TypeError, match="example must be an input"):
        tn.onnx.export(nn.ReLU(), (1, 3), path)
    with pytest.raises(ValueError, match=re.escape("[(2, 3), (3,)]")):
        tn.onnx.export(Calls(tn.add), (tn.ones(2, 3), tn.ones(3)), path)
    with pytest.raises(TypeError, match="must return tensors"):
        tn.onnx.export(Calls(lambda x: None), tn.ones(2, 3), path)


def test_export_leaves_model_and_example_alone(tmp_path):
    kept = []
    model = Calls(lambda x, norm: kept.append(x) or norm(x.add_(1)), nn.BatchNorm(2))
    example = tn.zeros(1, 2)
    tn.onnx.export(model, example, tmp_path / "m.onnx")
    assert model.training and model.layers[0].training
    assert model.layers[0].num_batches_tracked.item() == 0
    assert example.tolist() == [[0, 0]]
    assert {type(x) for x in kept} == {tn.Tensor}


def test_an_op_that_is_made_of_ops_needs_no_translation(tmp_path):
    @tn.autograd.op
    def gated(x, *, gain):
        return (x.softmax(1) * tn.autograd.fused(lambda a: a.tanh())(x) * gain).chunk(2, 1)

    model = Calls(lambda x: gated(x, gain=len(x)))
    check(model, normal(ROW), tmp_path / "m.onnx")


def test_a_users_op_is_not_taken_for_ours_of_the_same_name(tmp_path):
    @tn.autograd.op
    def relu(x):
        return x.abs()

    check(Calls(lambda x: relu(x) + x.relu()), normal(ROW), tmp_path / "m.onnx")


def test_a_blank_example_does_not_pass_for_a_constant(tmp_path):
    model, path = Calls(tn.autograd.fused(lambda a: a * a)), tmp_path / "m.onnx"
    tn.onnx.export(model, tn.zeros(1, 2), path)
    assert results(loaded(path), tn.full((1, 2), 3.0))[0].tolist() == [[9, 9]]
    assert type(tn.dispatch.map).__name__ == "function"


def test_printing_a_tensor_is_no_leak(tmp_path, capsys):
    check(Calls(lambda x: print(x) or x * 2), normal(ROW), tmp_path / "m.onnx")
    assert "tensor(" in capsys.readouterr().out


def test_names_in_the_file(tmp_path):
    tn.onnx.export(nn.Linear(2, 3), np.zeros((1, 2), "f4"), tmp_path / "m.onnx")
    graph = onnx.load(tmp_path / "m.onnx").graph
    ports = {
        port.name: [axis.dim_param or axis.dim_value for axis in port.type.tensor_type.shape.dim]
        for port in (*graph.input, *graph.output)
    }
    assert ports == {"input": ["batch", 2], "output": ["batch", 3]}
    assert [x.name for x in graph.initializer] == ["model.weight", "model.bias"]


def test_every_translation_belongs_to_an_op():
    from tinynet.onnx.translations import TRANSLATIONS

    assert set(TRANSLATIONS) <= {*OPS, *(f"dispatch.{name}" for name in tn.dispatch.__all__)}
