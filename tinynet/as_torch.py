"""Import this first, and ``import torch`` gives tinynet, as under ``python -m tinynet run``."""

from tinynet.compat.pytorch.launching import stand_in_for_pytorch

stand_in_for_pytorch()
