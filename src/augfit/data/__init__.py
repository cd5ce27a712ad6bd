"""Datasets in prepared form, sample structures, splits and duplicates."""
