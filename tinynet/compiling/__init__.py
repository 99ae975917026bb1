"""``tn.compile``: record a function's kernel calls, improve the list, and replay it in C++."""

from tinynet.compiling.compiled import Compiled, compile
from tinynet.compiling.fusion import fuse_maps
from tinynet.compiling.inference import prepare_weights
from tinynet.compiling.passes import drop_dead_steps, place_in_arena

__all__ = [
    "Compiled",
    "compile",
    "drop_dead_steps",
    "fuse_maps",
    "place_in_arena",
    "prepare_weights",
]
