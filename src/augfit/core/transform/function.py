"""Transforms that call an arbitrary function."""

import copy
import inspect
import pickle
import pkgutil
import sys
from annotationlib import Format
from collections.abc import Hashable, Sequence
from typing import Any, Self, cast

import numpy as np

from augfit.core.transform.base import Transform
from augfit.core.transform.item_copies import create_private_copy
from augfit.core.types import Item, Keywords, TransformLike
from augfit.core.variant_cache import VariantCache
from augfit.utils.content_hash import compute_content_hash
from augfit.utils.errors import AugfitError

_INJECTED_PARAMETERS = frozenset({"rng", "label", "labels", "data_format"})

_SEED_HEX_DIGITS = 15  # 60 bits, which every global generator accepts.

type Seed = int | np.random.Generator | None


class FunctionTransform(Transform):
    """A user's function. See `transform` for its parameters and options."""

    keeps_geometry = False
    batched = False
    variants: int | None = None
    data_format: Keywords = {}  # noqa: RUF012
    """The keywords of the modality that runs it. The dispatcher sets them on a copy."""

    def __init__(
        self,
        function: TransformLike,
        name: str,
        keeps_geometry: bool = False,
        *,
        batched: bool = False,
        variants: int | None = None,
    ) -> None:
        self.function = function
        self.name = name
        self.keeps_geometry = keeps_geometry
        self.batched = batched
        self.variants = None if variants is None else _check_variants(variants)
        self.variant_cache = VariantCache()
        self.__doc__ = getattr(function, "__doc__", None)
        parameters = _get_parameters(function)[1:]
        injected_names = _INJECTED_PARAMETERS - {"label" if batched else "labels"}
        self._keyword_names = [
            parameter.name
            for parameter in parameters
            if parameter.name in injected_names and parameter.kind != parameter.POSITIONAL_ONLY
        ]
        self._takes_positional_rng = any(
            parameter.default is parameter.empty
            and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
            and parameter.name not in self._keyword_names
            for parameter in parameters[:1]
        )

    def with_variants(self, variants: int) -> FunctionTransform:
        """Return a copy that computes at most `variants` results for each item, and caches them."""
        cached = copy.copy(self)
        cached.variants = _check_variants(variants)
        cached.variant_cache = VariantCache()
        return cached

    def with_state(self, state: object) -> Self:
        fitted = super().with_state(state)
        fitted.variant_cache = VariantCache()
        return fitted

    def with_data_format(self, data_format: Keywords) -> FunctionTransform:
        configured = copy.copy(self)
        configured.data_format = data_format
        return configured

    def run(self, item: Item, seed: Seed, label: Hashable = None) -> Item:
        """Call the function on a private copy of `item`."""
        if self.batched:
            return self.run_batch([item], seed, [label])[0]
        argument = create_private_copy(item)
        result = self._call_function(argument, seed, label)
        # The function may return a buffer that it writes to again.
        return result if result is argument else create_private_copy(result)

    def run_batch(self, items: list[Item], seed: Seed, labels: list[Hashable]) -> list[Item]:
        """Call a batched function on private copies of `items`."""
        results = self.call_batch(list(map(create_private_copy, items)), np.random.default_rng(seed), labels)
        if isinstance(results, str) or not hasattr(results, "__len__") or len(results) != len(items):
            raise AugfitError(f"with batched=True it must return one result for each of the {len(items)} items")
        return list(map(create_private_copy, results))

    def call_batch(self, items: list[Item], rng: np.random.Generator, labels: list[Hashable]) -> Sequence[Item]:
        return cast("Sequence[Item]", self._call_function(items, rng, labels))

    def _call_function(self, argument: object, seed: Seed, label: object) -> object:
        keywords: dict[str, object] = {}
        for name in self._keyword_names:
            if name == "rng":
                keywords[name] = np.random.default_rng(seed)
            else:
                keywords[name] = self.data_format if name == "data_format" else label
        positional = (np.random.default_rng(seed),) if self._takes_positional_rng else ()
        return self.function(argument, *positional, **keywords)

    def get_variant_seed(self, item: Item, key: int, label: Hashable) -> int:
        """Map the step's `key` to one of `variants` seeds, which also identifies the result in the cache."""
        assert self.variants is not None
        is_label_ignored = not self.parameters() and {"label", "labels"}.isdisjoint(self._keyword_names)
        identity = item, key % self.variants, None if is_label_ignored else label, dict(self.data_format)
        return int(compute_content_hash(identity)[:_SEED_HEX_DIGITS], 16)

    def __call__(self, item: Item, rng: np.random.Generator | None = None) -> Item:
        return self.run(item, rng)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.parameters():  # A built-in, whose attributes need no cloudpickle.
            return object.__new__, (type(self),), self.__getstate__()
        # A decorated function is no longer found under its own name, and a lambda never was.
        module_name = getattr(self.function, "__module__", "")
        attribute = getattr(self.function, "__qualname__", "")
        if module_name != "__main__" and getattr(sys.modules.get(module_name), attribute, None) is self:
            return pkgutil.resolve_name, (f"{module_name}:{attribute}",)
        import cloudpickle

        try:
            return _unpickle_transform, (type(self), cloudpickle.dumps(self.__getstate__()))
        except Exception as error:
            raise AugfitError(
                f"The transform '{self.name}' cannot be sent to another process ({error}). "
                "Define it at the top level of an importable module, or open its resources inside the function."
            ) from error


def _check_variants(variants: int) -> int:
    if type(variants) is not int or variants < 1:
        raise AugfitError(f"variants must be a positive integer or None, not {variants!r}.")
    return variants


def _get_parameters(function: TransformLike) -> list[inspect.Parameter]:
    try:
        # Annotations stay unevaluated: they may name types that only a type checker imports.
        return list(inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values())
    except TypeError, ValueError:  # Some functions written in C have no signature.
        return []


def _unpickle_transform(transform_type: type[FunctionTransform], pickled_attributes: bytes) -> FunctionTransform:
    restored = object.__new__(transform_type)
    vars(restored).update(pickle.loads(pickled_attributes))
    return restored
