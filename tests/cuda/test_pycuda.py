"""The bridge to PyCUDA, against a stand-in for it."""

import gc
import runpy
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from emulation import pycuda

import tinynet as tn
from tinynet.gpuarray import from_gpuarray, to_gpuarray


@pytest.fixture
def bridge(emulator, monkeypatch):
    pycuda.install(monkeypatch)


@pytest.mark.parametrize("dtype", [tn.float32, tn.float64, tn.int64, tn.uint8])
def test_pointer_strides_and_type_survive_both_ways(bridge, dtype):
    x = tn.arange(24, dtype=dtype, device="cuda").reshape(4, 6)[1:, ::2].T
    shared = to_gpuarray(x)
    back = from_gpuarray(shared)
    assert int(shared.gpudata) == back.array.data.ptr == x.array.data.ptr
    assert shared.strides == back.array.strides == x.array.strides
    assert shared.dtype == back.dtype == dtype and back.device == "cuda:0"
    back.fill_(7)
    assert x.tolist() == shared.get().tolist() == [[7] * 3] * 3


def test_a_gpuarray_keeps_a_tensors_memory_alive(bridge):
    x = tn.ones(3, device="cuda")
    shared, memory = to_gpuarray(x), weakref.ref(x.array)
    x.data = tn.zeros(3, device="cuda")
    del x
    assert memory() is not None
    del shared
    assert memory() is None


def test_a_view_of_a_tensor_keeps_a_gpuarrays_memory_alive(bridge):
    array = pycuda.GPUArray((3,), np.float32)
    view, memory = from_gpuarray(array)[1:], weakref.ref(array.gpudata)
    del array
    gc.collect()
    assert memory() is not None
    del view
    gc.collect()
    assert memory() is None


def test_each_side_waits_for_the_other(bridge, emulator):
    shared = to_gpuarray(tn.zeros(1, device="cuda"))
    assert emulator.waits == 1
    module = pycuda.SourceModule("__global__ void five(float* x) { *x = 5; }")
    module.get_function("five")(shared, block=(1, 1, 1), grid=(1, 1))
    assert tn.as_tensor(shared).item() == 0  # the bare interface does not wait
    assert from_gpuarray(shared).item() == 5


def test_the_primary_context_is_retained_once(bridge):
    array = to_gpuarray(tn.ones(1, device="cuda"))
    retained = pycuda.state.retained
    to_gpuarray(from_gpuarray(array))
    assert pycuda.state.retained == retained


def test_any_context_but_the_primary_one_is_refused(bridge):
    x = tn.ones(3, device="cuda")
    shared = to_gpuarray(x)
    with pytest.raises(RuntimeError, match="primary context of cuda:1"):
        to_gpuarray(x.to("cuda:1"))
    pycuda.Device(0).make_context()  # as pycuda.autoinit does
    for context in (pycuda.state.context, None):
        pycuda.state.context = context
        for convert, value in ((to_gpuarray, x), (from_gpuarray, shared)):
            with pytest.raises(RuntimeError, match="autoprimaryctx"):
                convert(value)


def test_bad_arguments_get_a_message(bridge, monkeypatch):
    x = tn.ones(3, device="cuda")
    with pytest.raises(RuntimeError, match=r"\.cuda\(\)"):
        to_gpuarray(x.cpu())
    with pytest.raises(RuntimeError, match="detach"):
        to_gpuarray(x.clone().requires_grad_())
    with pytest.raises(TypeError, match="expected a Tensor"):
        to_gpuarray(x.array)
    with pytest.raises(TypeError, match="expected a GPUArray"):
        from_gpuarray(x)
    monkeypatch.setitem(sys.modules, "pycuda.driver", None)
    with pytest.raises(RuntimeError, match=r"\[pycuda\]"):
        to_gpuarray(x)


def test_the_example_differentiates_its_kernel(bridge, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["pycuda_op"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/pycuda_op.py"), run_name="__main__")
    assert capsys.readouterr().out.splitlines() == [
        "softsign: [-0.75, 0.0, 0.5]",
        "gradient: [0.0625, 1.0, 0.25]",
        "agrees with finite differences: True",
    ]
