"""On the path of a program that runs as PyTorch, so that the workers it spawns do so too."""

import sys

del sys.modules[__name__]  # or this file would pass for the real PyTorch

import tinynet.as_torch  # noqa: E402, F401
