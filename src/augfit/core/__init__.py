"""Transforms, keyed randomness, samplers, policies and their file format. Nothing here imports torch."""
