"""Batches that are sequences of items."""

import numpy as np

from augfit.core.series import create_series, is_series
from augfit.core.transform import create_private_copy, is_tensor
from augfit.core.types import IndexArray, Item, Items


class SequenceItems:
    """The ItemHandler for lists, tuples, arrays, tensors and Series. It accepts any item."""

    def check_batch(self, X: Items) -> None:
        pass

    def check_item(self, item: Item) -> None:
        self.check_batch([item])

    def split_batch(self, X: Items) -> list[Item]:
        return list(X)

    def join_items(self, items: list[Item], template: Items) -> Items:
        if isinstance(template, np.ndarray):
            return _create_array(items, template)
        if is_tensor(template):
            import torch

            return torch.stack(items) if items else template[:0].clone()
        if is_series(template) and len(template) == len(items):
            return create_series(items, template)
        return tuple(items) if isinstance(template, tuple) else items

    def select_items(self, X: Items, indices: IndexArray) -> Items:
        if isinstance(X, np.ndarray) or is_tensor(X):
            return X[indices]
        items = X.to_list() if is_series(X) else X
        return [items[index] for index in indices.tolist()]

    def copy_item(self, item: Item) -> Item:
        return create_private_copy(item)


def _create_array(items: list[Item], template: np.ndarray) -> np.ndarray:
    if template.dtype.kind == "U":  # An edited string may be longer than the template's fixed width.
        return np.array(items, str)
    array = np.empty_like(template, shape=(len(items), *template.shape[1:]), order="C")
    for index, item in enumerate(items):
        array[index] = item
    return array
