"""Copies of items, which keep a user's function from modifying the data."""

import copy
import sys

import numpy as np

from augfit.core.types import Item


def create_private_copy(item: Item) -> Item:
    if isinstance(item, np.ndarray) and item.dtype != object:
        return item.copy()
    # deepcopy of a tensor view would copy its whole storage.
    return item.detach().clone() if is_tensor(item) else copy.deepcopy(item)


def is_tensor(value: object) -> bool:
    """Return whether `value` is a torch tensor, without importing torch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)
