"""Reads and rebuilds nested containers by path. Every container keeps its type."""

import copy
import dataclasses
import functools
import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, MutableMapping
from typing import Any

from augfit.core.types import Item

type FieldPath = tuple[Hashable, ...]
"""The mapping keys, attribute names and sequence indices that lead from a sample to one of its values."""


def get_children(node: Item) -> Mapping[Any, Item]:
    """Return the members of a mapping, sequence, named tuple or dataclass by key. Other values have none."""
    if isinstance(node, Mapping):
        return node
    if isinstance(node, list | tuple):
        return dict(zip(getattr(node, "_fields", range(len(node))), node, strict=True))
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        return {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    return {}


def get_value(sample: Item, path: FieldPath) -> Item:
    for key in path:
        is_attribute = isinstance(key, str) and not isinstance(sample, Mapping)
        sample = getattr(sample, str(key)) if is_attribute else sample[key]
    return sample


def get_field_name(path: FieldPath) -> str:
    """Return the last string key of `path`, or the empty string if it has only indices."""
    return next((key for key in reversed(path) if isinstance(key, str)), "")


@functools.lru_cache(1024)
def split_words(name: str) -> tuple[str, ...]:
    """Return the lowercase words and the numbers of a snake_case or camelCase name."""
    return tuple(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+", name))


def format_path(path: FieldPath) -> str:
    return "sample" + "".join(f"[{key!r}]" for key in path)


def replace_values(sample: Item, replacements: Mapping[FieldPath, Item]) -> Item:
    """Return a copy of `sample` with new values at the given paths. Other values are shared with `sample`."""
    if () in replacements:
        return replacements[()]
    if not replacements:
        return sample
    replacements_by_key: dict[Hashable, dict[FieldPath, Item]] = defaultdict(dict)
    for path, value in replacements.items():
        replacements_by_key[path[0]][path[1:]] = value
    children = {key: replace_values(get_value(sample, (key,)), nested) for key, nested in replacements_by_key.items()}
    return _replace_children(sample, children)


def _replace_children(node: Item, children: Mapping[Any, Item]) -> Item:
    if isinstance(node, list | tuple):
        values = [children.get(key, value) for key, value in get_children(node).items()]
        return type(node)(*values) if hasattr(node, "_fields") else type(node)(values)
    if isinstance(node, Mapping):
        result = copy.copy(node) if isinstance(node, MutableMapping) else dict(node)
        result.update(children)
        return result
    return dataclasses.replace(node, **children)
