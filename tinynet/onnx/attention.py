"""Translations of the attention ops."""
