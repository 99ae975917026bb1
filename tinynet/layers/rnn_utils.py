"""Padded and packed sequences."""
