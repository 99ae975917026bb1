"""Where torchvision is installed, it is the oracle for the transforms, the grid and the models."""

import numpy as np
import pytest

import tinynet as tn

torch, theirs = pytest.importorskip("torch"), pytest.importorskip("torchvision")
ours, Image = pytest.importorskip("tinynet.vision"), pytest.importorskip("PIL.Image")

PIXELS = np.random.default_rng(0).integers(0, 256, (21, 30, 3), np.uint8)
NEAREST, BILINEAR, BICUBIC = 0, 2, 3
CORNERS = [(0, 0), (29, 0), (29, 20), (0, 20)], [(3, 2), (25, 1), (28, 17), (1, 19)]
CALLS = [
    *[("resize", size) for size in (10, [40], (7, 50), 21)],
    ("resize", 12, BICUBIC), ("resize", (9, 40), NEAREST), ("resize", 20, BILINEAR, 25),
    ("resize", 9, BILINEAR, None, False), ("resized_crop", 2, 3, 10, 12, (8, 8)),
    ("crop", 2, 3, 5, 6), ("crop", -2, 25, 30, 9), ("hflip",), ("vflip",),
    *[("center_crop", size) for size in (4, 5, (6, 7), (24, 33), (26, 4))],
    ("five_crop", 8), ("ten_crop", (5, 9)), ("ten_crop", 4, True),
    ("pad", 2), ("pad", (1, 3), 1), ("pad", (1, 2, 3, 4), 0, "edge"), ("pad", (-2, 3), 1),
    ("pad", 4, 0, "reflect"), ("pad", (2, -1, 0, 3), 0, "symmetric"),
    ("rotate", 17), ("rotate", -40, BILINEAR), ("rotate", 33, BILINEAR, True),
    ("rotate", 20, BILINEAR, False, (4, 5), 1),
    ("affine", 21, (3, -2), 1.3, 9), ("affine", -50, (0, 1), 0.7, (5, -11), BILINEAR, 1, (9, 4)),
    ("perspective", *CORNERS), ("perspective", *CORNERS, BILINEAR, 1),
    *[(f"adjust_{x}", by) for x in ("brightness", "contrast", "saturation") for by in (0.3, 1.6)],
    ("adjust_hue", 0.2), ("adjust_hue", -0.45),
    ("gaussian_blur", 5), ("gaussian_blur", (3, 7), (1, 2)),
    ("rgb_to_grayscale",), ("rgb_to_grayscale", 3), ("get_dimensions",), ("get_image_size",),
]  # fmt: skip


def as_array(result):
    return np.asarray([*map(np.asarray, result)] if isinstance(result, tuple) else result)


@pytest.mark.filterwarnings("ignore:Anti-alias")
@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("call", CALLS, ids=str)
def test_pillows_images_come_out_the_same(call, mode):
    image, (name, *arguments) = Image.fromarray(PIXELS).convert(mode), call
    found, expected = (
        as_array(getattr(library.transforms.functional, name)(image, *arguments))
        for library in (ours, theirs)
    )
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    # torchvision rounds the perspective's coefficients to float32, and blurs in another order.
    assert abs(found.astype(int) - expected).max() <= (name in ("perspective", "gaussian_blur"))


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("call", CALLS, ids=str)
def test_tensors_come_out_the_same(call, dtype):
    planes = np.stack([PIXELS, PIXELS[::-1]]).transpose(0, 3, 1, 2)
    planes, (name, *arguments) = planes if dtype == "uint8" else planes / np.float32(255), call
    found = as_array(getattr(ours.transforms.functional, name)(tn.tensor(planes), *arguments))
    expected = getattr(theirs.transforms.functional, name)(torch.tensor(planes), *arguments)
    expected = as_array(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert abs(found.astype(float) - expected).max() <= (1 if dtype == "uint8" else 1e-5)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "I", "F"])
def test_to_tensor_and_normalize_give_the_same_bits(mode):
    image = Image.fromarray(PIXELS).convert(mode)
    found, expected = (library.transforms.ToTensor()(image) for library in (ours, theirs))
    np.testing.assert_array_equal(found.numpy(), expected.numpy(), strict=True)
    if mode != "I":
        found = ours.transforms.Normalize((0.1307,), (0.3081,))(found)
        expected = theirs.transforms.Normalize((0.1307,), (0.3081,))(expected)
        np.testing.assert_array_equal(found.numpy(), expected.numpy(), strict=True)


@pytest.mark.parametrize("before", ["uint8", "int16", "float32", "float64"])
@pytest.mark.parametrize("after", ["uint8", "int16", "float32", "float64"])
def test_types_convert_alike(before, after):
    values = {"u": np.arange(256), "i": np.arange(0, 2**15, 127), "f": np.arange(65) / 64}
    values = values[before[0]].astype(before)
    found = ours.transforms.ConvertImageDtype(getattr(tn, after))(tn.tensor(values))
    expected = theirs.transforms.ConvertImageDtype(getattr(torch, after))(torch.tensor(values))
    np.testing.assert_array_equal(found.numpy(), expected.numpy(), strict=True)


@pytest.mark.parametrize(
    "name, arguments",
    [
        ("RandomCrop", (16, 4)), ("RandomCrop", (28, None, True)), ("RandomResizedCrop", (6,)),
        ("RandomResizedCrop", (6, (0.9, 1), (0.2, 0.3))), ("RandomHorizontalFlip", (0.3,)),
        ("RandomRotation", ((10, 60),)), ("RandomAffine", (20, (0.3, 0.1), (0.5, 1), (0, 9, 0, 9))),
        ("RandomPerspective", (0.6, 0.7)), ("ColorJitter", (0.5, (0.2, 1), 2, 0.3)),
        ("RandomGrayscale", (0.4,)), ("GaussianBlur", (5,)), ("RandomErasing", (0.8,)),
    ],
    ids=str,
)  # fmt: skip
def test_random_transforms_have_the_same_mean_image(name, arguments):
    y, x = np.mgrid[:21, :30]
    image = Image.fromarray(np.stack([12 * y, 8 * x, (x // 8 + y // 8) % 2 * 255], -1).astype("u1"))
    torch.manual_seed(0)
    draws = []
    for T in (ours.transforms, theirs.transforms):
        transform = getattr(T, name)(*arguments)
        source = T.ToTensor()(image) * 255 if name == "RandomErasing" else image
        draws.append(np.stack([np.asarray(transform(source)) for _ in range(600)]).astype(float))
    error = np.sqrt((draws[0].var(0) + draws[1].var(0)) / 600) + 0.5
    assert (abs(draws[0].mean(0) - draws[1].mean(0)) < 5 * error).all()
    assert draws[0].std(0).mean() == pytest.approx(draws[1].std(0).mean(), rel=0.12)


@pytest.mark.parametrize("shape", [(5, 1, 4, 6), (9, 3, 4, 4), (1, 3, 4, 4), (1, 4, 5), (4, 5)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"nrow": 2, "padding": 1, "pad_value": 0.5},
        {"normalize": True},
        {"normalize": True, "scale_each": True, "padding": 0},
        {"normalize": True, "value_range": (-1, 1)},
    ],
    ids=str,
)
def test_saved_grids_are_the_same(tmp_path, shape, options):
    images = np.random.default_rng(0).standard_normal(shape, np.float32)
    ours.utils.save_image(tn.tensor(images), tmp_path / "ours.png", **options)
    theirs.utils.save_image(torch.tensor(images), tmp_path / "theirs.png", **options)
    assert (tmp_path / "ours.png").read_bytes() == (tmp_path / "theirs.png").read_bytes()


@pytest.mark.parametrize(
    "name, options",
    [
        ("resnet18", {}),
        ("resnet34", {"zero_init_residual": True}),
        ("resnet50", {"num_classes": 7}),
        ("resnet50", dict(groups=2, width_per_group=8, replace_stride_with_dilation=[0, 1, 1])),
    ],
    ids=str,
)
def test_resnets_load_torchvisions_state_and_agree(name, options):
    torch.manual_seed(0)
    model, twin = (getattr(library.models, name)(**options) for library in (ours, theirs))
    assert [*dict(model.named_children())] == [*dict(twin.named_children())]
    assert [*model.state_dict()] == [*twin.state_dict()]
    for (key, x), y in zip(model.named_parameters(), twin.parameters(), strict=True):
        if not key.startswith("fc"):
            assert (x**2).mean().item() == pytest.approx((y**2).mean().item(), rel=0.2), key
    model.load_state_dict({key: tn.tensor(x.numpy()) for key, x in twin.state_dict().items()})
    x = torch.randn(2, 3, 40, 40)
    expected = twin.eval()(x).detach().numpy()
    found = model.eval()(tn.tensor(x.numpy())).detach().numpy()
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * abs(expected).max())
