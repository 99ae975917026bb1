"""Linalg."""

__all__: list[str] = []
