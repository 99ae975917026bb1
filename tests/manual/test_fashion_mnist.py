"""The examples' Fashion-MNIST loader, on small made-up files and a server on this machine."""

import functools
import gzip
import hashlib
import http.server
import runpy
import struct
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

SOURCE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "fashion_mnist.py"))
NAMES = list(SOURCE["SHA256"])
ARRAYS = [
    np.random.default_rng(0).integers(0, 10, shape, np.uint8)
    for shape in [(5, 28, 28), (5,), (3, 28, 28), (3,)]
]


def idx(array):
    return struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape) + bytes(array)


def write(folder, spell=lambda name: f"{name}.gz", pack=gzip.compress):
    folder.mkdir(exist_ok=True)
    for name, array in zip(NAMES, ARRAYS, strict=True):
        (folder / spell(name)).write_bytes(pack(idx(array)))
    return folder


def assert_loaded(arrays):
    for found, expected in zip(arrays, ARRAYS, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.fixture
def loader(monkeypatch, tmp_path):
    """The module, with an empty cache, no Debian package and nowhere to download from."""
    monkeypatch.syspath_prepend(Path(SOURCE["__file__"]).parent)
    import fashion_mnist

    sums = [hashlib.sha256(idx(array)).hexdigest() for array in ARRAYS]
    monkeypatch.setattr(fashion_mnist, "SHA256", dict(zip(NAMES, sums, strict=True)))
    monkeypatch.setattr(fashion_mnist, "DEBIAN_FOLDER", tmp_path / "debian")
    monkeypatch.setattr(fashion_mnist, "URL", (tmp_path / "nowhere").as_uri())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return fashion_mnist


@pytest.fixture
def server(loader, monkeypatch, tmp_path):
    folder, requests = write(tmp_path / "served"), []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *args):
            requests.append(self.path)

    handler = functools.partial(Handler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(loader, "URL", f"http://127.0.0.1:{running.server_port}")
        cache = tmp_path / "cache" / "tinynet" / "fashion-mnist"
        yield SimpleNamespace(folder=folder, requests=requests, cache=cache)
        running.shutdown()


@pytest.mark.parametrize("pack", [gzip.compress, bytes])
@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("separator", ["-idx", ".idx"])
def test_usual_spellings_packed_or_not(loader, tmp_path, pack, suffix, separator):
    write(tmp_path, lambda name: name.replace("-idx", separator) + suffix, pack)
    assert_loaded(loader.load(str(tmp_path)))


def test_debian_package_comes_before_a_download(loader, server):
    write(loader.DEBIAN_FOLDER)
    assert_loaded(loader.load())
    assert not server.requests


def test_a_named_folder_is_never_replaced_by_another_source(loader, tmp_path):
    write(loader.DEBIAN_FOLDER)
    (write(tmp_path) / f"{NAMES[3]}.gz").unlink()
    with pytest.raises(loader.DataError, match=f"no {NAMES[3]}.*--data-dir"):
        loader.load(tmp_path)


WHOLE = idx(ARRAYS[0])
DAMAGED = {
    "empty": b"",
    "cut magic": WHOLE[:3],
    "cut header": WHOLE[:9],
    "cut values": WHOLE[:-1],
    "too long": WHOLE + b"\0",
    "cut gzip": gzip.compress(WHOLE)[:-20],
    "bad gzip": gzip.compress(WHOLE)[:10] + b"\xff" * 50,
    "web page": b"<html>Sign in</html>",
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_file_is_named(loader, tmp_path, damage):
    (write(tmp_path) / f"{NAMES[0]}.gz").write_bytes(DAMAGED[damage])
    with pytest.raises(loader.DataError, match=f"{NAMES[0]}.gz is cut short.*fetch it again"):
        loader.load(tmp_path)


def test_images_and_labels_must_pair_up(loader, tmp_path):
    (write(tmp_path) / f"{NAMES[1]}.gz").write_bytes(idx(ARRAYS[3]))
    with pytest.raises(loader.DataError, match=r"\(5, 28, 28\) and \(3,\)"):
        loader.load(tmp_path)


def test_each_file_is_downloaded_once(loader, server):
    assert_loaded(loader.load())
    assert_loaded(loader.load())
    assert server.requests == [f"/{name}.gz" for name in NAMES]


@pytest.mark.parametrize("damage", [*DAMAGED, "absent"])
def test_a_bad_download_is_not_kept(loader, server, damage):
    path = server.folder / f"{NAMES[2]}.gz"
    path.write_bytes(DAMAGED[damage]) if damage in DAMAGED else path.unlink()
    with pytest.raises(loader.DataError, match=f"could not download .*{NAMES[2]}.*--data-dir"):
        loader.load()
    assert {path.stem for path in server.cache.iterdir()} == set(NAMES[:2])
    write(server.folder)
    assert_loaded(loader.load())


@pytest.mark.skipif(not SOURCE["DEBIAN_FOLDER"].is_dir(), reason="needs dataset-fashion-mnist")
def test_checksums_are_those_of_the_real_data():
    arrays = SOURCE["load"](SOURCE["DEBIAN_FOLDER"])
    assert [len(array) for array in arrays] == [60_000, 60_000, 10_000, 10_000]
    assert [hashlib.sha256(idx(x)).hexdigest() for x in arrays] == list(SOURCE["SHA256"].values())
