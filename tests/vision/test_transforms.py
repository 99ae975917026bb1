"""The transforms: on tensors against Pillow, by their own rules, and on what they must refuse."""

import colorsys
import io
import pickle

import numpy as np
import pytest

import tinynet as tn

vision, Image = pytest.importorskip("tinynet.vision"), pytest.importorskip("PIL.Image")
T, F = vision.transforms, vision.transforms.functional

Y, X = np.mgrid[:12, :16]
PIXELS = np.stack([20 * Y, 15 * X, 120 + 100 * np.sin(X / 3 + Y / 4)], -1).astype(np.uint8)
PHOTO = Image.fromarray(PIXELS)
SQUARE = [(0, 0), (16, 0), (16, 12), (0, 12)]
# A function, its arguments, and by how many of 255 levels a tensor may differ from Pillow's image.
CALLS = [
    (F.resize, (5,), 1), (F.resize, ((20, 9), "bicubic"), 2), (F.resize, (7, "nearest-exact"), 0),
    (F.crop, (-1, 10, 5, 9), 0), (F.center_crop, ((15, 5),), 0), (F.hflip, (), 0), (F.vflip, (), 0),
    (F.pad, ((1, 2, 3, -1), 0, "symmetric"), 0), (F.pad, (2, 0, "reflect"), 0), (F.pad, (1,), 0),
    (F.rotate, (31,), 0), (F.rotate, (-70, "nearest", True, (3, 4)), 0),
    (F.affine, (11, (2, -1), 1.3, (8, 3)), 0),
    (F.perspective, ([(2, 1), (13, 2), (15, 10), (1, 11)], SQUARE), 1),
    (F.adjust_brightness, (1.4,), 1), (F.adjust_contrast, (0.5,), 1.5),
    (F.adjust_saturation, (1.7,), 1.5), (F.rgb_to_grayscale, (3,), 1),
    (F.gaussian_blur, ((3, 5),), 1),
]  # fmt: skip


@pytest.mark.parametrize("dtype", [tn.uint8, tn.float32], ids=str)
@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0].__name__)
def test_a_batch_of_tensors_comes_out_as_pillows_image_does(main_device, call, dtype):
    function, arguments, levels = call
    image = F.convert_image_dtype(F.pil_to_tensor(PHOTO), dtype)
    found = function(tn.stack([image * 0, image])[None], *arguments)
    assert (found.dtype, found.device) == (dtype, image.device)
    expected = F.to_tensor(function(PHOTO, *arguments))
    assert found.shape == (1, 2, *expected.shape)
    assert (F.convert_image_dtype(found[0, 1]) - expected).abs().max() * 255 <= levels + 1e-3


@pytest.mark.parametrize("turn", [-0.45, 0.2])
def test_the_hue_turns_as_in_colorsys(main_device, turn):
    colours = [colorsys.rgb_to_hsv(*pixel) for pixel in PIXELS.reshape(-1, 3) / 255]
    expected = np.array([colorsys.hsv_to_rgb((h + turn) % 1, s, v) for h, s, v in colours])
    found = F.adjust_hue(F.to_tensor(PHOTO), turn).cpu().numpy()
    np.testing.assert_allclose(found.reshape(3, -1).T, expected, atol=1e-6)
    # Pillow keeps the hue in 256 steps, each worth 6 levels, and rounds it down twice.
    found = np.asarray(F.adjust_hue(PHOTO, turn))
    np.testing.assert_allclose(found.reshape(-1, 3), 255 * expected, atol=12)
    assert tn.equal(F.adjust_hue(tn.ones(3, 1, 1), turn), tn.ones(3, 1, 1))


def test_a_pipeline_on_tensors_has_gradients():
    def augment(image):
        tn.manual_seed(3)
        steps = [T.RandomResizedCrop(3), T.RandomRotation(30, 2), T.ColorJitter(0.1, 0.1, 0.1, 0.1)]
        return T.Compose([*steps, T.GaussianBlur(3), T.Normalize([0.5] * 3, [0.2] * 3)])(image)

    image = tn.rand(3, 4, 4, dtype=tn.float64) / 2 + 0.2
    assert tn.autograd.gradcheck(augment, [image.requires_grad_()])


def test_a_fill_for_each_channel_and_a_palette_are_kept():
    for image in (PHOTO, F.pil_to_tensor(PHOTO)):
        for result in (F.pad(image, 1, (9, 8, 7)), F.rotate(image, 45, fill=(9, 8, 7))):
            assert T.ToImage()(result)[:, 0, 0].tolist() == [9, 8, 7]
    for mode in ("constant", "edge"):
        palette = PHOTO.quantize(7)
        padded = F.center_crop(F.pad(palette, 2, 0, mode), (12, 16))
        assert np.array_equal(padded.convert("RGB"), palette.convert("RGB"))


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "CMYK", "HSV", "I", "F"])
def test_images_go_to_tensors_and_back(mode):
    image = PHOTO.convert(mode)
    back = T.ToPILImage(mode)(T.ToTensor()(image))
    assert back.mode == mode and back.tobytes() == image.tobytes()


def test_arrays_in_any_layout_give_a_fresh_row_major_tensor():
    flipped = PIXELS[:, :, ::-1]  # as from OpenCV's BGR
    assert tn.equal(F.to_tensor(flipped), F.to_tensor(PHOTO).flip(0))
    values = np.ones((2, 3), np.float32)
    F.normalize(found := F.to_tensor(values), 1, 2, inplace=True)
    assert found.is_contiguous() and not found.any() and values.all()
    deep = Image.fromarray(np.array([[65535]], np.uint16))
    assert F.to_tensor(deep).item() == 65535 and F.to_tensor(PHOTO.convert("1")).max() == 1
    assert np.array_equal(F.to_pil_image(tn.tensor([[-0.5, 1.5]], requires_grad=True)), [[0, 255]])


def test_the_sizes_that_resize_picks():
    for arguments, size in [((6,), (6, 8)), (([7],), (7, 9)), ((24, 2, 28), (21, 28))]:
        assert F.resize(PHOTO, *arguments).size == size[::-1]
        assert F.resize(PHOTO.transpose(Image.Transpose.TRANSPOSE), *arguments).size == size


def test_random_windows_reach_every_place_and_keep_their_bounds():
    corners = {T.RandomCrop.get_params(PHOTO, (10, 15))[:2] for _ in range(100)}
    assert corners == {(top, left) for top in range(3) for left in range(2)}
    assert T.RandomCrop((14, 3), pad_if_needed=True)(PHOTO).size == (3, 14)
    blank = tn.ones(1, 200, 300)
    for _ in range(30):
        top, left, height, width = T.RandomResizedCrop.get_params(blank, (0.1, 0.2), (2, 3))
        assert top + height <= 200 and left + width <= 300 and 1.9 < width / height < 3.1
        erased = T.RandomErasing(1, (0.1, 0.2), value="random")(blank) != blank
        assert 0.095 < erased.float().mean() < 0.205 and 0.095 < height * width / 60_000 < 0.205


@pytest.mark.parametrize(
    "transform",
    [
        T.RandomHorizontalFlip(0.25), T.RandomVerticalFlip(0.25), T.RandomGrayscale(0.25),
        T.RandomPerspective(p=0.25), T.RandomApply([T.RandomAffine((9, 20))], 0.25),
        T.RandomChoice([T.ColorJitter(), T.ColorJitter(hue=(0.1, 0.2))], [3, 1]),
        T.RandomOrder([T.RandomHorizontalFlip(0.25), T.RandomAffine(0)]),
    ],
    ids=lambda transform: type(transform).__name__,
)  # fmt: skip
def test_chances_are_as_given_and_follow_the_seed(transform):
    runs = []
    for each in (transform, pickle.loads(pickle.dumps(transform))):
        tn.manual_seed(5)
        runs.append([each(PHOTO).tobytes() for _ in range(200)])
    assert runs[0] == runs[1] and 130 < runs[0].count(PHOTO.tobytes()) < 170


def test_torchvisions_other_module_names():
    import tinynet.vision.transforms.v2 as v2

    from tinynet.vision.transforms import transforms

    assert v2.Resize is transforms.Resize is T.Resize
    assert repr(T.Compose([T.CenterCrop(2)])) == "Compose(\n    CenterCrop(size=(2, 2))\n)"


def test_a_grid_has_each_image_in_its_place(main_device):
    images = tn.arange(1.0, 4.0).reshape(3, 1, 1, 1).requires_grad_()
    grid = vision.utils.make_grid(images, nrow=2, padding=1, pad_value=9)
    rows = [[9] * 5, [9, 1, 9, 2, 9], [9] * 5, [9, 3, 9, 9, 9], [9] * 5]
    assert grid.tolist() == [rows] * 3 and not grid.requires_grad
    for given, options, expected in [
        (list(images), {"normalize": True}, [0, 128, 255]),
        (images, {"normalize": True, "value_range": (2, 6)}, [0, 0, 64]),
        (images - 1.5, {}, [0, 128, 255]),
        (images.to(tn.uint8), {}, [1, 2, 3]),
    ]:
        vision.utils.save_image(given, file := io.BytesIO(), "png", padding=0, **options)
        assert np.asarray(Image.open(file))[0, :, 0].tolist() == expected


@pytest.mark.parametrize(
    "mistake, error, message",
    [
        (lambda: T.Normalize([0], [1])(PHOTO), TypeError, "normalize: .*Image. Use ToTensor"),
        (lambda: T.Normalize([0], [1])(F.pil_to_tensor(PHOTO)), TypeError, "uint8"),
        (lambda: T.Normalize([0] * 3, 1)(tn.ones(1, 2, 2)), ValueError, r"\(1, 2, 2\) with 3"),
        (lambda: T.Normalize([0], [0])(tn.ones(1, 2, 2)), ValueError, "std must not be 0"),
        (lambda: T.ToTensor()(tn.ones(1, 2, 2)), TypeError, "to_tensor: .*got Tensor"),
        (lambda: T.ToPILImage()(tn.ones(2, 1, 2, 2)), ValueError, r"\(2, 1, 2, 2\)"),
        (lambda: T.ToPILImage()(tn.ones(5, 2, 2)), ValueError, "1 to 4 channels"),
        (lambda: T.ToPILImage("RGB")(tn.ones(1, 2, 2)), ValueError, "mode 'RGB'"),
        (lambda: T.Resize(4)(PIXELS), TypeError, "resize: .*ndarray.*ToPILImage"),
        (lambda: T.Resize(0)(PHOTO), ValueError, "positive"),
        (lambda: T.Resize((4, 4), max_size=9)(PHOTO), ValueError, "max_size"),
        (lambda: T.Resize(4, "cubic"), ValueError, "cubic"),
        (lambda: T.RandomCrop(13)(PHOTO), ValueError, r"\(13, 13\).*\(12, 16\)"),
        (lambda: T.CenterCrop((1, 2, 3)), ValueError, "CenterCrop: size"),
        (lambda: T.Pad(1, padding_mode="wrap")(PHOTO), ValueError, "'wrap'"),
        (lambda: T.Pad(1, (1, 2))(PHOTO), ValueError, "1 or 3 values"),
        (lambda: T.RandomErasing(1)(PHOTO), TypeError, "Use ToTensor"),
        (lambda: T.RandomHorizontalFlip(50), ValueError, "between 0 and 1"),
        (lambda: T.RandomRotation(-5), ValueError, "low to high"),
        (lambda: T.RandomAffine(0, (4, 4)), ValueError, "translate"),
        (lambda: T.ColorJitter(hue=0.7), ValueError, "hue must stay"),
        (lambda: T.GaussianBlur(4)(PHOTO), ValueError, "odd sizes"),
        (lambda: T.Grayscale()(tn.ones(4, 2, 2)), ValueError, "C of 1 or 3"),
        (lambda: vision.utils.make_grid(PIXELS), TypeError, "make_grid: .*ndarray"),
        (lambda: vision.utils.make_grid(tn.ones(0, 1, 2, 2)), ValueError, "some pixels"),
        (lambda: vision.models.resnet34(weights="DEFAULT"), ValueError, "only resnet18"),
        (lambda: vision.models.resnet18(weights="best"), ValueError, "among TIMM_A1"),
        (lambda: vision.models.resnet18(True, num_classes=2), ValueError, "replace the model's fc"),
    ],
)  # fmt: skip
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
