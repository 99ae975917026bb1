"""A .pt file cannot run code, read outside itself, or take time and memory out of proportion."""

import argparse
import collections
import io
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from pytorch_files import (
    FIXTURES,
    FORMATS,
    SIX,
    Raw,
    call,
    handmade,
    name,
    opcodes,
    storage,
    tensor,
    zipped,
)

import tinynet as tn

HUGE = tensor(0, (2**40,), (0,))  # a view, as expand() makes, which nothing may loop over
COMPLEX = Raw(call("numpy.dtype", "c8") + opcodes((3, "<")) + pickle.BUILD)
# A call, whose function and long argument go into the memo.
ENCODE = name("_codecs.encode") + b"q\0" + opcodes(("a" * 10**5,)) + b"q\1R"
REFUSED = {
    "past the end": (tensor(offset=1), "reaches element 6 of 6"),
    "long stride": (tensor(strides=(4, 1)), "reaches element 6 of 6"),
    "large shape": (tensor(shape=(2**40, 3)), "reaches element"),
    "wrapping stride": (tensor(0, (5,), (2**62,)), "reaches element"),
    "negative offset": (tensor(offset=-1), "malformed"),
    "negative stride": (tensor(5, (2,), (-1,)), "malformed"),
    "negative size": (tensor(shape=(-2, 3)), "malformed"),
    "float offset": (tensor(offset=0.0), "malformed"),
    "too few strides": (tensor(strides=(1,)), "malformed"),
    "uncountable": (tensor(0, (2**62, 2**62), (0, 0)), "damaged"),
    "large storage": (tensor(source=storage(2**40)), "does not hold the 1099511627776 values"),
    "negative storage": (tensor(source=storage(-6)), "does not hold"),
    "other storage": ((storage(), storage(key="../1")), "does not hold"),
    "storage's part": (storage(part=("1", 4, 3)), "reaches element 6 of 6"),
    "storage of complex": (storage(3, kind=COMPLEX), "a storage of complex64"),
    "view of a view": (tensor(source=HUGE), "other than a storage"),
    "loop over a view": (call("builtins.set", HUGE), "Tensor in the place of a list"),
    "size from a view": (call("torch.Size", HUGE), "Tensor in the place"),
    "write into a view": (Raw(HUGE + opcodes(None) + opcodes(1) + pickle.SETITEM), "damaged"),
    "state of a tensor": (Raw(tensor() + opcodes({"array": 1}) + pickle.BUILD), "damaged"),
    "call of a type": (call("builtins.list", HUGE), "a call of builtins.list"),
    "bare function": (name("_codecs.encode"), "holds _codecs.encode"),
    "dotted name": (Raw(b"\x8c\x0bcollections\x8c\x0fCounter.__new__\x93"), "Counter.__new__"),
    "codec": (call("_codecs.encode", "a", "punycode"), "other than Latin-1"),
    "zeros": (call("builtins.bytearray", 2**40), "int in the place of a bytes"),
    "blank array": (call("numpy.ndarray", (2**40,)), "a call of numpy.ndarray"),
    "long bytes": (Raw(pickle.BINBYTES8 + (2**40).to_bytes(8, "little")), "damaged"),
    "long frame": (Raw(pickle.FRAME + (2**40).to_bytes(8, "little") + b"N"), "damaged"),
    "large memo": (Raw(b"Nr\xff\xff\xff\x7f"), "numbers more values"),
    "extension": (Raw(b"\x82\x01"), "opcode EXT1"),
    "deep key": (Raw(b"})" + b"\x85" * 10**6 + b"Ns"), "nests more than 100"),
    "deep key, masked": (Raw(b"})" + b"\x85Nb" * 10**6 + b"Ns"), "nests more than 100"),
    "deep list": (Raw(b"]" * 10**4 + b"a" * (10**4 - 1)), "nests more than 100"),
    "doubling key": (Raw(b"})" + b"q\0h\0\x86" * 90 + b"Ns"), "too often"),
    "list in itself": (Raw(b"]q\0h\0a"), "holds itself"),
    "many copies": (Raw(b"(" + ENCODE + b"h\0h\1R" * 999 + b"l"), "too often"),
}


def load(content):
    return tn.load(io.BytesIO(content))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("case", REFUSED)
def test_a_file_that_claims_too_much_is_refused(case, kind):
    value, message = REFUSED[case]
    with pytest.raises(ValueError, match=f"^load: .*{message}"):
        load(handmade(kind, value))


@pytest.mark.parametrize("kind", FORMATS)
def test_the_largest_honest_claims_are_granted(kind):
    assert load(handmade(kind, tensor())).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert load(handmade(kind, tensor(5, (1,), (2**62,)))).tolist() == [5]
    assert load(handmade(kind, HUGE)).shape == (2**40,)
    doubled = load(handmade(kind, Raw(b"(" * 90 + b"]" + b"q\0h\0l" * 90)))
    assert doubled[0] is doubled[1]


@pytest.mark.parametrize("kind", FORMATS)
def test_no_code_runs_and_no_class_changes(kind, tmp_path):
    made = str(tmp_path / "made")
    for opcode in (call("os.mkdir", made), Raw(b"(" + opcodes(made) + b"ios\nmkdir\n")):
        with pytest.raises(ValueError, match="holds os.mkdir, which is not read"):
            load(handmade(kind, opcode))
    for victim in ("collections.Counter", "argparse.Namespace"):
        with pytest.raises(ValueError, match="damaged"):
            load(handmade(kind, Raw(name(victim) + opcodes((None, {"mark": 1})) + pickle.BUILD)))
    assert not Path(made).exists()
    assert not hasattr(collections.Counter, "mark") and not hasattr(argparse.Namespace, "mark")


def test_the_containers_own_claims_are_checked():
    claim = handmade("zip", tensor(source=storage(2**28)))
    at = claim.rindex(b"PK\x01\x02") + 24  # the storage's size, in the directory
    twice = (storage(1000, kind="torch.ByteStorage"), storage(1000, kind="torch.CharStorage"))
    for content, message in [
        (claim[:at] + (2**30).to_bytes(4, "little") + claim[at + 4 :], "claims 1073741824 bytes"),
        (handmade("legacy", tensor(source=storage(2**40)), count=2**40), "claims 4398046511104"),
        (handmade("zip", twice, bytes(1000)), "claims 1000 bytes"),
        (handmade("zip", tensor()).replace(SIX, SIX[::-1]), "checksum"),
        (zipped({"data.pkl": b"N."}, zipfile.ZIP_DEFLATED), "compressed"),
    ]:
        with pytest.raises(ValueError, match=message):
            load(content)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_cut_anywhere_is_refused(kind):
    whole = FIXTURES[kind].read_bytes()
    for length in [*range(64, len(whole), 131), len(whole) - 1]:
        with pytest.raises(ValueError, match="cut short.*again"):
            load(whole[:length])


@pytest.mark.skipif(sys.platform != "linux", reason="needs limits on memory and time")
@pytest.mark.parametrize("seed, count", [(0, 600), pytest.param(1, 8000, marks=pytest.mark.slow)])
def test_mutated_files_load_or_are_refused_within_the_caps(tmp_path, seed, count):
    script = Path(__file__).parents[1] / "support" / "fuzz_pytorch_files.py"
    command = [sys.executable, script, str(seed), str(count), tmp_path / "last.pt"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    loaded, refused = map(int, result.stdout.split())
    assert loaded > count / 30 and refused > count / 3  # so the mutations reach both ends
