"""Name copies after their source, and recover from those names the groups that no split may separate."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import IndexArray
from augfit.io.suffixes import get_stem, remove_suffix

SOURCES_FILE_NAME = "augfit-sources.csv"
_COPY_SUFFIX = re.compile(r"(?:_augx*\d+|\.rf\.[0-9a-f]{32})+$")
"""What `augfit apply` appends to a stem, and what Roboflow's exports append to each of their copies."""
_MAX_STEM_BYTES = 200
"""Leaves room for the suffixes of copies within the 255 bytes that file systems allow."""
_HASH_LENGTH = 12


class CopyNamer:
    """Gives each copy a path beside its source's, such as "cat/1_aug1.png" for the first copy of "cat/1.png"."""

    def __init__(self, names: Sequence[str], max_copy_count: int) -> None:
        self._names = names
        self._marker = "_aug"
        while any(self._marker in name.lower() for name in names):  # The input may hold an earlier run's copies.
            self._marker += "x"
        # A table may list a file in several rows, each of which numbers its copies after those of the one before.
        self._number_offsets = np.zeros(len(names), np.intp)
        occurrence_counts = Counter[str]()
        for index, name in enumerate(names):
            self._number_offsets[index] = occurrence_counts[name] * max_copy_count
            occurrence_counts[name] += 1

    def create_name(self, source_index: int, copy_number: int) -> str:
        """Return the path of one copy of an item. `copy_number` counts from 0."""
        name = self._names[source_index]
        path_without_suffix = remove_suffix(name)
        directory, separator, stem = path_without_suffix.rpartition("/")
        source_stem, copy_suffix = _split_stem(stem)
        number = self._number_offsets[source_index] + copy_number + 1
        suffix = name.removeprefix(path_without_suffix)
        return f"{directory}{separator}{source_stem}{copy_suffix}{self._marker}{number}{suffix}"


def find_copy_groups(names: Sequence[str], class_labels: Sequence[Hashable] | None) -> IndexArray | None:
    """Return group codes that join each copy with its source and its siblings, or None if there is no copy.

    Directories are ignored, so that copies stay with their source wherever they were moved within their class.
    """
    stems = [_split_stem(get_stem(name)) for name in names]
    labels = class_labels or [None] * len(names)
    keys = [(label, source_stem) for label, (source_stem, _) in zip(labels, stems, strict=True)]
    copied_keys = {key for key, (_, copy_suffix) in zip(keys, stems, strict=True) if copy_suffix}
    if not copied_keys and len(set(names)) == len(names):
        return None
    return encode_keys(key if key in copied_keys else name for key, name in zip(keys, names, strict=True))


def encode_keys(keys: Iterable[Hashable]) -> IndexArray:
    """Return an integer code for each key, in order of first appearance."""
    group_indices: dict[Hashable, int] = {}
    return np.array([group_indices.setdefault(key, len(group_indices)) for key in keys], np.intp)


def merge_groups(*groupings: NDArray[np.generic] | None) -> NDArray[np.generic] | None:
    """Return groups in which two items are joined if any of `groupings` joins them. A single one keeps its values."""
    given = [grouping for grouping in groupings if grouping is not None]
    if len(given) < 2:
        return given[0] if given else None
    from augfit.data.groups import merge_groupings  # It imports SciPy, which most datasets do not need.

    return merge_groupings(given)


def _split_stem(stem: str) -> tuple[str, str]:
    """Return the source's stem, shortened where a copy's name would be too long, and the suffixes of copies."""
    match = _COPY_SUFFIX.search(stem)
    source_stem, copy_suffix = (stem[: match.start()], match[0]) if match else (stem, "")
    encoded = os.fsencode(source_stem)
    if len(encoded) > _MAX_STEM_BYTES:
        prefix = encoded[: _MAX_STEM_BYTES - _HASH_LENGTH].decode(errors="ignore")
        source_stem = prefix + hashlib.sha256(encoded).hexdigest()[:_HASH_LENGTH]
    return source_stem, copy_suffix
