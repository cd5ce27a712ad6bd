"""Writes a policy as Python source for Albumentations or torchvision."""
