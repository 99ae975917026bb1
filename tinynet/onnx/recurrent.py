"""Translations of the recurrent ops."""
