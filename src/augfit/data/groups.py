"""Groups of items that must stay in one fold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from augfit.core.types import IndexArray
from augfit.tasks.arrays import to_array
from augfit.utils.errors import AugfitError


def encode_groups(groups: object, item_count: int) -> IndexArray:
    """Return an integer code for each item's group value. Missing values form one group."""
    values = to_array(groups)
    if values.shape not in ((item_count,), (item_count, 1)):
        raise AugfitError(f"There are {item_count} items, but groups has shape {values.shape}.")
    return np.unique(values.ravel().astype(str), return_inverse=True)[1]


def merge_groupings(groupings: Sequence[NDArray[Any]]) -> IndexArray:
    """Return codes that are equal for any two items that a chain of equal values in `groupings` connects."""
    item_indices = np.arange(len(groupings[0]))
    first_members = []
    for grouping in groupings:
        _, first_indices, codes = np.unique(grouping, return_index=True, return_inverse=True)
        first_members.append(first_indices[codes])
    edges = np.tile(item_indices, len(groupings)), np.concatenate(first_members)
    graph = coo_array((np.ones(len(edges[0]), bool), edges), shape=(len(item_indices), len(item_indices)))
    components: IndexArray = connected_components(graph, directed=False)[1].astype(np.intp)
    return components
