"""Synthetic rows for rare classes."""
