"""Image folders as they are really found, and batches that are made whole."""

import os
import threading

import numpy as np
import pytest
from exactness import exact

import tinynet as tn
from tinynet.data import DataLoader, Subset, default_collate

vision, Image = pytest.importorskip("tinynet.vision"), pytest.importorskip("PIL.Image")
T, ImageFolder = vision.transforms, vision.datasets.ImageFolder


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content) if isinstance(content, bytes) else content.save(path)
    return path


def noise(seed, height=12, width=16):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    return Image.fromarray(pixels)


@pytest.mark.filterwarnings("error")
def test_every_kind_of_image_comes_as_the_same_rgb(tmp_path):
    grey = Image.new("L", (4, 3), 102)
    palette = grey.convert("RGB").quantize(2)
    palette.info["transparency"] = b"\x80\x40"
    images = {
        "grey.png": grey, "grey.pgm": grey, "alpha.png": grey.convert("LA"), "palette.png": palette,
        "rgba.PNG": Image.new("RGBA", (4, 3), (102, 102, 102, 7)), "UPPER.JPG": grey,
        "cmyk.tiff": grey.convert("CMYK"), "two.dots.Jpeg": grey.convert("RGB"), "é ü.bmp": grey,
    }  # fmt: skip
    deep = Image.fromarray(np.full((3, 4), 102 * 257, np.uint16))
    for name, image in (images | {f"deep.{kind}": deep for kind in ("png", "pgm", "tif")}).items():
        put(tmp_path / "a" / name, image)
    put(tmp_path / "a" / "misnamed.jpg", (tmp_path / "a" / "palette.png").read_bytes())
    folder = ImageFolder(tmp_path)
    assert len(folder) == 13
    for (path, _), (image, _) in zip(folder.samples, folder, strict=True):
        assert np.array_equal(image, np.full((3, 4, 3), 102)), path


def test_stray_files_are_passed_over_and_the_order_is_torchvisions(tmp_path):
    wanted = [
        "Dog/9.png",
        "cat/10.png",
        "cat/9.png",
        "cat/a/1.png",
        "cat/a-b/1.png",
        "cat/a/b/1.png",
    ]
    for name in [*wanted, ".ipynb_checkpoints/1.png", "cat/.thumbnails/1.png", "loose.png"]:
        put(tmp_path / name, noise(0))
    for name in [
        "cat/._9.png",
        "cat/Thumbs.db",
        "cat/notes.txt",
        ".DS_Store",
        "__MACOSX/cat/9.png",
    ]:
        put(tmp_path / name, b"stray")
    (tmp_path / "cat" / "folder.png").mkdir()
    folder = ImageFolder(tmp_path)
    assert [path for path, _ in folder.imgs] == [str(tmp_path / name) for name in wanted]
    assert folder.class_to_idx == {"Dog": 0, "cat": 1} and folder.targets == [0, 1, 1, 1, 1, 1]
    assert len(ImageFolder(tmp_path, is_valid_file=lambda path: path.endswith("9.png"))) == 2


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_links_are_followed_but_not_in_circles(tmp_path):
    put(tmp_path / "elsewhere" / "1.png", noise(0))
    (root := tmp_path / "root").mkdir()
    (root / "cat").symlink_to(tmp_path / "elsewhere")
    (root / "cat" / "again").symlink_to(root / "cat")
    assert ImageFolder(root).samples == [(str(root / "cat" / "1.png"), 0)]


def test_a_folder_without_classes_or_images_is_named(tmp_path):
    put(tmp_path / "cat" / "1.png", noise(0))
    with pytest.raises(FileNotFoundError, match="a folder for each class.*the folder above"):
        ImageFolder(tmp_path / "cat")
    put(tmp_path / "bird" / "notes.txt", b"")
    with pytest.raises(FileNotFoundError, match="no file in .*bird ends in .jpg.*allow_empty"):
        ImageFolder(tmp_path)
    assert ImageFolder(tmp_path, allow_empty=True).targets == [1]


@pytest.fixture(params=[1, 3])
def threads(request):
    before = tn.get_num_threads()
    tn.set_num_threads(request.param)
    yield request.param
    tn.set_num_threads(before)


@pytest.mark.parametrize("kind", ["png", "jpg", "bmp", "webp", "tif"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF", "ignore:Truncated File")
def test_a_damaged_image_is_named(tmp_path, threads, kind, share):
    put(tmp_path / "cat" / "good.png", noise(0, 40, 40))
    path = put(tmp_path / "cat" / f"bad.{kind}", noise(1, 40, 40))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(OSError, match=f"bad.{kind} is damaged.*is_valid_file"):
        list(DataLoader(ImageFolder(tmp_path, T.ToTensor()), 2))


def arrays(transform, channels):
    photos = object.__new__(vision.datasets.CIFAR10)
    vision.datasets.VisionDataset.__init__(photos, transform=transform)
    pixels = np.stack([noise(i) for i in range(7)])
    photos.data, photos.targets = (pixels[..., 0] if channels == 1 else pixels), list(range(7))
    return photos


PIPELINES = {
    "plain": T.ToTensor(),
    "normalised": T.Compose([T.ToTensor(), T.Normalize([0.3], [0.7], inplace=True)]),
    "resized": T.Compose([T.Resize(9), T.CenterCrop(8), T.ToTensor()]),
    "v2": T.Compose([T.ToImage(), T.ToDtype(tn.float16, scale=True)]),
    "random": T.Compose(
        [T.Resize(9), T.RandomCrop(8, 2), T.Grayscale(), T.RandomHorizontalFlip(), T.PILToTensor()]
    ),
    "late": T.Compose([T.RandomRotation(9), T.ToTensor(), T.RandomErasing(), T.Normalize(1, 2)]),
    "arrays": T.Compose([np.asarray, T.ToTensor()]),
    "two views": lambda image: [T.ToTensor()(T.RandomCrop(5)(image)) for _ in range(2)],
}


@pytest.mark.parametrize("source", ["folder", "grey", "colour", "fake"])
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_a_whole_batch_has_the_bits_of_its_samples(
    tmp_path, monkeypatch, threads, source, pipeline
):
    transform, rows = PIPELINES[pipeline], [5, 0, 3, 3, 6]
    if source == "folder":
        # Not each image's own seed, but the stream that a lone sample draws from.
        if pipeline in ("random", "late"):
            monkeypatch.setattr(vision.datasets.folder, "_PILLOWS_STEPS", ())
        for i in range(7):
            put(tmp_path / str(i % 3) / f"{i}.png", noise(i))
        dataset = ImageFolder(tmp_path, transform)
    elif source == "fake":
        dataset = vision.datasets.FakeData(7, (3, 12, 16), transform=transform)
    else:
        dataset = arrays(transform, 1 if source == "grey" else 3)
    tn.manual_seed(1)
    expected = default_collate([dataset[row] for row in rows])
    for make in (dataset._collated, lambda rows: next(iter(DataLoader(Subset(dataset, rows), 5)))):
        tn.manual_seed(1)
        found = make(rows)
        assert exact(found) == exact(expected)
        assert pipeline == "two views" or found[0].is_contiguous()


def test_random_batches_follow_the_seed_on_any_number_of_threads(tmp_path, threads):
    put(tmp_path / "cat" / "1.png", noise(0))
    steps = [T.RandomResizedCrop(8), T.ColorJitter(0.5), T.ToTensor(), T.RandomErasing()]
    loader = DataLoader(Subset(ImageFolder(tmp_path, T.Compose(steps)), [0] * 70), 70)
    epochs = []
    for count in (threads, 2):
        tn.set_num_threads(count)
        tn.manual_seed(1)
        epochs.append(tn.cat([images for _ in range(2) for images, _ in loader]))
    assert tn.equal(*epochs) and len(np.unique(epochs[0].numpy(), axis=0)) == 140


def test_the_users_own_code_is_honoured_and_stays_on_its_thread(tmp_path, threads):
    seen = set()

    def noted(value):
        seen.add(threading.current_thread())
        return value

    class WithPaths(ImageFolder):
        def __getitem__(self, index):
            return *super().__getitem__(index), self.samples[index][0]

    class Doubled(T.ToTensor):
        def __call__(self, image):
            return 2 * super().__call__(image)

    paths = [str(put(tmp_path / "cat" / f"{i}.png", noise(i))) for i in range(4)]
    images, _, found = WithPaths(tmp_path, T.ToTensor())._collated(range(4))
    assert found == paths
    doubled = ImageFolder(tmp_path, T.Compose([noted, Doubled()]))
    assert tn.equal(doubled._collated(range(4))[0], 2 * images)
    ImageFolder(tmp_path, T.ToTensor(), loader=lambda x: noted(Image.open(x)))._collated(range(4))
    assert ImageFolder(tmp_path, T.ToTensor(), str)._collated([0, 1])[1] == ["0", "0"]
    assert seen == {threading.current_thread()}


def test_images_of_several_sizes_get_the_loaders_message(tmp_path):
    for size in (4, 5):
        put(tmp_path / "cat" / f"{size}.png", noise(0, size))
    with pytest.raises(ValueError, match=r"shapes \[\(3, 4, 16\), \(3, 5, 16\)\]"):
        ImageFolder(tmp_path, T.ToTensor())._collated([0, 1])
