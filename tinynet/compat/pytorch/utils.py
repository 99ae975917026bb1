"""``tinynet.utils``, which holds ``data`` as PyTorch's does."""
