"""Calls that ask PyTorch for speed. They have no effect here, and the results are still right."""

import typing
from typing import Any

from tinynet.compat.pytorch import amp
from tinynet.compat.pytorch.absent import refused
from tinynet.compat.pytorch.stand_ins import (
    always,
    namespace,
    never,
    no_effect,
    nothing,
    unchanged,
)
from tinynet.core.dtypes import float32
from tinynet.layers.module import Module

_NO_TORCHSCRIPT = "Save the model's state_dict(), or export it with tinynet.onnx.export"
_TYPES = ("Dict", "List", "Optional", "Tuple")


def _compile(*args: Any, **kwargs: Any) -> Any:
    from tinynet.compiling import compile  # which few programs need

    return compile(*args, **kwargs)


def _custom_op(name: str, fn: Any = None, **options: Any) -> Any:
    """Libraries declare their own ops at import. One fails only if it is called."""
    op = refused(f"custom op {name}", "Write it as an autograd.Function")
    return always(op) if fn is None else op


jit = namespace(
    "jit",
    **dict.fromkeys(["script", "script_method", "script_if_tracing", "trace"], unchanged),
    **dict.fromkeys(["export", "ignore", "unused", "interface"], unchanged),
    **dict.fromkeys(["_overload", "_overload_method", "_script_if_tracing"], unchanged),
    is_scripting=never,
    is_tracing=never,
    annotate=lambda the_type, the_value: the_value,
    annotations=namespace("jit.annotations", **{name: vars(typing)[name] for name in _TYPES}),
    TracerWarning=type("TracerWarning", (Warning,), {}),
    Final=typing.Final,
    ScriptModule=type("ScriptModule", (Module,), {}),
    ScriptFunction=refused("jit.ScriptFunction", _NO_TORCHSCRIPT),
    save=refused("jit.save", _NO_TORCHSCRIPT),
    load=refused("jit.load", _NO_TORCHSCRIPT),
)
_compiler: dict[str, Any] = {
    **dict.fromkeys(["allow_in_graph", "assume_constant_result", "disable"], unchanged),
    **dict.fromkeys(["is_compiling", "is_dynamo_compiling", "is_exporting"], never),
    **dict.fromkeys(["cudagraph_mark_step_begin", "graph_break", "mark_dynamic", "reset"], nothing),
}
backends = namespace(
    "backends",
    cuda=namespace(
        "backends.cuda",
        matmul=namespace("backends.cuda.matmul", allow_tf32=False),
        sdp_kernel=no_effect,
        **{f"enable_{kind}_sdp": nothing for kind in ("cudnn", "flash", "math", "mem_efficient")},
    ),
    cudnn=namespace(
        "backends.cudnn",
        **dict.fromkeys(["allow_tf32", "benchmark", "deterministic", "enabled"], False),
        is_available=never,
        version=nothing,
        flags=no_effect,
    ),
    mkldnn=namespace("backends.mkldnn", enabled=False, is_available=never),
    mps=namespace("backends.mps", is_available=never, is_built=never),
)
_attention_kernels = ("CUDNN_ATTENTION", "EFFICIENT_ATTENTION", "FLASH_ATTENTION", "MATH")

NAMES: dict[str, dict[str, Any]] = {
    "": {
        "_dynamo": namespace("_dynamo", config=namespace("_dynamo.config"), **_compiler),
        "autocast": amp.autocast,
        "backends": backends,
        "compiler": namespace("compiler", compile=_compile, **_compiler),
        "fx": namespace(
            "fx",
            wrap=lambda function_or_name: function_or_name,
            **{
                name: refused(f"fx.{name}", _NO_TORCHSCRIPT)
                for name in ("GraphModule", "Proxy", "Tracer")
            },
        ),
        "GradScaler": amp.GradScaler,
        "get_autocast_dtype": always(float32),
        "get_autocast_gpu_dtype": always(float32),
        "is_autocast_cpu_enabled": never,
        "is_autocast_enabled": never,
        "_inductor": namespace("_inductor", config=namespace("_inductor.config")),
        "_jit_internal": jit,
        "jit": jit,
        "library": namespace(
            "library", custom_op=_custom_op, register_autograd=nothing, register_fake=unchanged
        ),
        "get_num_interop_threads": always(1),
        "profiler": namespace("profiler", record_function=no_effect),
        "are_deterministic_algorithms_enabled": always(True),
        "is_deterministic_algorithms_warn_only_enabled": never,
        "get_float32_matmul_precision": always("highest"),
        "set_float32_matmul_precision": nothing,
        "set_flush_denormal": never,
        "set_num_interop_threads": nothing,
        "set_printoptions": nothing,
        "use_deterministic_algorithms": nothing,
        # Memory formats, and the only layout.
        **{name: f"torch.{name}" for name in ("channels_last", "channels_last_3d", "strided")},
        **{name: f"torch.{name}" for name in ("contiguous_format", "preserve_format")},
        "layout": str,
        "memory_format": str,
    },
    "autograd": {"profiler": namespace("autograd.profiler", record_function=no_effect)},
    "nn.attention": {
        "sdpa_kernel": no_effect,
        "SDPBackend": type("SDPBackend", (), {name: name for name in _attention_kernels}),
    },
    "onnx": {"is_in_onnx_export": never},
}
