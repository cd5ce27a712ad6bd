"""Accuracy measurements through the public API: one resumable command and one results store."""
