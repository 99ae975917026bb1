"""What to say of a PyTorch name that tinynet lacks."""


def explain(owner: str, name: str) -> str:
    return f"{owner} has no attribute {name!r}"
