"""MNIST and CIFAR, on small made-up files and a server on this machine."""

import functools
import gzip
import hashlib
import http.server
import io
import os
import pickle
import struct
import tarfile
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tinynet as tn

datasets = pytest.importorskip("tinynet.vision.datasets")

NAMES = [name.removesuffix(".gz") for name, _ in datasets.MNIST.resources]
ARRAYS = [
    np.random.default_rng(0).integers(0, 10, shape, np.uint8)
    for shape in [(5, 28, 28), (5,), (3, 28, 28), (3,)]
]
DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")


def idx(array):
    return struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape) + bytes(array)


def packed(content):
    return gzip.compress(content, mtime=0)


def write(folder, spell=lambda name: f"{name}.gz", pack=packed):
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in zip(NAMES, ARRAYS, strict=True):
        (folder / spell(name)).write_bytes(pack(idx(array)))
    return folder


def assert_loads(root, kind=datasets.MNIST, **options):
    for train, (images, labels) in {True: ARRAYS[:2], False: ARRAYS[2:]}.items():
        found = kind(root, train, **options)
        np.testing.assert_array_equal(found.data.numpy(), images, strict=True)
        assert found.targets.dtype == tn.int64 and len(found) == len(labels)
        assert [label for _, label in found] == labels.tolist()
        assert found[-1][0].mode == "L" and np.array_equal(found[tn.tensor(1)][0], images[1])


def md5(content):
    return hashlib.md5(content).hexdigest()


@pytest.fixture
def server(monkeypatch, tmp_path):
    """It serves a folder, from which MNIST and CIFAR10 then download."""
    folder, requests = write(tmp_path / "served"), []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *args):
            requests.append(self.path)

        def copyfile(self, source, target):
            target.write(source.read(10 if "halting" in self.path else -1))

    handler = functools.partial(Handler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{running.server_port}/"
        sums = [(f"{name}.gz", md5(packed(idx(x)))) for name, x in zip(NAMES, ARRAYS, strict=True)]
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(datasets.MNIST, "mirrors", [url])
        monkeypatch.setattr(datasets.MNIST, "resources", sums)
        monkeypatch.setattr(datasets.CIFAR10, "url", url + datasets.CIFAR10.filename)
        yield SimpleNamespace(folder=folder, requests=requests, url=url)
        running.shutdown()


@pytest.mark.parametrize("pack", [packed, bytes])
@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("separator", ["-idx", ".idx"])
@pytest.mark.parametrize("place", ["", "FashionMNIST/raw"])
def test_usual_places_and_spellings_packed_or_not(tmp_path, pack, suffix, separator, place):
    write(tmp_path / place, lambda name: name.replace("-idx", separator) + suffix, pack)
    assert_loads(str(tmp_path), datasets.FashionMNIST)


def test_a_missing_file_is_named(tmp_path):
    write(tmp_path / "FashionMNIST" / "raw")
    with pytest.raises(RuntimeError, match=f"MNIST: there is no {NAMES[0]}.*download=True"):
        datasets.MNIST(tmp_path)


WHOLE = idx(ARRAYS[0])
DAMAGED = {
    "empty": b"",
    "cut magic": WHOLE[:3],
    "cut header": WHOLE[:9],
    "cut values": WHOLE[:-1],
    "too long": WHOLE + b"\0",
    "cut gzip": packed(WHOLE)[:-20],
    "bad gzip": packed(WHOLE)[:10] + b"\xff" * 50,
    "web page": b"<html>Sign in</html>",
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_file_is_named(tmp_path, damage):
    (write(tmp_path) / f"{NAMES[0]}.gz").write_bytes(DAMAGED[damage])
    with pytest.raises(RuntimeError, match=f"{NAMES[0]}.gz is cut short.*fetch it again"):
        datasets.MNIST(tmp_path)


def test_images_and_labels_must_pair_up(tmp_path):
    (write(tmp_path) / f"{NAMES[1]}.gz").write_bytes(idx(ARRAYS[3]))
    with pytest.raises(RuntimeError, match=r"\(5, 28, 28\) and \(3,\)"):
        datasets.MNIST(tmp_path)


def test_programs_may_replace_the_data_and_targets(tmp_path):
    digits = datasets.MNIST(write(tmp_path))
    digits.data, digits.targets = digits.train_data[tn.tensor([4, 2])], [7, 8]
    assert len(digits) == 2 and digits[1][1] == 8 and np.array_equal(digits[1][0], ARRAYS[0][2])
    assert pickle.loads(pickle.dumps(digits))[0][1] == 7


def test_each_file_is_downloaded_once_though_loose_ones_lie_about(tmp_path, server):
    (write(tmp_path) / f"{NAMES[1]}.gz").write_bytes(idx(ARRAYS[1] + 1))
    assert_loads(tmp_path, download=True)
    assert server.requests == [f"/{name}.gz" for name in NAMES]


def test_torchvisions_folder_needs_no_download(tmp_path, server):
    write(tmp_path / "MNIST" / "raw", str, bytes)
    assert_loads(tmp_path, download=True)
    assert not server.requests


def test_the_next_mirror_is_tried(tmp_path, server):
    datasets.MNIST.mirrors.insert(0, server.url + "gone/")
    assert_loads(tmp_path, download=True)


@pytest.mark.parametrize("damage", ["empty", "cut gzip", "web page", "absent"])
def test_a_bad_download_is_not_kept(tmp_path, server, damage):
    path = server.folder / f"{NAMES[2]}.gz"
    path.write_bytes(DAMAGED[damage]) if damage in DAMAGED else path.unlink()
    with pytest.raises(RuntimeError, match=f"could not download .*{NAMES[2]}.*put the file in"):
        datasets.MNIST(tmp_path, download=True)
    assert {path.stem for path in (tmp_path / "MNIST" / "raw").iterdir()} == set(NAMES[:2])
    write(server.folder)
    assert_loads(tmp_path, download=True)


def test_a_download_that_breaks_off_is_noticed_without_a_checksum(tmp_path, server):
    (server.folder / "halting").write_bytes(WHOLE)
    with pytest.raises(RuntimeError, match="cut short"):
        datasets.utils.download_url(server.url + "halting", tmp_path / "data")
    assert not os.listdir(tmp_path / "data")


@pytest.mark.skipif(not DEBIAN_FOLDER.is_dir(), reason="needs dataset-fashion-mnist")
def test_the_real_fashion_mnist():
    clothes = datasets.FashionMNIST(DEBIAN_FOLDER, train=False)
    assert clothes.data.shape == (10_000, 28, 28)
    assert np.bincount(clothes.targets.numpy()).tolist() == [1000] * 10
    assert clothes[0][1] == clothes.class_to_idx["Ankle boot"]


class Python2Pickler(pickle._Pickler):
    """Text and bytes are both Python 2's str, as in CIFAR's files."""

    def save(self, value, save_persistent_id=True):
        if not isinstance(value, str | bytes):
            return super().save(value)
        content = value.encode() if isinstance(value, str) else value
        self.write(pickle.BINSTRING + struct.pack("<i", len(content)) + content)


def python_2_pickle(value):
    Python2Pickler(file := io.BytesIO(), 2).dump(value)
    return file.getvalue().replace(b"numpy._core", b"numpy.core")


PLANES = np.random.default_rng(0).integers(0, 256, (12, 3, 32, 32), np.uint8)
CIFAR_FILES = {
    name: python_2_pickle({"data": PLANES[2 * i : 2 * i + 2].reshape(2, -1), "labels": [i, 9]})
    for i, name in enumerate([*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"])
} | {"batches.meta": python_2_pickle({"label_names": list("abcdefghij"), "num_vis": 3072})}


def cifar_archive(files):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"cifar-10-batches-py/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def test_cifar_is_downloaded_once_and_only_its_own_files_are_unpacked(
    tmp_path, server, monkeypatch
):
    archive, root = cifar_archive(CIFAR_FILES | {"../stray": b"x"}), tmp_path / "data"
    (server.folder / datasets.CIFAR10.filename).write_bytes(archive)
    monkeypatch.setattr(datasets.CIFAR10, "tgz_md5", md5(archive))
    with pytest.raises(RuntimeError, match="lacks its files.*download=True"):
        datasets.CIFAR10(root)
    root.mkdir()
    (root / datasets.CIFAR10.filename).write_bytes(archive[:100])  # from a run that was stopped
    training, test = (datasets.CIFAR10(root, train, download=True) for train in (True, False))
    assert len(server.requests) == 1 and len(os.listdir(root)) == 2
    np.testing.assert_array_equal(training.data, PLANES[:10].transpose(0, 2, 3, 1), strict=True)
    assert training.targets == [0, 9, 1, 9, 2, 9, 3, 9, 4, 9] and test.targets == [5, 9]
    assert test[0][0].getpixel((4, 7)) == tuple(PLANES[10, :, 7, 4]) and test.classes[2] == "c"


def test_cifar_100_has_the_fine_labels(tmp_path):
    (folder := tmp_path / "cifar-100-python").mkdir()
    batch = {"data": PLANES[:1].reshape(1, -1), "fine_labels": [42], "coarse_labels": [3]}
    (folder / "train").write_bytes(python_2_pickle(batch))
    (folder / "meta").write_bytes(python_2_pickle({"fine_label_names": ["apple"]}))
    assert datasets.CIFAR100(tmp_path)[0][1] == 42


@pytest.mark.parametrize(
    "archive, message",
    [
        (cifar_archive(CIFAR_FILES)[:9000], "tar.gz is cut short"),
        (b"<html>", "tar.gz is cut short"),
        (cifar_archive({}), "lacks cifar-10-batches-py/data_batch_1"),
        (cifar_archive(CIFAR_FILES | {"data_batch_2": b"\x80\x02}"}), "data_batch_2 is cut short"),
        (
            cifar_archive(CIFAR_FILES | {"data_batch_3": pickle.dumps(print)}),
            "names builtins.print",
        ),
    ],
    ids=range(5),
)
def test_damaged_cifar_is_named(tmp_path, archive, message):
    (tmp_path / datasets.CIFAR10.filename).write_bytes(archive)
    with pytest.raises(RuntimeError, match=message):
        datasets.CIFAR10(tmp_path)
