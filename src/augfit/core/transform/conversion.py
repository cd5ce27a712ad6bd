"""Converts functions and other libraries' transforms and pipelines to transforms."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, Protocol, overload

from augfit.core.hooks import Hook
from augfit.core.transform.base import Transform, with_unique_name
from augfit.core.transform.function import FunctionTransform
from augfit.core.types import TransformLike
from augfit.utils.errors import AugfitError

_FOREIGN_LIBRARIES = frozenset({"albumentations", "audiomentations", "kornia", "snorkel", "torchvision"})


class ForeignAdapter(Protocol):
    """Converts other libraries' transforms and pipelines."""

    def adapt_transform(self, foreign_transform: Any, /) -> Transform: ...

    def flatten_pipeline(self, pipeline: Any, /) -> Sequence[TransformLike]: ...


FOREIGN_ADAPTER_HOOK = Hook[ForeignAdapter]()


@overload
def transform(
    function: TransformLike,
    *,
    name: str | None = None,
    keeps_geometry: bool = False,
    batched: bool = False,
    variants: int | None = None,
) -> Transform: ...
@overload
def transform(
    *, name: str | None = None, keeps_geometry: bool = False, batched: bool = False, variants: int | None = None
) -> Callable[[TransformLike], Transform]: ...
def transform(
    function: TransformLike | None = None,
    *,
    name: str | None = None,
    keeps_geometry: bool = False,
    batched: bool = False,
    variants: int | None = None,
) -> Transform | Callable[[TransformLike], Transform]:
    """Create a transform from any callable, as `@transform`, `@transform(name=...)` or `transform(function)`.

    Args:
        function: Takes an item and returns one of the same type and shape, or None where it is not applicable. It may
            also have the parameters `rng` (a NumPy Generator), `label` and `data_format` (a dict of the keywords that
            describe the data, such as `channels`).
        name: The name in reports and policy files. The default is the function's name.
        keeps_geometry: Whether it moves no pixels. It then gets an annotated item's image only.
        batched: Whether it takes a list of items (and `labels`) and returns a list of results.
        variants: For an expensive function, the number of distinct results for each item. Each is computed once and
            cached. The transform then runs on the original item, before the other steps, and once in a sequence.

    Returns:
        The transform, or a decorator if `function` is None.

    Example:
        >>> shout = af.transform(lambda texts: [text.upper() for text in texts], name="shout", batched=True)
    """
    if function is None:
        return functools.partial(
            transform, name=name, keeps_geometry=keeps_geometry, batched=batched, variants=variants
        )
    if not callable(function):
        raise AugfitError(f"A transform must be callable, but got {function!r}.")
    if get_library_name(function):
        function = FOREIGN_ADAPTER_HOOK.get_implementation().adapt_transform(function)
    if name is not None and (not isinstance(name, str) or not name):
        raise AugfitError(f"A transform's name must be a non-empty string, not {name!r}.")
    if isinstance(function, Transform):
        if name is None and not keeps_geometry and not batched and variants is None:
            return function
        name = name or function.name
        if isinstance(function, FunctionTransform) and not function.parameters():
            if batched and not function.batched:
                raise AugfitError(
                    f"The transform '{name}' takes single items. Set batched=True on the function itself."
                )
            configured = function.with_name(name)
            configured.keeps_geometry = keeps_geometry or function.keeps_geometry
            return configured if variants is None else configured.with_variants(variants)
    if name is None:
        named_callable = function.func if isinstance(function, functools.partial) else function
        name = str(getattr(named_callable, "__name__", type(named_callable).__name__))
    return FunctionTransform(function, name, keeps_geometry, batched=batched, variants=variants)


def get_library_name(value: object) -> str:
    """Return the augmentation library that defines the class of `value`, or the empty string."""
    package_names = (base.__module__.partition(".")[0] for base in type(value).__mro__)
    return next((name for name in package_names if name in _FOREIGN_LIBRARIES), "")


def to_transforms(
    candidates: object, *, on_duplicate: Literal["merge", "number", "raise"] = "merge"
) -> tuple[Transform, ...]:
    """Wrap plain callables, or the members of another library's Compose. Names must be distinct.

    With "merge", a built-in that equals an earlier one is dropped. With "number", any repeated name is numbered.
    """
    if get_library_name(candidates):
        candidates = FOREIGN_ADAPTER_HOOK.get_implementation().flatten_pipeline(candidates)
    if not isinstance(candidates, Iterable) or isinstance(candidates, str):
        raise AugfitError(f"transforms must be a list of transforms, not {candidates!r}.")
    transforms: list[Transform] = []
    for candidate in candidates:
        created = transform(candidate)
        if on_duplicate == "merge" and any(_is_same_builtin(created, earlier) for earlier in transforms):
            continue
        # Another library's objects are named for their class, so two of them often share a name.
        if on_duplicate == "number" or get_library_name(candidate):
            created = with_unique_name(created, transforms)
        transforms.append(created)
    name_counts = Counter(member.name for member in transforms)
    duplicate_names = [name for name, count in name_counts.items() if count > 1]
    if duplicate_names:
        raise AugfitError(
            f"Duplicate transform name: {', '.join(map(repr, duplicate_names))}. "
            "Give each its own with af.transform(function, name=...)."
        )
    return tuple(transforms)


def _is_same_builtin(first: Transform, second: Transform) -> bool:
    if first.name != second.name or type(first) is not type(second) or first.state is not second.state:
        return False
    return bool(first.parameters()) and first.parameters() == second.parameters()
