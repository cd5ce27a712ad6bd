"""The base class of all transforms."""

import copy
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from augfit.core.hooks import Hook
from augfit.core.types import Item, JsonObject

_MAX_KEY = 2**63


class Transform:
    """A named change to an item. A saved policy refers to it by `name`.

    Example:
        >>> rotated = af.image.Rotate(10)(image)
    """

    name: str
    modality: ClassVar[str | None] = None
    state: Any = None
    """Fitted data, such as a language model. It has `to_json`, and several transforms may share it."""
    _is_state_fitted = False

    @property
    def family(self) -> str:
        """Transforms of one family differ only in magnitude or direction."""
        return self.name

    @property
    def group(self) -> str:
        """The search gives all transforms of one group one probability and one magnitude level."""
        return self.family

    @property
    def is_auxiliary(self) -> bool:
        """Whether its group harms more data sets than it helps, so that the search needs evidence to use it."""
        return False

    def parameters(self) -> JsonObject:
        """Return the JSON data from which the modality rebuilds a built-in. A user's transform has none."""
        return {}

    def describe_magnitude(self) -> str:
        """Return the magnitude with its unit, or the empty string for a transform that has none."""
        return ""

    def scale_magnitude(self, factor: float) -> Transform:
        """Return a transform `factor` times as far from the identity. One without a magnitude is unchanged."""
        return self

    def with_name(self, name: str) -> Self:
        renamed = copy.copy(self)
        renamed.name = name
        return renamed

    def with_state(self, state: object) -> Self:
        """Return a copy with a `state` that was fitted on the training data."""
        fitted = copy.copy(self)
        fitted.state = state
        fitted._is_state_fitted = state is not None
        return fitted

    def reset_state(self) -> Transform:
        """Return the transform without fitted state, so that it can be fitted on a training fold alone."""
        return self.with_state(None) if self._is_state_fitted else self

    def __call__(self, item: Item, rng: np.random.Generator | None = None) -> Item:
        """Return `item` after this transform alone. `rng` makes the result reproducible."""
        key = None if rng is None else int(rng.integers(_MAX_KEY))
        return self._single_step_policy(item, key=key)

    @functools.cached_property
    def _single_step_policy(self) -> Callable[..., Item]:
        return SINGLE_STEP_POLICY_HOOK.get_implementation()([self])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_single_step_policy"}

    def __content_state__(self) -> object:
        return {name: value for name, value in self.__getstate__().items() if name != "variant_cache"}

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        vars(duplicate).update(self.__getstate__())
        return duplicate

    def __repr__(self) -> str:
        return f"<transform {self.name}>"


SINGLE_STEP_POLICY_HOOK = Hook[Callable[[list[Transform]], Callable[..., Item]]]()


def with_unique_name(candidate: Transform, others: Sequence[Transform]) -> Transform:
    """Return `candidate`, renamed to "NAME 2", "NAME 3"... if one of `others` has its name."""
    used_names = {other.name for other in others}
    if candidate.name not in used_names:
        return candidate
    numbered_names = (f"{candidate.name} {number}" for number in itertools.count(2))
    return candidate.with_name(next(name for name in numbered_names if name not in used_names))


def fit_missing_state(
    transforms: Sequence[Transform], transform_type: type[Transform], fit_state: Callable[[], object]
) -> list[Transform]:
    """Give each transform of `transform_type` that has no state the result of one call of `fit_state`."""
    unfitted = [member for member in transforms if isinstance(member, transform_type) and member.state is None]
    state = fit_state() if unfitted else None
    return [member.with_state(state) if member in unfitted else member for member in transforms]
